"""`report` on one trace, beside Holistic Trace Analysis (HTA). The GPU is simulated."""

from __future__ import annotations

import gzip
import json
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from figures import Figure, Plan
from peers import fetch
from replays import OWN_STREAMS, contents, replay
from timed import Timed, fastest

# A transformer's training steps, with PyTorch's long kernel names.
STREAM = OWN_STREAMS / "checkpointed.tsv.gz"
SLICES = 287_000
# HTA fails on GPU work that is shorter than its rounding.
GPU_NS = (2_000, 6_000)
# The numbers that go on rising from one copy of a trace's events to the next.
RISING = re.compile(rb'("ts":|"bind_id":|"correlation":|"step":|ProfilerStep#)(\d+)')


@dataclass(frozen=True)
class Sample:
    folder: Path  # holds the trace alone
    slices: int
    kernels: int


def record(build: Path, folder: Path) -> Path:
    lengths = random.Random(0)
    stream = folder / "stream.tsv"
    with open(stream, "w") as file:
        for row in gzip.decompress(STREAM.read_bytes()).decode().splitlines():
            if row.startswith("C\t"):
                untimed = row.rsplit("\t", 2)[0]
                file.write(f"{untimed}\t0\t{lengths.randrange(*GPU_NS)}\n")
            else:
                file.write(f"{row}\n")
    settings = {"PROFILE_STEP_RANGE": "1:", "PROFILE_STEP_MARKER": "optimizer"}
    return replay(build, stream, folder / "out", **settings).trace


def lengthen(trace: Path, copies: int, folder: Path) -> Sample:
    """
    As if the job had gone on. A real window of this length would lose records on a busy machine.
    The closing object is left as it was, so the summary in it is of the first copy alone.
    """
    lines = gzip.decompress(trace.read_bytes()).splitlines(keepends=True)
    slices = [line for line in lines if line.startswith(b'{"ph":"X"')]
    # The empty step that follows the last, and ends the array.
    *work, ending = slices
    head = [line for line in lines[: lines.index(ending)] if not line.startswith(b'{"ph":"X"')]
    closing = lines[lines.index(ending) + 1 :]
    found = RISING.findall(b"".join(slices))
    stride = {}
    for kind in {kind for kind, _ in found}:
        numbers = [int(number) for other, number in found if other == kind]
        stride[kind] = max(numbers) - min(numbers) + (kind != b"ProfilerStep#")

    def copier(text: bytes) -> Callable[[int], bytes]:
        form = RISING.sub(rb"\1%d", text.replace(b"%", b"%%"))
        numbers = [(int(number), stride[kind]) for kind, number in RISING.findall(text)]
        return lambda turn: form % tuple(first + turn * step for first, step in numbers)

    folder.mkdir()
    with gzip.open(folder / trace.name, "wb", compresslevel=1) as file:
        file.writelines(head)
        file.writelines(map(copier(b"".join(work)), range(copies)))
        file.writelines([copier(ending)(copies - 1), *closing])
    return Sample(folder, copies * len(work), copies * contents(trace).kernels)


def ours(build: Path, sample: Sample, runs: int) -> Timed:
    """Only the events can give the count of kernels."""
    command: list[str | Path] = [build / "stepprof", "report", sample.folder, "--json"]
    timed = fastest(runs, command)
    analysis = json.loads(timed.output)["windows"][0]["analysis"]
    kernels = sum(kernel["count"] for kernel in analysis["kernels"])
    if kernels != sample.kernels or analysis["withheld"]:
        sys.exit(f"report counted {kernels} kernels of {sample.kernels}: {analysis['withheld']}")
    return timed


def theirs(sample: Sample) -> Timed:
    """The time leaves out Python's start and the imports; the memory cannot."""
    script = Path(__file__).with_name("hta_report.py")
    timed = fastest(1, [sys.executable, "-S", script, sample.folder], PYTHONPATH=str(fetch("hta")))
    found = json.loads(timed.output.splitlines()[-1])
    if found["slices"] < 0.99 * sample.slices:
        sys.exit(f"HTA loaded {found['slices']} slices of {sample.slices}")
    return Timed(found["seconds"], timed.megabytes, timed.output)


def measure(plan: Plan) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        trace = record(plan.build, Path(scratch))
        copies = 2 if plan.quick else round(SLICES / contents(trace).slices)
        sample = lengthen(trace, copies, Path(scratch, "usual"))
        label = f"`report` on {round(sample.slices, -3):,} slices"
        usual = ours(plan.build, sample, 1 if plan.quick else 3)
        if plan.quick:
            yield Figure(f"{label}: time", usual.seconds, "s")
            yield Figure(f"{label}: peak memory", usual.megabytes, "MB")
            return
        hta = theirs(sample)
        large = ours(plan.build, lengthen(trace, 10 * copies, Path(scratch, "large")), 2)
    for name, unit, share, value, tenfold, peer in [
        ("time", "s", 10, usual.seconds, large.seconds, hta.seconds),
        ("peak memory", "MB", 5, usual.megabytes, large.megabytes, hta.megabytes),
    ]:
        yield Figure(f"{label}: {name}", value, unit, tenfold, "HTA", peer, at_most=peer / share)
