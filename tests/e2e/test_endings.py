"""However the process ends, it ends as it would without us, and the window is not lost."""

import signal
import zlib
from collections import Counter

import pytest
from harness import LIBRARY, TRAIN_LAUNCHES, wait_for
from hosts import HOSTS
from killed import partial_files, slices_in, stalling, text_of

MARKER = "kernel:step"
WAYS = ["exit", "_exit", "_Exit", "quick_exit", "handler", "threads"]
BEFORE_STALL = 9  # launches


def ending(way):
    return [HOSTS / "endings", way]


def passes_on_disk(job, category="kernel"):
    """As Trace.passes, from partial files that may be changing."""
    try:
        texts = [text_of(path.read_bytes()) for path in partial_files(job.out)]
    except (OSError, zlib.error):
        return None
    found = [
        event["args"] for text in texts for event in slices_in(text) if event["cat"] == category
    ]
    return Counter(arguments["grid"][0] for arguments in found if "grid" in arguments)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("steps", "last"), [("4:6", 5), ("4:7", 6)], ids=["closed", "open"])
def test_every_way_to_exit_finishes_the_window(run, way, steps, last):
    """CUPTI is slow, so the window is still to be written when the process ends."""
    job = run(
        ending(way),
        status=3,
        RANGE=steps,
        MARKER=MARKER,
        SIM_CUPTI_DELAY="cuptiActivityFlushAll:30",
    )
    assert job.trace.passes == dict.fromkeys(range(4, last + 1), 3)
    assert job.window["complete"]
    assert job.ledger()[-1]["type"] == "end"
    assert not partial_files(job.out)


def test_a_vfork_childs_exit_leaves_its_parents_window_open(run):
    job = run(ending("vfork"), status=3, RANGE="5:9", MARKER=MARKER)
    assert job.trace.passes == {5: 3, 6: 3, 7: 3, 8: 3}
    assert job.window["complete"]


def test_a_handler_that_interrupts_an_endless_sync_finishes_the_closed_window(run):
    job = run(ending("handler-in-sync"), status=3, RANGE="4:6", MARKER=MARKER)
    assert job.trace.passes == {4: 3, 5: 3}
    assert job.window["complete"]


def test_a_handler_does_not_wait_for_the_endless_kernel_of_an_open_window(run):
    job = run(ending("handler-in-sync"), status=3, RANGE="5:7", MARKER=MARKER)
    assert job.trace.passes == {5: 3, 6: 3}
    assert not job.window["complete"]
    assert job.window["lost"] == 1


@pytest.mark.parametrize("marker", [MARKER, "launch"])
def test_a_handler_may_interrupt_any_instruction_of_a_launch(start, marker):
    """It may hold a lock of the driver, of CUPTI or ours for good."""
    steps = "4:" if marker == MARKER else "10:"
    jobs = [start(ending("handler-while-launching"), RANGE=steps, MARKER=marker) for _ in range(8)]
    for job in jobs:
        job.wait(status=3)
        if job.traces:
            assert job.trace.document["stepprof"]["complete"] == job.window["complete"]
            assert not job.window["complete"] or job.trace.passes[5] == 3
        else:
            assert "stepprof recover" in job.stderr


def assert_recovers(stepprof, job):
    assert not job.traces
    stepprof("recover", job.out)
    assert job.trace.passes == {4: 3, 5: 3, 6: 3}
    assert not job.trace.document["stepprof"]["complete"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV])
def test_a_fatal_signal_kills_as_without_us_and_leaves_the_records(start, stepprof, number):
    job = start(ending("abort"), RANGE="4:9", MARKER=MARKER)
    wait_for(lambda: passes_on_disk(job) == {4: 3, 5: 3, 6: 3})
    job.process.send_signal(number)
    job.wait(status=-number)
    assert_recovers(stepprof, job)


@pytest.mark.parametrize(("way", "status"), [("abort", -signal.SIGABRT), ("exec", 3)])
def test_abort_and_exec_leave_the_records(start, stepprof, way, status):
    job = start(ending(way), RANGE="4:9", MARKER=MARKER)
    wait_for(lambda: passes_on_disk(job) == {4: 3, 5: 3, 6: 3})
    (job.folder / "go").touch()
    job.wait(status)
    assert_recovers(stepprof, job)


def stalled_passes(first, step):
    return {**dict.fromkeys(range(first, step), TRAIN_LAUNCHES), step: BEFORE_STALL}


@pytest.mark.parametrize(
    ("marker", "first", "step"),
    [("auto", 1, 2), ("auto", 3, 5), ("auto", 30, 30), ("auto", 30, 32), ("sync", 30, 32)],
)
def test_records_reach_the_disk_before_their_step_is_certain(start, marker, first, step):
    job = start(stalling(step), RANGE=f"{first}:35", MARKER=marker)
    wait_for(lambda: passes_on_disk(job) == stalled_passes(first, step))


def test_so_do_the_calls_of_a_host_trace(start):
    job = start(stalling(5), RANGE="3:35", TOOL="host")
    wait_for(lambda: passes_on_disk(job, "cuda_driver") == stalled_passes(3, 5))


@pytest.mark.parametrize(("first", "step"), [(1, 2), (3, 5), (30, 32)])
def test_those_early_copies_leave_no_mark_if_the_job_goes_on(start, first, step):
    job = start(stalling(step), RANGE=f"{first}:{step + 3}")
    wait_for(lambda: passes_on_disk(job) == stalled_passes(first, step))
    (job.folder / "go").touch()
    job.wait()
    assert job.trace.passes == {
        number: TRAIN_LAUNCHES + (number == step) for number in range(first, step + 3)
    }
    assert all(k["args"]["step"] == k["args"]["grid"][0] for k in job.trace.kernels)
    assert job.window["complete"]
    assert not partial_files(job.out)


def test_a_disk_that_can_only_append_gets_whole_traces(start):
    job = start(
        ["sh", "-c", ': >append-only; exec "$@"', "sh", *stalling(5)],
        preload=f"{LIBRARY} {HOSTS / 'libbad_disk.so'}",
        RANGE="3:7",
    )
    wait_for((job.folder / "refused").exists)
    (job.folder / "go").touch()
    assert job.wait().trace.passes == {n: TRAIN_LAUNCHES + (n == 5) for n in range(3, 7)}
    assert job.window["complete"]
