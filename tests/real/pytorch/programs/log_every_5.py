"""Accuracy and gradient norms every 5th step, no other read-back: MLP, foreach Adam."""

import models
import torch
import torch.nn.functional as F
from truth import steps

model = models.mlp().cuda()
optimizer = torch.optim.Adam(model.parameters())
for step, (images, labels) in enumerate(steps("train", models.images(24)), 1):
    x, y = images.cuda(), labels.cuda()
    logits = model(x)
    loss = F.cross_entropy(logits, y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 5 == 0:
        log = [loss.item(), (logits.argmax(1) == y).float().mean().item()]
        log += [p.grad.norm().item() for p in model.parameters()]
