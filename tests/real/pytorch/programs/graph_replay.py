"""Whole step in one CUDA graph: MLP, capturable Adam. The 3 warm-up steps count."""

import models
import torch
import torch.nn.functional as F
from truth import steps

model = models.mlp().cuda()
optimizer = torch.optim.Adam(model.parameters(), capturable=True)
static_x, static_y = (
    torch.randn(16, 3, 32, 32, device="cuda"),
    torch.zeros(16, dtype=torch.long, device="cuda"),
)


def train():
    loss = F.cross_entropy(model(static_x), static_y)
    loss.backward()
    optimizer.step()
    return loss


side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    for _ in steps("train", range(3)):
        optimizer.zero_grad()
        train()
torch.cuda.current_stream().wait_stream(side)
graph = torch.cuda.CUDAGraph()
optimizer.zero_grad()
with torch.cuda.graph(graph):
    static_loss = train()
for x, y in steps("train", models.images(20)):
    static_x.copy_(x)
    static_y.copy_(y)
    graph.replay()
    static_loss.item()
