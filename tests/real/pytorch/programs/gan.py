"""DCGAN: discriminator step then generator step, two foreach Adam optimizers."""

import models
import torch
from torch import nn
from truth import steps

generator = nn.Sequential(
    nn.ConvTranspose2d(64, 128, 8, bias=False),
    nn.BatchNorm2d(128),
    nn.ReLU(True),
    nn.ConvTranspose2d(128, 32, 4, 2, 1, bias=False),
    nn.BatchNorm2d(32),
    nn.ReLU(True),
    nn.ConvTranspose2d(32, 3, 4, 2, 1, bias=False),
    nn.Tanh(),
).cuda()
discriminator = nn.Sequential(
    nn.Conv2d(3, 32, 4, 2, 1, bias=False),
    nn.LeakyReLU(0.2, True),
    nn.Conv2d(32, 128, 4, 2, 1, bias=False),
    nn.BatchNorm2d(128),
    nn.LeakyReLU(0.2, True),
    nn.Conv2d(128, 1, 8, bias=False),
    nn.Sigmoid(),
    nn.Flatten(0),
).cuda()
optimize_g, optimize_d = (
    torch.optim.Adam(m.parameters(), 2e-4, (0.5, 0.999)) for m in (generator, discriminator)
)
criterion = nn.BCELoss()
for images, _ in steps("train", models.images(20)):
    discriminator.zero_grad()
    real = images.cuda()
    label = torch.full((16,), 1.0, device="cuda")
    output = discriminator(real)
    criterion(output, label).backward()
    output.mean().item()
    fake = generator(torch.randn(16, 64, 1, 1, device="cuda"))
    output = discriminator(fake.detach())
    criterion(output, label.fill_(0)).backward()
    output.mean().item()
    optimize_d.step()
    generator.zero_grad()
    output = discriminator(fake)
    criterion(output, label.fill_(1)).backward()
    output.mean().item()
    optimize_g.step()
