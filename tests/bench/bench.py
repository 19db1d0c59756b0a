"""Prints what the library adds to each launch. docs/performance.md gives the method."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LIBRARY = "libstepprof.so"
ROUTES = {
    "lookup": "Through cuGetProcAddress",
    "symbol": "Through linked symbols",
    "python": "Under 30 Python frames",
}
FAR_AHEAD = "1000000:1000002"
ALREADY_OVER = "10:12"
WARM_STEPS = 300
# A mean over this many steps takes in work that falls due only now and then.
BLOCK_STEPS = 50
# launch-loop turns counting on for its timed steps.
CALLGRIND = ["valgrind", "--tool=callgrind", "--instr-atstart=no", "--separate-threads=yes"]


@dataclass(frozen=True)
class Case:
    label: str
    preload: str | None
    steps: str | None = None
    marker: str | None = None


BARE = Case("nothing preloaded", None)
AUTO = Case("before a window, auto", LIBRARY, FAR_AHEAD, "auto")
CASES = [
    Case("empty wrapper", "bench/libempty.so"),
    Case("unarmed", LIBRARY),
    Case("before a window, sync", LIBRARY, FAR_AHEAD, "sync"),
    Case("before a window, kernel:", LIBRARY, FAR_AHEAD, "kernel:embedding*"),
    AUTO,
    Case("after the last, sync", LIBRARY, ALREADY_OVER, "sync"),
    Case("after the last, auto", LIBRARY, ALREADY_OVER, "auto"),
]


@dataclass(frozen=True)
class Cost:
    """Per launch, in nanoseconds or instructions."""

    launching_thread: float
    other_threads: float

    def __sub__(self, other: Cost) -> Cost:
        return Cost(
            self.launching_thread - other.launching_thread, self.other_threads - other.other_threads
        )


def environment(build: Path, case: Case, scratch: Path) -> dict[str, str]:
    variables = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(build / "bench")}
    if case.preload:
        variables["LD_PRELOAD"] = str(build / case.preload)
    if case.steps and case.marker:
        variables["PROFILE_STEP_RANGE"] = case.steps
        variables["PROFILE_STEP_MARKER"] = case.marker
        variables["PROFILE_STEP_OUTPUT"] = str(scratch)
        # No CUPTI works on the null driver, so a window holds the host's calls only.
        variables["PROFILE_STEP_CUPTI"] = str(scratch / "absent")
    return variables


def require_work_done(case: Case, scratch: Path, steps: int, stderr: str) -> None:
    """A library that had given up would look fast."""
    lines = [
        json.loads(line)
        for ledger in scratch.glob("*/*.jsonl")
        for line in ledger.read_text().splitlines()
    ]
    last_step = max((line["step"] for line in lines if line["type"] == "step"), default=0)
    if case.steps == FAR_AHEAD and abs(last_step - steps) > 1:
        sys.exit(f"{case.label}: the library counted {last_step} steps of {steps}\n{stderr}")
    if case.steps == ALREADY_OVER and not any(line["type"] == "window" for line in lines):
        sys.exit(f"{case.label}: the library wrote no window\n{stderr}")


def run_loop(
    build: Path, case: Case, route: str, steps: int, scratch: Path, tool: list[str]
) -> dict[str, Any]:
    program = [build / "bench/launch-loop"]
    if route == "python":
        script = Path(__file__).with_name("python_loop.py")
        program = [Path(sys.executable), script, build / "bench/liblaunch_loop.so"]
    command = [*tool, *map(str, program), route, str(WARM_STEPS), str(steps)]
    result = subprocess.run(
        command, env=environment(build, case, scratch), capture_output=True, text=True
    )
    if result.returncode != 0 or "cannot be preloaded" in result.stderr:
        sys.exit(f"{case.label}: status {result.returncode} from {command}\n{result.stderr}")
    require_work_done(case, scratch, WARM_STEPS + steps, result.stderr)
    if route == "python" and case.steps and "CDLL.step" not in result.stderr:
        sys.exit(f"{case.label}: the library read no frames\n{result.stderr}")
    report: dict[str, Any] = json.loads(result.stdout)
    return report


def time_once(build: Path, case: Case, route: str, steps: int) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        report = run_loop(build, case, route, steps, Path(scratch), [])
    launches = report["launches_per_step"]
    blocks = (report["step_ns"][i : i + BLOCK_STEPS] for i in range(0, steps, BLOCK_STEPS))
    return Cost(
        min(map(statistics.fmean, blocks)) / launches,
        report["other_threads_ns"] / (steps * launches),
    )


def nanoseconds(build: Path, case: Case, route: str, steps: int, repeats: int) -> Cost:
    """The best seen: whatever else the machine does can only slow one down."""
    runs = [time_once(build, case, route, steps) for _ in range(repeats)]
    return Cost(min(run.launching_thread for run in runs), min(run.other_threads for run in runs))


def callgrind_total(dump: Path) -> int:
    totals = (line for line in dump.read_text().splitlines() if line.startswith("totals:"))
    return sum(int(line.split()[1]) for line in totals)


def instructions(build: Path, case: Case, route: str, steps: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        tool = [*CALLGRIND, f"--callgrind-out-file={scratch}/counts"]
        report = run_loop(build, case, route, steps, scratch, tool)
        main_thread, *others = map(callgrind_total, sorted(scratch.glob("counts-*")))
    if main_thread == 0:
        sys.exit("launch-loop was built without valgrind/callgrind.h; run 'make clean' first")
    launches = steps * report["launches_per_step"]
    return Cost(main_thread / launches, sum(others) / launches)


def cells(cost: Cost | None) -> str:
    if cost is None:
        return f"{'-':>11}{'-':>9}"
    # Adding 0.0 turns a rounded -0.0 into 0.0.
    launching, others = (round(x, 1) + 0.0 for x in (cost.launching_thread, cost.other_threads))
    return f"{launching:11.1f}{others:9.1f}"


def print_route(build: Path, route: str, steps: int, repeats: int, callgrind: bool) -> None:
    def measure(case: Case) -> tuple[Cost, Cost | None]:
        return (
            nanoseconds(build, case, route, steps, repeats),
            instructions(build, case, route, steps) if callgrind else None,
        )

    print(f"\n{ROUTES[route]:<28}{'nanoseconds':>20}{'instructions':>20}")
    print(" " * 28 + f"{'launching':>11}{'others':>9}" * 2)
    bare_time, bare_count = measure(BARE)
    print(f"{BARE.label + ' (total)':<28}{cells(bare_time)}{cells(bare_count)}", flush=True)
    for case in [AUTO] if route == "python" else CASES:
        time, count = measure(case)
        added_count = count - bare_count if count and bare_count else None
        print(f"{case.label:<28}{cells(time - bare_time)}{cells(added_count)}", flush=True)


def longest_launch_ms(build: Path, armed: bool) -> float:
    """While a window of a million launches is open, closes and is written."""
    variables = {"LD_LIBRARY_PATH": str(build / "sim"), "SIM_KERNEL_NS": "100"}
    if armed:
        variables["LD_PRELOAD"] = str(build / LIBRARY)
        variables["PROFILE_STEP_RANGE"] = "3:10003"
        variables["PROFILE_STEP_MARKER"] = "kernel:step"
        variables["PROFILE_STEP_MAX_MB"] = "2000"
    command = [str(build / "e2e/hosts/flood"), "launches", "12000", "100", "500"]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "gate").touch()
        result = subprocess.run(
            command, cwd=scratch, env=variables, capture_output=True, text=True, check=True
        )
    if armed and "1000000 of 1000000 launches recorded" not in result.stderr:
        print(f"The machine was too busy to write every record:\n{result.stderr}")
    return float(json.loads(result.stdout)["longest_launch_ns"]) / 1e6


def print_longest_launch(build: Path) -> None:
    print("\nThe longest launch around a window of 2 million records. Simulated GPU, best of 3.")
    for label, armed in ((BARE.label, False), ("with the window", True)):
        best = min(longest_launch_ms(build, armed) for _ in range(3))
        print(f"{label:<28}{best:11.2f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--quick", action="store_true", help="one route, one short run per case")
    arguments = parser.parse_args()

    callgrind = shutil.which("valgrind") is not None
    print("Added per launch, on the launching thread and on all others. Null driver, no GPU.")
    if not callgrind:
        print("Instructions are not counted, because valgrind is not installed.")
    routes, steps, repeats = (["lookup"], 200, 1) if arguments.quick else (list(ROUTES), 500, 5)
    for route in routes:
        print_route(arguments.build.resolve(), route, steps, repeats, callgrind)
    if not arguments.quick:
        print_longest_launch(arguments.build.resolve())


if __name__ == "__main__":
    main()
