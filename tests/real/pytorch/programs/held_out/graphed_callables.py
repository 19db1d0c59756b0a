"""
Two modules go through make_graphed_callables; the loss and the optimizer stay eager. PyTorch's
own warm-up of each module, before the capture, is no iteration of this program and has no mark.
"""

import torch
import torch.nn.functional as F
import truth
from torch import nn

BATCH, FEATURES, CODE = 64, 256, 32


def tower(*widths):
    layers = []
    for inputs, outputs in zip(widths, widths[1:]):
        layers += [nn.Linear(inputs, outputs), nn.LeakyReLU()]
    return nn.Sequential(*layers[:-1]).cuda()


encoder, decoder = tower(FEATURES, 128, 64, CODE), tower(CODE, 64, 128, FEATURES)
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])
examples = (
    (torch.randn(BATCH, FEATURES, device="cuda"),),
    (torch.randn(BATCH, CODE, device="cuda", requires_grad=True),),
)
encoder, decoder = torch.cuda.make_graphed_callables((encoder, decoder), examples)

for step, batch in enumerate(truth.steps("train", torch.randn(20, BATCH, FEATURES)), 1):
    rows = batch.cuda()
    optimizer.zero_grad()
    code = encoder(rows)
    loss = F.mse_loss(decoder(code), rows) + 1e-3 * code.abs().mean()
    loss.backward()
    optimizer.step()
    if step % 10 == 0:
        print(step, loss.item())
