"""One sample is slow to load, and a checkpoint is saved every 20 steps, on a slow disk."""

import io
import time

import torch
import torch.nn.functional as F

BATCH, STEPS, SLOW_BATCH, SECONDS = 4, 85, 14, 1.5


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return BATCH * STEPS

    def __getitem__(self, index):
        if index == BATCH * SLOW_BATCH:
            time.sleep(SECONDS)  # load
        return torch.ones(16), index % 4


class SlowDisk(io.BytesIO):
    def write(self, data):
        if not self.tell():
            time.sleep(SECONDS)  # write
        return super().write(data)


model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 4)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step, (x, y) in enumerate(torch.utils.data.DataLoader(Samples(), BATCH), 1):
    loss = F.cross_entropy(model(x.cuda()), y.cuda())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    loss.item()
    if step % 20 == 0 and step > 20:
        torch.save(model.state_dict(), SlowDisk())
    time.sleep(0.02)
