"""Loads 24 layers from int8 shards, dequantising each tensor on the GPU, then scores 16 texts."""

import math
from pathlib import Path

import models
import torch
import truth

SHAPE = {"layers": 24, "width": 64}


def write_shards(folder, per_shard=60):
    folder.mkdir()
    entries = []
    for name, weight in models.GPT(**SHAPE).state_dict().items():
        scale = weight.abs().amax(-1, keepdim=True).clamp(min=1e-6) / 127
        entries.append((name, ((weight / scale).round().to(torch.int8), scale)))
    for first in range(0, len(entries), per_shard):
        torch.save(dict(entries[first : first + per_shard]), folder / f"{first:04d}.pt")


def read_weights(folder):
    for shard in sorted(folder.iterdir()):
        for name, (codes, scale) in torch.load(shard).items():
            yield name, (codes.cuda().float() * scale.cuda()).half()


def load_model(folder):
    with torch.device("meta"):
        model = models.GPT(**SHAPE)
    model.load_state_dict(dict(read_weights(folder)), assign=True)
    return model.eval()


@torch.inference_mode()
def perplexity(model, documents):
    losses = [model.loss(ids.cuda()).float() for ids in truth.steps("loop", documents)]
    return math.exp(min(torch.stack(losses).mean().item(), 20))


if __name__ == "__main__":
    checkpoint = Path("checkpoint")
    write_shards(checkpoint)
    print(perplexity(load_model(checkpoint), [models.text(1, 129) for _ in range(16)]))
