"""Checks of collect/python_peek.h that hold for any CPython; see e2e/python/peeks.py."""

import ast
import itertools
import json

from interpreters import BRIDGE, SCRIPTS, UTF8

SCRIPT = SCRIPTS / "peeks.py"
LINES = SCRIPT.read_text().splitlines()
RUNNING = {
    node.name: range(node.lineno, node.end_lineno + 1)
    for node in ast.parse("\n".join(LINES)).body
    if getattr(node, "name", "") in ("left", "right", "numbers", "recurse", "churn")
}


def play(run, python, scene):
    return json.loads(run([python, SCRIPT, scene], preload=BRIDGE, env=UTF8).stdout)


def is_possible(stack):
    """Whether each line is in its function, and calls the frame inside it."""
    callee = None
    for function, file, line in stack:
        if function in RUNNING:
            if file != str(SCRIPT) or (line not in RUNNING[function] and (line or callee)):
                return False
            if callee and not LINES[line - 1].endswith(f"# calls {callee}"):
                return False
        callee = function
    return callee in (None, "_bootstrap")


def assert_possible(stacks):
    # Readings can agree by chance, or the thread be descheduled half-way through linking a frame.
    impossible = [stack for stack, _ in itertools.groupby(stacks) if not is_possible(stack)]
    assert len(impossible) <= 3, impossible


def a_waiting_thread_is_where_python_says(run, python):
    pairs = play(run, python, "waiting")
    assert len(pairs) == 20 * 13
    for seen, true in pairs:
        assert seen == true, (seen, true)


def a_generator_may_be_the_outermost_frame(run, python):
    seen, true = play(run, python, "bare_generator")
    assert seen == true and [frame[0] for frame in seen] == ["wait", "outermost"], (seen, true)


def a_running_thread_is_where_it_can_be(run, python):
    stacks = play(run, python, "running")
    assert_possible(stacks)
    in_loop = [stack for stack in stacks if any(frame[0] == "churn" for frame in stack)]
    assert len(in_loop) > len(stacks) // 2, len(in_loop)


def threads_may_exit_meanwhile(run, python):
    assert_possible(play(run, python, "exiting"))


def a_new_thread_is_not_taken_for_a_dead_one(run, python):
    assert play(run, python, "replaced") == [[]] * 20


def garbage_is_unknown(run, python):
    assert play(run, python, "forged") == [[]] * 506


def the_interpreter_may_end_meanwhile(run, python):
    assert play(run, python, "ending") == 0


CHECKS = [
    a_waiting_thread_is_where_python_says,
    a_generator_may_be_the_outermost_frame,
    a_running_thread_is_where_it_can_be,
    threads_may_exit_meanwhile,
    a_new_thread_is_not_taken_for_a_dead_one,
    garbage_is_unknown,
    the_interpreter_may_end_meanwhile,
]
