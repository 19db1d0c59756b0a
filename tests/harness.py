"""Runs a program with the library preloaded, on the simulated GPU, and reads what it left."""

from __future__ import annotations

import gzip
import json
import os
import shlex
import subprocess
import time
from collections import Counter
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("STEPPROF_BUILD", ROOT / "build"))
LIBRARY = BUILD / "libstepprof.so"
SIM = BUILD / "sim"
PROGRAMS = BUILD / "e2e"
STREAMS = ROOT.parent / "shared/streams"
# Every wait is this many times longer under a sanitizer.
SLOWDOWN = int(os.environ.get("STEPPROF_SLOWDOWN", "1"))

# One iteration of a small training loop, in the words of e2e/programs/script.c.
TRAIN_STEP = (
    "upload launch embed repeat 3 { launch matmul launch relu } launch loss "
    "repeat 3 { launch relu_backward launch matmul_backward } launch sgd_update sync"
)
TRAIN_LAUNCHES = 15


def script(text):
    """The command that makes the CUDA calls in `text`; see e2e/programs/script.c."""
    return [PROGRAMS / "script", *shlex.split(text)]


def training(steps, extra=""):
    return script(f"repeat {steps} {{ {TRAIN_STEP} {extra} }}")


def strict_json(data):
    def refuse(constant):
        raise ValueError(constant)

    return json.loads(data.decode("utf-8"), parse_constant=refuse)


def wait_for(condition, timeout=30):
    deadline = time.monotonic() + timeout * SLOWDOWN
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


class Trace:
    def __init__(self, path):
        self.path = path
        self.text = gzip.decompress(path.read_bytes())
        self.document = strict_json(self.text)
        self.events = self.document["traceEvents"]

    def slices(self, *categories):
        found = [event for event in self.events if event.get("cat") in categories]
        return sorted(found, key=lambda event: event["ts"])

    @cached_property
    def kernels(self):
        return self.slices("kernel")

    @cached_property
    def calls(self):
        return self.slices("cuda_runtime", "cuda_driver")

    @cached_property
    def passes(self):
        """How many kernels it holds of each of the script's iterations."""
        return dict(Counter(kernel["args"]["grid"][0] for kernel in self.kernels))

    @cached_property
    def steps(self):
        """Step number to slice, without the empty one that follows the last."""
        marks = [e for e in self.slices("user_annotation") if e["name"].startswith("ProfilerStep#")]
        return {int(event["name"].split("#")[1]): event for event in marks[:-1]}

    @cached_property
    def ranges(self):
        marks = self.slices("user_annotation")
        return [event for event in marks if not event["name"].startswith("ProfilerStep#")]

    def counter(self, name, device=0):
        """Its samples, as (ts, value)."""
        samples = [e for e in self.slices("gpu_counter") if (e["name"], e["pid"]) == (name, device)]
        return [(event["ts"], event["args"]["value"]) for event in samples]

    def partial_overlaps(self):
        """Pairs of slices that a viewer could not nest on their shared row."""
        found, stacks = [], {}
        spans = [
            (round(e["ts"] * 1000), round(e["ts"] * 1000) + round(e["dur"] * 1000), e)
            for e in self.events
            if e["ph"] == "X"
        ]
        for start, end, event in sorted(spans, key=lambda span: (span[0], -span[1])):
            stack = stacks.setdefault((event["pid"], event["tid"]), [])
            while stack and stack[-1][0] <= start:
                stack.pop()
            if stack and stack[-1][0] < end:
                found.append((stack[-1][1], event))
            stack.append((end, event))
        return found


class Job:
    """
    Keywords that start with SIM_ are the simulator's controls; others in capitals are PROFILE_STEP_
    settings. `env` adds any variable, or removes it with None.
    """

    def __init__(self, folder, command, env=None, preload=LIBRARY, **settings):
        folder.mkdir(parents=True)
        self.folder = folder
        self.out = Path(settings.get("OUTPUT") or folder / "stepprof-out")
        variables = {
            "PATH": os.environ["PATH"],
            "LD_PRELOAD": preload,
            "LD_LIBRARY_PATH": SIM,
            "SIM_LOG": folder / "sim.log",
            **{n if n.startswith("SIM_") else f"PROFILE_STEP_{n}": v for n, v in settings.items()},
            **(env or {}),
        }
        with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder,
                env={name: str(value) for name, value in variables.items() if value is not None},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )

    def wait(self, status=0, timeout=60):
        try:
            self.process.wait(timeout * SLOWDOWN)
        finally:
            self.stop()
        assert self.process.returncode == status, self.stderr
        assert "sim-cupti:" not in self.stderr and "sim-nvml:" not in self.stderr
        return self

    def stop(self):
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text(errors="replace")

    @property
    def messages(self):
        """Our lines on stderr, without their prefix."""
        lines = self.stderr.splitlines()
        return [line.removeprefix("stepprof: ") for line in lines if line.startswith("stepprof: ")]

    @property
    def files(self):
        return sorted(path for path in self.out.rglob("*") if path.is_file())

    @property
    def traces(self):
        """By the name of the window's folder."""
        paths = sorted(self.out.rglob("*.pt.trace.json.gz"))
        assert len({path.parent for path in paths}) == len(paths)
        return {path.parent.name: Trace(path) for path in paths}

    @property
    def trace(self):
        traces = self.traces
        assert len(traces) == 1, self.stderr
        return traces.popitem()[1]

    def ledger(self, kind=None):
        lines = [
            strict_json(line)
            for path in sorted(self.out.rglob("*.jsonl"))
            for line in path.read_bytes().splitlines(keepends=True)
            if line.endswith(b"\n")
        ]
        return [line for line in lines if kind in (None, line["type"])]

    @property
    def steps(self):
        """The step lines that no recount has voided."""
        steps = []
        for line in self.ledger():
            if line["type"] == "step":
                steps.append(line)
            elif line["type"] == "recount":
                steps = [step for step in steps if step["phase"] != line["phase"]]
        return steps

    @property
    def window(self):
        windows = self.ledger("window")
        assert len(windows) == 1, self.stderr
        return windows[0]

    def sim_log(self, kind=None):
        path = self.folder / "sim.log"
        lines = path.read_text(errors="replace").splitlines() if path.exists() else []
        rows = [tuple(line.split("\t")) for line in lines]
        return [row for row in rows if kind in (None, row[0])]
