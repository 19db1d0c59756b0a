"""Three epochs of 5 steps. Each starts two DataLoader workers, by the method that is named."""

import sys

import models
import torch
import torch.nn.functional as F
from truth import steps

if __name__ == "__main__":
    model = models.resnet().cuda()
    optimizer = torch.optim.Adam(model.parameters())
    loader = models.images(5, num_workers=2, pin_memory=True, multiprocessing_context=sys.argv[1])
    for _ in range(3):
        for x, y in steps("train", loader):
            loss = F.cross_entropy(model(x.cuda(non_blocking=True)), y.cuda(non_blocking=True))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
