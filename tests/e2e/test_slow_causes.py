"""What SLOW says about a slow step, and what it saves."""

import pytest
from harness import script
from stalls import (
    AT,
    BY_KERNEL,
    IN_PYTHON,
    LAUNCHES,
    LIMIT_MS,
    MS,
    SLOW,
    STALL_MS,
    STATUS,
    first_line,
    follow_up,
    line_of,
    long_kernel,
    loop,
    place,
    python_loop,
    said_of,
    sleep_in,
    stop,
    trace_of,
)

RING = 16_384


def launches_in(trace, step):
    calls = [call["args"] for call in trace.calls if call["args"]["step"] == step]
    return [call["kernel"] for call in calls if "kernel" in call]


def assert_busy(slow):
    """On a machine so crowded that the thread got little of the CPU, it may be left unsaid."""
    is_starved = slow["cause_ns"] > 4 * STALL_MS * MS
    assert slow.get("cpu") == "busy" or (is_starved and "cpu" not in slow), slow


def caught(start, command, step=AT, **settings):
    job = start(command, **{**BY_KERNEL, **settings})
    slow = first_line(job, "slow", step=step)
    return stop(job, 0 if "preload" in settings else STATUS), slow


@pytest.mark.parametrize("marker", ["auto", "sync", "nvtx:step", "optimizer"])
def test_a_stall_under_each_marker(start, marker):
    step = f"push step upload launch embed launch matmul launch loss {sleep_in(AT)} "
    step += "launch matmul_backward launch sgd_update sync pop sleep 5 if-file stop { exit 3 }"
    job = start(script(f"repeat 1000000 {{ {step} }}"), **SLOW, MARKER=marker)
    slow = first_line(job, "slow", step=AT)
    window = follow_up(job, slow)
    stop(job)
    assert (slow["cause"], slow["cpu"], slow["kernel"]) == ("host_gap", "idle", "loss")
    assert slow["launches"] == slow["usual_launches"] == LAUNCHES
    assert slow["dur_ns"] >= STALL_MS * MS and slow["cause_ns"] > LIMIT_MS * MS
    assert not {"at", "after", "before"} & set(slow)
    (line,) = [line for line in job.steps if line["step"] == AT]
    assert (slow["start_ns"], slow["dur_ns"]) == (line["start_ns"], line["dur_ns"])
    assert any(slow["text"] in text for text in said_of(job, AT)), job.stderr

    trace = trace_of(job, slow)
    closing = trace.document["stepprof"]
    assert (closing["evidence"], closing["tool"], closing["complete"]) == ("slow", "host", True)
    names = ["embed", "matmul", "loss", "matmul_backward", "sgd_update"]
    assert {n: launches_in(trace, n) for n in trace.steps} == {
        slow["normal_step"]: names,
        AT: names,
    }
    assert trace.partial_overlaps() == []
    assert window["complete"], window
    first = window["first_step"]
    assert trace_of(job, window).passes == dict.fromkeys(range(first, first + 3), LAUNCHES)


@pytest.mark.parametrize(
    ("plant", "settings", "cause", "call"),
    [
        (f"spin {STALL_MS}", {}, "host_gap", "cuLaunchKernel"),
        (long_kernel(), {}, "sync", "cuCtxSynchronize"),
        (f"{long_kernel()} download", {}, "sync", "cuMemcpy"),
        ("malloc 1 64", {"SIM_MALLOC_US": STALL_MS * 1000}, "allocation", "cuMemAlloc"),
        (f"{long_kernel()} repeat 9 {{ memset }}", {"SIM_QUEUE_DEPTH": 11}, "launch", "cuLaunch"),
    ],
    ids=["busy", "sync", "download", "allocation", "full-queue"],
)
def test_the_cause_without_python(start, plant, settings, cause, call):
    _, slow = caught(start, loop(f"in {AT} {{ {plant} }}"), **settings)
    assert slow["cause"] == cause and slow["call"].startswith(call), slow
    assert LIMIT_MS * MS < slow["cause_ns"] <= slow["dur_ns"]
    if cause == "host_gap":
        assert_busy(slow)


def test_extra_launches(start):
    """They make the sync longer too, but that is not the cause."""
    _, slow = caught(start, loop(f"in {AT} {{ repeat {STALL_MS} {{ launch retry_1000us }} }}"))
    assert slow["cause"] == "launches", slow
    assert (slow["launches"], slow["usual_launches"]) == (LAUNCHES + STALL_MS, LAUNCHES)


@pytest.mark.parametrize(
    ("fault", "settings", "expected"),
    [
        ("sleep", {}, {"cause": "host_gap", "cpu": "idle", "at": place("sleep", "sleep")}),
        ("long_kernel", {}, {"cause": "sync", "at": place("sync", "train")}),
        (
            "allocate",
            {"SIM_MALLOC_US": STALL_MS * 500},
            {"cause": "allocation", "at": place("allocate", "allocate")},
        ),
    ],
)
def test_the_cause_has_its_python_line(start, fault, settings, expected):
    job, slow = caught(start, python_loop(fault=fault), **IN_PYTHON, **settings)
    assert {key: slow.get(key) for key in expected} == expected
    assert f"stalls.py:{expected['at']['line']}" in slow["text"]
    found = {call["args"].get("line") for call in trace_of(job, slow).calls}
    assert f"stalls.py:{line_of('sync')}" in found


def test_a_python_loop_that_holds_the_gil(start):
    _, slow = caught(start, python_loop(fault="spin"), **IN_PYTHON, MARKER="auto")
    assert_busy(slow)
    assert (slow["cause"], slow["at"]["line"]) == ("host_gap", line_of("spin"))
    assert slow["after"] == place("before the fault", "train")


def test_with_stacks_left_out_no_line_is_read(start):
    _, slow = caught(start, python_loop(fault="sleep"), **IN_PYTHON, COLLECT="-python")
    assert slow["cause"] == "host_gap" and not {"at", "after", "before"} & set(slow)


def test_a_gap_between_steps_belongs_to_the_step_that_ended(start):
    _, slow = caught(start, loop(end=f"sync sleep 5 {sleep_in(AT)}"), MARKER="auto")
    assert slow["cause"] == "host_gap" and slow["call"].startswith("cuCtxSynchronize")


def test_a_stall_early_in_a_step_that_overflows_the_ring(start):
    at, many = 12, RING + 4000
    stall = 2 * STALL_MS
    plant = f"{sleep_in(at, stall)} repeat {many} {{ launch tiny }}"
    job, slow = caught(start, loop(plant), at, SLOW=f"{stall}ms", SIM_KERNEL_NS=1)
    assert slow["launches"] == slow["usual_launches"] == LAUNCHES + many
    assert (slow["cause"], slow["kernel"]) == ("host_gap", "loss"), slow
    trace = trace_of(job, slow)
    whole = all(len(launches_in(trace, step)) == LAUNCHES + many for step in (at, at - 1))
    assert trace.document["stepprof"]["complete"] == whole
    assert launches_in(trace, at)


def test_the_thread_that_stalls_is_blamed_and_not_a_busy_neighbour(start):
    neighbour = "thread { stream 1 repeat 1000000 { memset sleep 2 } }"
    job, slow = caught(start, loop(sleep_in(AT), before=neighbour))
    assert (slow["cause"], slow["kernel"]) == ("host_gap", "loss"), slow
    assert len({call["tid"] for call in trace_of(job, slow).calls}) == 2


def test_a_stall_on_a_thread_that_lasts_one_step(start):
    worker = f"thread {{ launch gather {sleep_in(AT)} launch scatter }} join"
    job, slow = caught(start, loop(worker))
    assert (slow["cause"], slow["kernel"]) == ("host_gap", "gather"), slow
    assert {"gather", "scatter"} <= set(launches_in(trace_of(job, slow), AT))


def test_a_stall_inside_a_stream_capture_leaves_the_capture_valid(start):
    capture = f"stream 1 capture launch node sleep {STALL_MS} launch node end-capture 1 graph 1"
    job = start(loop(f"in {AT} {{ {capture} }}"), **BY_KERNEL, HANG=f"{LIMIT_MS}ms")
    slow = first_line(job, "slow", step=AT)
    assert follow_up(job, slow)["complete"]
    assert slow["cause"] == "host_gap" and slow["launches"] == LAUNCHES + 1
    stop(job)
