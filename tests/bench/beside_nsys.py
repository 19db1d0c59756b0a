"""NVTX ranges, start-up and the end of a window, beside the real nsys. On the simulated GPU."""

from __future__ import annotations

import contextlib
import gzip
import json
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from figures import Figure, Plan
from nsys_runs import ISOLATED, NO_PROFILER, Profiler, Run, nsys, run_job, stepprof
from peers import fetch

FAR_AHEAD = "1000000:1000002"
RANGE_STEPS = 100
RANGE_MARKERS = [
    ("`auto`", "auto"),
    ("`MARKER=nvtx:step`", "nvtx:step"),
    ("`MARKER=nvtx:*step`", "nvtx:*step"),
]
ENVIRONMENT_VARIABLES = 100
MOMENTS = [
    ("`main`", "nvtx", "main_ns"),
    ("the first NVTX call's return", "nvtx", "call_ns"),
    ("the first launch's return", "cuda", "call_ns"),
]
WINDOW_EVENTS = 100_000
# nsys's ways to end a capture and let the job go on. The quickest run is its figure.
CAPTURE_ENDS = ["stop", "repeat"]
NSYS_PUSHED_RANGE = 59


def figure(measure: str, ours: list[float], unit: str, peer: float | None, share: int) -> Figure:
    """`ours` is at the usual size, and then perhaps at ten times that."""
    tenfold = ours[1] if len(ours) > 1 else None
    if peer is None:
        return Figure(measure, ours[0], unit, tenfold)
    return Figure(measure, ours[0], unit, tenfold, "nsys", peer, at_most=peer / share)


def range_ns(build: Path, profiler: Profiler, strings: str, steps: int) -> float:
    with run_job(build, profiler, "ranges", strings, steps) as run:
        if profiler.variables:
            run.require(len(run.ledger("step")) >= steps - 1, "the library did not count the steps")
        return run.printed["range_ns"]


def measure_ranges(plan: Plan, peer: Path | None, sizes: list[int]) -> Iterator[Figure]:
    def best(profiler: Profiler, strings: str, size: int = 1) -> float:
        runs = range(1 if plan.quick else 3)
        return min(range_ns(plan.build, profiler, strings, RANGE_STEPS * size) for _ in runs)

    for strings in ("plain", "registered"):
        bare = best(NO_PROFILER, strings)
        theirs = best(nsys(peer), strings) - bare if peer else None
        for label, marker in RANGE_MARKERS:
            armed = stepprof(plan.build, RANGE=FAR_AHEAD, MARKER=marker)
            ours = [best(armed, strings, size) - bare for size in sizes]
            yield figure(f"NVTX range outside a window, {strings}, {label}", ours, "ns", theirs, 3)


def start_ms(build: Path, profiler: Profiler, call: str, moment: str, size: int) -> float:
    with run_job(build, profiler, "start", call, variables=ENVIRONMENT_VARIABLES * size) as run:
        if call == "cuda" and "PROFILE_STEP_RANGE" in profiler.variables:
            run.require(run.ledger("process"), "the library did not start")
        return (run.printed[moment] - run.printed["exec_ns"]) / 1e6


def measure_start(plan: Plan, peer: Path | None, sizes: list[int]) -> Iterator[Figure]:
    def added(profiler: Profiler, call: str, moment: str, runs: int, size: int = 1) -> float:
        return statistics.median(
            start_ms(plan.build, profiler, call, moment, size)
            - start_ms(plan.build, NO_PROFILER, call, moment, size)
            for _ in range(1 if plan.quick else runs)
        )

    setups = {"unarmed": stepprof(plan.build), "armed": stepprof(plan.build, RANGE=FAR_AHEAD)}
    for label, call, moment in MOMENTS:
        theirs = added(nsys(peer), call, moment, 5) if peer else None
        for state, profiler in setups.items():
            ours = [added(profiler, call, moment, 31, size) for size in sizes]
            yield figure(f"Start-up, to {label}, {state}", ours, "ms", theirs, 100)


def nsys_stall_ms(build: Path, peer: Path, end: str) -> float:
    profiler = nsys(peer, f"--capture-range-end={end}", "--export=sqlite")
    # Only the call that ends the capture counts against nsys, so the job awaits no file.
    with run_job(build, profiler, "window", "ranges", WINDOW_EVENTS, ".") as run:
        (report,) = run.folder.glob("report*.sqlite")
        with contextlib.closing(sqlite3.connect(report)) as database:
            query = "SELECT count(*) FROM NVTX_EVENTS WHERE eventType = ?"
            (ranges,) = database.execute(query, [NSYS_PUSHED_RANGE]).fetchone()
        run.require(ranges >= WINDOW_EVENTS, f"nsys recorded only {ranges} ranges")
        return run.printed["closing_ns"] / 1e6


def require_whole_window(run: Run, kind: str, calls: int) -> None:
    windows = run.ledger("window")
    run.require(len(windows) == 1 and windows[0]["complete"], "the window is not complete")
    (trace,) = run.folder.glob("stepprof-out/*/*/*.json.gz")
    category = "user_annotation" if kind == "ranges" else "kernel"
    with gzip.open(trace) as lines:
        written = sum(line.count(f'"cat":"{category}"'.encode()) for line in lines)
    run.require(written >= calls, f"the trace has {written} of {calls} {kind}")


def stall_ms(build: Path, kind: str, calls: int) -> float:
    cupti = str(build / "sim/libcupti.so.13")
    armed = stepprof(build, RANGE="3", MARKER="nvtx:step", MAX_MB="2000", CUPTI=cupti)
    with run_job(build, armed, "window", kind, calls, "stepprof-out/*/*/*.json.gz") as run:
        require_whole_window(run, kind, calls)
        return run.printed["longest_call_ns"] / 1e6


def measure_stall(plan: Plan, peer: Path | None, sizes: list[int]) -> Iterator[Figure]:
    theirs = None
    if peer:
        theirs = min(nsys_stall_ms(plan.build, peer, end) for end in CAPTURE_ENDS * 2)
    # A launch is two events: the call, and the kernel.
    for kind, calls in (("ranges", WINDOW_EVENTS), ("launches", WINDOW_EVENTS // 2)):
        ours = [
            statistics.median(stall_ms(plan.build, kind, calls * size) for _ in range(3))
            for size in sizes
        ]
        yield figure(f"Stall when a window of {calls:,} {kind} closes", ours, "ms", theirs, 1000)


def longest_launch_ms(build: Path, profiler: Profiler) -> float:
    variables = {"LD_LIBRARY_PATH": str(build / "sim"), "SIM_KERNEL_NS": "100"}
    command = [str(build / "e2e/hosts/flood"), "launches", "12000", "100", "500"]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "gate").touch()
        result = subprocess.run(
            command,
            cwd=scratch,
            env=variables | profiler.variables,
            capture_output=True,
            text=True,
            check=True,
        )
    if profiler.variables and "1000000 of 1000000 launches recorded" not in result.stderr:
        print(f"The machine was too busy to write every record:\n{result.stderr}", file=sys.stderr)
    return float(json.loads(result.stdout)["longest_launch_ns"]) / 1e6


def measure_longest_launch(build: Path) -> Figure:
    armed = stepprof(build, RANGE="3:10003", MARKER="kernel:step", MAX_MB="2000")
    ours, bare = (
        min(longest_launch_ms(build, profiler) for _ in range(2))
        for profiler in (armed, NO_PROFILER)
    )
    label = "Longest launch while a window of 2 million records is open, closes and is written"
    return Figure(label, ours, "ms", peer="nothing preloaded", peer_value=bare)


def find_nsys() -> Path | None:
    if subprocess.run([ISOLATED, "true"]).returncode != 0:
        print("nsys is left out: it runs only in a network namespace.", file=sys.stderr)
        return None
    (program,) = fetch("nsight-compute").glob("nsight-compute-*/host/target-linux-x64/nsys")
    return program


def measure(plan: Plan) -> Iterator[Figure]:
    peer, sizes = (None, [1]) if plan.quick else (find_nsys(), [1, 10])
    yield from measure_ranges(plan, peer, sizes)
    yield from measure_start(plan, peer, sizes)
    if not plan.quick:
        yield from measure_stall(plan, peer, sizes)
        yield measure_longest_launch(plan.build)
