"""`report` on a run of many ranks, whose ledgers are copies of two from the simulated GPU."""

from __future__ import annotations

import ctypes
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from figures import Figure, Plan
from replays import Replayed, replay
from timed import fastest

STEPS = 100
WINDOW = "50:53"
KERNELS = 20
LATE_RANK = 37
RANKS_PER_HOST = 8
IN_OPEN = 0x20  # of inotify


def record_rank(build: Path, folder: Path, compute_us: int, collective_us: int) -> Replayed:
    names = [f"layer_{number}" for number in range(KERNELS)] + ["ncclDevKernel_AllReduce_Sum_f32"]
    lengths = [compute_us * 1000 // KERNELS] * KERNELS + [collective_us * 1000]
    step = [
        f"C 0 0 0 cudaLaunchKernel 7 {kernel} 1,1,1 1,1,1 - - 0 {ns}"
        for kernel, ns in enumerate(lengths)
    ]
    step.append("C 0 0 0 cudaDeviceSynchronize - - - - - - - -")
    rows = [f"K {kernel} {name}" for kernel, name in enumerate(names)] + step * STEPS
    stream = folder.with_suffix(".tsv")
    stream.write_text("".join(row.replace(" ", "\t") + "\n" for row in rows))
    return replay(build, stream, folder, PROFILE_STEP_RANGE=WINDOW, PROFILE_STEP_MARKER="sync")


def write_run(run: Path, ranks: int, punctual: Replayed, late: Replayed) -> Path:
    """Returns the window's folder, which has a trace for each rank."""
    window = run / punctual.trace.parent.name
    window.mkdir(parents=True)
    for rank in range(ranks):
        model = late if rank == LATE_RANK else punctual
        host, pid = f"node{rank // RANKS_PER_HOST}", 1000 + rank
        stem = f"rank{rank}.{host}.{pid}"
        first, rest = model.ledger.read_text().replace(model.ledger.stem, stem).split("\n", 1)
        process = {**json.loads(first), "host": host, "pid": pid, "rank": rank, "world_size": ranks}
        (run / f"{stem}.jsonl").write_text(f"{json.dumps(process)}\n{rest}")
        os.link(model.trace, window / model.trace.name.replace(model.ledger.stem, stem))
    return window


def traces_opened(window: Path, action: Callable[[], object]) -> int:
    """As the kernel saw it. Each event holds the name of its file."""
    libc = ctypes.CDLL(None, use_errno=True)
    watcher = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if watcher < 0 or libc.inotify_add_watch(watcher, bytes(window), IN_OPEN) < 0:
        sys.exit(f"cannot watch {window}: {os.strerror(ctypes.get_errno())}")
    with open(watcher, "rb", buffering=0) as events:
        action()
        return (events.readall() or b"").count(b".trace.json")


def report(build: Path, window: Path, ranks: int, runs: int) -> tuple[float, int]:
    """Its milliseconds, and the traces that it opened."""
    command: list[str | Path] = [build / "stepprof", "report", window.parent]
    (found,) = json.loads(fastest(1, [*command, "--json"]).output)["windows"]
    compared = found["straggler"]["compared"]
    latest = min(found["ranks"], key=lambda rank: rank["collective_ns"])["rank"]
    if (compared, latest) != (ranks, LATE_RANK):
        sys.exit(f"report compared {compared} ranks of {ranks}, and the latest was {latest}")
    if traces_opened(window, lambda: fastest(1, [*command, "--ranks", "0"])) != 1:
        sys.exit("report was asked for a trace, and was not seen to open it")
    opened = traces_opened(window, lambda: fastest(1, command))
    return 1000 * fastest(runs, command).seconds, opened


def measure(plan: Plan) -> Iterator[Figure]:
    sizes = [102, 1024] if plan.quick else [102, 1024, 10240]
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        punctual = record_rank(plan.build, Path(scratch, "punctual"), 1000, 4000)
        late = record_rank(plan.build, Path(scratch, "late"), 4800, 200)
        for ranks in sizes:
            window = write_run(Path(scratch, str(ranks)), ranks, punctual, late)
            results.append(report(plan.build, window, ranks, 1 if plan.quick else 5))
    (few_ms, _), (usual_ms, usual_opened) = results[:2]
    large_ms, large_opened = (None, None) if plan.quick else results[2]
    yield Figure("`report` on 1,024 ranks: time", usual_ms, "ms", large_ms)
    growth = large_ms / usual_ms if large_ms else None
    yield Figure(
        "The same, against a tenth of the ranks", usual_ms / few_ms, "times", growth, at_most=12
    )
    yield Figure("Traces that it opens", usual_opened, "", large_opened, at_most=0)
