"""Checks of Python frames that hold for any CPython; see e2e/python/."""

import json
import re

from harness import LIBRARY, PROGRAMS, ROOT

SCRIPTS = ROOT / "tests/e2e/python"
BRIDGE = PROGRAMS / "libpython_bridge.so"
UTF8 = {"PYTHONUTF8": 1}


def read_and_true_stacks(run, python):
    lines = run([python, SCRIPTS / "stacks.py"], preload=BRIDGE, env=UTF8).stdout.splitlines()
    assert len(lines) > 900
    return lines[::2], lines[1::2]


def train(run, python, folder="/site", kernels=100, rows=0, **settings):
    command = [python, SCRIPTS / "training.py", folder, kernels, rows]
    return run(command, preload=f"{LIBRARY} {BRIDGE}", env=UTF8, **settings)


def assert_counts_by_frames(job):
    steps = [f"{line['phase']} {line['first_launch']}" for line in job.steps]
    assert steps == job.stdout.splitlines()
    # A message that falls due during the first update has only the step so far to go by.
    said = re.findall(r"(\d+) launches ending in Lion.step \(3 micro-batches\)", job.stderr)
    assert said, job.stderr
    assert 210 < int(said[-1]) <= 222


def run_scene(run, python, scene, **settings):
    """Step 2 holds the scene: see e2e/python/lines.py."""
    settings = {"MARKER": "kernel:step", "RANGE": "2:4", **settings}
    command = [python, SCRIPTS / "lines.py", scene]
    return run(command, preload=f"{LIBRARY} {BRIDGE}", env=UTF8, **settings)


def traced_stacks(trace):
    """Of each call that has one: [function, file, line] for each frame, outermost first."""
    frames, found = {}, []
    # In the file's order, since a frame must be defined before it is used.
    for event in trace.events:
        args = event.get("args", {})
        if event["name"] == "python_frame":
            frames[args["id"]] = args["caller"], [args["function"], args["file"], args["line"]]
        elif "stack" in args:
            number, stack = args["stack"], []
            while number:
                number, frame = frames[number]
                stack.append(frame)
            found.append((event["ts"], stack[::-1]))
    return [stack for _, stack in sorted(found)]


def stacks_in_scene(job):
    return [stack for stack in traced_stacks(job.trace) if len(stack) > 1 or not stack[0][1]]


def true_stacks(job):
    return [json.loads(line) for line in job.stdout.splitlines()]


def assert_lines_are_pythons(run, python, scene, **settings):
    job = run_scene(run, python, scene, **settings)
    assert len(true_stacks(job)) >= 300
    assert stacks_in_scene(job) == true_stacks(job)
