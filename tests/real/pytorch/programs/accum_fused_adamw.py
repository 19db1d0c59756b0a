"""Accumulation x3: 2-layer GPT, bf16, fused AdamW in two groups, pinned input, no sync."""

import models
import torch
from truth import steps

model = models.GPT(layers=2).cuda()
groups = [
    {"params": [p for p in model.parameters() if p.dim() > 1]},
    {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0},
]
optimizer = torch.optim.AdamW(groups, fused=True)
for _ in steps("train", range(18)):
    for _ in range(3):
        with torch.autocast("cuda", torch.bfloat16):
            loss = model.loss(models.text().pin_memory().cuda(non_blocking=True)) / 3
        loss.backward()
    optimizer.step()
    optimizer.zero_grad()
torch.cuda.synchronize()
