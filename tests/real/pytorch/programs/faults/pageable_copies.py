"""Uploads 256 MB of frames in each step, from memory that is not pinned."""

import torch
import torch.nn.functional as F
from networks import BATCH, CLASSES, STEPS, WIDTH, mlp

model = mlp()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
clips = torch.ones(BATCH, 16, WIDTH)
labels = torch.randint(CLASSES, (BATCH,), device="cuda")
for _ in range(STEPS):
    frames = clips.cuda()  # the fault
    loss = F.cross_entropy(model(frames.mean(1)), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
torch.cuda.synchronize()
