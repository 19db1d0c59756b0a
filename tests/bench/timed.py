"""The time and peak memory of a command."""

from __future__ import annotations

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# A process inherits its parent's peak memory, so a small one stands between.
METER = [sys.executable, "-S", str(Path(__file__).with_name("usage.py"))]


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float
    output: str


def run_once(command: list[str | Path], environment: dict[str, str]) -> Timed:
    result = subprocess.run([*METER, *command], env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed\n{result.stderr}")
    seconds, kilobytes = result.stderr.split()[-2:]
    return Timed(float(seconds), int(kilobytes) * 1024 / 1e6, result.stdout)


def fastest(runs: int, command: list[str | Path], **environment: str) -> Timed:
    """Whatever else the machine does can only slow a run down."""
    return min((run_once(command, environment) for _ in range(runs)), key=lambda run: run.seconds)
