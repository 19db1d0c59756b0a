"""Sequence length 9-400, new every step: 3-layer GPT, bf16 autocast, foreach AdamW."""

import random

import models
import torch
from truth import steps

random.seed(1)
model = models.GPT().cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in steps("train", range(24)):
    with torch.autocast("cuda", torch.bfloat16):
        loss = model.loss(models.text(4, random.randint(10, 401)).cuda())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    loss.item()
