"""Runs annotated-job by itself, under stepprof or under the real nsys."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# nsys opens sockets and leaves an agent, so it gets namespaces of its own.
ISOLATED = Path(__file__).parents[1] / "gpu/programs/isolated"
# What nsys is asked for is what stepprof records: no sampling, and no OS calls.
NSYS_OPTIONS = (
    "profile --trace=cuda,nvtx --sample=none --cpuctxsw=none --resolve-symbols=false --kill=none "
    "--capture-range=nvtx --nvtx-capture=captured --output=report "
    "--env-var=NSYS_NVTX_PROFILER_REGISTER_ONLY=0"
)
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Profiler:
    variables: dict[str, str] = field(default_factory=dict)
    command: list[str] = field(default_factory=list)


NO_PROFILER = Profiler()


def stepprof(build: Path, **settings: str) -> Profiler:
    variables = {f"PROFILE_STEP_{name}": value for name, value in settings.items()}
    return Profiler({"LD_PRELOAD": str(build / "libstepprof.so"), **variables})


def nsys(program: Path, *options: str) -> Profiler:
    return Profiler(command=[str(program), *NSYS_OPTIONS.split(), *options])


@dataclass(frozen=True)
class Run:
    folder: Path
    printed: dict[str, float]
    stderr: str

    def ledger(self, kind: str) -> list[dict[str, Any]]:
        ledgers = self.folder.glob("stepprof-out/*/*.jsonl")
        lines = (json.loads(line) for path in ledgers for line in path.read_text().splitlines())
        return [line for line in lines if line["type"] == kind]

    def require(self, holds: object, complaint: str) -> None:
        if not holds:
            sys.exit(f"{complaint}\n{self.stderr}")


@contextmanager
def run_job(build: Path, profiler: Profiler, *words: object, variables: int = 0) -> Iterator[Run]:
    """The clock starts inside the namespaces. The environment gets that many more variables."""
    job = str(build / "bench/annotated-job")
    settings = [f"{name}={value}" for name, value in profiler.variables.items()]
    command = [job, "exec", *settings, *profiler.command, job, *map(str, words)]
    with tempfile.TemporaryDirectory() as scratch:
        environment = {f"PADDING_{n}": "x" * 40 for n in range(variables)}
        environment |= {"PATH": os.environ["PATH"], "HOME": scratch, "TMPDIR": scratch}
        result = subprocess.run(
            [ISOLATED, *command] if profiler.command else command,
            cwd=scratch,
            env=environment | {"SIM_KERNEL_NS": "100"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        # nsys writes its progress on the same lines.
        objects = (line[line.index("{") :] for line in result.stdout.splitlines() if "{" in line)
        printed = {name: value for text in objects for name, value in json.loads(text).items()}
        run = Run(Path(scratch), printed, result.stderr)
        run.require(result.returncode == 0, f"status {result.returncode} from {command}")
        run.require("cannot be preloaded" not in result.stderr, "the library was not loaded")
        yield run
