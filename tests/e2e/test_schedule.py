"""SCHEDULE captures the steps that torch.profiler.schedule would, a window for each cycle."""

from pathlib import Path

import pytest
from harness import TRAIN_LAUNCHES, TRAIN_STEP, script, training, wait_for


def captured(job):
    """The iterations in each trace, which must be whole and numbered alike."""
    for trace in job.traces.values():
        assert trace.passes == dict.fromkeys(trace.steps, TRAIN_LAUNCHES)
    return sorted(list(trace.steps) for trace in job.traces.values())


@pytest.mark.parametrize("marker", ["auto", "sync"])
@pytest.mark.parametrize(
    ("schedule", "windows"),
    [
        ("wait=10,warmup=3,active=1,repeat=1,skip_first=1,skip_first_wait=1", [[5]]),
        ("wait=10,warmup=3,active=1,repeat=1,skip_first=1", [[15]]),
        ("wait=1,warmup=1,active=3,repeat=2", [[3, 4, 5], [8, 9, 10]]),
        ("wait=4,warmup=1,active=1", [[6], [12], [18]]),
        ("wait=5,warmup=0,active=2", [[6, 7], [13, 14], [20, 21]]),
        ("active=2,repeat=3,skip_first=6", [[7, 8], [9, 10], [11, 12]]),
    ],
)
def test_each_cycle_is_a_window(run, marker, schedule, windows):
    job = run(training(22), SCHEDULE=schedule, MARKER=marker)
    assert captured(job) == windows
    assert all(window["complete"] for window in job.ledger("window"))
    assert "not reached" not in job.stderr


def test_the_message_gives_the_steps_in_our_numbers(run):
    job = run(training(12), SCHEDULE="wait=1,warmup=1,active=3,repeat=2", MARKER="sync")
    assert (
        job.messages[1]
        == "the schedule captures steps 3 to 5, and again every 5 steps, 2 times in all"
    )


def test_its_warmup_says_when_cupti_attaches(run):
    job = run(training(9), SCHEDULE="wait=2,warmup=4,active=1,repeat=1", MARKER="sync", WARMUP=1)
    log = job.sim_log()
    before = log[: log.index(("cupti", "load", "-"))]
    assert sum(row[0] == "launch" for row in before) == 2 * TRAIN_LAUNCHES
    assert "PROFILE_STEP_WARMUP is ignored" in job.messages[0]
    assert captured(job) == [[7]]


def test_range_with_schedule_is_refused(run):
    job = run(training(6), RANGE="3", SCHEDULE="active=1")
    (message,) = job.messages
    assert message.startswith("PROFILE_STEP_SCHEDULE=active=1 is not valid: PROFILE_STEP_RANGE is")
    assert not job.out.exists()


def test_a_program_that_ends_early(run):
    job = run(training(9), SCHEDULE="wait=2,active=3,repeat=3", MARKER="sync")
    assert captured(job) == [[3, 4, 5], [8, 9]]
    assert "ended in step 9" in job.ledger("window")[1]["why"]
    job = run(training(6), SCHEDULE="wait=2,active=3,repeat=3", MARKER="sync")
    assert "range 8:11 of the schedule was not reached: 6 steps ran" in job.stderr


def test_a_resumed_job_joins_its_cycle(run):
    job = run(training(9), SCHEDULE="wait=3,active=2", MARKER="sync", FIRST=1002)
    assert {name: trace.passes for name, trace in job.traces.items()} == {
        "loop-1004-1005": dict.fromkeys((3, 4), TRAIN_LAUNCHES),
        "loop-1009-1010": dict.fromkeys((8, 9), TRAIN_LAUNCHES),
    }
    assert "not captured" not in job.stderr


def test_training_after_a_forward_loop_gets_the_schedule_from_its_start(run):
    forward = "upload launch embed repeat 3 { launch matmul launch relu } launch loss sync"
    program = script(f"repeat 40 {{ {forward} sleep 5 }} repeat 15 {{ {TRAIN_STEP} sleep 5 }}")
    traces = run(program, SCHEDULE="wait=4,warmup=1,active=1").traces
    assert traces["train-6-6"].passes == {6: TRAIN_LAUNCHES}
    assert traces["train-12-12"].passes == {12: TRAIN_LAUNCHES}


def test_an_endless_schedule_that_outruns_the_writer_skips_cycles_and_says_so(start, tmp_path):
    gate = tmp_path / "gate"
    job = start(
        script(f"repeat 20000 {{ launch a }} print launched await {gate}"),
        SCHEDULE="active=1",
        MARKER="launch",
        SIM_KERNEL_NS=100,
        env={"SIM_LOG": None},
    )
    most_open = 0

    def first_windows_are_written():
        nonlocal most_open
        most_open = max(most_open, len(list(Path(f"/proc/{job.process.pid}/fd").iterdir())))
        return job.stdout and len(job.ledger("window")) >= 128

    wait_for(first_windows_are_written)
    gate.touch()
    job.wait()
    assert most_open < 128 + 16
    assert "faster than their traces can be written" in job.stderr
    assert len(job.traces) == len(job.ledger("window")) < 20000
    assert all(trace.passes == dict.fromkeys(trace.steps, 1) for trace in job.traces.values())
