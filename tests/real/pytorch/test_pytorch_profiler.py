"""torch.profiler in the same process: it keeps its whole trace, and stepprof works or explains."""

import pytest

from .evidence import (
    assert_holds_steps,
    finish,
    gpu_work,
    kernels_in,
    kineto_events,
    true_kernels,
    true_steps,
)

STEPS = range(10, 13)


def run_with_profiler(start_python, *spans, env=None, **settings):
    """Checks that torch.profiler has all of each span, though stepprof wanted steps 10 to 12."""
    profiled = ",".join(f"train:{span.start}:{span.stop}" for span in spans)
    env = {"TORCH_PROFILER": profiled, **(env or {})}
    job = finish(start_python("plain.py", env=env, RANGE="10:13", **settings))
    truth = true_steps(job, "train")
    for span in spans:
        events = kineto_events(job, span.start)
        assert kernels_in(events) == true_kernels(truth, span)
        threads = {event["tid"] for event in events if event.get("cat") == "cpu_op"}
        calls = {e["args"]["correlation"]: e for e in events if e.get("cat") == "cuda_runtime"}
        for work in gpu_work(events):
            call = calls[work["args"]["correlation"]]
            assert call["tid"] in threads
            assert work["dur"] > 0
    return job, truth


@pytest.mark.parametrize(
    "spans",
    [[range(3, 6)], [range(17, 19)], [range(3, 6), range(17, 19)]],
    ids=["before", "after", "before-and-after"],
)
def test_outside_the_window_both_are_whole(start_python, spans):
    job, truth = run_with_profiler(start_python, *spans)
    assert_holds_steps(job.trace, truth, STEPS)


@pytest.mark.parametrize(
    "span",
    [range(6, 16), range(11, 12), range(6, 11)],
    ids=["around", "inside", "over-the-start"],
)
def test_in_the_window_stepprof_gives_way_and_says_so(start_python, span):
    job, truth = run_with_profiler(start_python, span)
    assert not job.window["complete"]
    assert "the program's own profiler" in job.window["why"]
    assert any("the program's own profiler" in message for message in job.messages)
    assert list(job.trace.steps) == list(STEPS)
    launches = [call for call in job.trace.calls if "LaunchKernel" in call["name"]]
    assert len(launches) == sum(truth[step].launches for step in STEPS)


def test_it_starts_as_the_window_ends(start_python):
    job, truth = run_with_profiler(start_python, range(13, 15))
    if job.window["complete"]:
        assert_holds_steps(job.trace, truth, STEPS)
    else:
        assert "the program's own profiler" in job.window["why"]
