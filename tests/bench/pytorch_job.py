"""Real PyTorch on the simulated GPU: a transformer of 12 layers, with 503 launches a step."""

from __future__ import annotations

import gzip
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from attribution import instructions_of
from figures import Figure, Plan

REAL = Path(__file__).resolve().parents[1] / "real"
LOOP = Path(__file__).with_name("torch_loop.py")
PEER = "torch.profiler"
FIRST = 61
# Past PyTorch's own warm-up, and short of stepprof's.
PLAIN_STEPS = slice(20, FIRST - 6)
WINDOW_STEPS = 100  # a little over 100,000 events
RUNS = 3


@dataclass(frozen=True)
class Stage:
    build: Path
    scratch: Path
    variables: dict[str, str]

    def train(
        self, *words: object, tool: tuple[str, ...] = (), **variables: str
    ) -> tuple[dict[str, Any], Path]:
        """The loop's report, and the folder that it ran in."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        command = [
            str(word) for word in (self.build / "sim/run", *tool, sys.executable, LOOP, *words)
        ]
        result = subprocess.run(
            command, cwd=folder, env=self.variables | variables, capture_output=True, text=True
        )
        if result.returncode != 0 or "cannot be preloaded" in result.stderr:
            sys.exit(f"status {result.returncode} from {command}\n{result.stderr}")
        return json.loads(result.stdout), folder


def set_stage(build: Path, scratch: Path) -> Stage:
    sys.path += [str(REAL), str(REAL / "pytorch")]
    install = importlib.import_module("parts").install
    torch, imports = parts = [install(name) for name in ("pytorch-cuda12", "pytorch-imports")]
    for part in parts:
        if isinstance(part, str):
            sys.exit(f"PyTorch could not be installed: {part}")
    importlib.import_module("absent_libraries").build(torch / "torch/lib", scratch)
    variables = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": f"{torch}:{imports}:{REAL / 'pytorch/programs'}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "LD_LIBRARY_PATH": str(scratch),
        "OMP_NUM_THREADS": "1",
    }
    return Stage(build, scratch, variables)


def ledger(folder: Path, kind: str) -> list[dict[str, Any]]:
    texts = (path.read_text() for path in folder.glob("stepprof-out/*/*.jsonl"))
    lines = (json.loads(line) for text in texts for line in text.splitlines())
    return [line for line in lines if line["type"] == kind]


@dataclass(frozen=True)
class Window:
    added_ms: float  # per step
    added_cpu_ms: float
    stall_ms: float
    launches_per_second: float
    launches: int


def added_ms(report: dict[str, Any], steps: int) -> tuple[float, float]:
    """To the mean step, by the wall clock and in the CPU time of the whole process."""
    wall, cpu = (
        statistics.fmean(times[FIRST - 1 : FIRST - 1 + steps])
        - statistics.fmean(times[PLAIN_STEPS])
        for times in (report["steps"], report["cpu"])
    )
    return wall * 1e3, cpu * 1e3


def our_window(stage: Stage, steps: int, tool: str = "cupti") -> Window:
    end = FIRST + steps
    report, folder = stage.train(
        *(FIRST, end, "--until", "stepprof-out/*/*/*.pt.trace.json.gz"),
        LD_PRELOAD=str(stage.build / "libstepprof.so"),
        PROFILE_STEP_RANGE=f"{FIRST}:{end}",
        PROFILE_STEP_TOOL=tool,
        PROFILE_STEP_MAX_MB="100000",
    )
    windows = ledger(folder, "window")
    if [(line["complete"], line["summary"]["steps"]) for line in windows] != [(True, steps)]:
        sys.exit(f"stepprof wrote no whole window of {steps} steps: {windows}")
    with gzip.open(next(folder.glob("stepprof-out/*/*/*.gz"))) as trace:
        if b'"line":"models.py:' not in trace.read(1 << 20):
            sys.exit("stepprof's window has no Python lines")
    launches = windows[0]["summary"]["launches"]
    stall = max(report["steps"][end - 1 :]) - statistics.median(report["steps"][PLAIN_STEPS])
    return Window(
        *added_ms(report, steps), max(stall, 0) * 1e3, launches / report["library_cpu"], launches
    )


def peer_window(stage: Stage, launches: int, *options: str) -> Window:
    report, folder = stage.train(FIRST, FIRST + WINDOW_STEPS, "--peer", "trace.json", *options)
    with open(folder / "trace.json", "rb") as trace:
        kernels = sum(b'"cat": "kernel"' in line for line in trace)
    (folder / "trace.json").unlink()
    if kernels != launches:
        sys.exit(f"{PEER} recorded {kernels} kernels of {launches}")
    return Window(
        *added_ms(report, WINDOW_STEPS),
        report["close"] * 1e3,
        launches / report["export"],
        launches,
    )


def window_figures(stage: Stage) -> Iterator[Figure]:
    runs = [our_window(stage, WINDOW_STEPS) for _ in range(RUNS)]
    long = our_window(stage, 10 * WINDOW_STEPS)
    usual = peer_window(stage, runs[0].launches)
    stacks = peer_window(stage, runs[0].launches, "--with-stack")
    lean = peer_window(stage, runs[0].launches, "--cuda-only")

    added = statistics.median(run.added_ms for run in runs)
    stall = statistics.median(run.stall_ms for run in runs)
    rate = statistics.median(run.launches_per_second for run in runs)
    yield Figure(
        "Added to a step in a window, with Python lines",
        *(added, "ms", long.added_ms, f"{PEER}, with_stack", stacks.added_ms),
        at_most=stacks.added_ms / 3,
    )
    yield Figure(
        "The same, in CPU time of all threads",
        *(statistics.median(run.added_cpu_ms for run in runs), "ms", long.added_cpu_ms),
        *(f"{PEER}, with_stack", stacks.added_cpu_ms),
    )
    without_cupti = our_window(stage, WINDOW_STEPS, "host")
    yield Figure("By the clock, with no simulated CUPTI: `TOOL=host`", without_cupti.added_ms, "ms")
    yield Figure(
        "Host stall when a window of 100,000 events closes",
        *(stall, "ms", long.stall_ms, f"{PEER}, with export", usual.stall_ms),
        at_most=usual.stall_ms / 1000,
    )
    yield Figure("The same", stall, "ms", None, f"{PEER}, CUDA only", lean.stall_ms)
    yield Figure(
        "Launches written per second of CPU, gzip included",
        *(rate, "", long.launches_per_second, f"{PEER}, no gzip", usual.launches_per_second),
        at_least=3 * usual.launches_per_second,
    )
    yield Figure("The same", rate, "", None, f"{PEER}, CUDA only", lean.launches_per_second)


@dataclass(frozen=True)
class Count:
    """Enough steps before `first` for all learning to be over, and then some ledger ticks."""

    layers: int
    first: int
    steps: int


USUAL_COUNT = Count(layers=12, first=71, steps=16)
TENFOLD_COUNT = Count(layers=120, first=17, steps=2)


def instructions(stage: Stage, count: Count, slow: str) -> dict[str, float]:
    """Per launch, by function."""
    library = str(stage.build / "libstepprof.so")
    counter = str(stage.build / "bench/libcounting.so")
    end = count.first + count.steps
    _, folder = stage.train(
        *(count.first, end, "--layers", count.layers, "--count", counter),
        tool=("valgrind", "--tool=callgrind", "--instr-atstart=no", "--callgrind-out-file=counts"),
        LD_PRELOAD=f"{library}:{counter}",
        PROFILE_STEP_RANGE="1000000:1000002",
        PROFILE_STEP_SLOW=slow,
    )
    steps = ledger(folder, "step")
    if [line["step"] for line in steps] != list(range(1, end)):
        sys.exit(f"stepprof counted {len(steps)} steps of {end - 1}")
    free = (f"{stage.build}/sim/", counter)
    costs = instructions_of(folder / "counts", library, lambda callee: callee.startswith(free))
    if not costs:
        sys.exit("libcounting.so was built without valgrind/callgrind.h; run 'make clean' first")
    launches = sum(line["launches"] for line in steps[count.first - 1 :])
    return {name: cost / launches for name, cost in costs.items()}


def instruction_figures(stage: Stage) -> Iterator[Figure]:
    for measure, slow, target in ("`auto`", "", 100), ("`auto` and `SLOW`", "1min", 200):
        with ThreadPoolExecutor() as pool:
            runs = [pool.submit(instructions, stage, n, slow) for n in (USUAL_COUNT, TENFOLD_COUNT)]
        usual, tenfold = (run.result() for run in runs)
        yield Figure(
            f"Per launch before a window, {measure}",
            *(sum(usual.values()), "instructions", sum(tenfold.values())),
            at_most=target,
        )


def measure(plan: Plan) -> Iterator[Figure]:
    if plan.quick:
        return
    with tempfile.TemporaryDirectory() as scratch:
        stage = set_stage(plan.build, Path(scratch))
        yield from window_figures(stage)
        yield from instruction_figures(stage)
