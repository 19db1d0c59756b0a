"""
The program's own count of its steps, written to truth.RANK.jsonl. Counting makes no CUDA call.

With TORCH_PROFILER=PHASE:FIRST:END,... it also records those steps with torch.profiler, into
kineto.FIRST.json.
"""

import atexit
import collections
import json
import os
import time
from pathlib import Path

import torch

RANK = os.environ.get("RANK", "0")
# A log for each rank. The simulator reads the name at the first CUDA call.
SIM_LOG = Path(f"sim.{RANK}.log").absolute()
os.environ["SIM_LOG"] = str(SIM_LOG)

counts = collections.Counter()
profilers = {}
profiled = [
    (phase, int(first), int(end))
    for phase, first, end in (
        entry.split(":") for entry in os.environ.get("TORCH_PROFILER", "").split(",") if entry
    )
]
torch.manual_seed(0)
# PyTorch can abort if its backward thread still wants the GIL when Python shuts down.
atexit.register(time.sleep, 0.2)


def switch_profilers(phase, step):
    for profiled_phase, first, end in profiled:
        if (phase, step) == (profiled_phase, end):
            profilers[first].stop()
            profilers[first].export_chrome_trace(f"kineto.{first}.json")
        if (phase, step) == (profiled_phase, first):
            profilers[first] = torch.profiler.profile()
            profilers[first].start()


def mark(phase, step):
    offset = SIM_LOG.stat().st_size if SIM_LOG.exists() else 0
    line = {"phase": phase, "step": step, "time_ns": time.time_ns(), "log_offset": offset}
    with open(f"truth.{RANK}.jsonl", "a") as file:
        print(json.dumps(line), file=file)


def begin(phase):
    """Marks the start of the phase's next step, for loops that `steps` cannot wrap."""
    counts[phase] += 1
    switch_profilers(phase, counts[phase])
    mark(phase, counts[phase])


def end():
    """Marks the end of a loop. What follows belongs to no step."""
    mark(None, None)


def steps(phase, items, micro_batches=1):
    """Marks each step before its first item is fetched, and the end of the loop."""
    iterator = iter(items)
    for index in range(len(items)):
        if index % micro_batches == 0:
            begin(phase)
        yield next(iterator)
    end()
    # Some loaders tidy up only when they are asked for an item too many.
    next(iterator, None)
