"""Checks of Python frames that hold for any CPython; see e2e/python/."""

import re

from harness import LIBRARY, PROGRAMS, ROOT

SCRIPTS = ROOT / "tests/e2e/python"
BRIDGE = PROGRAMS / "libpython_bridge.so"
UTF8 = {"PYTHONUTF8": 1}


def read_and_true_stacks(run, python):
    lines = run([python, SCRIPTS / "stacks.py"], preload=BRIDGE, env=UTF8).stdout.splitlines()
    assert len(lines) > 900
    return lines[::2], lines[1::2]


def train(run, python, folder="/site", kernels=100, **settings):
    command = [python, SCRIPTS / "training.py", folder, kernels]
    return run(command, preload=f"{LIBRARY} {BRIDGE}", env=UTF8, **settings)


def assert_counts_by_frames(job):
    steps = [f"{line['phase']} {line['first_launch']}" for line in job.steps]
    assert steps == job.stdout.splitlines()
    # A message that falls due during the first update has only the step so far to go by.
    said = re.findall(r"(\d+) launches ending in Lion.step \(3 micro-batches\)", job.stderr)
    assert said, job.stderr
    assert 210 < int(said[-1]) <= 222
