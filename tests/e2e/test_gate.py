"""TOOL=nsys and TOOL=ncu: where cuProfilerStart and cuProfilerStop fall among the launches."""

import pytest
from harness import LIBRARY, TRAIN_LAUNCHES, TRAIN_STEP, script, training
from hosts import HOSTS

STEP = TRAIN_LAUNCHES


def switches(job):
    """Each start (+) and stop (-), with the number of launches before it."""
    found, launches = [], 0
    for kind, subject, _ in job.sim_log():
        launches += kind == "launch"
        if kind == "profiler":
            found.append(f"{'+' if subject == 'cuProfilerStart' else '-'}{launches}")
    return " ".join(found)


def assert_account_is_true(job, first_launch, end_launch):
    start, stop = (abs(int(word)) for word in switches(job).split())
    summary = job.window["summary"]
    assert summary["launches"] == end_launch - first_launch
    assert summary["launches_before"] == max(first_launch - start, 0)
    assert summary["launches_after"] == max(stop - end_launch, 0)
    assert job.window["lost"] == max(start - first_launch, 0) + max(end_launch - stop, 0)
    assert job.window["complete"] == (job.window["lost"] == 0)


@pytest.mark.parametrize("tool", ["nsys", "ncu"])
@pytest.mark.parametrize("marker", ["sync", "kernel:embed", "nvtx:step"])
def test_an_explicit_marker_gives_exact_edges(run, tool, marker):
    program = script(f"repeat 9 {{ push step {TRAIN_STEP} pop }}")
    job = run(program, TOOL=tool, MARKER=marker, RANGE="3:5", WARMUP=2)
    assert switches(job) == f"+{2 * STEP} -{4 * STEP}"
    assert_account_is_true(job, 2 * STEP, 4 * STEP)
    assert job.sim_log("cupti") == []
    assert job.files == list(job.out.rglob("*.jsonl"))
    assert [step["step"] for step in job.steps] == list(range(1, 10))
    assert (job.window["tool"], job.window["trace"]) == (tool, None)
    assert (job.window["first_step"], job.window["last_step"]) == (3, 4)
    assert job.messages[-1] == f"steps 3 to 4: {tool} was on for 30 of 30 launches"


def test_the_message_gives_each_tools_flags(run):
    under_nsys = {"NSYS_PROFILING_SESSION_ID": 1}
    message = run(training(4), TOOL="nsys", MARKER="sync", RANGE="2", env=under_nsys).messages[0]
    assert "--capture-range=cudaProfilerApi --capture-range-end=repeat --kill=none" in message
    assert "does not seem" not in message
    assert "does not seem" in run(training(4), TOOL="nsys", MARKER="sync", RANGE="2").messages[0]
    assert "--profile-from-start off" in run(training(4), TOOL="ncu", RANGE="2").messages[0]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"RANGE": "1"}, "+0 -2"),
        ({"RANGE": "2,3:5,7"}, "+2 -4 +4 -8 +12 -14"),
        ({"RANGE": "7:"}, "+12"),
        ({"SCHEDULE": "wait=1,warmup=1,active=1"}, "+4 -6 +10 -12"),
        ({"RANGE": "2:4", "DISCRETE": 1}, "+2 -3 +4 -5"),
        ({"RANGE": "2", "EVERY": 3}, "+6 -12"),
        ({"RANGE": "50"}, ""),
        ({"WATCH": 1}, ""),
    ],
)
def test_each_window_has_its_own_start_and_stop(run, settings, expected):
    program = script("repeat 8 { push step launch a pop launch b }")
    job = run(program, TOOL="ncu", MARKER="nvtx:step", **settings)
    assert switches(job) == expected
    assert [window["complete"] for window in job.ledger("window")] == [True] * expected.count("+")


def test_another_phase_is_left_out_of_a_window(run):
    program = script("repeat 4 { mark fit launch a in 2 { repeat 2 { mark val launch b } } }")
    job = run(program, TOOL="ncu", MARKER="train=nvtx:fit;eval=nvtx:val", RANGE="2:4")
    assert switches(job) == "+1 -2 +4 -5"
    assert (job.window["complete"], job.window["summary"]["launches"]) == (True, 2)


def test_each_context_is_started_and_stopped(run):
    program = script("repeat 4 { mark step device 0 launch a device 1 launch b }")
    job = run(program, TOOL="ncu", MARKER="nvtx:step", RANGE="2")
    assert switches(job) == "+2 +2 -4 -4"
    assert job.window["complete"]


def test_a_stop_in_another_context_does_not_cost_the_next_window(run):
    step = "in 3 { device 1 } in 4 { device 0 } mark step launch a"
    job = run(script(f"repeat 5 {{ {step} }}"), TOOL="nsys", MARKER="nvtx:step", RANGE="2,4")
    assert switches(job) == "+1 -2 +3 -4"


def test_threads_that_launch_together_switch_it_once(run):
    step = "mark step repeat 4 { thread { repeat 20 { launch a } } } join"
    job = run(script(f"repeat 4 {{ {step} }}"), TOOL="ncu", MARKER="nvtx:step", RANGE="2")
    assert switches(job) == "+80 -160"


def test_nothing_is_switched_during_a_capture(run):
    step = "stream 1 capture mark step launch x stream 2 launch a stream 1 end-capture 1 graph 1"
    job = run(script(f"repeat 4 {{ {step} }}"), TOOL="nsys", MARKER="nvtx:step", RANGE="2")
    assert switches(job) == "+3 -5"
    assert "invalidated" not in {row[2] for row in job.sim_log("capture")}
    assert (job.window["complete"], job.window["lost"]) == (False, 1)
    assert "incomplete: the profiler could not be started in time" in job.stderr


def test_the_programs_own_stop_does_not_cost_the_rest_of_a_window(run):
    program = script("repeat 4 { launch a in 2 { profiler-stop } launch b sync }")
    job = run(program, TOOL="nsys", MARKER="sync", RANGE="2")
    assert switches(job) == "+2 -3 +3 -4"
    assert "the program starts or stops the profiler itself" in job.stderr


def test_our_own_calls_are_not_taken_for_the_programs(run):
    job = run(training(5), TOOL="nsys", MARKER="sync", RANGE="2")
    assert "itself" not in job.stderr


@pytest.mark.parametrize("marker", ["sync", "auto"])
def test_the_time_cap_stops_the_tool(run, marker):
    job = run(training(30, "sleep 20"), TOOL="ncu", MARKER=marker, RANGE="8:", MAX_SECONDS=0.05)
    _, stop = switches(job).split()
    assert abs(int(stop)) <= 12 * STEP
    assert "MAX_SECONDS" in job.window["why"]


def test_an_unwritable_folder_does_not_leave_the_tool_on(run):
    job = run(training(20, "sleep 20"), TOOL="ncu", MARKER="sync", RANGE="1:", OUTPUT="/dev/null/x")
    assert switches(job).count("+") == switches(job).count("-")
    assert "PROFILE_STEP_OUTPUT" in job.stderr


def test_nor_does_one_that_is_found_while_the_tool_starts(run):
    job = run(
        script("repeat 4 { launch a sleep 100 sync }"),
        preload=f"{LIBRARY} {HOSTS / 'libslow_disk.so'}",
        TOOL="ncu",
        MARKER="sync",
        RANGE="1:",
        OUTPUT="/dev/null/x",
        SIM_PROFILER_MS=500,
    )
    assert switches(job).count("+") == switches(job).count("-") == 1


@pytest.mark.parametrize("choice", [{"RANKS": 1}, {"WORKERS": "*policy*"}], ids=["rank", "worker"])
@pytest.mark.parametrize("marker", ["auto", "sync"])
def test_a_process_that_is_left_out_leaves_the_tool_alone(run, choice, marker):
    job = run(training(5), TOOL="nsys", MARKER=marker, RANGE="1", **choice)
    assert (switches(job), job.stderr) == ("", "")


def test_a_chosen_rank_starts_the_tool_at_its_first_launch(run):
    job = run(training(5), TOOL="ncu", MARKER="sync", RANGE="1", RANKS=0)
    assert switches(job) == f"+0 -{STEP}"
    assert job.window["complete"]
    assert job.stderr.count("--profile-from-start off") == 1


@pytest.mark.parametrize("marker", ["auto", "optimizer"])
def test_a_steady_loop_is_foreseen(run, marker):
    job = run(training(20), TOOL="ncu", MARKER=marker, RANGE="10:12")
    assert_account_is_true(job, 9 * STEP, 11 * STEP)
    assert (job.window["complete"], job.window["summary"]["launches_before"]) == (True, 0)
    assert job.window["summary"]["launches_after"] <= 3
    assert "launches from either side of a window" in job.messages[1]


@pytest.mark.parametrize("marker", ["auto", "optimizer"])
@pytest.mark.parametrize("wanted", [1, 2, 3, 5, 6, 9, 10, 11])
@pytest.mark.parametrize("odd_step", [9, 10])
def test_a_longer_step_or_an_early_range_loses_nothing(run, marker, wanted, odd_step):
    step = TRAIN_STEP.replace("launch loss", f"launch loss in {odd_step} {{ launch a launch b }}")
    job = run(script(f"repeat 20 {{ {step} }}"), TOOL="ncu", MARKER=marker, RANGE=wanted)
    first, end = ((n - 1) * STEP + 2 * (n > odd_step) for n in (wanted, wanted + 1))
    assert_account_is_true(job, first, end)
    assert job.window["complete"]


def test_a_step_that_comes_sooner_than_any_before_is_reported_as_cut(run):
    padding = " ".join(
        f"in {n} {{ launch sgd_decay launch sgd_ema }}" for n in range(1, 21) if n != 9
    )
    step = TRAIN_STEP.replace("sync", f"{padding} sync")
    job = run(script(f"repeat 20 {{ {step} }}"), TOOL="ncu", RANGE="10")
    first = 9 * (STEP + 2) - 2
    assert_account_is_true(job, first, first + STEP + 2)
    assert job.window["lost"] <= 2
    assert ("incomplete" in job.stderr) == (job.window["lost"] > 0)


@pytest.mark.parametrize("iteration", ["launch a sync", "upload launch a launch b launch c"])
def test_auto_on_a_plain_solver(run, iteration):
    job = run(script(f"repeat 400 {{ {iteration} }}"), TOOL="ncu", RANGE="300:302")
    launches = iteration.count("launch")
    assert_account_is_true(job, 299 * launches, 301 * launches)
    assert job.window["complete"]


def test_captures_on_another_thread_never_meet_a_switch(run):
    capturing = "thread { stream 1 repeat 3000 { capture launch x end-capture 1 } }"
    steps = "stream 2 repeat 1500 { mark step launch a }"
    job = run(
        script(f"{capturing} {steps} join"),
        TOOL="ncu",
        MARKER="nvtx:step",
        SCHEDULE="wait=1,active=1",
    )
    in_capture = False
    for kind, _, detail in job.sim_log():
        in_capture = detail == "begin" if kind == "capture" else in_capture
        assert not (kind == "profiler" and in_capture)
    assert len(job.sim_log("launch")) == 1500
    assert job.ledger("window")
