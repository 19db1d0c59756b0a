"""time_job.c for a PyTorch training job. It exits with 77 where it cannot run."""

import json
import os
import select
import sys
import time
from pathlib import Path

MAIN_NS = time.monotonic_ns()
LAYERS = 8


def main() -> None:
    from train_torch import BATCH, WIDTH, import_torch

    figures_path, *plan = sys.argv[1:]
    first_before, last_before, first_during, last_during, least_closing, after = map(int, plan)
    torch = import_torch()
    torch.ones(1, device="cuda")
    started = int(os.environ["STOPWATCH_NS"])
    figures = {"main": MAIN_NS - started, "first_launch": time.monotonic_ns() - started}

    blocks = ((torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU()) for _ in range(LAYERS))
    model = torch.nn.Sequential(*(layer for block in blocks for layer in block)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    data = torch.randn(BATCH, WIDTH)

    def train(steps: int) -> int:
        """Returns their mean time."""
        start = time.monotonic_ns()
        for _ in range(steps):
            batch = data.cuda()
            loss = torch.nn.functional.mse_loss(model(batch), batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()
        return (time.monotonic_ns() - start) // steps

    def must_go_on() -> bool:
        return "AWAIT_INPUT" in os.environ and not select.select([sys.stdin], [], [], 0)[0]

    train(first_before - 1)
    figures["before"] = train(last_before - first_before + 1)
    train(first_during - last_before - 1)

    trace = os.environ.get("TORCH_PROFILER_TRACE")
    profiler = torch.profiler.profile(with_stack=True) if trace else None
    if profiler:
        profiler.start()
    torch.cuda.nvtx.range_push("captured")
    figures["during"] = train(last_during - first_during + 1)

    start = time.monotonic_ns()
    torch.cuda.nvtx.range_pop()
    if profiler:
        profiler.stop()
        profiler.export_chrome_trace(trace)
    closing = [time.monotonic_ns() - start + train(1)]
    while len(closing) < least_closing or must_go_on():
        closing.append(train(1))
    figures["closing"] = max(closing)
    figures["after"] = train(after)

    if trace:
        with open(trace, "rb") as lines:
            if not any(b'"kernel"' in line for line in lines):
                sys.exit("torch.profiler recorded no kernel")
    Path(figures_path).write_text(json.dumps(figures))


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    main()
