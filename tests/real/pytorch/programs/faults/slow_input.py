"""ResNet-50, with a loader that has no workers: the training process prepares each image."""

import torch
import torch.nn.functional as F
from networks import CLASSES, STEPS, resnet50

BATCH = 16


class Photos(torch.utils.data.Dataset):
    def __len__(self):
        return BATCH * STEPS

    def __getitem__(self, index):
        photo = torch.rand(1, 3, 640, 640)
        return F.interpolate(photo, (224, 224), mode="bicubic", antialias=True)[0], index % CLASSES


model = resnet50()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
for images, labels in torch.utils.data.DataLoader(Photos(), BATCH, pin_memory=True):
    x, y = images.cuda(non_blocking=True), labels.cuda(non_blocking=True)  # the fault
    loss = F.cross_entropy(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
torch.cuda.synchronize()
