"""Checks of an installed stepprof, however it got there."""

import json
import re
import sys
from pathlib import Path

from harness import ROOT, TRAIN_LAUNCHES, training

VERSION = re.search(r'SP_VERSION "(.*)"', (ROOT / "shim/base/version.h").read_text()).group(1)
SHARED_FILES = [
    "share/man/man1/stepprof.1",
    "share/bash-completion/completions/stepprof",
    "share/zsh/site-functions/_stepprof",
    "share/fish/vendor_completions.d/stepprof.fish",
]
ASK_PACKAGE = """
import importlib.metadata, json, stepprof
version = importlib.metadata.version("stepprof")
environment = stepprof.runtime_env(range="10:13")["env_vars"]
print(json.dumps([version, stepprof.library_path(), environment]))
"""


def assert_has_steps_10_to_12(job):
    assert list(job.trace.steps) == [10, 11, 12]
    assert job.trace.passes == dict.fromkeys([10, 11, 12], TRAIN_LAUNCHES)
    assert job.window["complete"]
    assert job.ledger("process")[0]["version"] == VERSION


def assert_profiles(run, prefix: Path) -> Path:
    """Runs the main job by the command and by LD_PRELOAD. Returns the library."""
    command = prefix / "bin/stepprof"
    assert VERSION in run([command, "--version"], preload=None).stdout.split()
    library = Path(run([command, "lib"], preload=None).stdout.removesuffix("\n"))
    assert library.is_relative_to(prefix)

    wrapped = [command, "run", "--range", "10:13", "--", *training(15)]
    assert_has_steps_10_to_12(run(wrapped, preload=None))
    assert_has_steps_10_to_12(run(training(15), preload=library, RANGE="10:13"))
    for file in SHARED_FILES:
        assert "stepprof" in (prefix / file).read_text()
    return library


def assert_package_profiles(run, prefix: Path, python=sys.executable, env=None):
    """Also runs the main job in the variables that the package gives to Ray."""
    library = assert_profiles(run, prefix)
    answer = run([python, "-c", ASK_PACKAGE], preload=None, env=env).stdout
    version, library_path, variables = json.loads(answer)
    assert (version, library_path) == (VERSION, str(library))
    assert_has_steps_10_to_12(run(training(15), preload=None, env=variables))


def assert_venv_profiles(run, venv: Path):
    assert_package_profiles(run, venv, venv / "bin/python")
