"""No fault: pinned batches, large kernels, and one read of the loss in five steps."""

import torch
import torch.nn.functional as F
from networks import BATCH, CLASSES, STEPS, WIDTH, mlp

model = mlp()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
features = torch.randn(BATCH, WIDTH, dtype=torch.float16).pin_memory()
labels = torch.randint(CLASSES, (BATCH,)).pin_memory()
for step in range(1, STEPS + 1):
    x, y = features.cuda(non_blocking=True), labels.cuda(non_blocking=True)
    loss = F.cross_entropy(model(x.float()), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 5 == 0:
        print(f"step {step}: loss {loss.item():.3f}")
