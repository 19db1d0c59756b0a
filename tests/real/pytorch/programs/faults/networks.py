"""The networks of the programs in this folder, sized to keep a large GPU busy."""

import torch.nn.functional as F
from torch import nn

STEPS = 15
BATCH, WIDTH, CLASSES = 1024, 4096, 1000


def mlp():
    layers = []
    for _ in range(4):
        layers += [nn.Linear(WIDTH, WIDTH, device="cuda"), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(WIDTH, CLASSES, device="cuda"))


def convolution(inputs, outputs, size, stride=1):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False, device="cuda"),
        nn.BatchNorm2d(outputs, device="cuda"),
    )


class Bottleneck(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.body = nn.Sequential(
            convolution(inputs, width, 1),
            nn.ReLU(inplace=True),
            convolution(width, width, 3, stride),
            nn.ReLU(inplace=True),
            convolution(width, 4 * width, 1),
        )
        same = inputs == 4 * width
        self.skip = nn.Identity() if same else convolution(inputs, 4 * width, 1, stride)

    def forward(self, x):
        return F.relu(self.body(x) + self.skip(x))


def resnet50():
    layers, inputs = [convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width, 1 if block else stride))
            inputs = 4 * width
    head = nn.Linear(inputs, CLASSES, device="cuda")
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)
