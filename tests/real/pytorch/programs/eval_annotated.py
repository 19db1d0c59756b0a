"""Validation batches in NVTX ranges around training, whose step 12 is under the profiler."""

import models
import torch
import torch.nn.functional as F
from truth import counts, steps

model = models.resnet().cuda()
optimizer = torch.optim.Adam(model.parameters())


@torch.no_grad()
def validate(batches):
    for x, y in steps("eval", models.images(batches)):
        with torch.cuda.nvtx.range("validation"):
            (model(x.cuda()).argmax(1) == y.cuda()).sum().item()


validate(2)
for _ in range(2):
    for x, y in steps("train", models.images(8)):
        if counts["train"] == 12:
            torch.cuda.profiler.start()
        optimizer.zero_grad()
        F.cross_entropy(model(x.cuda()), y.cuda()).backward()
        optimizer.step()
        if counts["train"] == 12:
            torch.cuda.profiler.stop()
    validate(3)
