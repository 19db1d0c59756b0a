"""cuda-bindings, Numba, Triton, tinygrad and Python's nvtx, unmodified, on the simulated GPU."""

import functools
import itertools
import re

import pytest
from client_runs import CLIENTS, PAUSE_NS, STEPS, own_account, run_client, simulator_account

ALL_STEPS = range(1, STEPS + 1)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def client(run, home):
    return functools.partial(run_client, run, home)


def function_name(kernel):
    """Numba's kernels are mangled in the simulator's log, and demangled in a trace."""
    if mangled := re.match(r"_ZN8__main__(\d+)", kernel):
        return kernel[mangled.end() :][: int(mangled[1])]
    return kernel.removeprefix("__main__::").partition("[abi:")[0]


def with_setup_in_step_one(account):
    """The `sync` marker's first step starts at the first launch."""
    return {**account, 0: [], 1: account[0] + account[1]}


def assert_ledger_matches(job, launches):
    counts = [len(launches[step]) for step in range(STEPS + 1)]
    firsts = list(itertools.accumulate(counts))
    assert [(line["step"], line["first_launch"], line["launches"]) for line in job.steps] == [
        (step, firsts[step - 1], counts[step]) for step in ALL_STEPS
    ], job.stderr


def assert_trace_matches(job, kernels, steps):
    trace = job.trace
    assert (job.window["complete"], job.window["lost"]) == (True, 0), job.stderr
    assert list(trace.steps) == steps

    # Independent nodes of a graph overlap, so only its launch orders them against other kernels.
    def as_submitted(kernel):
        return kernel["args"]["correlation"], kernel["args"].get("graph node id", 0)

    assert [
        (k["args"]["step"], function_name(k["name"]), ",".join(map(str, k["args"]["grid"])))
        for k in sorted(trace.kernels, key=as_submitted)
    ] == [(step, function_name(name), grid) for step in steps for name, grid in kernels[step]]


@pytest.mark.parametrize("name", CLIENTS)
def test_each_launch_is_counted_once(client, name):
    job = client(name)
    launches, kernels = simulator_account(job, "launch"), simulator_account(job, "kernel")
    own = own_account(job)
    assert {row[1] for row in job.sim_log("launch")} == set(CLIENTS[name].launches_by)
    assert [own[step]["launches"] for step in ALL_STEPS] == [len(launches[s]) for s in ALL_STEPS]
    for step in ALL_STEPS:
        if own[step]["kernels"]:  # tinygrad only counts
            assert own[step]["kernels"] == [function_name(name) for name, _ in kernels[step]]
    by_sync = CLIENTS[name].marker == "sync"
    assert_ledger_matches(job, with_setup_in_step_one(launches) if by_sync else launches)


@pytest.mark.parametrize("steps", [[1, 2], [7, 8, 9]], ids=["first", "later"])
@pytest.mark.parametrize("name", CLIENTS)
def test_a_range_holds_exactly_its_steps_kernels(client, name, steps):
    job = client(name, RANGE=f"{steps[0]}:{steps[-1] + 1}", WATCH=0)
    kernels = simulator_account(job, "kernel")
    by_sync = CLIENTS[name].marker == "sync"
    assert_trace_matches(job, with_setup_in_step_one(kernels) if by_sync else kernels, steps)

    # Steps can be alike in names and grids. The program's own clock tells them apart.
    for step in steps:
        ids = {k["args"]["correlation"] for k in job.trace.kernels if k["args"]["step"] == step}
        last = [call for call in job.trace.calls if call["args"]["correlation"] in ids][-1]
        called_ns = job.trace.document["baseTimeNanoseconds"] + round(last["ts"] * 1000)
        own = own_account(job)[step]
        assert own["start_ns"] - PAUSE_NS / 2 < called_ns < own["end_ns"] + PAUSE_NS / 2


def test_a_numba_kernel_is_a_marker_by_its_python_name(client):
    job = client("numba-cuda", MARKER="kernel:add_source", RANGE="7:9")
    assert_ledger_matches(job, simulator_account(job, "launch"))
    assert_trace_matches(job, simulator_account(job, "kernel"), [7, 8])


@pytest.mark.parametrize(
    "marker",
    ["forward", "tick", "request *"],
    ids=["decorator", "mark", "start and end"],
)
def test_each_kind_of_nvtx_annotation_is_a_marker(client, marker):
    job = client("nvtx", MARKER=f"nvtx:{marker}", RANGE="7:9")
    assert_ledger_matches(job, simulator_account(job, "launch"))
    assert_trace_matches(job, simulator_account(job, "kernel"), [7, 8])


def test_nvtx_ranges_keep_their_names_and_domains_and_enclose_their_launches(client):
    trace = client("nvtx", MARKER="nvtx:tick", RANGE="7:9").trace
    kernel_of = {kernel["args"]["correlation"]: kernel["name"] for kernel in trace.kernels}

    def launched_in(span):
        calls = [c for c in trace.calls if span["ts"] <= c["ts"] <= span["ts"] + span["dur"]]
        ids = [call["args"]["correlation"] for call in calls]
        return " ".join(kernel_of[id_] for id_ in ids if id_ in kernel_of)

    assert [
        (span["args"]["step"], span["args"].get("domain"), span["name"], launched_in(span))
        for span in trace.ranges
    ] == [
        (7, "clock", "tick", ""),
        (7, "server", "request 7", "encode decode refill"),
        (7, "server", "batch", "encode decode refill"),
        (7, "model", "forward", "encode decode"),
        (7, None, "décode ✓", "decode"),
        (8, "clock", "tick", ""),
        (8, "server", "request 8", "encode decode"),
        (8, "server", "batch", "encode decode"),
        (8, "model", "forward", "encode decode"),
        (8, None, "décode ✓", "decode"),
    ]
