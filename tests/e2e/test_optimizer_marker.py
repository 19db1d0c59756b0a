"""The `optimizer` marker, by kernel names. tests/real has it with Python frames."""

import pytest
from harness import TRAIN_LAUNCHES, script, training

CLIP = "launch multi_tensor_apply sync launch l2norm launch clamp launch multi_tensor_apply_mul"
PASS = "upload launch embed launch sgemm launch scale launch sgemm_backward"


@pytest.mark.parametrize(
    ("marker", "step"),
    [
        ("optimizer", "launch a launch b launch sgd_update"),
        ("optimizer", "launch a launch adam_m launch norm launch adam_v"),
        ("optimizer", "launch sgemm launch scale launch lamb_1 launch scale launch lamb_2"),
        ("optimizer", f"{PASS} {CLIP} launch scale launch adam launch amp_update_scale"),
        ("optimizer", f"{PASS} launch multi_tensor_apply upload launch sgemm launch sgd"),
        ("optimizer", f"{PASS} {PASS} {PASS} launch adam sync"),
        ("optimizer", f"{PASS} launch adam launch sgd"),
        ("optimizer:*adam*", f"{PASS} launch sgd {PASS} launch fused_adam"),
        ("optimizer:adam", f"{PASS} {CLIP} launch adam launch amp_update_scale"),
    ],
)
def test_a_step_ends_after_the_whole_update(run, marker, step):
    launches = step.count("launch")
    job = run(script(f"repeat 7 {{ {step} }} launch checkpoint"), MARKER=marker, RANGE="3:5")
    assert [(s["step"], s["first_launch"]) for s in job.steps] == [
        (index + 1, index * launches) for index in range(7)
    ]
    assert job.trace.passes == {3: launches, 4: launches}
    assert job.window["complete"]


@pytest.mark.parametrize("wanted", [1, 2, 8])
def test_no_warm_up_is_needed_and_a_step_keeps_its_input_copy(run, wanted):
    trace = run(training(8), MARKER="optimizer", RANGE=wanted, WARMUP=0).trace
    assert trace.passes == {wanted: TRAIN_LAUNCHES}
    (copy,) = trace.slices("gpu_memcpy")
    assert copy["args"]["correlation"] < trace.kernels[0]["args"]["correlation"]


def test_a_skipped_update_counts_by_what_is_left_of_it(run):
    update = "in 1 { launch adam } in 3 { launch adam }"
    program = script(f"repeat 3 {{ {PASS} {CLIP} {update} launch amp_update_scale }}")
    assert len(run(program, MARKER="optimizer", WATCH=1).steps) == 3


def test_a_glob_that_matches_no_optimizer_lists_those_seen(run):
    job = run(training(5), MARKER="optimizer:adam*", RANGE="3")
    (message,) = job.messages
    assert message.endswith("an optimizer named adam*. Names seen: sgd_update")


def test_a_program_with_no_optimizer_is_told_so_even_if_its_range_was_captured(run):
    job = run(script("repeat 5 { launch a sync }"), MARKER="optimizer", RANGE="1")
    assert "never matched: a step ends after the launches of an optimizer" in job.stderr
