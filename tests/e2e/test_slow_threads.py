"""Stalls that span threads, or that come after the steps have changed or the queue has filled."""

import sys

from harness import SLOWDOWN
from interpreters import SCRIPTS
from stalls import (
    BY_KERNEL,
    IN_PYTHON,
    MS,
    STALL_MS,
    STATUS,
    first_line,
    line_of,
    lines,
    long_kernel,
    loop,
    stop,
)

PROGRAM = SCRIPTS / "threaded_stalls.py"
AT = 40


def start_case(start, case, **settings):
    command = [sys.executable, "-S", PROGRAM, case, STALL_MS]
    return start(command, **IN_PYTHON, **BY_KERNEL, TOOL="host", **settings)


def test_a_thread_that_has_long_made_no_call_is_seen_in_a_gap(start):
    job = start_case(start, "after_a_worker")
    slow = first_line(job, "slow", step=AT)
    assert slow["at"]["line"] == line_of("after the worker", PROGRAM)
    stop(job, 0)


def test_a_quiet_process_has_a_line_though_its_last_call_was_not_from_python(start):
    job = start_case(start, "after_a_native_thread", HANG=f"{STALL_MS}ms")
    quiet = first_line(job, "quiet", launches=2 * AT)
    assert quiet["at"]["line"] == line_of("after the native thread", PROGRAM)
    assert quiet["kernel"] == "matmul_backward"


def test_steps_that_have_changed_are_surveyed_again(start):
    job = start_case(start, "after_compiling")
    slow = first_line(job, "slow", step=AT)
    assert slow["after"]["line"] == line_of("before the stall", PROGRAM)
    stop(job, 0)


def test_a_stall_of_the_gpu_is_caught_among_steps_that_a_full_queue_holds_up(start):
    stall_ms = 1500 * SLOWDOWN
    plant = f"launch work_60000us in 7 {{ {long_kernel(stall_ms)} }}"
    settings = {**BY_KERNEL, "SLOW": "2x", "TOOL": "host"}
    job = start(loop(plant, steps=22, end=""), **settings, SIM_QUEUE_DEPTH=64).wait(STATUS)
    causes = [slow["cause"] for slow in lines(job, "slow") if slow["dur_ns"] > stall_ms * MS / 2]
    assert causes == ["launch"]
