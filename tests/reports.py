"""Runs `stepprof report` and `stepprof diff`, and makes up the files that they read."""

import json

from harness import strict_json
from traces import ALL_REDUCE, Trace

MS = 1000  # in a trace's microseconds
MS_NS = 1_000_000
TRANSFER = 2 * MS


def prose(job):
    """The output with its lines joined, whatever the wrapping."""
    return " ".join(job.stdout.split())


def parsed(job):
    return strict_json((job.folder / "stdout").read_bytes())


def only_window(job):
    (window,) = parsed(job)["windows"]
    return window


def step_times(stepprof, path):
    (series,) = parsed(stepprof("report", "--json", path))["step_times"]
    return series


def lockstep(ranks, steps=4, pause=None, compute=None, first=10):
    """
    The traces of a data-parallel job. In each step a rank pauses, computes, and then is in a
    collective until the last has come. `pause` and `compute` give milliseconds for (rank, step).
    """
    traces = [Trace(rank, ranks) for rank in range(ranks)]
    start = 0
    for step in range(first, first + steps):
        pauses = [MS * (pause(rank, step) if pause else 1) for rank in range(ranks)]
        works = [MS * (compute(rank, step) if compute else 40) for rank in range(ranks)]
        end = start + max(map(sum, zip(pauses, works))) + 20 + TRANSFER
        for trace, paused, work in zip(traces, pauses, works):
            begin = start + paused
            trace.step(step, start, end - start)
            trace.launch("gemm", begin, begin + 10, work)
            trace.launch(ALL_REDUCE, begin + 10, begin + 15 + work, end - begin - work - 20)
            trace.call("cudaDeviceSynchronize", begin + 20, end - begin - 22)
        start = end
    return traces


def save_all(traces, folder):
    for rank, trace in enumerate(traces):
        if trace is not None:
            trace.save(folder / f"worker{rank}.pt.trace.json")
    return folder


def loop(kernels, steps=4, pause=lambda step: 1, rank=0, world_size=1):
    """One process that pauses, launches (name, milliseconds) in turn, and waits for them."""
    trace = Trace(rank, world_size)
    start = 0
    for step in range(1, steps + 1):
        begin = end = start + MS * pause(step)
        for index, (name, ms) in enumerate(kernels):
            trace.launch(name, begin + 5 * index, end + 10, MS * ms - 10, call_dur=4)
            end += MS * ms
        waits_from = begin + 5 * len(kernels)
        trace.call("cudaDeviceSynchronize", waits_from, end - waits_from)
        trace.step(step, start, end - start)
        start = end
    return trace


def step_line(step, ms, phase="train"):
    return {"type": "step", "phase": phase, "step": step, "dur_ns": int(ms * MS_NS), "sync_ns": 0}


def process_line(rank=0, **members):
    line = {"type": "process", "format": 1, "host": "node", "pid": 7, "rank": rank}
    return {**line, "started_ns": 1, "command": "python train.py", "settings": {}, **members}


def write_ledger(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def rewrite_ledger(path, change):
    """`change` edits each line in place."""
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line in lines:
        change(line)
    write_ledger(path, *lines)
