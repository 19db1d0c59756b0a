"""`auto` and `sequence` from end to end: ranges in solvers and generators, and doubts."""

import re
import shlex
from collections import Counter
from itertools import pairwise

import pytest
from harness import ROOT, SIM, TRAIN_STEP, script

LAYER = "launch rms_norm launch qkv_gemv launch attention launch mlp_gemv launch silu"
PASS = f"launch embed repeat 4 {{ {LAYER} }} launch argmax download"
PASS_LAUNCHES = 22
CAPTURE = f"stream 1 capture {PASS.removesuffix('download')} end-capture 1"


def replay(name):
    return [SIM / "replay", "--speed", "0", ROOT / f"tests/streams/{name}.tsv.gz"]


def doubts(job):
    return [message for message in job.messages if re.search(r"set PROFILE_STEP_\w+=", message)]


def suggestion(job):
    """The setting that ends the only doubt, as a shell would pass it on."""
    (doubt,) = doubts(job)
    (word,) = shlex.split(doubt.rpartition("set PROFILE_STEP_")[2])
    name, _, value = word.partition("=")
    return {name: value}


def step_lengths(job):
    return [step["launches"] for step in job.steps]


@pytest.mark.parametrize("ending", ["", "sync"])
@pytest.mark.parametrize("kernels", [1, 3])
@pytest.mark.parametrize(
    ("iterations", "first", "end"),
    [(6, 3, 5), (20, 10, 13), (1500, 3, 5), (1500, 10, 13), (600, 500, 502)],
)
def test_a_range_holds_exactly_a_solvers_iterations(run, kernels, ending, iterations, first, end):
    body = " ".join(f"launch stage_{number}" for number in range(kernels))
    program = f"upload launch set_up repeat {iterations} {{ {body} {ending} }} download"
    job = run(script(program), RANGE=f"{first}:{end}")
    assert job.trace.passes == dict.fromkeys(range(first, end), kernels)
    assert job.window["complete"]
    assert doubts(job) == []


def test_the_description_ends_with_the_usual_time(run):
    job = run(script(f"repeat 8 {{ {TRAIN_STEP} }}"), RANGE="5")
    pattern = r"step = 15 launches ending in an optimizer, [\d.]+ [num]?s"
    assert [message for message in job.messages if re.fullmatch(pattern, message)]
    assert doubts(job) == []


@pytest.mark.parametrize(("first", "end"), [(1, 2), (3, 5), (30, 32)])
@pytest.mark.parametrize("decode", [PASS, "graph 1 download"], ids=["eager", "graph"])
def test_a_range_of_sequences_holds_each_prefill_and_its_tokens(run, decode, first, end):
    capture = CAPTURE if "graph" in decode else ""
    program = f"{capture} repeat 35 {{ upload {PASS} repeat 6 {{ {decode} }} }}"
    job = run(script(program), MARKER="sequence", RANGE=f"{first}:{end}")
    by_step = Counter(kernel["args"]["step"] for kernel in job.trace.kernels)
    assert by_step == dict.fromkeys(range(first, end), 7 * PASS_LAUNCHES)
    # A graph's kernels keep the grid of their capture, which lies outside the loop.
    passes = {
        kernel["args"]["grid"][0] for kernel in job.trace.kernels if kernel["name"] == "embed"
    }
    assert passes - {999} == set(range(first, end))
    assert job.window["complete"]


@pytest.mark.parametrize("step", range(1, 8))
def test_a_sequence_of_any_length_is_captured(run, step):
    tokens = [9, 1, 1, 30, 2, 1, 5]
    program = " ".join(f"upload repeat {count} {{ {PASS} }}" for count in tokens)
    job = run(script(program), MARKER="sequence", RANGE=str(step))
    assert len(job.trace.kernels) == tokens[step - 1] * PASS_LAUNCHES
    assert job.window["complete"]


@pytest.mark.parametrize(
    ("passes", "body"),
    [(20, f"upload {PASS}"), (20, TRAIN_STEP), (1, f"upload {PASS}")],
    ids=["inference", "training", "one pass"],
)
def test_a_program_with_no_sequences_is_told_so(run, passes, body):
    job = run(script(f"repeat {passes} {{ {body} }}"), MARKER="sequence", RANGE="3:5")
    assert job.traces == {}
    assert job.steps == []
    assert "no prefill followed by decode passes" in job.stderr


@pytest.mark.parametrize("first", [1, 2])
def test_the_first_evaluation_is_captured_after_training_began(run, first):
    forward = "upload launch embed repeat 3 { launch matmul launch relu } launch accuracy download"
    # The pauses let the collection that covers the first steps end before the evaluation.
    training = f"repeat 12 {{ {TRAIN_STEP} sleep 40 }}"
    program = f"{training} repeat 6 {{ {forward} }} repeat 3 {{ {TRAIN_STEP} }}"
    job = run(script(program), RANGE=f"eval={first}:{first + 2}")
    assert job.trace.passes == {first: 8, first + 1: 8}
    assert job.window["phase"] == "eval"


JACOBI = "repeat 12 { launch relax launch residual }"


@pytest.mark.parametrize(
    ("body", "counted", "other"),
    [
        (f"launch advect {JACOBI} launch project", {26: 8}, {2: 88, 4: 7, 3: 1}),
        ("repeat 10 { launch a launch b launch c } sync", {3: 80}, {30: 8}),
        ("repeat 8 { launch work } sync", {8: 8}, {1: 64}),
        (f"upload repeat 7 {{ {PASS} }}", {22: 56}, {154: 8}),
    ],
    ids=["inner loop", "outer loop", "burst", "sequences"],
)
def test_a_doubt_names_the_setting_for_the_other_loop(run, body, counted, other):
    program = script(f"repeat 8 {{ {body} }}")
    job = run(program, WATCH="1", RANGE="50" if "upload" in body else "7")
    assert Counter(step_lengths(job)) == counted
    assert Counter(step_lengths(run(program, WATCH="1", **suggestion(job)))) == other


def test_backward_passes_with_no_update_can_be_joined(run):
    body = TRAIN_STEP.replace("launch sgd_update", "")
    program = script(f"repeat 12 {{ {body} }}")
    job = run(program, WATCH="1")
    assert step_lengths(job) == [14] * 12
    assert suggestion(job) == {"EVERY": "N"}
    assert step_lengths(run(program, WATCH="1", EVERY="4")) == [56] * 3


@pytest.mark.parametrize("name", ["gan_resident", "actor_critic", "amp_gan"])
def test_each_update_of_a_gan_can_be_a_step(run, name):
    job = run(replay(name), WATCH="1")
    updates = [
        step["first_launch"] for step in run(replay(name), WATCH="1", **suggestion(job)).steps
    ]
    starts = [step["first_launch"] for step in job.steps]
    assert len(starts) >= 15
    assert {sum(start <= at < end for at in updates) for start, end in pairwise(starts)} == {2}
