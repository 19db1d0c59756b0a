"""Accumulation x4: 3-layer GPT, foreach AdamW."""

import models
import torch
from truth import steps

model = models.GPT().cuda()
optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
for _ in steps("train", range(16)):
    for _ in range(4):
        loss = model.loss(models.text().cuda()) / 4
        loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    loss.item()
