"""The clients, how to run one, and the two accounts of its work that do not come from stepprof."""

from __future__ import annotations

import json
import sysconfig
import venv
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from harness import SIM
from parts import part

PROGRAMS = Path(__file__).parent / "programs"
STEPS = 12
PAUSE_NS = 4_000_000  # before each step; far more than two clocks can disagree by


@dataclass(frozen=True)
class Client:
    part: str
    program: str
    launches_by: tuple[str, ...]  # the driver's entry points
    arguments: tuple[str, ...] = ()
    env: dict[str, object] = field(default_factory=dict)
    marker: str = "auto"


BINDINGS_LAUNCHES = (
    "cuLaunchKernel",
    "cuLaunchKernelEx",
    "cuLaunchCooperativeKernel",
    "cuGraphLaunch",
)

TINYGRAD = {
    # With no device named, it probes every backend, and some of those download firmware.
    "DEV": "CUDA:PTX",
    # Compiles in this process, where sockets are forbidden.
    "PARALLEL": 0,
    # PTX needs no compiler. Given a file that is no library, it does not map an installed
    # toolkit's, whose real CUPTI stepprof would then prefer.
    "NVRTC_PATH": __file__,
    "NVJITLINK_PATH": __file__,
}

CLIENTS = {
    "cuda-bindings-12": Client("cuda-bindings-12", "bindings_loop.py", BINDINGS_LAUNCHES),
    "cuda-bindings-13": Client("cuda-bindings-13", "bindings_loop.py", BINDINGS_LAUNCHES),
    "cuda-bindings-per-thread-stream": Client(
        "cuda-bindings-13",
        "bindings_loop.py",
        tuple(f"{name}_ptsz" for name in BINDINGS_LAUNCHES),
        env={"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": 1},
    ),
    "numba-cuda": Client("numba-cuda", "numba_loop.py", ("cuLaunchKernelEx",)),
    "triton": Client(
        "triton", "triton_loop.py", ("cuLaunchKernelEx",), env={"TRITON_LIBCUDA_PATH": SIM}
    ),
    "tinygrad": Client(
        "tinygrad", "tinygrad_train.py", ("cuLaunchKernel",), env=TINYGRAD, marker="sync"
    ),
    "tinygrad-jit": Client(
        "tinygrad",
        "tinygrad_train.py",
        ("cuLaunchKernel", "cuGraphLaunch"),
        arguments=("jit",),
        env=TINYGRAD,
        marker="sync",
    ),
    "nvtx": Client("cuda-bindings-13", "nvtx_loop.py", ("cuLaunchKernel",), marker="nvtx:batch"),
}


def python_with(name: str, home: Path) -> Path:
    """A virtual environment around the part: Numba needs its .pth file and its wheels' layout."""
    folder = home / name
    if not folder.exists():
        packages = part(name)
        venv.create(folder, symlinks=True)
        (site_packages,) = folder.glob("lib/python*/site-packages")
        site_packages.rmdir()
        site_packages.symlink_to(packages)
    return folder / "bin/python"


def run_client(run, home: Path, name: str, **settings):
    """Every client keeps its compiled kernels under `home`."""
    client = CLIENTS[name]
    if client.part == "triton" and not Path(sysconfig.get_path("include"), "Python.h").exists():
        pytest.skip("triton compiles its launcher, and Python's headers are not installed")
    command = [python_with(client.part, home), "-B", PROGRAMS / client.program, *client.arguments]
    settings = {"MARKER": client.marker, "WATCH": 1, **settings}
    env = {"HOME": home, "TMPDIR": home, "STEPS": STEPS, "PAUSE_NS": PAUSE_NS, **client.env}
    return run(command, timeout=300, env=env, **settings)


def own_account(job) -> dict[int, dict]:
    """By step, what programs/own_count.py printed."""
    return dict(enumerate(map(json.loads, job.stdout.splitlines()), start=1))


def simulator_account(job, kind: str) -> dict[int, list[tuple[str, str]]]:
    """By step, the subject and detail of each logged event of one kind. Set-up is step 0."""
    steps = {0: []}
    for event, subject, detail in job.sim_log():
        if event == "step":
            steps[int(subject)] = []
        elif event == kind:
            steps[max(steps)].append((subject, detail))
    return steps
