"""What each marker counts as a step, as the ledger and the trace show it."""

import pytest
from harness import TRAIN_LAUNCHES, TRAIN_STEP, script, training

GRAPH = "stream 1 capture launch x launch y end-capture 1"
MANGLED = "_ZN5tools4axpyIfEEviT_PS1_"  # void tools::axpy<float>(int, float, float*)


@pytest.mark.parametrize(
    ("marker", "program", "first_launches"),
    [
        ("sync", "repeat 3 { launch a launch b sync }", [0, 2, 4]),
        ("sync", "sync upload sync repeat 2 { launch a sync sync-stream sync }", [0, 1]),
        ("sync", "repeat 3 { launch a download }", [0, 1, 2]),
        ("sync:device", "repeat 2 { launch a sync-stream launch b sync }", [0, 2]),
        ("sync:stream", "repeat 2 { launch a sync launch b sync-stream }", [0, 2]),
        ("sync:event", "repeat 2 { launch a sync launch b record 1 sync-event 1 }", [0, 2]),
        ("kernel:b*", "launch a repeat 2 { launch b1 launch b2 launch c }", [1, 4]),
        ("kernel:axpy", f"repeat 2 {{ launch a launch {MANGLED} }}", [1, 3]),
        ("kernel:tools::axpy", f"repeat 2 {{ launch a launch {MANGLED} }}", [1, 3]),
        ("kernel:*axpy<float>*", f"repeat 2 {{ launch a launch {MANGLED} }}", [1, 3]),
        ("kernel:_ZN5tools*", f"repeat 2 {{ launch a launch {MANGLED} }}", [1, 3]),
        ("graph", f"{GRAPH} repeat 3 {{ launch a graph 1 }}", [1, 3, 5]),
        ("launch", f"{GRAPH} launch a graph 1 upload launch b", [0, 1, 2]),
        ("nvtx:step ?", "launch a repeat 2 { push 'step 1' launch b push other pop pop }", [1, 2]),
        ("nvtx:tick", "repeat 2 { mark tick launch a }", [0, 1]),
        ("nvtx:span", "repeat 2 { start 1 span launch a end 1 }", [0, 1]),
        ("nvtx:fit", "repeat 2 { domain-push lib fit launch a domain-pop lib }", [0, 1]),
        ("auto", "launch init repeat 6 { launch a launch b launch c }", [1, 4, 7, 10, 13, 16]),
    ],
)
def test_steps_start_where_the_marker_says(run, marker, program, first_launches):
    job = run(script(program), WATCH=1, MARKER=marker)
    assert [step["first_launch"] for step in job.steps] == first_launches
    assert [step["step"] for step in job.steps] == list(range(1, len(first_launches) + 1))
    last = job.steps[-1]
    assert last["first_launch"] + last["launches"] == len(job.sim_log("launch"))
    assert job.sim_log("cupti") == []


@pytest.mark.parametrize(
    "marker",
    [
        "train=nvtx:*_step;eval=nvtx:*_check",
        "train=nvtx:*_step;eval=nvtx:val*",
        "train=nvtx:fit*;eval=nvtx:*_chec?",
        "train=nvtx:fit_step;eval=nvtx:val_check",
    ],
)
def test_a_range_that_starts_or_ends_like_the_marker_does_not_hide_it(run, marker):
    """The many names come first, after which a name may be passed over for one of its bytes."""
    names = [f"layer{number}" for number in range(40)] + ["prep", "block", "fc", "view", "''"]
    others = " ".join(f"push {name} pop" for name in names)
    steps = f"push fit_step launch a {others} pop {others} push val_check launch b pop"
    job = run(script(f"{others} repeat 3 {{ {steps} }}"), MARKER=marker, WATCH=1)
    found = [(line["phase"], line["first_launch"]) for line in job.steps]
    assert found == list(zip(["train", "eval"] * 3, range(6), strict=True))


def test_kernel_names_are_known_on_a_driver_that_cannot_be_asked_for_them(run):
    job = run(training(3), WATCH=1, MARKER="kernel:embed", SIM_DRIVER_VERSION=12020)
    assert len(job.steps) == 3


@pytest.mark.parametrize("marker", ["auto", "sync"])
def test_a_step_keeps_its_input_copy(run, marker):
    trace = run(training(8), RANGE="4", MARKER=marker).trace
    (copy,) = trace.slices("gpu_memcpy")
    assert copy["args"]["correlation"] < trace.kernels[0]["args"]["correlation"]


@pytest.mark.parametrize("marker", ["auto", "sync", "kernel:embed"])
def test_every_groups_hits_into_steps(run, marker):
    job = run(training(24), RANGE="4:6", MARKER=marker, EVERY=3)
    assert job.trace.passes == dict.fromkeys(range(10, 16), TRAIN_LAUNCHES)
    assert list(job.trace.steps) == [4, 5]


@pytest.mark.parametrize("marker", ["auto", "sync"])
@pytest.mark.parametrize("offset", [0, 9])
def test_first_numbers_a_resumed_job(run, marker, offset):
    job = run(training(14), RANGE=f"5:7,{1001 + offset}", MARKER=marker, FIRST=1001)
    assert job.trace.passes == {1 + offset: TRAIN_LAUNCHES}
    assert list(job.trace.steps) == [1001 + offset]
    assert sum("5:7" in message and "before" in message for message in job.messages) == 1


@pytest.mark.parametrize("wanted", [1, 3, 10, 40])
@pytest.mark.parametrize(
    "iteration",
    ["launch a", "launch a sync", "launch a launch b launch c", "upload launch a download"],
)
def test_auto_needs_no_setting_on_a_plain_solver(run, iteration, wanted):
    job = run(script(f"repeat 50 {{ {iteration} }}"), RANGE=f"{wanted}:{wanted + 2}")
    assert job.trace.passes == dict.fromkeys((wanted, wanted + 1), iteration.count("launch"))


def test_auto_back_dates_the_steps_before_it_knew_the_loop(run):
    steps = run(training(10, "sleep 5"), WATCH=1).steps
    assert [(step["step"], step["launches"]) for step in steps] == [
        (number, TRAIN_LAUNCHES) for number in range(1, 11)
    ]
    assert all(step["dur_ns"] >= 5_000_000 for step in steps)


def test_the_message_says_what_was_counted(run):
    assert f"step = {TRAIN_LAUNCHES} launches" in run(training(8), RANGE="3").messages[0]
    assert "device sync" in run(training(8), RANGE="3", MARKER="sync:device").messages[0]


def test_a_revised_count_is_announced_and_the_range_arms_again(run):
    forward = "upload launch embed repeat 3 { launch matmul launch relu } launch loss sync"
    job = run(
        script(f"repeat 40 {{ {forward} sleep 5 }} repeat 20 {{ {TRAIN_STEP} }}"),
        RANGE="12:14",
        WATCH=1,
    )
    assert [line["phase"] for line in job.ledger("recount")] == ["loop"]
    assert "revised" in job.stderr
    assert job.traces["train-12-13"].passes == {12: TRAIN_LAUNCHES, 13: TRAIN_LAUNCHES}
    assert [step["phase"] for step in job.steps] == ["eval"] * 40 + ["train"] * 20
