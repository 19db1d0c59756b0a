"""Normalises its batch row by row, with a few tiny kernels for each."""

import torch
import torch.nn.functional as F
from networks import BATCH, CLASSES, STEPS, WIDTH, mlp

model = mlp()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
features = torch.randn(BATCH, WIDTH, device="cuda")
labels = torch.randint(CLASSES, (BATCH,), device="cuda")
for _ in range(STEPS):
    x = features.clone()
    for row in x:
        row.sub_(0.5).mul_(2).clamp_(-1, 1)  # the fault
    loss = F.cross_entropy(model(x), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
torch.cuda.synchronize()
