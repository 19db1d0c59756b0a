"""A user's machine: it has no CUDA toolkit, and its apt-get and sudo only record being called."""

from __future__ import annotations

import functools
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT

SOURCES = ["shim", "scripts", "tests", "docs"]
TOP_FILES = ["Makefile", "README.md", "COPYING", "pyproject.toml", ".gitignore"]
# What would lead a build to the toolkit, or to the make that started these tests.
DROPPED = ("CUDA", "MAKE", "MFLAGS", "LD_", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "PYTHON")
DROPPED_TOO = ("PROFILE_STEP_", "STEPPROF_", "BUILD", "DEPS")
# For builds that differ from a tested one only in where the sources come from.
QUICK = {"CFLAGS": "-O0"}


def toolkits() -> set[Path]:
    nvcc = shutil.which("nvcc")
    folders = [*Path("/usr/local").glob("cuda*"), Path("/opt/cuda")]
    folders += [Path(nvcc).resolve().parents[1]] if nvcc else []
    found = {folder.resolve() for folder in folders if (folder / "include/cuda.h").exists()}
    # These hold other programs too. Their links into a toolkit dangle once that is covered.
    return found - {Path("/usr"), Path("/usr/local")}


@functools.cache
def without_toolkits() -> list[str]:
    """A command prefix that covers each toolkit with an empty folder, in a private namespace."""
    if not toolkits():
        return []
    unshare = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    mounts = [f"mount -t tmpfs empty {shlex.quote(str(folder))}" for folder in toolkits()]
    prefix = [*unshare, "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "sh"]
    if subprocess.run([*prefix, "true"]).returncode != 0:
        pytest.skip("unshare cannot make a mount namespace here, to hide the CUDA toolkit")
    return prefix


def need(tool: str):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


class Machine:
    def __init__(self, folder: Path, wheelhouse: Path):
        self.folder = folder
        self.tripwires = folder / "tripwires"
        self.tripwires.mkdir()
        for tool in ("apt-get", "apt", "sudo"):
            (self.tripwires / tool).write_text('#!/bin/sh\ntouch "$0.called"\nexit 1\n')
            (self.tripwires / tool).chmod(0o755)
        inherited = {n: v for n, v in os.environ.items() if not n.startswith(DROPPED + DROPPED_TOO)}
        self.variables = inherited | {
            "PATH": f"{self.tripwires}:{os.environ['PATH']}",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(wheelhouse),
            "PIP_NO_CACHE_DIR": "1",
        }

    def attempt(self, *command, cwd=None, **variables):
        result = subprocess.run(
            [*without_toolkits(), *map(str, command)],
            cwd=cwd or self.folder,
            env=self.variables | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert not list(self.tripwires.glob("*.called")), result.stdout
        return result

    def run(self, *command, **options) -> str:
        result = self.attempt(*command, **options)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def checkout(self, name="checkout") -> Path:
        """The working tree's sources, with nothing built."""
        copy = self.folder / name
        for folder in SOURCES:
            shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pyc*"))
        for file in TOP_FILES:
            shutil.copy(ROOT / file, copy)
        return copy

    def venv(self, name="venv") -> Path:
        self.run(sys.executable, "-m", "venv", "--without-pip", self.folder / name)
        return self.folder / name

    @staticmethod
    def pip(venv: Path) -> list:
        """The tests' own pip, which saves installing one in each environment."""
        return [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
