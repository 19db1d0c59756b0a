"""Runs launch-loop on the null driver, and says what the library added."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FAR_AHEAD = "1000000:1000002"
ALREADY_OVER = "10:12"
# launch-loop turns counting on for its timed steps.
CALLGRIND = ["valgrind", "--tool=callgrind", "--instr-atstart=no"]


@dataclass(frozen=True)
class Loop:
    route: str = "lookup"  # or symbol, ex, python
    launches: int = 1000
    steps: int = 200
    warm_steps: int = 300
    threads: int = 1
    has_products: bool = False

    @property
    def timed_launches(self) -> int:
        return self.launches * self.steps * self.threads


@dataclass(frozen=True)
class Setup:
    preloaded: bool = True
    steps: str = ""
    marker: str = ""
    slow: str = ""


BARE = Setup(preloaded=False)


def environment(build: Path, setup: Setup, scratch: Path) -> dict[str, str]:
    return {
        "PATH": os.environ["PATH"],
        "LD_LIBRARY_PATH": str(build / "bench"),
        "LD_PRELOAD": str(build / "libstepprof.so") if setup.preloaded else "",
        "PROFILE_STEP_RANGE": setup.steps,
        "PROFILE_STEP_MARKER": setup.marker,
        "PROFILE_STEP_SLOW": setup.slow,
        "PROFILE_STEP_OUTPUT": str(scratch),
        # No CUPTI works on the null driver, so a window holds the host's calls only.
        "PROFILE_STEP_CUPTI": str(scratch / "absent"),
    }


def shortfall(loop: Loop, setup: Setup, scratch: Path, stderr: str) -> str:
    """A library that had given up would look fast."""
    lines = [
        json.loads(line)
        for ledger in scratch.glob("*/*.jsonl")
        for line in ledger.read_text().splitlines()
    ]
    steps = [line for line in lines if line["type"] == "step"]
    if setup.steps == ALREADY_OVER and not any(line["type"] == "window" for line in lines):
        return "it wrote no window"
    if setup.steps != FAR_AHEAD:
        return ""
    if loop.route == "python" and "CDLL.step" not in stderr:
        return "it read no frames"
    expected = loop.warm_steps + loop.steps
    if not steps or (loop.threads == 1 and abs(steps[-1]["step"] - expected) > 1):
        return f"it did not count {expected} steps"
    counted = steps[-1]["first_launch"] + steps[-1]["launches"]
    return "" if counted == expected * loop.launches * loop.threads else "it missed launches"


def run(build: Path, loop: Loop, setup: Setup, scratch: Path, tool: list[str]) -> dict[str, int]:
    program = [build / "bench/launch-loop"]
    if loop.route == "python":
        script = Path(__file__).with_name("python_loop.py")
        program = [Path(sys.executable), script, build / "bench/liblaunch_loop.so"]
    shape = [loop.warm_steps, loop.steps, loop.launches, loop.threads, int(loop.has_products)]
    command = [*tool, *map(str, program), loop.route, *map(str, shape)]
    result = subprocess.run(
        command, env=environment(build, setup, scratch), capture_output=True, text=True
    )
    if result.returncode != 0 or "cannot be preloaded" in result.stderr:
        sys.exit(f"status {result.returncode} from {command}\n{result.stderr}")
    if problem := shortfall(loop, setup, scratch, result.stderr):
        sys.exit(f"{loop}, {setup}: {problem}\n{result.stderr}")
    report: dict[str, int] = json.loads(result.stdout)
    return report


@cache
def instructions(build: Path, loop: Loop, setup: Setup) -> float:
    with tempfile.TemporaryDirectory() as folder:
        counts = Path(folder, "counts")
        run(build, loop, setup, Path(folder), [*CALLGRIND, f"--callgrind-out-file={counts}"])
        lines = counts.read_text().splitlines()
    total = sum(int(line.split()[1]) for line in lines if line.startswith("totals:"))
    if total == 0:
        sys.exit("launch-loop was built without valgrind/callgrind.h; run 'make clean' first")
    return total / loop.timed_launches


@cache
def least(build: Path, loop: Loop, setup: Setup, repeats: int) -> dict[str, int]:
    """Whatever else the machine does can only add to a figure."""
    reports = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            reports.append(run(build, loop, setup, Path(folder), []))
    return {key: min(report[key] for report in reports) for key in reports[0]}


def added_instructions(build: Path, loop: Loop, setup: Setup) -> float:
    return round(instructions(build, loop, setup) - instructions(build, loop, BARE), 1)


def added(build: Path, loop: Loop, setup: Setup, repeats: int, key: str) -> int:
    return least(build, loop, setup, repeats)[key] - least(build, loop, BARE, repeats)[key]
