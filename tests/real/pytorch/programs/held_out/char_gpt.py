"""A flat pretraining script: evaluation at the top, 4 micro-batches, the next batch prefetched."""

import math
import time

import models
import torch
import truth

max_iters, eval_interval, eval_iters, log_interval = 20, 8, 3, 2
grad_accum, batch_size, block_size = 4, 4, 48
peak_lr, warmup_iters = 6e-4, 4

corpus = {"train": torch.randint(1000, (20000,)), "val": torch.randint(1000, (2000,))}
autocast = torch.autocast("cuda", torch.bfloat16)


def sample(split):
    tokens = corpus[split]
    offsets = torch.randint(len(tokens) - block_size - 1, (batch_size, 1))
    return tokens[offsets + torch.arange(block_size + 1)].pin_memory().to("cuda", non_blocking=True)


def learning_rate(it):
    if it < warmup_iters:
        return peak_lr * (it + 1) / warmup_iters
    progress = (it - warmup_iters) / (max_iters - warmup_iters)
    return peak_lr * (0.55 + 0.45 * math.cos(math.pi * progress))


@torch.no_grad()
def mean_loss(split):
    total = 0.0
    for _ in truth.steps("eval", range(eval_iters)):
        with autocast:
            total += model.loss(sample(split)).item()
    return total / eval_iters


model = models.GPT(layers=2).to("cuda")
matrices = [p for p in model.parameters() if p.dim() > 1]
vectors = [p for p in model.parameters() if p.dim() == 1]
optimizer = torch.optim.AdamW(
    [{"params": matrices, "weight_decay": 0.1}, {"params": vectors, "weight_decay": 0.0}],
    betas=(0.9, 0.95),
    fused=True,
)

batch = sample("train")
it, last = 0, time.time()
while it < max_iters:
    if it % eval_interval == 0:
        truth.end()
        model.eval()
        print(f"iter {it}: train {mean_loss('train'):.3f}, val {mean_loss('val'):.3f}")
        model.train()

    truth.begin("train")
    for group in optimizer.param_groups:
        group["lr"] = learning_rate(it)
    for _ in range(grad_accum):
        with autocast:
            loss = model.loss(batch) / grad_accum
        batch = sample("train")
        loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)

    now = time.time()
    if it % log_interval == 0:
        print(f"iter {it}: loss {loss.item() * grad_accum:.3f}, {1000 * (now - last):.0f} ms")
    it, last = it + 1, now
truth.end()
