"""Makes traces and ledgers by playing call streams to the library, on the simulated GPU."""

from __future__ import annotations

import gzip
import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OWN_STREAMS = ROOT / "tests/streams"


@dataclass(frozen=True)
class Replayed:
    ledger: Path
    trace: Path


@dataclass(frozen=True)
class Contents:
    events: int  # with those that name and order the rows
    slices: int
    kernels: int


def replay(build: Path, stream: Path, output: Path, **variables: str) -> Replayed:
    """At the stream's own pace. The variables must ask for one window, and it must be complete."""
    environment = {
        "LD_PRELOAD": str(build / "libstepprof.so"),
        "LD_LIBRARY_PATH": str(build / "sim"),
        "PROFILE_STEP_OUTPUT": str(output),
        "PROFILE_STEP_MAX_MB": "100000",
        **variables,
    }
    command = [str(build / "sim/replay"), "--speed", "1", str(stream)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    ledgers = list(output.glob("*/*.jsonl"))
    lines = [json.loads(line) for path in ledgers for line in path.read_text().splitlines()]
    outcomes = [line["complete"] for line in lines if line["type"] == "window"]
    if result.returncode != 0 or outcomes != [True]:
        sys.exit(f"{stream.name} did not give one complete window\n{result.stderr}")
    (trace,) = output.glob("*/*/*.json.gz")
    return Replayed(ledgers[0], trace)


def contents(trace: Path) -> Contents:
    """The library writes an event a line, and each begins with its phase and category."""
    with gzip.open(trace) as file:
        starts = Counter(line[: len('{"ph":"X","cat":"kernel"')] for line in file)

    def count(prefix: bytes) -> int:
        return sum(times for start, times in starts.items() if start.startswith(prefix))

    return Contents(count(b'{"ph":'), count(b'{"ph":"X"'), count(b'{"ph":"X","cat":"kernel"'))
