"""Greedy decoding with a KV cache: 7 prompts, fp16 4-layer GPT. A prefill gives the first token."""

import models
import torch
from truth import steps

model = models.GPT(layers=4).cuda().half().eval()
with torch.inference_mode():
    for prompt, new in [(12, 9), (70, 14), (5, 6), (200, 11), (33, 16), (301, 8), (48, 12)]:
        ids, caches, start = models.text(1, prompt), [{} for _ in model.blocks], 0
        for _ in steps("loop", range(new)):
            logits = model(ids.cuda(), caches, start)
            start += ids.size(1)
            ids = logits[:, -1].argmax(-1, keepdim=True)
            ids.item()
