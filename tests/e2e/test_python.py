"""Python frames, in the interpreter that runs the tests, with a stand-in for PyTorch."""

import sys

import pytest
from interpreters import assert_counts_by_frames, read_and_true_stacks, train


def test_the_stack_is_the_one_that_python_shows(run):
    read, true = read_and_true_stacks(run, sys.executable)
    assert read == true


@pytest.mark.parametrize("kernels", [1, 7, 100])
def test_frames_give_the_count_whatever_the_kernels(run, kernels):
    assert_counts_by_frames(train(run, sys.executable, kernels=kernels, WATCH=1))


@pytest.mark.parametrize("folder", ["/home/josé", "/home/太郎", "/😀"])
def test_pytorch_is_known_in_a_folder_of_any_name(run, folder):
    assert_counts_by_frames(train(run, sys.executable, folder, kernels=1, WATCH=1))


@pytest.mark.parametrize(
    ("phase", "steps", "launches"),
    [
        ("train", [1, 2], 444),
        ("train", [20, 21], 446),
        ("train", [30], 222),
        ("eval", [1, 2], 60),
        ("eval", [4], 30),
        ("eval", [6, 7], 60),
    ],
    ids=str,
)
def test_a_range_holds_its_steps(run, phase, steps, launches):
    job = train(run, sys.executable, RANGE=f"{phase}={steps[0]}:{steps[-1] + 1}")
    assert job.window["complete"], job.stderr
    assert list(job.trace.steps) == steps
    assert len(job.trace.kernels) == launches


def test_after_a_recount_a_whole_step_is_described(run):
    """The inner loop passes for the main one until the first update, and gets a window."""
    job = train(run, sys.executable, RANGE="7:9", rows=1000)
    assert list(job.traces["train-7-8"].steps) == [7, 8]
    assert "step = 3,222 launches ending in Lion.step" in job.stderr.split("was revised")[-1]
