"""Bad records, clocks and names give a trace that is right, or one that says what it lacks."""

import re

import pytest
from harness import TRAIN_LAUNCHES, script, training
from hosts import HOSTS

HOUR = 3_600_000


def test_records_with_no_times_or_reversed_ones_are_counted_and_idle_time_is_not_claimed(run):
    # Every 89th makes 11, and the 890th of those has no times anyway.
    program = script("repeat 10 { repeat 100 { launch a } sync }")
    job = run(program, RANGE="1:", MARKER="sync", SIM_CUPTI_UNTIMED=10, SIM_CUPTI_REVERSED=89)
    assert len(job.trace.kernels) == 890
    assert (job.window["summary"]["untimed"], job.window["lost"]) == (110, 110)
    assert not job.window["complete"]
    assert "busy at least" in job.stderr
    assert "890 of 1000 launches recorded, 110 records untimed" in job.stderr


def step_wall_clock(run, *changes):
    return run([HOSTS / "wall_clock", *changes], RANGE="5:25", MARKER="kernel:step")


@pytest.mark.parametrize("ms", [HOUR, -HOUR, 5000, -5000])
def test_a_wall_clock_that_steps_moves_no_kernel_out_of_its_step(run, ms):
    job = step_wall_clock(run, f"20:{ms}")
    trace = job.trace
    assert trace.passes == dict.fromkeys(range(5, 25), 3) | {8: 4}
    assert job.window["complete"]
    calls = {call["args"]["correlation"]: call for call in trace.calls}
    for kernel in trace.kernels:
        step = trace.steps[kernel["args"]["step"]]
        call = calls[kernel["args"]["correlation"]]
        assert kernel["args"]["step"] == kernel["args"]["grid"][0]
        assert step["ts"] <= call["ts"] <= kernel["ts"] <= step["ts"] + step["dur"]
        assert kernel["dur"] == pytest.approx(600_000 if "long" in kernel["name"] else 5, abs=0.01)


def test_a_wall_clock_that_steps_there_and_back_unseen_costs_only_records_that_are_counted(run):
    job = step_wall_clock(run, f"12:{HOUR}", f"13:{-HOUR}")
    assert all(k["args"]["step"] == k["args"]["grid"][0] for k in job.trace.kernels)
    assert len(job.trace.kernels) + job.window["lost"] == 61
    assert job.window["complete"] == (job.window["lost"] == 0)


def test_ranks_that_attach_at_different_times_do_so_in_warm_up(start):
    jobs = {
        delay: start(
            training(8),
            RANGE="5:8",
            MARKER="kernel:embed",
            SIM_CUPTI_DELAY=f"cuptiSubscribe:{delay}",
            env={"RANK": delay // 100},
        )
        for delay in (0, 100, 200, 300)
    }
    for delay, job in jobs.items():
        assert job.wait().trace.passes == dict.fromkeys([5, 6, 7], TRAIN_LAUNCHES)
        assert job.steps[3]["dur_ns"] >= delay * 1_000_000
        log = job.sim_log()
        enabled = max(i for i, row in enumerate(log) if row[1] == "cuptiActivityEnable")
        assert sum(row[0] == "kernel" for row in log[:enabled]) == 3 * TRAIN_LAUNCHES
        kept_ns = sum(step["dur_ns"] for step in job.steps[4:7])
        assert job.window["summary"]["step_ns"] == kept_ns // 3


@pytest.mark.parametrize("names", ["transient", "null"])
def test_kernel_names_that_are_freed_or_null(run, names):
    name = "k" * 65536
    job = run(
        script(f"repeat 5 {{ launch {name} sync }}"),
        RANGE="3:5",
        MARKER="sync",
        SIM_CUPTI_NAMES=names,
    )
    expected = name if names == "transient" else "unknown"
    assert [kernel["name"] for kernel in job.trace.kernels] == [expected] * 2
    assert job.window["complete"]


def test_two_optimizers_four_micro_batches_and_logging_syncs_give_the_true_count(run):
    micro_batch = (
        "upload launch embed repeat 3 { launch matmul launch relu } launch loss "
        "repeat 3 { launch relu_backward launch matmul_backward }"
    )
    logging = " ".join(f"in {step} {{ sync download sync }}" for step in range(3, 21, 3))
    updates = "launch adam_update launch sgd_update"
    job = run(
        script(f"repeat 20 {{ repeat 4 {{ {micro_batch} }} {updates} {logging} }}"),
        RANGE="10:12",
        WATCH=1,
    )
    assert [step["launches"] for step in job.steps] == [58] * 20
    assert job.trace.passes == {10: 58, 11: 58}


def test_the_first_step_is_whole_although_its_work_ends_late(run):
    program = script("repeat 4 { launch first_60000us launch second_60000us }")
    job = run(program, RANGE="1:2", MARKER="kernel:first*")
    assert job.trace.passes == {1: 2}
    assert job.window["complete"]


def test_a_range_beyond_the_job_says_how_far_it_got(run):
    job = run(training(20), RANGE="50:60")
    (message,) = job.messages
    assert re.search("50:60 was not reached.*20 steps ran", message)
    assert [note["text"] for note in job.ledger("note")] == [message]


def test_a_kernel_that_no_public_call_launched_is_kept_between_those_that_one_did(run):
    words = "repeat 6 { launch step launch doubled launch last sync }"
    job = run(script(words), RANGE="3:5", MARKER="kernel:step", SIM_CUPTI_INTERNAL=1)
    names = [kernel["name"] for kernel in job.trace.kernels]
    assert names.count("doubled") == 4
    assert set(job.trace.passes) == {3, 4}
    assert job.window["complete"]
