"""What a trace holds, and that strict readers can take it."""

import re
import time

import pytest
from harness import TRAIN_LAUNCHES, Job, script, training

WORK = "upload memset launch _Z5saxpyifPfS_ sync-stream download"


def end_of(event):
    return event["ts"] + event["dur"]


def encloses(outer, inner):
    return outer["ts"] <= inner["ts"] and end_of(inner) <= end_of(outer) + 0.001


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timeline") / "job"
    program = script(f"repeat 5 {{ push step {WORK} pop }}")
    return Job(folder, program, RANGE="3", MARKER="nvtx:step", env={"RANK": 5}).wait().trace


def test_it_has_every_kind_of_work_and_call(trace):
    gpu = trace.slices("kernel", "gpu_memcpy", "gpu_memset")
    assert [(event["cat"], event["name"]) for event in gpu] == [
        ("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)"),
        ("gpu_memset", "Memset (Device)"),
        ("kernel", "saxpy(int, float, float*, float*)"),
        ("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)"),
    ]
    assert [call["name"] for call in trace.calls] == [
        "cudaMemcpyAsync",
        "cudaMemsetAsync",
        "cudaLaunchKernel",
        "cudaStreamSynchronize",
        "cudaMemcpy",
    ]


def test_arguments_have_kinetos_names(trace):
    (kernel,) = trace.kernels
    assert (kernel["args"]["grid"], kernel["args"]["block"]) == ([3, 1, 1], [32, 1, 1])
    assert {"device", "context", "registers per thread", "shared memory"} <= set(kernel["args"])
    assert kernel["args"]["stream"] == kernel["tid"] > 0
    for copy in trace.slices("gpu_memcpy"):
        assert copy["args"]["bytes"] == 256
        assert copy["args"]["memory bandwidth (GB/s)"] == pytest.approx(0.256 / copy["dur"], 1e-3)
    assert not any("stream" in call["args"] for call in trace.calls)


def test_an_arrow_leads_from_each_call_to_its_work(trace):
    calls = {call["bind_id"]: call for call in trace.calls if call.get("flow_out")}
    work = trace.slices("kernel", "gpu_memcpy", "gpu_memset")
    assert sorted(calls) == sorted(event["bind_id"] for event in work if event["flow_in"])
    assert all(calls[event["bind_id"]]["ts"] <= event["ts"] for event in work)


def test_it_starts_and_ends_as_holistic_trace_analysis_needs(trace):
    assert trace.text.startswith(b'{"distributedInfo": {"rank": 5}')
    assert trace.path.name.startswith("rank5.")
    marks = [e for e in trace.slices("user_annotation") if e["name"].startswith("ProfilerStep#")]
    assert [(mark["name"], mark["dur"] > 0) for mark in marks] == [
        ("ProfilerStep#3", True),
        ("ProfilerStep#4", False),
    ]
    assert all(encloses(marks[0], call) for call in trace.calls)


def test_times_are_unix_time_from_the_base(trace):
    seconds = trace.document["baseTimeNanoseconds"] / 1e9 + trace.kernels[0]["ts"] / 1e6
    assert 0 < time.time() - seconds < 300


def test_every_row_has_a_name(trace):
    named = {(e["pid"], e["tid"]) for e in trace.events if e["name"] == "thread_name"}
    assert {(e["pid"], e["tid"]) for e in trace.events if e["ph"] == "X"} == named


@pytest.mark.parametrize(
    "controls",
    [
        {"SIM_DRIVER_VERSION": 12080},
        {"SIM_DRIVER_VERSION": 12010, "SIM_CUPTI_VERSION": 18},
        {"SIM_CUPTI_VERSION": 130101},
        {"SIM_CUPTI_NESTED_DRIVER": 1},
        {"SIM_CUPTI_CLOCK": "tsc"},
        {"SIM_CUPTI_GPU_SKEW_NS": -5_000_000},
        {"SIM_CUPTI_GPU_SKEW_NS": 5_000_000},
        {"SIM_CUPTI_NAMES": "transient"},
        {"SIM_SEED": 7},
    ],
    ids=str,
)
def test_each_way_that_cupti_may_behave_gives_the_same_kernels(run, controls):
    job = run(training(8), RANGE="3:5", **controls)
    assert job.trace.passes == {3: TRAIN_LAUNCHES, 4: TRAIN_LAUNCHES}
    assert job.trace.kernels[0]["name"] == "embed"
    launches = [call for call in job.trace.calls if "Launch" in call["name"]]
    assert len(launches) == 2 * TRAIN_LAUNCHES
    assert all(encloses(job.trace.steps[call["args"]["step"]], call) for call in launches)
    assert job.window["complete"]


@pytest.mark.parametrize("skew", [0, -5_000_000])
def test_a_gpu_clock_that_runs_early_is_corrected_and_that_is_stated(run, skew):
    job = run(training(8), RANGE="3:5", SIM_CUPTI_GPU_SKEW_NS=skew)
    calls = {call["args"]["correlation"]: call for call in job.trace.calls}
    assert all(k["ts"] > calls[k["args"]["correlation"]]["ts"] for k in job.trace.kernels)
    shift = job.window["summary"]["devices"][0]["clock_shift_ns"]
    assert -skew * 0.9 <= shift <= -skew


def test_the_cupti_that_suits_the_driver_is_loaded(run):
    job = run(training(8), RANGE="3", LOG="debug", SIM_DRIVER_VERSION=12080)
    assert re.search(r"using CUPTI version 26 from .*libcupti\.so\.12", job.stderr)


def test_kernels_that_overlap_get_a_spare_row_and_count_once_as_busy(run):
    job = run(
        script("repeat 5 { repeat 4 { launch k_40000us } sync }"),
        RANGE="3",
        MARKER="sync",
        SIM_CUPTI_OVERLAP=1,
    )
    kernels = job.trace.kernels
    assert len({kernel["tid"] for kernel in kernels}) == 2
    assert len({kernel["args"]["stream"] for kernel in kernels}) == 1
    assert job.trace.partial_overlaps() == []
    union = end_of(kernels[-1]) - kernels[0]["ts"]
    assert union < sum(kernel["dur"] for kernel in kernels)
    assert job.window["summary"]["devices"][0]["busy_ns"] == pytest.approx(union * 1000, abs=2)


def test_nvtx_ranges_of_every_form_appear(run):
    step = (
        "mark tick start 1 free push outer domain-push lib registered push-wide "
        "launch a pop start 2 crossing domain-pop lib end 1 pop end 2 sync"
    )
    trace = run(script(f"repeat 5 {{ {step} }}"), RANGE="3", MARKER="nvtx:tick").trace
    ranges = {event["name"]: event for event in trace.ranges}
    assert len(trace.ranges) == 6
    assert set(ranges) == {"tick", "free", "outer", "registered", "étape ☃", "crossing"}
    assert ranges["tick"]["dur"] == 0
    assert ranges["registered"]["args"]["domain"] == "lib"
    assert encloses(ranges["outer"], ranges["étape ☃"])
    assert encloses(ranges["étape ☃"], trace.calls[0])
    assert ranges["outer"]["tid"] == trace.calls[0]["tid"]
    assert trace.partial_overlaps() == []


def test_a_range_that_outlasts_the_window_is_clipped_to_it(run):
    program = "repeat 9 { launch a in 2 { push epoch } sync sleep 20 } pop"
    trace = run(script(program), RANGE="3:5", MARKER="sync").trace
    (epoch,) = trace.ranges
    assert all(encloses(epoch, call) for call in trace.calls)
    assert epoch["ts"] == trace.steps[3]["ts"]
    assert end_of(epoch) == pytest.approx(end_of(trace.steps[4]), abs=0.002)


def test_any_name_gives_valid_json_and_a_safe_terminal(run):
    names = ['quo"te\\', "new\nline\x1b[31m", "bad\udcff\udcc0", "x" * 65536]
    words = [word for name in names for word in ("push", name, "launch", name, "pop")]
    job = run([*script("repeat 4 {"), *words, "sync", "}"], RANGE="2", MARKER="sync")
    expected = [name.replace("\udcff\udcc0", "\ufffd\ufffd") for name in names]
    assert [kernel["name"] for kernel in job.trace.kernels] == expected
    assert expected[1] in [event["name"] for event in job.trace.ranges]
    assert "\x1b" not in job.stderr
    assert all(line.startswith("stepprof: ") for line in job.stderr.splitlines())
    assert job.window["summary"]["top_kernels"]
