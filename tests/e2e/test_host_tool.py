"""TOOL=host writes the hooks' own account of a window, and that is no failure."""

import pytest
from harness import TRAIN_LAUNCHES, TRAIN_STEP, script, training


@pytest.mark.parametrize("marker", ["auto", "sync", "nvtx:step"])
def test_a_host_trace_is_complete_and_cupti_is_never_loaded(run, marker):
    program = script(f"repeat 9 {{ push step {TRAIN_STEP} pop }}")
    job = run(program, RANGE="3:5", MARKER=marker, TOOL="Host", DETACH="always")
    assert job.sim_log("cupti") == []
    assert (job.window["tool"], job.window["complete"], job.window["lost"]) == ("host", True, 0)
    assert job.window["summary"]["host_only"]
    assert f", {2 * TRAIN_LAUNCHES} launches\n" in job.stderr
    assert "no findings or causes of idle time, because only host calls" in job.stderr
    assert not any(word in job.stderr for word in ("incomplete", "cannot", "CUPTI"))

    trace = job.trace
    assert list(trace.steps) == [3, 4]
    assert trace.kernels == []
    launches = [call["args"] for call in trace.calls if call["name"] == "cuLaunchKernel"]
    assert [args["grid"][0] for args in launches] == [3] * TRAIN_LAUNCHES + [4] * TRAIN_LAUNCHES
    assert launches[0]["kernel"] == "embed"
    others = [call["name"] for call in trace.calls if call["name"] != "cuLaunchKernel"]
    assert others == ["cuMemcpyHtoDAsync", "cuCtxSynchronize"] * 2
    assert "step" in {event["name"] for event in trace.ranges}
    assert trace.partial_overlaps() == []


def test_several_windows_beside_a_tool_that_holds_cupti(run):
    job = run(training(30, "sleep 2"), RANGE="2,3:5,25", TOOL="host", SIM_CUPTI_FOREIGN=1)
    windows = job.ledger("window")
    assert [(w["first_step"], w["complete"]) for w in windows] == [(2, True), (3, True), (25, True)]
    assert [w["summary"]["launches"] / TRAIN_LAUNCHES for w in windows] == [1, 2, 1]


def test_a_window_that_opens_during_a_capture(run):
    program = "stream 1 repeat 4 { capture mark step launch x end-capture 1 graph 1 sync }"
    job = run(script(program), RANGE="3", WARMUP=0, MARKER="nvtx:step", TOOL="host")
    assert job.window["complete"]
    assert [call["name"] for call in job.trace.calls] == ["cuGraphLaunch", "cuCtxSynchronize"]


def test_an_unknown_tool_gets_the_list(run):
    (message,) = run(training(4), RANGE="3", TOOL="nvprof").messages
    assert "cupti traces GPU work" in message
    assert "host traces host calls only" in message
