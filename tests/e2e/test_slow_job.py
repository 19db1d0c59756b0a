"""SLOW on a data-parallel Python job of eight processes, as its user sees it."""

import pytest
from harness import SLOWDOWN, wait_for
from reports import parsed, prose
from stalls import (
    ALL_REDUCE,
    IN_PYTHON,
    MS,
    PROGRAM,
    SLOW,
    first_line,
    follow_up,
    line_of,
    lines,
    place,
    python_loop,
    said_of,
    start_ranks,
    trace_of,
)

RANKS = 8
STEPS = 10_000
CULPRIT = 5
OTHERS = [rank for rank in range(RANKS) if rank != CULPRIT]
QUEUE = 1024
LAUNCHES = 6


@pytest.fixture
def job_of(start, tmp_path):
    def start_job(steps, env=None, fault=(), **settings):
        commands = [python_loop(steps, *(fault if r == CULPRIT else ())) for r in range(RANKS)]
        options = {**SLOW, **IN_PYTHON, "SIM_QUEUE_DEPTH": QUEUE, **settings}
        options["env"] = {**options["env"], **(env or {})}
        return start_ranks(start, tmp_path, commands, **options)

    return start_job


def finish(ranks):
    (ranks[CULPRIT].folder / "hurry").touch()
    assert [rank.wait(timeout=240).stdout for rank in ranks] == ["done\n"] * RANKS


def test_one_stall_in_ten_thousand_steps(job_of, stepprof):
    step = 7321
    ranks = job_of(STEPS, fault=("sleep", step, 2000), SLOW="1s")
    culprit = ranks[CULPRIT]
    slow = first_line(culprit, "slow", timeout=240, step=step)
    window = follow_up(culprit, slow)
    finish(ranks)

    assert (slow["phase"], slow["cause"], slow["cpu"]) == ("train", "host_gap", "idle")
    assert slow["dur_ns"] >= 2000 * MS and slow["cause_ns"] > 1900 * MS > slow["usual_ns"]
    assert slow["at"] == place("sleep", "sleep")
    assert slow["after"] == place("before the fault", "train")
    assert slow["before"] == place("after the fault", "train")
    assert (slow["occurrence"], slow["recurring"]) == (1, False)
    assert any(f"stalls.py:{line_of('sleep')}" in text for text in said_of(culprit, step))

    trace = trace_of(culprit, slow)
    assert slow["trace"].startswith(f"slow-train-{step}/rank{CULPRIT}.")
    assert sorted(trace.steps) == sorted([slow["normal_step"], step])
    assert trace.steps[slow["normal_step"]]["dur"] < 1e6 < 2e6 <= trace.steps[step]["dur"]
    for number in trace.steps:
        kernels = [c["args"].get("kernel") for c in trace.calls if c["args"]["step"] == number]
        assert len([name for name in kernels if name]) == LAUNCHES and ALL_REDUCE in kernels

    assert window["complete"] and window["first_step"] > step
    captured = trace_of(culprit, window)
    assert len(captured.steps) == 3 and len(captured.kernels) == 3 * LAUNCHES

    for rank in OTHERS:
        waited = first_line(ranks[rank], "slow", step=step)
        assert (waited["cause"], waited["at"]) == ("sync", place("sync", "train"))

    report = parsed(stepprof("report", "--json", culprit.out))
    (found,) = [each for each in report["slow_steps"] if each["step"] == step]
    assert (found["rank"], found["at_fault"], found["waiting"]) == (CULPRIT, [CULPRIT], OTHERS)
    assert found["line"] == f"{PROGRAM}:{line_of('sleep')}"
    assert report["hangs"] == []
    text = prose(stepprof("report", culprit.out))
    assert f"train step {step} took" in text and f"rank {CULPRIT} is at fault" in text
    assert f"stalls.py:{line_of('sleep')}" in text


def test_a_steady_job_raises_nothing(job_of, stepprof):
    """The job takes longer than HANG, and its start-up is far longer than a step."""
    limit = f"{3 * SLOWDOWN}s"
    ranks = job_of(STEPS, SLOW=limit, HANG=limit)
    finish(ranks)
    for rank in ranks:
        assert lines(rank, "slow", "window") == []
        # The first collective waits for the slowest interpreter to start.
        assert [line for line in lines(rank, "hang", "quiet") if line.get("step", 1) > 1] == []
        assert lines(rank, "end")[0]["steps"] == STEPS
    assert not list(ranks[0].out.glob("run/slow-*"))
    assert parsed(stepprof("report", "--json", ranks[0].out))["slow_steps"] == []


@pytest.mark.parametrize("blocked_in", ["cuCtxSynchronize", "cuLaunchKernel"])
def test_a_rank_that_stops_is_named_while_the_others_are_blocked(job_of, stepprof, blocked_in):
    step, syncs = 300, blocked_in == "cuCtxSynchronize"
    env = {} if syncs else {"NEVER_SYNC": 1}
    ranks = job_of(600, env, ("wait", step, 0), HANG=f"{SLOWDOWN}s")
    quiet = first_line(ranks[CULPRIT], "quiet", collectives=step - 1)
    assert quiet["at"] == place("wait", "wait")
    launched = step if syncs else step + QUEUE // LAUNCHES
    hangs = [first_line(ranks[rank], "hang", collectives=launched) for rank in OTHERS]
    for hang in hangs:
        assert hang["call"].startswith(blocked_in)
        assert hang["last_collective"]["kernel"] == ALL_REDUCE
        assert hang["last_collective"]["at"] == place("collective", "train")

    def standing():
        found = parsed(stepprof("report", "--json", ranks[0].out))["hangs"]
        return [hang for hang in found if hang["state"] == "standing"]

    (hang,) = standing()
    assert (hang["verdict"], hang["behind"], hang["blocked"]) == ("found", [CULPRIT], OTHERS)
    assert [(s["rank"], s["line"]) for s in hang["suspects"]] == [
        (CULPRIT, f"{PROGRAM}:{line_of('wait')}")
    ]
    text = prose(stepprof("report", ranks[0].out))
    assert f"rank {CULPRIT} fell behind, and 7 ranks are blocked" in text
    assert f"stalls.py:{line_of('wait')}" in text
    assert all(rank.process.poll() is None for rank in ranks)

    (ranks[CULPRIT].folder / "go").touch()
    wait_for(lambda: all(lines(rank, "resumed") for rank in ranks))
    finish(ranks)
    assert standing() == []
