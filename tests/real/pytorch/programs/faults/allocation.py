"""Empties PyTorch's cache in each step, so that all its memory is freed and allocated again."""

import torch
import torch.nn.functional as F
from networks import BATCH, CLASSES, STEPS, WIDTH, mlp

model = mlp()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
features = torch.randn(BATCH, WIDTH, device="cuda")
labels = torch.randint(CLASSES, (BATCH,), device="cuda")
for _ in range(STEPS):
    views = [features.repeat(2, 1) for _ in range(48)]
    loss = F.cross_entropy(model(views[0][:BATCH]), labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    del views, loss
    torch.cuda.empty_cache()  # the fault
