"""The Python stacks that a window's calls carry; e2e/python/lines.py has the scenes."""

import sys

import pytest
from harness import training
from interpreters import (
    SCRIPTS,
    assert_lines_are_pythons,
    run_scene,
    stacks_in_scene,
    traced_stacks,
    true_stacks,
)
from killed import await_stall, kill

NOT_KEPT = [["<stack not kept>", "", 0]]
AUTOGRAD = ["<autograd thread>", "", 0]


def line_with(text):
    lines = (SCRIPTS / "lines.py").read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number


@pytest.mark.parametrize(
    "settings", [{}, {"TOOL": "host"}, {"SIM_CUPTI_NESTED_DRIVER": 1}], ids=str
)
def test_launches_copies_syncs_and_allocations_have_pythons_own_stack(run, settings):
    job = run_scene(run, sys.executable, "kinds", **settings)
    traced, true = stacks_in_scene(job), true_stacks(job)
    if "SIM_CUPTI_NESTED_DRIVER" in settings:  # a sync or an allocation is then shown twice
        traced, true = ({str(stack) for stack in stacks} for stacks in (traced, true))
    assert len(true) > 20
    assert traced == true


def test_code_at_a_reused_address_has_its_own_lines(run):
    assert_lines_are_pythons(run, sys.executable, "reused_addresses")


def test_a_deep_stack_keeps_both_ends(run):
    job = run_scene(run, sys.executable, "depths")
    true = true_stacks(job)
    assert {256, 257} <= {len(stack) for stack in true}
    gap = ["<frames left out>", "", 0]
    kept = [stack if len(stack) <= 256 else [*stack[:128], gap, *stack[-128:]] for stack in true]
    assert stacks_in_scene(job) == kept


@pytest.mark.parametrize("scene", ["endless_stacks", "endless_names"])
def test_stacks_without_end_are_cut_and_that_is_said_once(run, scene):
    job = run_scene(run, sys.executable, scene)
    trace = job.trace
    stacks = traced_stacks(trace)
    assert true_stacks(job)[0] in stacks[:5]
    assert NOT_KEPT not in stacks[:1000]
    assert stacks[-10] == NOT_KEPT
    assert job.stderr.count("no room for more Python stacks") == 1
    assert job.window["complete"]
    assert {kernel["name"] for kernel in trace.kernels} == {"kernel", "step"}


def test_a_backward_thread_has_the_line_of_the_one_thread_that_waits_for_it(run):
    job = run_scene(run, sys.executable, "backward_passes")
    labelled = [stack for stack in stacks_in_scene(job) if not stack[-1][1]]
    lines = [[frame[2] for frame in stack[1:-1]] for stack in labelled]
    assert lines == [
        [line_with("# first")],
        [line_with("# second")],
        [],  # given a gradient, it launched nothing first
        [],  # two threads wait
        [line_with("meanwhile=rival")],
        [],
    ]
    assert [stack[-1] for stack in labelled] == [AUTOGRAD] * 5 + [["<thread helper>", "", 0]]
    shown = [call["args"]["line"] for call in job.trace.calls if "line" in call["args"]]
    assert shown.count(f"lines.py:{line_with('# first')}") == 2
    assert "<thread helper>" in shown


def test_a_child_may_be_forked_in_a_window(run):
    job = run_scene(run, sys.executable, "forks")
    assert len(true_stacks(job)) == 20
    assert stacks_in_scene(job) == true_stacks(job)


@pytest.mark.parametrize("marker", ["kernel:step", "auto"])
def test_a_recovered_trace_has_its_stacks(start, stepprof, marker):
    """With auto, no step is ever found, so that the file holds nothing but drafts."""
    job = kill(await_stall(run_scene(start, sys.executable, "stall", MARKER=marker, RANGE="1:4")))
    stepprof("recover", job.out)
    (trace,) = [trace for trace in job.traces.values() if b"last_words" in trace.text]
    assert true_stacks(job)[-1] in traced_stacks(trace)


def test_stacks_can_be_left_out(run):
    trace = run_scene(run, sys.executable, "kinds", COLLECT="-python").trace
    assert len(trace.calls) > 300
    assert b"python_frame" not in trace.text
    assert traced_stacks(trace) == []


def test_a_program_without_python_has_none(run):
    trace = run(training(5), RANGE="3", MARKER="sync").trace
    assert trace.calls
    assert traced_stacks(trace) == []
