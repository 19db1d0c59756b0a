"""
Installs the real software that these tests need, into a cache outside the checkout.

A part is a pinned list in parts/: NAME.pip for PyPI, or NAME.conda for conda-forge. Dependencies
are never resolved, so a list names everything that it needs and always gives the same files.
"""

from __future__ import annotations

import fcntl
import functools
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

LISTS = Path(__file__).parent / "parts"
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("STEPPROF_CACHE") or USER_CACHE / "stepprof")
INSTALL_SECONDS = 1800


def install_command(pins: Path, folder: Path) -> list[str | Path]:
    if pins.suffix == ".pip":
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-cache-dir", "--no-deps"]
        return [*pip, "--only-binary=:all:", "--target", folder, "--requirement", pins]
    create = ["micromamba", "create", "--yes", "--quiet", "--no-deps"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    return [*create, *channel, "--root-prefix", CACHE / "conda", "--prefix", folder, "--file", pins]


@functools.cache
def install(name: str) -> Path | str:
    """The part's folder, or why it could not be installed."""
    (pins,) = LISTS.glob(f"{name}.*")
    platform_tag = f"{sys.implementation.cache_tag} {platform.machine()}"
    digest = hashlib.sha256(pins.read_bytes() + platform_tag.encode()).hexdigest()[:12]
    folder = CACHE / f"{name}-{digest}"
    done = folder / ".installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if done.exists():
            return folder
        shutil.rmtree(folder, ignore_errors=True)
        print(f"\nstepprof: installing {name} into {folder}", file=sys.__stderr__, flush=True)
        try:
            result = subprocess.run(
                install_command(pins, folder),
                capture_output=True,
                text=True,
                timeout=INSTALL_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        if result.returncode != 0:
            return (result.stderr.strip().splitlines() or ["the installer failed"])[-1]
        done.touch()
    return folder


def part(name: str) -> Path:
    """The folder that holds the part; for PyPI, one for PYTHONPATH. Skips the test without it."""
    folder = install(name)
    if isinstance(folder, str):
        pytest.skip(f"{name} could not be installed: {folder}")
    return folder
