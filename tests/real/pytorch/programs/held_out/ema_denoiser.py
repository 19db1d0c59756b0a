"""A diffusion model with hooks after the update: an EMA every 3 steps, weight norms every 7."""

import copy
import itertools

import models
import torch
import torch.nn.functional as F
import truth
from torch import nn

TIMESTEPS = 100


class Denoiser(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.time = nn.Embedding(TIMESTEPS, width)
        self.stem = nn.Conv2d(3, width, 3, padding=1)
        self.down = nn.Sequential(
            nn.GroupNorm(8, width), nn.SiLU(), nn.Conv2d(width, width, 3, 2, 1)
        )
        self.up = nn.Sequential(
            nn.Upsample(scale_factor=2), nn.SiLU(), nn.Conv2d(width, width, 3, padding=1)
        )
        self.head = nn.Conv2d(2 * width, 3, 1)

    def forward(self, x, t):
        h = self.stem(x) + self.time(t)[:, :, None, None]
        return self.head(torch.cat([h, self.up(self.down(h))], dim=1))


class Average:
    every = 3

    def __init__(self, model, decay=0.995):
        self.shadow, self.decay = copy.deepcopy(model).requires_grad_(False), decay

    @torch.no_grad()
    def __call__(self, step, model, loss):
        for average, current in zip(self.shadow.parameters(), model.parameters()):
            average.lerp_(current, 1 - self.decay)


class Monitor:
    every = 7

    @torch.no_grad()
    def __call__(self, step, model, loss):
        weights = torch.stack([p.norm() for p in model.parameters()]).norm()
        largest = torch.stack([p.grad.abs().max() for p in model.parameters()]).max()
        print(f"{step}: loss {loss:.4f}, |w| {weights:.2f}, max |g| {largest:.2e}")


def endless(loader):
    for _ in itertools.count():
        for images, _labels in loader:
            yield images


def train(model, batches, hooks, total):
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-4)
    signal = torch.cumprod(1 - torch.linspace(1e-4, 0.02, TIMESTEPS), 0).cuda()
    for step in truth.steps("train", range(1, total + 1)):
        clean = next(batches).cuda()
        t = torch.randint(TIMESTEPS, (len(clean),), device="cuda")
        noise = torch.randn_like(clean)
        kept = signal[t].view(-1, 1, 1, 1)
        loss = F.mse_loss(model(kept.sqrt() * clean + (1 - kept).sqrt() * noise, t), noise)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        for hook in hooks:
            if step % hook.every == 0:
                hook(step, model, loss)


if __name__ == "__main__":
    denoiser = Denoiser().cuda()
    train(denoiser, endless(models.images(5, size=8)), [Average(denoiser), Monitor()], total=24)
