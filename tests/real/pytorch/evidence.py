"""What a program did, by accounts that owe nothing to stepprof, and checks of a trace by them."""

from __future__ import annotations

import itertools
import json
import statistics
import subprocess
from dataclasses import dataclass
from typing import Any

from harness import Job, Trace

Event = dict[str, Any]

PATIENCE_SECONDS = 300
GPU_WORK = ("kernel", "gpu_memcpy", "gpu_memset")


def finish(job: Job) -> Job:
    job.wait(timeout=PATIENCE_SECONDS)
    assert "is not simulated" not in job.stderr
    return job


@dataclass
class TrueStep:
    """A step by the program's count, with its share of the simulated driver's log."""

    start_ns: int
    end_ns: int
    first_launch: int
    log: list[list[str]]

    @property
    def launches(self) -> int:
        return sum(row[0] == "launch" for row in self.log)

    @property
    def kernels(self) -> list[tuple[str, list[int]]]:
        rows = [row for row in self.log if row[0] == "kernel"]
        symbols = "\n".join(row[1] for row in rows)
        names = subprocess.check_output(["c++filt", "--no-verbose"], input=symbols, text=True)
        grids = [[int(length) for length in row[2].split(",")] for row in rows]
        return list(zip(names.splitlines(), grids))


def true_steps(job: Job, phase: str, rank: int = 0) -> dict[int, TrueStep]:
    log = (job.folder / f"sim.{rank}.log").read_text()
    lines = (job.folder / f"truth.{rank}.jsonl").read_text().splitlines()
    marks = [json.loads(line) for line in lines]
    return {
        mark["step"]: TrueStep(
            start_ns=mark["time_ns"],
            end_ns=following["time_ns"],
            first_launch=f"\n{log[: mark['log_offset']]}".count("\nlaunch\t"),
            log=[
                line.split("\t")
                for line in log[mark["log_offset"] : following["log_offset"]].splitlines()
            ],
        )
        for mark, following in zip(marks, marks[1:])
        if mark["phase"] == phase
    }


def true_kernels(truth: dict[int, TrueStep], steps: range) -> list[tuple[str, list[int]]]:
    return list(itertools.chain.from_iterable(truth[step].kernels for step in steps))


def gpu_work(events: list[Event], categories: tuple[str, ...] = GPU_WORK) -> list[Event]:
    """In the order of submission, which unlike that of execution is the same in every run."""
    found = [event for event in events if event.get("cat") in categories]
    return sorted(found, key=lambda event: (event["args"]["correlation"], event["ts"]))


def kernels_in(events: list[Event]) -> list[tuple[str, list[int]]]:
    return [(event["name"], event["args"]["grid"]) for event in gpu_work(events, ("kernel",))]


def kineto_events(job: Job, first_step: int) -> list[Event]:
    """What torch.profiler recorded from that step on; see programs/truth.py."""
    document = json.loads((job.folder / f"kineto.{first_step}.json").read_text())
    return list(document["traceEvents"])


def assert_launched_in(trace: Trace, kernels: list[Event], step: TrueStep) -> None:
    """Most steps launch the same kernels, so only the time tells one from its neighbour."""
    called_at = {call["args"].get("correlation"): call["ts"] for call in trace.calls}
    middle = statistics.median(called_at[kernel["args"]["correlation"]] for kernel in kernels)
    middle_ns = trace.document["baseTimeNanoseconds"] + round(middle * 1000)
    assert step.start_ns < middle_ns < step.end_ns


def assert_holds_steps(trace: Trace, truth: dict[int, TrueStep], steps: range) -> None:
    assert trace.document["stepprof"]["complete"], trace.document["stepprof"]
    assert list(trace.steps) == list(steps)
    assert len(trace.kernels) == len(true_kernels(truth, steps)) > 0
    for step in steps:
        kernels = [kernel for kernel in trace.kernels if kernel["args"]["step"] == step]
        assert kernels_in(kernels) == truth[step].kernels
        assert_launched_in(trace, kernels, truth[step])


def slack(truth: dict[int, TrueStep]) -> int:
    """A tenth of a step: a program marks its steps only as near as its framework lets it."""
    return int(statistics.median(step.launches for step in truth.values())) // 10


def assert_counts_steps(job: Job, phase: str, most_off: int = 0) -> None:
    """Every step that the program counted has its number in the ledger, and there is no other."""
    truth = true_steps(job, phase)
    counted = {line["step"]: line["first_launch"] for line in job.steps if line["phase"] == phase}
    assert list(counted) == list(truth), job.stderr
    errors = {step: counted[step] - truth[step].first_launch for step in truth}
    assert {step: error for step, error in errors.items() if abs(error) > most_off} == {}


def assert_holds_steps_nearly(trace: Trace, truth: dict[int, TrueStep], steps: range) -> None:
    """As assert_holds_steps, but the launches at either end of a step may be its neighbour's."""
    assert trace.document["stepprof"]["complete"], trace.document["stepprof"]
    assert list(trace.steps) == list(steps)
    for step in steps:
        kernels = [kernel for kernel in trace.kernels if kernel["args"]["step"] == step]
        assert len(kernels) >= len(truth[step].kernels) - 2 * slack(truth)
        assert_launched_in(trace, kernels, truth[step])
