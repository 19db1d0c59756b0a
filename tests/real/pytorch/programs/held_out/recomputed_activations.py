"""A vision transformer whose layers run again during backward, with mixup and 2 micro-batches."""

import random

import models
import torch
import torch.nn.functional as F
import truth
from torch import nn
from torch.utils.checkpoint import checkpoint

ACCUMULATE = 2


class VisionTransformer(nn.Module):
    def __init__(self, width=96, depth=4):
        super().__init__()
        self.patches = nn.Conv2d(3, width, kernel_size=8, stride=8)
        self.positions = nn.Parameter(torch.zeros(1, 16, width))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 2 * width, batch_first=True, norm_first=True)
            for _ in range(depth)
        )
        self.classifier = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 10))

    def forward(self, images):
        x = self.patches(images).flatten(2).transpose(1, 2) + self.positions
        for layer in self.layers:
            x = checkpoint(layer, x, use_reentrant=False)
        return self.classifier(x.mean(1))


def mixup(images, labels):
    share, classes = random.betavariate(0.8, 0.8), F.one_hot(labels, 10).float()
    return images.lerp(images.flip(0), share), classes.lerp(classes.flip(0), share)


def train_one_epoch(model, loader, optimizer):
    for index, (images, labels) in enumerate(truth.steps("train", loader, ACCUMULATE)):
        mixed, classes = mixup(images.cuda(), labels.cuda())
        loss = F.cross_entropy(model(mixed), classes)
        (loss / ACCUMULATE).backward()
        if (index + 1) % ACCUMULATE == 0:
            optimizer.step()
            optimizer.zero_grad()
    return loss.item()


if __name__ == "__main__":
    random.seed(0)
    vit = VisionTransformer().cuda()
    adamw = torch.optim.AdamW(vit.parameters(), lr=1e-3, weight_decay=0.05)
    for epoch in range(2):
        print(epoch, train_one_epoch(vit, models.images(16, size=8), adamw))
