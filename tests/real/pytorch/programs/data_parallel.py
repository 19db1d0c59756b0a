"""DistributedDataParallel under torchrun, a GPU for each rank. Gloo reduces the gradients."""

import os

import models
import torch
import torch.nn.functional as F
from truth import steps

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(models.mlp().cuda())
optimizer = torch.optim.AdamW(model.parameters())
for x, y in steps("train", models.images(20)):
    loss = F.cross_entropy(model(x.cuda()), y.cuda())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    loss.item()
torch.distributed.destroy_process_group()
