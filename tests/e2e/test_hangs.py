"""A call that does not return, and a process that makes none."""

import signal
import time

import pytest
from harness import script, wait_for
from reports import parsed
from stalls import (
    ALL_REDUCE,
    AT,
    BY_KERNEL,
    IN_PYTHON,
    LAUNCHES,
    LIMIT_MS,
    MS,
    STALL_MS,
    STATUS,
    first_line,
    lines,
    long_kernel,
    loop,
    place,
    python_loop,
    start_ranks,
    stop,
    trace_of,
)

# No step is slow enough, so that only hangs leave evidence.
HANGS = {**BY_KERNEL, "SLOW": "10min", "HANG": f"{LIMIT_MS}ms"}
STUCK = f"in {AT} {{ launch {ALL_REDUCE} }}"


@pytest.fixture
def stuck(start, tmp_path):
    """Starts a job, and a peer that launches its one collective only at job.release()."""

    def start_stuck(command, **settings):
        peer = script(f"await go launch {ALL_REDUCE}")
        job, other = start_ranks(start, tmp_path, [command, peer], **{**HANGS, **settings}, RANKS=0)
        job.release = (other.folder / "go").touch
        return job

    return start_stuck


def since(job, line):
    """The lines about waits, from that one on."""
    waits = lines(job, "hang", "quiet", "resumed")
    return waits[waits.index(line) :]


def resumed(job, line):
    after = wait_for(lambda: since(job, line)[1:])[0]
    assert after["type"] == "resumed" and after["waited_ns"] >= line["waited_ns"]
    return after


def let_it_wait():
    time.sleep(2 * LIMIT_MS / 1000)


def test_a_sync_that_does_not_return(stuck):
    began = time.time_ns()
    job = stuck(loop(STUCK))
    hang = first_line(job, "hang", collectives=1)
    assert hang["call"].startswith("cuCtxSynchronize") and hang["thread"] == job.process.pid
    assert (hang["phase"], hang["step"], hang["launches"]) == ("loop", AT, AT * LAUNCHES + 1)
    assert hang["last_collective"]["kernel"] == ALL_REDUCE
    assert began < hang["last_collective"]["time_ns"] <= hang["since_ns"] < time.time_ns()
    assert hang["waited_ns"] >= LIMIT_MS * MS
    wait_for(lambda: [text for text in job.messages if hang["text"] in text])

    trace = trace_of(job, hang)
    assert hang["trace"].startswith("hang-") and trace.document["stepprof"]["evidence"] == "hang"
    unfinished = trace.calls[-1]
    assert unfinished["name"] == hang["call"] and unfinished["dur"] >= LIMIT_MS * 1000
    kernels = [call["args"]["kernel"] for call in trace.calls if "kernel" in call["args"]]
    assert kernels[-4:] == ["loss", ALL_REDUCE, "matmul_backward", "sgd_update"]
    assert not job.ledger("window")

    let_it_wait()
    assert since(job, hang) == [hang]
    job.release()
    assert resumed(job, hang)["waited_ns"] >= 3 * LIMIT_MS * MS
    stop(job)


def test_a_launch_that_does_not_return(stuck):
    plant = f"in {AT} {{ launch {ALL_REDUCE} repeat 2000 {{ launch filler }} }}"
    job = stuck(loop(plant), SIM_QUEUE_DEPTH=1024)
    hang = first_line(job, "hang", collectives=1)
    assert (hang["call"], hang["kernel"]) == ("cuLaunchKernel", "filler")
    assert trace_of(job, hang).calls[-1]["dur"] >= LIMIT_MS * 1000


def test_a_hang_before_any_step(stuck):
    job = stuck(script(f"launch {ALL_REDUCE} sync"), MARKER="auto")
    hang = first_line(job, "hang", collectives=1)
    assert "step" not in hang and len(trace_of(job, hang).calls) == 2
    job.release()
    job.wait()


def test_a_hang_during_a_window(stuck):
    job = stuck(loop(STUCK), RANGE=f"{AT - 1}:{AT + 2}")
    hang = first_line(job, "hang", collectives=1)
    assert trace_of(job, hang).calls[-1]["name"] == hang["call"]
    job.release()
    window = first_line(job, "window")
    assert window["complete"] and len(trace_of(job, window).kernels) == 3 * LAUNCHES + 1


def test_the_last_collective_outlives_the_ring(stuck):
    plant = f"in {AT} {{ launch {ALL_REDUCE} repeat 40000 {{ launch tiny }} }}"
    hang = first_line(stuck(loop(plant), SIM_KERNEL_NS=1), "hang", launches=AT * LAUNCHES + 40001)
    assert (hang["collectives"], hang["last_collective"]["kernel"]) == (1, ALL_REDUCE)


def test_a_blocked_thread_is_seen_while_another_launches(stuck):
    blocked = f"thread {{ launch {ALL_REDUCE} sync }}"
    job = stuck(loop(before=blocked, end="sleep 5"))
    hang = first_line(job, "hang", collectives=1)
    assert hang["thread"] != job.process.pid and hang["call"].startswith("cuCtxSynchronize")


def test_a_python_hang_has_its_stack(start, tmp_path):
    commands = [python_loop(), python_loop(fault="wait")]
    blocked, late = start_ranks(start, tmp_path, commands, **HANGS, **IN_PYTHON)
    hang = first_line(blocked, "hang", collectives=AT)
    assert hang["at"] == place("sync", "train") and f":{hang['at']['line']}" in hang["text"]
    assert hang["stack"][1:] == [place("loop", "main"), hang["at"]]
    quiet = first_line(late, "quiet", collectives=AT - 1, step=AT)
    assert quiet["stack"][2:] == [place("fault", "train"), place("wait", "wait")]
    assert (quiet["after"], quiet["kernel"]) == (place("before the fault", "train"), "loss")


def test_a_rank_that_was_killed_is_named(start, stepprof, tmp_path):
    commands = [
        loop(f"{plant} launch {ALL_REDUCE}") for plant in ("", f"in {AT} {{ await x }}", "")
    ]
    ranks = start_ranks(start, tmp_path, commands, **HANGS)
    for rank in (0, 2):
        first_line(ranks[rank], "hang", collectives=AT)
    ranks[1].stop()
    hang = parsed(stepprof("report", "--json", ranks[0].out))["hangs"][0]
    assert (hang["state"], hang["behind"], hang["blocked"]) == ("standing", [1], [0, 2])


def test_an_idle_server_is_no_hang(start, stepprof):
    job = start(loop(end=f"sync in {AT} {{ await request }} sleep 5"), **HANGS)
    quiet = first_line(job, "quiet", launches=AT * LAUNCHES, step=AT)
    let_it_wait()
    assert since(job, quiet) == [quiet] and "trace" not in quiet
    assert not [text for text in job.messages if quiet["text"] in text]
    report = parsed(stepprof("report", "--json", job.out))
    assert [hang for hang in report["hangs"] if hang["state"] != "resumed"] == []
    (job.folder / "request").touch()
    resumed(job, quiet)
    stop(job)


def test_a_process_that_has_never_launched_is_not_even_quiet(run):
    job = run(script(f"upload sync sleep {STALL_MS} launch first"), **HANGS)
    assert job.ledger("process")
    assert [line for line in job.ledger("quiet") if line["launches"] == 0] == []


def test_a_long_wait_that_comes_back_is_saved_once(run):
    job = run(loop(f"every 5 {{ {long_kernel(3 * LIMIT_MS)} }}", steps=11), STATUS, **HANGS)
    first, second = (first_line(job, "hang", step=step) for step in (5, 10))
    assert first["trace"] and (second["trace"], second["recurring"]) == (None, True)
    resumed(job, second)


def test_the_job_can_exit_while_a_thread_is_blocked(stuck):
    job = stuck(loop(before=f"thread {{ launch {ALL_REDUCE} sync }}", end="sleep 5"))
    hang = first_line(job, "hang", collectives=1)
    stop(job)
    assert trace_of(job, hang).calls and lines(job, "end")


def test_the_evidence_survives_a_kill(stuck):
    job = stuck(loop(STUCK))
    hang = first_line(job, "hang", collectives=1)
    job.process.kill()
    assert trace_of(job.wait(-signal.SIGKILL), hang).calls


def test_a_child_forked_during_a_hang_has_none(stuck):
    text = f"thread {{ launch {ALL_REDUCE} sync }} await fork fork {{ sleep {STALL_MS} }} "
    job = stuck(script(f"{text} print reaped join"))
    hang = first_line(job, "hang", collectives=1)
    (job.folder / "fork").touch()
    wait_for(lambda: job.stdout)
    job.release()
    job.wait()
    assert [line for line in job.ledger("hang") if line["collectives"]] == [hang]
    assert [line["pid"] for line in job.ledger("process") if line["rank"] == 0] == [job.process.pid]


def test_a_hang_stands_through_sigstop_and_sigcont(stuck):
    job = stuck(loop(STUCK))
    hang = first_line(job, "hang", collectives=1)
    job.process.send_signal(signal.SIGSTOP)
    let_it_wait()
    job.process.send_signal(signal.SIGCONT)
    let_it_wait()
    assert since(job, hang) == [hang]
    job.release()
    resumed(job, hang)
    stop(job)


def test_a_job_that_was_only_suspended_has_not_hung(start):
    """It is nearly always in a sync, which is over long before the job goes on."""
    hang_ms = 5 * LIMIT_MS
    job = start(loop(long_kernel(50), end="sync"), **{**HANGS, "HANG": f"{hang_ms}ms"})
    wait_for(lambda: len(job.steps) > 2)
    job.process.send_signal(signal.SIGSTOP)
    time.sleep(1.2 * hang_ms / 1000)
    job.process.send_signal(signal.SIGCONT)
    seen = len(job.steps)
    wait_for(lambda: len(job.steps) > seen + 4)
    assert not lines(stop(job), "hang")
