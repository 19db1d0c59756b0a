"""Plain loop: small ResNet, foreach SGD with momentum, loss.item() every step."""

import models
import torch
import torch.nn.functional as F
from truth import steps

model = models.resnet().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
for images, labels in steps("train", models.images(20)):
    x, y = images.cuda(), labels.cuda()
    optimizer.zero_grad()
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    optimizer.step()
    loss.item()
