"""The job in the README's picture: a small GPT, with two everyday faults."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.cuda import nvtx

BATCH, TOKENS, WIDTH, VOCABULARY = 32, 1024, 1024, 256


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):
        heads = self.qkv(self.norm(x)).view(BATCH, TOKENS, 3, -1, 64).permute(2, 0, 3, 1, 4)
        x = x + F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)
        return x + self.mlp(x)


def accuracy(logits, targets):
    hits = (logits.argmax(-1) == targets).view(-1, 64).float().mean(1)
    return sum(chunk.item() for chunk in hits) / len(hits)


with torch.device("cuda"):
    blocks = [Block() for _ in range(3)]
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), *blocks, nn.Linear(WIDTH, VOCABULARY))
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
features = torch.randn(BATCH, TOKENS, WIDTH, dtype=torch.bfloat16)
labels = torch.randint(VOCABULARY, (BATCH, TOKENS))

for _ in range(40):
    with nvtx.range("load"):
        inputs, targets = features.cuda(), labels.cuda()
    with nvtx.range("forward"), torch.autocast("cuda", torch.bfloat16):
        logits = model(inputs)
        loss = F.cross_entropy(logits.flatten(0, 1), targets.flatten())
    with nvtx.range("metrics"):
        accuracy(logits, targets)
    with nvtx.range("backward"):
        optimizer.zero_grad()
        loss.backward()
    optimizer.step()
