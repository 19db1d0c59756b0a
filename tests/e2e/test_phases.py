"""Named markers count each phase by itself, and one run captures both."""

import pytest
from harness import script

MODEL = "upload launch embed launch matmul"
TRAIN = f"{MODEL} launch matmul_backward launch sgd_update"
EVAL = f"{MODEL} launch accuracy"
TRAIN_KERNELS = ["embed", "matmul", "matmul_backward", "sgd_update"]
EVAL_KERNELS = ["embed", "matmul", "accuracy"]
GRAPH = "stream 1 capture launch embed launch matmul launch accuracy end-capture 1"

# A marker, and a training step and an evaluation step that it tells apart.
PAIRS = [
    ("train=nvtx:fit*;eval=nvtx:val*", f"push fit_step {TRAIN} pop", f"push val_step {EVAL} pop"),
    (" EVAL = nvtx:val ; train=nvtx:fit;", f"mark fit {TRAIN}", f"start 1 val {EVAL} end 1"),
    ("train=nvtx:*step;eval=nvtx:val_step", f"mark step {TRAIN}", f"mark val_step {EVAL}"),
    ("train=nvtx:model;eval=nvtx:val", f"mark model {TRAIN}", f"push val mark model {EVAL} pop"),
    ("train=kernel:embed;eval=nvtx:val", TRAIN, f"push val {EVAL} pop"),
    ("train=kernel:embed;eval=graph", TRAIN, "graph 1"),
    ("train=sync:device;eval=sync:stream", f"{TRAIN} sync", f"{EVAL} sync-stream"),
    ("train=sync;eval=nvtx:val", f"{TRAIN} sync", f"upload push val {EVAL} sync pop sync"),
    ("train=nvtx:fit;eval=sync", f"push fit {TRAIN} sync pop", f"{EVAL} sync"),
    ("train=optimizer;eval=nvtx:val", TRAIN, f"upload push val {EVAL} pop"),
    ("train=optimizer;eval=nvtx:val", TRAIN, f"push val push inner pop {EVAL} pop"),
    ("train=optimizer;eval=sync:stream", TRAIN, f"{EVAL} sync-stream"),
    ("train=optimizer;eval=profiler", TRAIN, f"profiler-start {EVAL} profiler-stop"),
]


def program(train, evaluate):
    """Evaluation before training, and after its steps 4 and 10."""
    between = f"repeat 2 {{ {evaluate} }}"
    return script(
        f"{GRAPH} {between} repeat 14 {{ {train} in 4 {{ {between} }} in 10 {{ {between} }} }}"
    )


def kernels_by_step(job, phase):
    found = {}
    for name, trace in job.traces.items():
        for kernel in trace.kernels if name.startswith(phase) else []:
            found.setdefault(kernel["args"]["step"], []).append(kernel["name"])
    return found


@pytest.mark.parametrize("warmup", [0, 1])
@pytest.mark.parametrize(("marker", "train", "evaluate"), PAIRS, ids=range(len(PAIRS)))
def test_both_phases_are_captured_and_neither_shifts_the_other(
    run, marker, train, evaluate, warmup
):
    job = run(
        program(train, evaluate),
        MARKER=marker,
        RANGE="train=10:12,eval=2:4",
        WATCH=1,
        WARMUP=warmup,
    )
    order = "".join(step["phase"][0] for step in job.steps)
    assert order == "ee" + "t" * 4 + "ee" + "t" * 6 + "ee" + "t" * 4
    assert [step["step"] for step in job.steps if step["phase"] == "train"] == list(range(1, 15))
    assert job.traces["train-10-11"].passes == {10: 4, 11: 4}
    assert kernels_by_step(job, "train") == {10: TRAIN_KERNELS, 11: TRAIN_KERNELS}
    assert kernels_by_step(job, "eval") == {2: EVAL_KERNELS, 3: EVAL_KERNELS}
    assert all(window["complete"] for window in job.ledger("window")), job.stderr


def test_the_message_names_each_phases_marker(run):
    marker, train, evaluate = PAIRS[0]
    assert run(program(train, evaluate), MARKER=marker, RANGE="3").messages[0] == (
        "in train, a step starts at an NVTX range or mark named fit*; "
        "in eval, a step starts at an NVTX range or mark named val*"
    )


@pytest.mark.parametrize("marker", ["launch", "sync", "kernel:a", "nvtx:x"])
def test_one_marker_may_name_its_phase(run, marker):
    job = run(
        script("repeat 4 { mark x launch a sync launch b }"),
        MARKER=f"eval={marker}",
        RANGE="eval=2",
    )
    assert list(job.traces) == ["eval-2-2"]


def test_a_range_with_no_phase_applies_to_loop_and_to_train(run):
    steps = "repeat 3 { mark generate launch a } repeat 3 { mark fit launch b }"
    job = run(script(steps), MARKER="nvtx:generate;train=nvtx:fit", RANGE="2")
    assert kernels_by_step(job, "loop") == {2: ["a"]}
    assert kernels_by_step(job, "train") == {2: ["b"]}


def test_first_and_a_schedule_leave_evaluation_alone(run):
    marker, train, evaluate = PAIRS[0]
    job = run(
        program(train, evaluate), MARKER=marker, FIRST=101, SCHEDULE="wait=9,active=1", WATCH=1
    )
    assert job.traces["train-110-110"].passes == {10: 4}
    assert [step["step"] for step in job.steps if step["phase"] == "eval"] == [1, 2, 3, 4, 5, 6]


def test_training_is_no_warm_up_for_evaluation(run):
    steps = f"repeat 5 {{ mark fit {TRAIN} }} mark val {EVAL}"
    job = run(script(steps), MARKER="train=nvtx:fit;eval=nvtx:val", RANGE="eval=1")
    log = job.sim_log()
    assert sum(row[0] == "launch" for row in log[: log.index(("cupti", "load", "-"))]) == 20
    assert kernels_by_step(job, "eval") == {1: EVAL_KERNELS}


def test_evaluation_on_another_thread_hides_no_training_step(run, tmp_path):
    evaluate = f"thread {{ push val await {tmp_path}/never pop }}"
    steps = f"{evaluate} sleep 100 repeat 3 {{ mark fit {TRAIN} }}"
    job = run(script(steps), MARKER="train=nvtx:fit;eval=nvtx:val", WATCH=1)
    assert [step["step"] for step in job.steps if step["phase"] == "train"] == [1, 2, 3]


def test_a_phase_whose_marker_never_matches_lists_the_names_seen(run):
    steps = f"repeat 3 {{ mark fit {TRAIN} }} mark validation {EVAL}"
    job = run(script(steps), MARKER="train=nvtx:fit;eval=nvtx:eval*", RANGE="train=2,eval=1")
    assert list(job.traces) == ["train-2-2"]
    (message,) = (message for message in job.messages if "not reached" in message)
    assert "never matched: in eval, a step starts" in message
    assert message.endswith("Names seen: validation")


@pytest.mark.parametrize(
    ("settings", "name", "cause"),
    [
        ({"MARKER": "train=auto;eval=nvtx:val"}, "MARKER", "stand alone"),
        ({"MARKER": "train=optimizer;eval=graph"}, "MARKER", "gives way to the other"),
        ({"MARKER": "train=nvtx:a,eval=nvtx:b"}, "MARKER", "semicolon"),
        ({"MARKER": "sync", "RANGE": "train=2"}, "RANGE", "does not count"),
        ({"MARKER": "train=sync", "RANGE": "2,eval=2"}, "RANGE", "does not count"),
        ({"MARKER": "eval=sync", "RANGE": "2"}, "RANGE", "counts only eval"),
        ({"MARKER": "eval=sync", "SCHEDULE": "active=1"}, "SCHEDULE", "counts only eval"),
        ({"MARKER": "sync", "DISCRETE": "1"}, "DISCRETE", "has an exit"),
        ({"MARKER": "profiler", "TOOL": "nsys"}, "TOOL", "the program itself"),
    ],
)
def test_what_cannot_work_is_refused(run, settings, name, cause):
    job = run(script(f"{TRAIN} print done"), WATCH=1, **settings)
    (message,) = job.messages
    assert message.startswith(f"PROFILE_STEP_{name}={settings[name]} is not valid")
    assert cause in message
    assert f"For example, PROFILE_STEP_{name}=" in message
    assert job.stdout == "done\n"
    assert not job.out.exists()
