"""DISCRETE and the `profiler` marker capture from an entry to its exit, a file each."""

import random

import pytest
from harness import script, wait_for

RANGES = [
    ("push step", "pop"),
    ("start 1 step", "end 1"),
    ("domain-push lib step", "domain-pop lib"),
]


def contents(job):
    return {
        name: [(kernel["name"], kernel["args"]["grid"][0]) for kernel in trace.kernels]
        for name, trace in job.traces.items()
    }


@pytest.mark.parametrize("warmup", [0, 1])
@pytest.mark.parametrize(("enter", "leave"), RANGES)
def test_each_step_is_a_file_that_ends_at_the_exit(run, enter, leave, warmup):
    nested = "push inner start 2 other domain-push elsewhere x pop end 2"
    step = f"{enter} launch a {nested} launch slow_20000us {leave} launch outside"
    job = run(
        script(f"repeat 6 {{ {step} }}"), MARKER="nvtx:step", DISCRETE=1, RANGE="3:5", WARMUP=warmup
    )
    assert contents(job) == {f"loop-{n}-{n}": [("a", n), ("slow_20000us", n)] for n in (3, 4)}
    for window in job.ledger("window"):
        assert (window["complete"], window["summary"]["launches"]) == (True, 2)
    assert all("step" in {r["name"] for r in trace.ranges} for trace in job.traces.values())
    # The steps themselves still tile time.
    assert {step["launches"] for step in job.steps} == {3}


def tangle(choices, length):
    """Pushes and pops in three domains, each of which nests by itself. All get closed."""
    forms = [("push", "pop"), *((f"domain-push {d}", f"domain-pop {d}") for d in ("lib", "net"))]
    words, pops = [], []
    for _ in range(length):
        push, pop = choices.choice(forms)
        if pop in pops and choices.random() < 0.4:
            pops.remove(pop)
            words.append(pop)
        else:
            pops.append(pop)
            words.append(f"{push} {choices.choice(['stem', 'step_', 'other', 'pep'])}")
    return " ".join([*words, "launch inside", *pops, "mark other launch inside"])


@pytest.mark.parametrize("glob", ["step", "*tep", "?tep"])
@pytest.mark.parametrize(("enter", "leave"), RANGES)
def test_ranges_that_are_not_recorded_still_hide_their_own_pops(run, enter, leave, glob):
    choices = random.Random(enter + glob)
    steps = (
        f"push other domain-push lib other {enter} {tangle(choices, 30)} {leave} "
        "launch outside pop domain-pop lib"
        for _ in range(6)
    )
    job = run(
        script(" ".join(steps)), MARKER=f"nvtx:{glob}", DISCRETE=1, RANGE="1:", COLLECT="-nvtx"
    )
    assert contents(job) == {f"loop-{n}-{n}": [("inside", 999)] * 2 for n in range(1, 7)}


def test_without_it_a_step_lasts_until_the_next(run):
    job = run(script("repeat 3 { push step launch a pop launch b }"), MARKER="nvtx:step", RANGE="2")
    assert contents(job) == {"loop-2-2": [("a", 2), ("b", 2)]}


def test_with_every_it_is_from_the_first_entry_to_the_last_exit(run):
    program = script("repeat 6 { push step launch a pop launch b }")
    job = run(program, MARKER="nvtx:step", DISCRETE=1, EVERY=2, RANGE="2")
    assert contents(job) == {"loop-2-2": [("a", 3), ("b", 3), ("a", 4)]}


def test_a_mark_has_no_exit(run):
    job = run(
        script("repeat 4 { mark step launch a }"), MARKER="nvtx:step", DISCRETE=1, RANGE="2:4"
    )
    assert contents(job) == {"loop-2-2": [("a", 2)], "loop-3-3": [("a", 3)]}


def test_the_exit_from_an_earlier_step_does_not_end_a_later_one(run):
    overlapping = "start 1 step launch a start 2 step launch b end 1 launch c end 2 launch d"
    job = run(script(overlapping), MARKER="nvtx:step", DISCRETE=1, RANGE="1:")
    assert contents(job) == {"loop-1-1": [("a", 999)], "loop-2-2": [("b", 999), ("c", 999)]}
    assert "not reached" not in job.stderr


def test_a_schedule_and_the_host_tool(run):
    program = script("repeat 8 { push step launch a pop launch b }")
    job = run(program, MARKER="nvtx:step", DISCRETE=1, SCHEDULE="wait=2,active=2", TOOL="host")
    windows = [(w["first_step"], w["summary"]["launches"]) for w in job.ledger("window")]
    assert windows == [(3, 1), (4, 1), (7, 1), (8, 1)]


def test_the_rest_of_a_range_is_reported_as_not_reached(run):
    program = script("repeat 4 { push step launch a pop }")
    job = run(program, MARKER="nvtx:step", DISCRETE=1, RANGE="3:9")
    assert sorted(job.traces) == ["loop-3-3", "loop-4-4"]
    assert "range 5:9 was not reached" in job.stderr


def test_the_programs_own_start_and_stop_choose_the_window(start, tmp_path):
    steps = "repeat 9 { in 4 { profiler-start } launch a in 5 { profiler-stop } }"
    job = start(script(f"{steps} await {tmp_path}/gate"), MARKER="profiler", RANGE="1:")
    wait_for(lambda: job.ledger("window"))
    (tmp_path / "gate").touch()
    job.wait()
    assert contents(job) == {"loop-1-1": [("a", 4), ("a", 5)]}
    assert job.window["complete"]
    assert [row[1] for row in job.sim_log("profiler")] == ["cuProfilerStart", "cuProfilerStop"]
    log = job.sim_log()
    assert sum(row[0] == "launch" for row in log[: log.index(("cupti", "load", "-"))]) == 3


def test_cupti_attaches_before_the_profiled_step_begins(run):
    job = run(
        script("launch a profiler-start launch b profiler-stop"), MARKER="profiler", RANGE="1"
    )
    log = [row[1] for row in job.sim_log()]
    assert "cuptiActivityEnable" in log[: log.index("cuProfilerStart")]
    assert contents(job) == {"loop-1-1": [("b", 999)]}


def test_repeated_starts_and_stray_stops_count_once(run):
    step = "profiler-start launch a profiler-start launch b profiler-stop launch c profiler-stop"
    job = run(script(f"profiler-stop repeat 4 {{ {step} }}"), MARKER="profiler", RANGE="2:4")
    assert contents(job) == {f"loop-{n}-{n}": [("a", n), ("b", n)] for n in (2, 3)}
    assert len(job.steps) == 4


def test_a_profiler_that_is_never_stopped_or_never_started(run):
    job = run(script("profiler-start launch a launch b"), MARKER="profiler", RANGE="1")
    assert contents(job) == {"loop-1-1": [("a", 999), ("b", 999)]}
    job = run(script("launch a launch b"), MARKER="profiler", RANGE="1")
    assert "never matched: a step starts at the program's cudaProfilerStart" in job.messages[0]
    assert job.sim_log("cupti") == []
