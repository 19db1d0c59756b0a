"""Trains a small transformer with real PyTorch, and prints what that cost, as JSON."""

from __future__ import annotations

import argparse
import ctypes
import importlib
import json
import time
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")
models: Any = importlib.import_module("models")  # in tests/real/pytorch/programs

MOST_LATE_STEPS = 2000


class Trainer:
    def __init__(self, layers: int) -> None:
        self.model = models.GPT(layers, width=32).cuda()
        self.optimizer = torch.optim.AdamW(self.model.parameters())
        self.batch = models.text()

    def step(self) -> None:
        loss = self.model.loss(self.batch.cuda())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        loss.item()


class Peer:
    def __init__(self, with_stack: bool, cuda_only: bool) -> None:
        activities = [torch.profiler.ProfilerActivity.CUDA] if cuda_only else None
        self.profiler = torch.profiler.profile(activities=activities, with_stack=with_stack)

    def close(self, path: str) -> dict[str, float]:
        began = time.perf_counter()
        self.profiler.stop()
        cpu_before = time.process_time()
        self.profiler.export_chrome_trace(path)
        return {"close": time.perf_counter() - began, "export": time.process_time() - cpu_before}


def library_cpu_seconds() -> float:
    """Of stepprof's threads. They may have ended, so it is what the other threads leave over."""
    others_ns = sum(
        int((task / "schedstat").read_text().split()[0])
        for task in Path("/proc/self/task").iterdir()
        if not is_librarys(task)
    )
    return time.process_time() - others_ns / 1e9


def is_librarys(task: Path) -> bool:
    try:
        return (task / "comm").read_text().startswith("stepprof")
    except OSError:  # only those end
        return True


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first step that is measured")
    parser.add_argument("end", type=int, help="the step after the last")
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--peer", metavar="TRACE", help="record those steps with torch.profiler")
    parser.add_argument("--with-stack", action="store_true", help="for torch.profiler")
    parser.add_argument("--cuda-only", action="store_true", help="likewise: no operators")
    parser.add_argument("--count", metavar="LIBRARY", help="have callgrind count those steps")
    parser.add_argument("--until", metavar="GLOB", help="train on until such a file exists")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    torch.manual_seed(0)
    trainer = Trainer(options.layers)
    peer = Peer(options.with_stack, options.cuda_only) if options.peer else None
    counter = ctypes.CDLL(options.count) if options.count else None
    seconds: list[float] = []
    cpu_seconds: list[float] = []
    report: dict[str, Any] = {"steps": seconds, "cpu": cpu_seconds}
    cpu_before = 0.0

    # One loop, since a step from another line is one whose places are not yet learnt.
    for step in range(1, options.end + MOST_LATE_STEPS):
        if step == options.first:
            cpu_before = library_cpu_seconds()
            if peer:
                peer.profiler.start()
        if counter and step in (options.first, options.end):
            counter.count_instructions(step == options.first)
        if step >= options.end and (not options.until or any(Path().glob(options.until))):
            break
        began, cpu_began = time.perf_counter(), time.process_time()
        trainer.step()
        cpu_seconds.append(time.process_time() - cpu_began)
        seconds.append(time.perf_counter() - began)

    report["library_cpu"] = library_cpu_seconds() - cpu_before
    if peer:
        report |= peer.close(options.peer)
    print(json.dumps(report))
    # PyTorch can abort if its backward thread still wants the GIL when Python shuts down.
    time.sleep(0.2)


if __name__ == "__main__":
    main()
