"""Holds a job's ledger and traces to the account that stress.c kept of its own launches."""

import math
import struct
from collections import Counter, defaultdict
from dataclasses import dataclass


@dataclass
class Launch:
    tag: int
    kernels: int
    earliest: int
    latest: float

    def may_be_in(self, ticks):
        return self.earliest < ticks.stop and ticks.start <= self.latest

    def is_surely_in(self, ticks):
        return ticks.start <= self.earliest and self.latest < ticks.stop


def read_launches(job):
    """A call that the process's end cut short has no latest tick."""
    rows = struct.iter_unpack("4I", (job.folder / "launches").read_bytes())
    return [Launch(*row[:3], row[3] or math.inf) for row in rows if row[0]]


def ticks_of(first, last, discrete=False):
    return range(2 * first, 2 * last + (1 if discrete else 2))


def check_steps_tile(steps):
    assert [step["step"] for step in steps] == list(range(1, len(steps) + 1))
    for step, following in zip(steps, steps[1:]):
        assert step["first_launch"] + step["launches"] == following["first_launch"]
        assert step["start_ns"] + step["dur_ns"] == following["start_ns"]


def check_launches_before(count, tick, launches):
    fewest = sum(launch.latest < tick for launch in launches)
    most = sum(launch.earliest < tick for launch in launches)
    assert fewest <= count <= most, f"launches before tick {tick}"


def check_window(window, trace):
    """What must hold whatever the steps are."""
    assert list(trace.steps) == list(range(window["first_step"], window["last_step"] + 1))
    assert {key: window[key] for key in ("complete", "lost", "summary")}.items() <= (
        trace.document["stepprof"].items()
    )
    summary = window["summary"]
    assert summary["kernels"] == len(trace.kernels)
    assert not trace.partial_overlaps()
    if window["complete"] and not summary["host_only"]:
        linked = {kernel["args"].get("correlation") for kernel in trace.kernels} - {None}
        # More, if a launch that began before CUPTI was on ended inside the window.
        assert len(linked) >= summary["launches"] == summary["launches_recorded"]


def kernels_of(launches):
    return Counter((one.tag, node + 1) for one in launches for node in range(one.kernels))


def identify(kernel):
    return tuple(kernel["args"]["grid"][:2])


def kernels_in(trace):
    return Counter(map(identify, trace.kernels))


def check_no_kernel_twice(traces, launches):
    seen = sum((kernels_in(trace) for trace in traces), Counter())
    assert not seen - kernels_of(launches), "kernels that were not launched so often"


def check_kernels(window, trace, launches, discrete):
    """
    Each is in its own step, and a complete window lacks none. A kernel with no correlation id is
    linked to no call: its launch began before CUPTI was on, and it was placed by a guess.
    """
    by_tag = defaultdict(list)
    for launch in launches:
        by_tag[launch.tag].append(launch)
    for kernel in trace.kernels:
        step, tag = kernel["args"]["step"], kernel["args"]["grid"][0]
        assert step in trace.steps
        if "correlation" not in kernel["args"]:
            continue
        ticks = ticks_of(step, step, discrete)
        assert any(launch.may_be_in(ticks) for launch in by_tag[tag]), (kernel, by_tag[tag])

    ticks = ticks_of(window["first_step"], window["last_step"], discrete)
    sure = [launch for launch in launches if launch.is_surely_in(ticks)]
    possible = [launch for launch in launches if launch.may_be_in(ticks)]
    linked = Counter(identify(k) for k in trace.kernels if "correlation" in k["args"])
    assert not linked - kernels_of(possible), "kernels of another window"
    assert len(sure) <= window["summary"]["launches"] <= len(possible)
    if window["complete"] and window["tool"] == "cupti":
        assert not kernels_of(sure) - kernels_in(trace), "kernels that a complete window lacks"
        assert not kernels_in(trace) - kernels_of(possible), "unlinked kernels of another window"
