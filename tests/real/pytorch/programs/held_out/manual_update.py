"""No nn.Module and no optimizer: a list of tensors, updated in place with momentum."""

import torch
import torch.nn.functional as F
import truth

device = torch.device("cuda")
vocabulary, context, embedding, hidden = 40, 4, 16, 128

contexts = torch.randint(vocabulary, (4096, context)).to(device)
targets = torch.randint(vocabulary, (4096,)).to(device)

table = torch.randn(vocabulary, embedding, device=device)
w1 = torch.randn(context * embedding, hidden, device=device) * 0.1
b1 = torch.zeros(hidden, device=device)
w2 = torch.randn(hidden, vocabulary, device=device) * 0.01
b2 = torch.zeros(vocabulary, device=device)
parameters = [p.requires_grad_() for p in (table, w1, b1, w2, b2)]
velocities = [torch.zeros_like(p) for p in parameters]

history = []
for i in truth.steps("train", range(24)):
    rows = torch.randint(len(contexts), (64,), device=device)
    features = F.embedding(contexts[rows], table).flatten(1)
    logits = torch.tanh(features @ w1 + b1) @ w2 + b2
    loss = F.cross_entropy(logits, targets[rows])
    loss.backward()

    rate = 0.1 if i < 16 else 0.01
    with torch.no_grad():
        for p, velocity in zip(parameters, velocities):
            velocity.mul_(0.9).add_(p.grad)
            p.sub_(rate * velocity)
            p.grad = None
    history.append(loss.detach())

print("mean loss", torch.stack(history).mean().item())
