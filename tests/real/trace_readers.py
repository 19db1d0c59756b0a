"""Runs the scripts in readers/, each with only its own part to import."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from parts import part

HERE = Path(__file__).parent / "readers"


def ask(reader, helper, *arguments):
    result = subprocess.run(
        [sys.executable, "-S", HERE / helper, *arguments],
        env={"PYTHONPATH": str(reader), "PATH": str(Path(shutil.which("node") or "/").parent)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    return result, json.loads(result.stdout.splitlines()[-1]) if result.returncode == 0 else None


def hta(window):
    result, found = ask(part("hta"), "hta_analyses.py", window)
    assert found, result.stderr
    return found
