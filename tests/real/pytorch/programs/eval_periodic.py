"""2 validation batches first, then 3 after every 8th step: small ResNet, foreach Adam."""

import models
import torch
import torch.nn.functional as F
from truth import steps

model = models.resnet().cuda()
optimizer = torch.optim.Adam(model.parameters())


@torch.no_grad()
def validate(batches):
    model.eval()
    right = 0
    for x, y in steps("eval", models.images(batches)):
        right += (model(x.cuda()).argmax(1) == y.cuda()).sum().item()
    model.train()


validate(2)
for _ in range(3):
    for x, y in steps("train", models.images(8)):
        loss = F.cross_entropy(model(x.cuda()), y.cuda())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    validate(3)
