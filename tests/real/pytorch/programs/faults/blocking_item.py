"""Keeps each sample's loss, and reads them from the GPU one at a time."""

import torch
import torch.nn.functional as F
from networks import BATCH, CLASSES, STEPS, WIDTH, mlp

model = mlp()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
features = torch.randn(BATCH, WIDTH, device="cuda")
labels = torch.randint(CLASSES, (BATCH,), device="cuda")
history = []
for _ in range(STEPS):
    losses = F.cross_entropy(model(features), labels, reduction="none")
    optimizer.zero_grad()
    losses.mean().backward()
    optimizer.step()
    for loss in losses.detach():
        history.append(loss.item())  # the fault
