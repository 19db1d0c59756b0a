"""CUPTI is switched on, off and finalised without harm to the host's captures or profiler."""

from collections import Counter

import pytest
from harness import SIM, script, wait_for
from hosts import HOSTS, WINDOW, WINDOW_KERNELS

SLOW_CUPTI = "cuptiSubscribe:600:1,cuptiActivityEnable:20,cuptiActivityDisable:20"

fast_or_slow = pytest.mark.parametrize("delay", [None, SLOW_CUPTI], ids=["fast", "slow"])
every_route = pytest.mark.parametrize("route", ["linked", "dlsym"])


def capture(run, scenario, **controls):
    job = run([HOSTS / "captures", scenario], **WINDOW, **controls)
    assert [step["launches"] for step in job.steps] == [3] * 8
    return job


def assert_whole(job):
    assert job.trace.passes == WINDOW_KERNELS
    assert job.window["complete"]


def cupti_calls(job):
    return Counter(row[1] for row in job.sim_log("cupti"))


@fast_or_slow
@pytest.mark.parametrize(
    "scenario", ["own-at-open", "own-at-close", "other-at-open", "other-at-close", "back-to-back"]
)
def test_a_window_opens_and_closes_around_captures(run, scenario, delay):
    job = capture(run, scenario, SIM_CUPTI_DELAY=delay)
    assert {row[2] for row in job.sim_log("capture")} == {"begin", "end"}
    assert_whole(job)
    assert ("cupti", "exit", "-") in job.sim_log()


def test_captures_made_back_to_back_do_not_starve_the_attach(run):
    assert_whole(capture(run, "back-to-back", WARMUP=0))


def test_a_window_that_opens_inside_a_capture_is_marked_incomplete(run):
    job = capture(run, "own-into-window")
    assert job.trace.passes == {5: 3}
    assert not job.window["complete"]
    assert "stream capture" in job.window["why"]


def test_a_window_inside_one_capture_says_why_it_has_no_kernels(run):
    job = capture(run, "own-throughout")
    assert not job.window["complete"]
    assert "stream capture" in job.window["why"]


@pytest.mark.parametrize(
    "scenario",
    ["spreading", "per-thread-stream", "refused", "invalidated", "destroyed", "never-ended"],
)
def test_captured_launches_never_count_however_the_capture_goes(run, scenario):
    assert_whole(capture(run, scenario))


def profile(run, route, words, **options):
    job = run([HOSTS / "profiler", route, *words.split()], **WINDOW, DETACH="always", **options)
    assert cupti_calls(job)["cuptiFinalize"] == words.count("finalise")
    return job


def traced_by_host(job):
    return dict(Counter(map(int, job.stdout.split())))


@every_route
@pytest.mark.parametrize(
    ("words", "steps"),
    [
        ("subscribe register enable 2 disable flush unsubscribe 9", [1, 2]),
        ("subscribe register enable 2 disable flush unsubscribe finalise 9", [1, 2]),
        ("register enable 2 disable 6 await-trace flush 9", [1, 2]),
        ("subscribe register 6 await-trace enable 8 disable flush", [7, 8]),
        ("6 await-trace subscribe register enable 8 disable flush", [7, 8]),
        ("6 subscribe register enable 8 disable flush", [7, 8]),
        ("register enable 1 disable flush 6 enable 8 disable flush", [1, 7, 8]),
    ],
    ids=[
        "before",
        "before-and-finalised",
        "before-unflushed",
        "registered-before",
        "after",
        "right-after",
        "both",
    ],
)
def test_the_hosts_profile_and_ours_are_both_whole_if_they_take_turns(run, route, words, steps):
    job = profile(run, route, words)
    assert traced_by_host(job) == dict.fromkeys(steps, 3)
    assert_whole(job)


@every_route
@pytest.mark.parametrize(
    ("words", "steps", "ours"),
    [
        ("1 register enable 7 disable flush 9", range(2, 8), {}),
        ("4 subscribe register enable 7 disable flush 9", range(5, 8), {4: 3}),
        ("register 4 enable 7 disable flush 9", range(5, 8), {4: 3}),
    ],
    ids=["from-before", "from-inside", "registered-before"],
)
def test_the_hosts_profile_wins_where_they_overlap(run, route, words, steps, ours):
    job = profile(run, route, words)
    assert traced_by_host(job) == dict.fromkeys(steps, 3)
    assert job.trace.passes == ours
    assert not job.window["complete"]
    (line,) = [line for line in job.messages if line.startswith("GPU activity cannot be recorded")]
    assert "the program's own profiler" in line


def test_our_buffers_keep_the_hosts_promise_that_they_are_zeroed(run):
    assert_whole(profile(run, "linked", "promise-zeros 9", env={"MALLOC_PERTURB_": 90}))


@pytest.mark.parametrize("words", ["register 6 await-trace", "6 await-trace 100 pause register"])
def test_a_buffer_that_cupti_kept_from_us_never_reaches_the_host(run, words):
    job = profile(
        run,
        "linked",
        f"{words} enable 2500 pause",
        SIM_CUPTI_FAIL="cuptiActivityFlushAll",
        SIM_KERNEL_NS=100,
        SIM_LOG=None,
    )
    assert traced_by_host(job)


def test_under_another_tool_the_trace_has_host_calls_only(run):
    job = run([HOSTS / "habits", "train"], **WINDOW, DETACH="always", SIM_CUPTI_FOREIGN=1)
    assert job.trace.kernels == []
    assert sum(call["name"] == "cuLaunchKernel" for call in job.trace.calls) == 6
    assert sum("cannot be recorded: another tool" in line for line in job.messages) == 1
    assert not {"cuptiActivityRegisterCallbacks", "cuptiActivityEnable", "cuptiFinalize"} & set(
        cupti_calls(job)
    )


def run_past_the_window(
    start, cupti, step, later="", until=lambda job: job.ledger("window"), **settings
):
    """Goes on only once `until` holds, so that there are syncs left to detach at."""
    text = "stream 1 capture launch node end-capture 1 "
    text += f"repeat 5 {{ launch work launch more {step} }} "
    text += f"await gate {later} repeat 10 {{ sync sleep 20 }}"
    job = start(
        script(text),
        RANGE="2:4",
        MARKER="kernel:work",
        CUPTI=SIM / f"libcupti.so.{cupti}",
        **settings,
    )
    wait_for(lambda: until(job))
    (job.folder / "gate").touch()
    assert job.wait().window["complete"]
    return job


def is_ready_to_detach(job):
    return cupti_calls(job)["cuptiEnableCallback"] == 11


@pytest.mark.parametrize(
    ("cupti", "version", "work"), [(12, 22, ""), (12, 24, "graph 1"), (13, 130001, "graph 1")]
)
def test_detach_always_finalises_once_after_the_last_window(start, cupti, version, work):
    job = run_past_the_window(
        start,
        cupti,
        f"{work} sync",
        until=is_ready_to_detach,
        DETACH="always",
        SIM_CUPTI_VERSION=version,
    )
    assert [row[1] for row in job.sim_log("cupti")][-2:] == ["cuptiFinalize", "exit"]
    assert cupti_calls(job)["cuptiFinalize"] == len(job.ledger("detach")) == 1


@pytest.mark.parametrize("cupti", [12, 13])
@pytest.mark.parametrize("mode", ["auto", "never"])
def test_the_other_modes_never_finalise(start, cupti, mode):
    calls = cupti_calls(run_past_the_window(start, cupti, "sync", DETACH=mode))
    assert calls["cuptiFinalize"] == 0
    assert calls["cuptiSubscribe"] == calls["cuptiUnsubscribe"] == 1


@pytest.mark.parametrize(
    ("step", "later", "until"),
    [
        ("graph 1 sync", "", lambda job: "stays attached" in job.stderr),
        ("", "graph 1", is_ready_to_detach),
    ],
    ids=["in-the-loop", "at-the-last-moment"],
)
def test_detach_always_refuses_after_a_graph_launch_before_cupti_12_6(start, step, later, until):
    job = run_past_the_window(start, 12, step, later, until, DETACH="always", SIM_CUPTI_VERSION=23)
    calls = cupti_calls(job)
    assert calls["cuptiFinalize"] == 0
    assert calls["cuptiSubscribe"] == calls["cuptiUnsubscribe"]
    assert sum("stays attached" in line and "12.6" in line for line in job.messages) == 1
