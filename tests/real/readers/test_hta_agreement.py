"""Our breakdown beside that of Holistic Trace Analysis. `pytest -s` prints the figures."""

import gzip
import json

import pytest
from harness import STREAMS, script
from parts import part
from trace_readers import ask

TRACES = STREAMS.parent / "traces"
# HTA does not read the names of 2021.
CATEGORIES = {
    "Kernel": "kernel",
    "Memcpy": "gpu_memcpy",
    "Memset": "gpu_memset",
    "Runtime": "cuda_runtime",
    "Operator": "cpu_op",
}


def copy_for_hta(source, target, rank):
    """With today's names, and an empty last step for HTA to drop in place of a real one."""
    events = json.loads(gzip.decompress(source.read_bytes()))["traceEvents"]
    events = [event for event in events if event["ph"] == "X" and event.get("cat") != "Trace"]
    for event in events:
        event["cat"] = CATEGORIES.get(event["cat"], event["cat"])
        for key in ("pid", "tid"):
            event[key] = int(str(event[key]).split()[-1])
    steps = [event for event in events if event["name"].startswith("ProfilerStep#")]
    end = max(event["ts"] + event["dur"] for event in events)
    if len(steps) > 1:
        events.append({**steps[0], "name": "ProfilerStep#999", "ts": end + 1, "dur": 0})
    target.write_text(json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": events}))


def in_htas_terms(analysis):
    """Microseconds, from the first GPU work to the last."""
    parts = {name: ns / 1000 for name, ns in analysis["total"]["parts_ns"].items()}
    communication = parts["comm_overlapped"] + parts["comm_exposed"]
    return {
        "kernel_time(us)": analysis["gpu_span_ns"] / 1000,
        "idle_time(us)": (analysis["gpu_span_ns"] - analysis["gpu_busy_ns"]) / 1000,
        "compute_time(us)": parts["compute"] + parts["comm_overlapped"],
        "non_compute_time(us)": parts["comm_exposed"] + parts["copy"],
        "comp_comm_overlap_pctg": communication and 100 * parts["comm_overlapped"] / communication,
    }


def compare(stepprof, folder, traces):
    folder.mkdir()
    for rank, trace in enumerate(traces):
        copy_for_hta(trace, folder / f"rank{rank}.json", rank)
    result, theirs = ask(part("hta"), "hta_breakdown.py", folder)
    assert theirs and len(theirs) == len(traces), result.stderr
    for row in theirs:
        trace = traces[row["rank"]]
        report = json.loads(stepprof("report", "--json", trace).stdout)
        ours = in_htas_terms(report["windows"][0]["analysis"])
        print("\n", trace.name, {key: (round(ours[key], 2), row[key]) for key in ours})
        for key, value in ours.items():
            whole = 100 if key.endswith("pctg") else row["kernel_time(us)"]
            assert value == pytest.approx(row[key] or 0, abs=whole / 100), (trace.name, key)


@pytest.mark.parametrize("pattern", ["resnet50*.gz", "hta_ddp_cnn*.gz", "dlrm/*.gz"])
def test_recorded_pytorch_traces_agree_within_one_percent(stepprof, tmp_path, pattern):
    if not TRACES.is_dir():
        pytest.skip(f"there are no recorded traces in {TRACES}")
    traces = sorted(TRACES.glob(pattern))
    assert traces
    compare(stepprof, tmp_path / "hta", traces)


def test_a_simulated_window_agrees_within_one_percent(run, stepprof, tmp_path):
    step = """upload launch forward_9000us record 1 launch backward_4000us
        stream 1 wait 1 launch ncclDevKernel_AllReduce_10000us stream 0 sync sleep 5"""
    job = run(script(f"repeat 7 {{ mark step {step} }}"), MARKER="nvtx:step", RANGE="3:6")
    compare(stepprof, tmp_path / "hta", [job.trace.path])
