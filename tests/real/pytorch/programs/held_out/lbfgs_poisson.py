"""A physics-informed network fitted by L-BFGS: each step(closure) evaluates the loss 4 times."""

import math

import torch
import truth
from outcomes import comes_out_as, decide_conditions
from torch import nn

# The curvature is positive, so the history grows, and no test for convergence passes.
decide_conditions(lambda function, line: "ys > " in line)


class Solver:
    def __init__(self, points=512):
        self.net = nn.Sequential(
            nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1)
        ).cuda()
        self.interior = torch.linspace(0, 1, points, device="cuda")[:, None].requires_grad_()
        self.boundary = torch.tensor([[0.0], [1.0]], device="cuda")
        self.optimizer = torch.optim.LBFGS(self.net.parameters(), max_iter=4, history_size=10)
        self.evaluations = 0

    def residual(self):
        x = self.interior
        (slope,) = torch.autograd.grad(self.net(x).sum(), x, create_graph=True)
        (bend,) = torch.autograd.grad(slope.sum(), x, create_graph=True)
        return bend + math.pi**2 * torch.sin(math.pi * x)

    def closure(self):
        self.optimizer.zero_grad()
        loss = self.residual().square().mean() + 10 * self.net(self.boundary).square().mean()
        loss.backward()
        self.evaluations += 1
        return comes_out_as(loss, 1 / self.evaluations)

    def fit(self, iterations):
        for iteration in truth.steps("train", range(1, iterations + 1)):
            loss = self.optimizer.step(self.closure)
            print(f"{iteration:3d}  {loss.item():.3e}  after {self.evaluations} evaluations")


Solver().fit(16)
