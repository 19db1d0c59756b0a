"""Each program in programs/faults/ has one fault, which must rank first and be put on its line."""

import json
import subprocess

import pytest
from harness import BUILD
from interpreters import traced_stacks

from .conftest import PROGRAMS

pytestmark = pytest.mark.parametrize("build", ["cuda13"])

# The simulator's kernels all take one time. Long ones let the host get ahead, however busy it is.
FAULTS = {
    "slow_input": ("input_bound", {"SIM_KERNEL_NS": 100_000}),
    "blocking_item": ("blocking_sync", {"SIM_KERNEL_NS": 1_000_000}),
    "pageable_copies": ("pageable_copies", {"SIM_KERNEL_NS": 1_000_000}),
    # Its inner loop comes round a thousand times before any optimizer shows what a step is.
    "tiny_kernels": ("tiny_kernels", {"SIM_KERNEL_NS": 2_000, "MARKER": "optimizer"}),
    "allocation": ("allocation", {"SIM_KERNEL_NS": 1_000_000, "SIM_MALLOC_US": 2_000}),
}


def line_with(name, text):
    lines = (PROGRAMS / "faults" / name).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return f"{name}:{number}"


def reported_findings(job):
    report = subprocess.check_output([BUILD / "stepprof", "report", "--json", job.out])
    (window,) = json.loads(report)["windows"]
    return window["findings"]


def profile(start_python, name, **settings):
    job = start_python(f"faults/{name}.py", RANGE="7:13", **settings).wait(timeout=300)
    assert job.window["complete"], job.stderr
    return job


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_ranks_first_and_is_put_on_its_line(start_python, name):
    kind, settings = FAULTS[name]
    job = profile(start_python, name, **settings)
    first = reported_findings(job)[0]
    line = line_with(f"{name}.py", "# the fault")
    assert (first["kind"], first["line"]) == (kind, line), job.stderr
    assert line in first["headline"]
    assert f"  1. {first['headline']}" in job.messages


def test_a_healthy_program_gets_no_finding_and_each_launch_its_line(start_python):
    job = profile(start_python, "healthy", SIM_KERNEL_NS=10_000_000)
    assert reported_findings(job) == []
    assert "  no findings" in job.messages

    launches = [call["args"] for call in job.trace.calls if "Launch" in call["name"]]
    statements = ["F.cross_entropy", "loss.backward", "optimizer.step"]
    assert {args["line"] for args in launches} == {line_with("healthy.py", s) for s in statements}
    backward = [s for s in traced_stacks(job.trace) if s[-1][0] == "<autograd thread>"]
    assert len(backward) > len(launches) / 3
    assert {f"healthy.py:{stack[0][2]}" for stack in backward} == {
        line_with("healthy.py", "loss.backward")
    }
