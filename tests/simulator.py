"""Runs the simulator's own programs, with nothing preloaded."""

from __future__ import annotations

import os
import subprocess


def run(*command, timeout=60, **controls):
    env = {"PATH": os.environ["PATH"], **{name: str(value) for name, value in controls.items()}}
    return subprocess.run(
        [str(word) for word in command], env=env, capture_output=True, text=True, timeout=timeout
    )


def output_of(*command, **controls):
    result = run(*command, **controls)
    assert result.returncode == 0, result.stderr
    return result.stdout


def read_log(path):
    return [tuple(line.split("\t")) for line in path.read_text().splitlines()]
