"""Accumulation x4: small ResNet, SGD with momentum and foreach=False."""

import models
import torch
import torch.nn.functional as F
from truth import steps

model = models.resnet().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, foreach=False)
batches = iter(models.images(16 * 4))
for _ in steps("train", range(16)):
    for _ in range(4):
        x, y = next(batches)
        loss = F.cross_entropy(model(x.cuda()), y.cuda()) / 4
        loss.backward()
        loss.item()
    optimizer.step()
    optimizer.zero_grad()
