"""The commands read what torch.profiler writes today, and our own traces are as lean."""

import json
from collections import Counter

import pytest
from exports import rows_of, stacks_of


@pytest.mark.parametrize("build", ["cuda13"])
def test_a_trace_with_stacks_gives_steps_work_and_the_users_functions(start_python, stepprof):
    path = start_python("with_stack.py", preload=None).wait(timeout=180).folder / "kineto.json"
    events = json.loads(path.read_text())["traceEvents"]
    kernels = Counter(event["name"] for event in events if event.get("cat") == "kernel")

    job = stepprof("export", path)
    assert job.messages == []
    work = [row for row in rows_of(job) if row["stream"]]
    assert Counter(row["name"] for row in work if row["kind"] == "kernel") == kernels
    assert {row["step"] for row in work} == {"1", "2", "3"}
    assert {(row["kind"], row["function"]) for row in work if row["kind"] != "memset"} == {
        ("kernel", "predict"),
        ("kernel", "measure"),
        ("copy", "measure"),
    }
    stacks = stacks_of(stepprof("export", path, "--format", "folded"))
    assert all(stack[0].startswith("<module> (with_stack.py:") for stack in stacks)
    assert any("forward (linear.py:" in frame for stack in stacks for frame in stack)


@pytest.mark.parametrize("build", ["cuda12"])
def test_no_query_of_pytorchs_outnumbers_its_launches(start_python):
    trace = start_python("plain.py", RANGE="10:12").wait(timeout=180).trace
    calls = Counter(call["name"] for call in trace.calls)
    assert calls.most_common(1) == [("cudaLaunchKernel", len(trace.kernels))]
