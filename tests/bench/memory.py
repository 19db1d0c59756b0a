"""Added to the peak resident size. Outside a window on the null driver, in one on the simulator."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE, Popen

from figures import Figure, Plan
from launch_runs import Loop, added
from launches import AUTO, SLOW, SYNC

MB_PER_KB = 1024 / 1e6
OUTSIDE = [
    ("`MARKER=sync`", Loop(), SYNC),
    ("`auto`", Loop(), AUTO),
    ("`auto` under Python", Loop("python"), AUTO),
    ("`SLOW` with `auto`", Loop(), SLOW),
    ("`SLOW` with `auto`, under Python", Loop("python"), SLOW),
]
LAUNCHES_PER_STEP = 100
# The pause in microseconds after each step.
INSIDE = [("at a pace that the writer can keep", 1000), ("faster than they can be written", 0)]


def flood_peak_mb(build: Path, steps: int, pause: int, armed: bool) -> float:
    variables = {"LD_LIBRARY_PATH": str(build / "sim"), "SIM_KERNEL_NS": "100"}
    if armed:
        variables["LD_PRELOAD"] = str(build / "libstepprof.so")
        variables["PROFILE_STEP_RANGE"] = f"3:{steps + 3}"
        variables["PROFILE_STEP_MARKER"] = "kernel:step"
        variables["PROFILE_STEP_MAX_MB"] = "100000"
    shape = [steps + 5, LAUNCHES_PER_STEP, pause]
    command = [str(build / "e2e/hosts/flood"), "launches", *map(str, shape)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        Popen(command, cwd=scratch, env=variables, stdout=PIPE, stderr=PIPE, text=True) as job,
    ):
        assert job.stdout and job.stderr
        job.stdout.readline()
        said = next((line for line in job.stderr if "step time" in line), "") if armed else ""
        status = Path(f"/proc/{job.pid}/status").read_text()
        Path(scratch, "gate").touch()  # it has waited for this, so that it could be measured
        job.communicate()
    if armed and f"of {steps * LAUNCHES_PER_STEP} launches recorded" not in said:
        sys.exit(f"the window did not cover every launch: {said}")
    return int(status.split("VmHWM:")[1].split()[0]) * MB_PER_KB


def measure(plan: Plan) -> Iterator[Figure]:
    for label, loop, setup in OUTSIDE[:2] if plan.quick else OUTSIDE:
        usual = added(plan.build, loop, setup, 1, "peak_kb") * MB_PER_KB
        tenfold = replace(loop, warm_steps=10 * loop.warm_steps, steps=10 * loop.steps)
        later = None if plan.quick else added(plan.build, tenfold, setup, 1, "peak_kb") * MB_PER_KB
        yield Figure(f"Outside a window, {label}", usual, "MB", later, at_most=4, at_any_size=True)
    for label, pause in [] if plan.quick else INSIDE:
        bare = flood_peak_mb(plan.build, 3000, pause, armed=False)
        usual, longer = (flood_peak_mb(plan.build, n, pause, True) - bare for n in (3000, 30000))
        yield Figure(
            f"A window of 300,000 launches, {label}",
            usual,
            "MB",
            longer,
            at_most=128,
            at_any_size=True,
        )
