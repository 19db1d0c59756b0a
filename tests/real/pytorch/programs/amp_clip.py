"""fp16 AMP, GradScaler, gradient clipping: 3-layer GPT, foreach AdamW, no overflow."""

import ctypes

import models
import torch
from truth import steps


def set_overflow(scaler, optimizer, overflowed):
    """Kernels do not run, so write their verdict: simulated device memory is the host's."""
    for flag in scaler._found_inf_per_device(optimizer).values():
        ctypes.c_float.from_address(flag.data_ptr()).value = overflowed


def main(overflows=()):
    model = models.GPT().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    scaler = torch.amp.GradScaler()
    for step in steps("train", range(1, 21)):
        with torch.autocast("cuda", torch.float16):
            loss = model.loss(models.text().cuda())
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        set_overflow(scaler, optimizer, step in overflows)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


if __name__ == "__main__":
    main()
