"""Each name in COLLECT adds or leaves out what it says, and nothing else."""

from itertools import accumulate

import pytest
from harness import SIM, TRAIN_LAUNCHES, TRAIN_STEP, script, training
from killed import await_stall, kill, stalling

STEPS = {"RANGE": "3:5", "MARKER": "nvtx:step"}
PASSES = {3: TRAIN_LAUNCHES, 4: TRAIN_LAUNCHES}
ALLOCATED = "Allocated in the window (bytes)"
CATEGORIES = {
    "api": {"cuda_runtime"},
    "copies": {"gpu_memcpy", "gpu_memset"},
    "nvtx": {"user_annotation"},
    "memory": {"gpu_memory"},
}


def program(extra=""):
    return script(f"repeat 6 {{ push step mark tick {TRAIN_STEP} memset peer-copy {extra} pop }}")


def categories(trace):
    return {event["cat"] for event in trace.events if "step" in event["args"]}


def enabled(job):
    return {kind for _, name, kind in job.sim_log("cupti") if name == "cuptiActivityEnable"}


@pytest.mark.parametrize(
    ("value", "omitted"),
    [
        ("", ["memory"]),
        ("+memory", []),
        ("-api", ["api", "memory"]),
        ("-copies", ["copies", "memory"]),
        ("-nvtx", ["nvtx", "memory"]),
        ("-python,-gpu,-nvtx,-copies,-api,+memory", ["api", "copies", "nvtx", "python", "gpu"]),
    ],
)
def test_the_trace_is_whole_but_for_what_it_says_is_omitted(run, value, omitted):
    job = run(program(), **STEPS, COLLECT=value)
    trace = job.trace
    assert trace.document["stepprofWindow"]["omitted"] == omitted
    kept = (kinds for name, kinds in CATEGORIES.items() if name not in omitted)
    assert categories(trace) == {"kernel"}.union(*kept)
    assert (job.window["complete"], job.window["lost"]) == (True, 0)
    assert trace.passes == PASSES
    assert [kernel["args"]["step"] for kernel in trace.kernels] == [3] * 15 + [4] * 15
    assert list(trace.steps) == [3, 4]
    assert ("MEMCPY" in enabled(job)) == ("copies" not in omitted)
    assert ("MEMORY2" in enabled(job)) == ("memory" not in omitted)
    assert ("cupti", "exit", "-") in job.sim_log("cupti")


def test_without_calls_no_arrow_dangles(run):
    trace = run(program(), **STEPS, COLLECT="-api").trace
    assert b"bind_id" not in trace.text
    assert len({kernel["args"]["correlation"] for kernel in trace.kernels}) == 2 * TRAIN_LAUNCHES


@pytest.mark.parametrize("marker", ["sync", "auto"])
def test_a_killed_window_without_calls_is_recovered_with_its_allocations(start, stepprof, marker):
    command = stalling(12, "malloc 1 4096 free 1")
    job = start(command, RANGE="10:15", MARKER=marker, COLLECT="-api,+memory")
    kill(await_stall(job, 10))
    stepprof("recover", job.out)
    assert job.trace.calls == []
    assert sum(job.trace.passes.values()) == 2 * TRAIN_LAUNCHES + 9
    assert list(job.trace.steps)[:2] == [10, 11]
    assert [event["name"] for event in job.trace.slices("gpu_memory")] == [
        "Allocate",
        "Release",
    ] * 2


def test_without_copies_a_graph_of_copies_is_not_lost(run):
    graph = "memset stream 1 capture memset end-capture 1"
    job = run(
        script(f"{graph} repeat 6 {{ graph 1 launch a sync }}"),
        RANGE="3:5",
        MARKER="graph",
        COLLECT="-copies",
    )
    assert (job.window["complete"], job.window["lost"]) == (True, 0)


def test_without_copies_a_lost_kernel_still_counts(run):
    job = run(program(), **STEPS, COLLECT="-copies", SIM_CUPTI_DROP=20)
    assert not job.window["complete"]
    assert job.window["lost"] >= 2 * TRAIN_LAUNCHES - len(job.trace.kernels) > 0


@pytest.mark.parametrize(("cupti", "version"), [(12, 18), (12, 24), (13, 130001)])
def test_allocations_have_their_step_size_kind_and_call(run, cupti, version):
    # Block 1 is from before the window, and the GPU's total ends below where it began.
    work = "in 1 { malloc 1 9000 } malloc 2 1000 malloc-host 3 70 in 4 { free 1 } free 2"
    library = {"CUPTI": SIM / f"libcupti.so.{cupti}", "SIM_CUPTI_VERSION": version}
    trace = run(training(6, work), RANGE="3:5", MARKER="sync", COLLECT="+memory", **library).trace
    events = trace.slices("gpu_memory")
    about = [event["args"] for event in events]
    assert [
        (e["name"], a["step"], a["bytes"], a["memory kind"]) for e, a in zip(events, about)
    ] == [
        ("Allocate", 3, 1000, "Device"),
        ("Allocate", 3, 70, "Pinned"),
        ("Release", 3, 1000, "Device"),
        ("Allocate", 4, 1000, "Device"),
        ("Allocate", 4, 70, "Pinned"),
        ("Release", 4, 9000, "Device"),
        ("Release", 4, 1000, "Device"),
    ]
    assert about[0]["address"] == about[2]["address"] != about[1]["address"]
    calls = {call["args"]["correlation"]: call["name"] for call in trace.calls}
    assert [calls[a["correlation"]] for a in about[:3]] == [
        "cudaMalloc",
        "cudaMallocHost",
        "cudaFree",
    ]
    assert [value for _, value in trace.counter(ALLOCATED)] == [
        0,
        1000,
        0,
        1000,
        -8000,
        -9000,
        -9000,
    ]


def test_each_gpu_has_its_own_total_in_order_however_the_records_arrive(run):
    other = "thread { device 1 repeat 300 { malloc 5 7 free 5 } }"
    work = f"{other} repeat 300 {{ malloc 1 100 malloc 2 11 free 1 }} join"
    trace = run(program(work), **STEPS, COLLECT="+memory,-api").trace
    for device in (0, 1):
        events = [event for event in trace.slices("gpu_memory") if event["pid"] == device]
        changes = [e["args"]["bytes"] * (1 if e["name"] == "Allocate" else -1) for e in events]
        totals = list(accumulate(changes, initial=0))
        assert len(changes) >= 1200
        assert [value for _, value in trace.counter(ALLOCATED, device)] == [*totals, totals[-1]]


def test_a_flood_of_allocations_is_added_up_in_parts_and_keeps_to_the_cap(run):
    flood = script("repeat 3 { launch a sync in 2 { repeat 35000 { malloc 1 8 free 1 } } }")
    options = {"RANGE": "2", "MARKER": "sync", "COLLECT": "+memory,-api"}
    totals = [value for _, value in run(flood, **options).trace.counter(ALLOCATED)]
    assert (len(totals), totals[0], totals[-1]) == (70002, 0, 0)
    assert 8 in totals
    capped = run(flood, **options, MAX_MB=1)
    assert len(capped.trace.text) <= 1_000_000
    assert "MAX_MB" in capped.window["why"]
