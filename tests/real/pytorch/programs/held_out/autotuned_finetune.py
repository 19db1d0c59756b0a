"""
Fine-tunes at three resolutions with cudnn.benchmark. The weights are initialised on the GPU, and
the first step at each resolution searches for every convolution's algorithms.
"""

import models
import torch
import torch.nn.functional as F
import truth
from torch import nn

torch.backends.cudnn.benchmark = True


def initialise(module):
    if isinstance(module, nn.Conv2d):
        nn.init.kaiming_normal_(module.weight, mode="fan_out")
    elif isinstance(module, nn.BatchNorm2d):
        nn.init.ones_(module.weight)
        nn.init.zeros_(module.bias)


def build():
    layers, width = [nn.Conv2d(3, 16, 3, padding=1)], 16
    for wider in (24, 32, 48, 64):
        layers += [models.Residual(width, wider, 2), models.Residual(wider, wider, 1)]
        width = wider
    backbone = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return nn.Sequential(backbone, nn.Linear(width, 5)).cuda().apply(initialise)


model = build()
backbone, head = model
backbone[:3].requires_grad_(False)
optimizer = torch.optim.AdamW(
    [
        {"params": [p for p in backbone.parameters() if p.requires_grad]},
        {"params": head.parameters()},
    ]
)
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [1e-4, 1e-2], total_steps=18)

for size in (32, 48, 64):
    for images, labels in truth.steps("train", models.images(6, size=8)):
        resized = F.interpolate(images.cuda(), size=size, mode="bilinear")
        loss = F.cross_entropy(model(resized), (labels % 5).cuda())
        loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    print(f"{size} px: loss {loss.item():.3f}")
