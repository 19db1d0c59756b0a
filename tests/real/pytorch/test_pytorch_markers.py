"""The `optimizer` marker, named phases and gating, against each program's own count."""

import pytest

from .evidence import assert_holds_steps, finish, slack, true_steps
from .held_out import HELD_OUT, start_held_out

pytestmark = pytest.mark.parametrize("build", ["cuda13"])

STEPS = range(10, 13)


def assert_boundaries(job, phase, true_phase="train", most_off=0):
    """Step 1 also holds what came before the loop."""
    truth = true_steps(job, true_phase)
    counted = {line["step"]: line["first_launch"] for line in job.steps if line["phase"] == phase}
    assert list(counted) == list(truth), job.stderr
    errors = {step: counted[step] - truth[step].first_launch for step in list(truth)[1:]}
    assert {step: error for step, error in errors.items() if abs(error) > most_off} == {}


@pytest.mark.parametrize(
    ("program", "settings"),
    [
        ("accum_single_sgd.py", {"MARKER": "optimizer"}),
        ("accum_foreach_adamw.py", {"MARKER": "optimizer:AdamW*"}),
        ("accum_fused_adamw.py", {"MARKER": "optimizer:*FusedAdam*"}),
        ("amp_clip.py", {"MARKER": "optimizer:AdamW.step"}),
        ("amp_clip_overflow.py", {"MARKER": "optimizer"}),
        ("gan.py", {"MARKER": "optimizer", "EVERY": 2}),
    ],
)
def test_a_step_ends_after_the_optimizer(start_python, program, settings):
    job = finish(start_python(program, RANGE="10:13", WATCH=1, **settings))
    assert_boundaries(job, "loop")
    assert_holds_steps(job.trace, true_steps(job, "train"), STEPS)


@pytest.mark.parametrize("name", ["lightning_accumulate", "trainer_plain"])
def test_a_frameworks_own_loop(start, environments, build, name):
    """Lightning runs the last micro-batch in a closure, under the optimizer's step."""
    (program,) = (each for each in HELD_OUT if each.name == name)
    job = finish(start_held_out(start, environments, program, MARKER="optimizer", WATCH=1))
    assert_boundaries(job, "loop", most_off=slack(true_steps(job, "train")))


def test_the_wrong_name_lists_the_optimizer_that_ran(start_python):
    job = finish(start_python("accum_single_sgd.py", MARKER="optimizer:Adam*", RANGE="3"))
    assert job.messages[-1].endswith("named Adam*. Names seen: SGD.step")


def test_the_optimizer_counts_training_and_a_range_counts_evaluation(start_python):
    marker = "train=optimizer;eval=nvtx:valid*"
    job = finish(
        start_python("eval_annotated.py", MARKER=marker, RANGE="train=8:11,eval=4:7", WATCH=1)
    )
    assert_boundaries(job, "train")
    assert_boundaries(job, "eval", "eval")
    assert_holds_steps(job.traces["train-8-10"], true_steps(job, "train"), range(8, 11))
    assert_holds_steps(job.traces["eval-4-6"], true_steps(job, "eval"), range(4, 7))


def test_torch_cuda_profiler_is_the_profiler_marker(start_python):
    job = finish(start_python("eval_annotated.py", MARKER="profiler", RANGE="1:"))
    kernels = [kernel["name"] for kernel in job.trace.kernels]
    assert kernels == [name for name, _ in true_steps(job, "train")[12].kernels]


@pytest.mark.parametrize(
    ("program", "phase", "marker", "most_extra"),
    [
        ("plain.py", "train", "auto", 0),
        ("accum_foreach_adamw.py", "train", "auto", 0),
        ("accum_foreach_adamw.py", "train", "optimizer", 0),
        ("graph_replay.py", "train", "auto", 1),
        ("gan.py", "train", "auto", 0),
        ("amp_clip_overflow.py", "train", "auto", 0.25),
        ("log_every_5.py", "train", "auto", 0.5),
        ("variable_length.py", "train", "auto", 0.25),
        ("generate.py", "loop", "auto", 0.25),
    ],
)
def test_a_gated_tool_gets_the_wanted_steps(start_python, program, phase, marker, most_extra):
    """`most_extra` is in steps. It is not 0 where the lengths of recent steps vary."""
    job = finish(start_python(program, TOOL="ncu", MARKER=marker, RANGE="10:13"))
    kinds = [
        line.partition("\t")[0] for line in (job.folder / "sim.0.log").read_text().splitlines()
    ]
    *false_starts, on, off = (
        kinds[:at].count("launch") for at, kind in enumerate(kinds) if kind == "profiler"
    )
    truth = true_steps(job, phase)
    before, after = truth[10].first_launch - on, off - truth[13].first_launch
    assert bool(false_starts) == ("belong to no window" in job.stderr)
    assert min(before, after) >= 0
    assert before + after <= most_extra * truth[10].launches
    summary = job.window["summary"]
    assert (summary["launches_before"], summary["launches_after"]) == (before, after)
    assert job.window["complete"]
    assert "cupti" not in kinds
