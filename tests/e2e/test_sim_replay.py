"""The simulator's replay plays a call stream exactly, or says what is wrong with it."""

from __future__ import annotations

import gzip
import time
from collections import Counter

import pytest
from harness import ROOT, SIM
from simulator import output_of, read_log, run

STREAMS = ROOT.parent / "shared/streams"


def row(api, kind="C", t=0, thread=0, stream=7, kernel="-", grid="-", size="-", copy="-", ns="-"):
    columns = [kind, t, 1, thread, api, stream, kernel, grid, "-", size, copy, "-", ns]
    return "\t".join(map(str, columns))


def replay(tmp_path, rows, speed=0, newline="\n"):
    stream, log = tmp_path / "stream.tsv", tmp_path / "log"
    stream.write_bytes(newline.join(["K\t0\talpha", "K\t1\tbeta", *rows, ""]).encode())
    result = run(SIM / "replay", "--speed", speed, stream, SIM_LOG=log)
    return result, read_log(log) if log.exists() else []


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_replay_keeps_order_across_threads(tmp_path, newline):
    rows = [
        "# source: a test",
        "S\t0\ttrain 1",
        row("cudaMemcpyAsync", size=30 << 30, copy="HtoD/pageable"),
        row("cudaLaunchKernel", kernel=0, grid="5,6,7", thread=1),
        row("cuLaunchKernelEx", kernel=1, stream=20, thread=2),
        row("cudaLaunchKernel"),
        row("cudaMemcpyPeerAsync", size=8, copy="PtoP"),
        row("cudaStreamSynchronize", stream="-", thread=1),
    ]
    result, log = replay(tmp_path, rows, newline=newline)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert log == [
        ("copy", "cuMemcpyHtoDAsync_v2", str(30 << 30)),
        ("launch", "cuLaunchKernel", "alpha"),
        ("kernel", "alpha", "5,6,7"),
        ("launch", "cuLaunchKernelEx", "beta"),
        ("kernel", "beta", "1,1,1"),
        ("launch", "cuLaunchKernel", "unknown"),
        ("kernel", "unknown", "1,1,1"),
        ("copy", "cuMemcpyDtoDAsync_v2", "8"),
        ("sync", "cuStreamSynchronize", "-"),
    ]


def test_replay_builds_graphs_first_unless_the_stream_captures_them(tmp_path):
    def graph_launch(kernel):
        nodes = [{"kernel": kernel}, {"size": 4, "copy": "memset"}, {}]
        return [row("cudaGraphLaunch"), *(row("cudaGraphLaunch", "G", **node) for node in nodes)]

    capture = [
        row("cudaStreamBeginCapture"),
        row("cudaLaunchKernel", kernel=0),
        row("cudaMemsetAsync", size=4, copy="memset", stream=20),
        row("cudaStreamEndCapture"),
    ]
    sync = row("cuCtxSynchronize")
    _, log = replay(tmp_path, [sync, *capture, *graph_launch(0), *graph_launch(1) * 2])
    assert [name if event == "kernel" else detail for event, name, detail in log] == [
        *["begin", "end", "-", "begin", "end"],
        *["graph", "alpha", "graph", "beta", "graph", "beta"],
    ]


def test_replay_runs_more_work_of_a_plain_launch(tmp_path):
    rows = [row("cudaLaunchKernel", kernel=0), row("cudaLaunchKernel", "G", kernel=1)]
    _, log = replay(tmp_path, rows)
    assert [line[:2] for line in log if line[0] != "capture"] == [
        ("launch", "cuLaunchKernel"),
        ("kernel", "alpha"),
        ("kernel", "beta"),
    ]


def test_replay_scales_host_and_gpu_time(tmp_path):
    hour = 3600 * 10**9
    rows = [
        row("cudaEventRecord"),
        row("cudaLaunchKernel", t=hour, kernel=0, ns=hour),
        row("cudaDeviceSynchronize", t=hour),
    ]
    started = time.monotonic()
    assert replay(tmp_path, rows, speed=36_000)[0].returncode == 0
    assert time.monotonic() - started >= 0.2
    assert replay(tmp_path, rows, speed=0)[0].returncode == 0


@pytest.mark.parametrize(
    ("bad_row", "reason"),
    [
        ("X\t1", "a row must start with"),
        ("C\t0\t1", "3 columns where 13 are needed"),
        ("K\t1\tagain", "kernel 1 is named twice"),
        (row("cudaLaunchKernel", t="soon"), "t is 'soon'"),
        (row("cudaLaunchKernel", kernel=9), "no earlier K row names kernel 9"),
        (row("cudaLaunchKernel", grid="1,1"), "grid needs three"),
        (row("cudaMemcpyAsync", copy="sideways"), "copy_kind must be"),
        (row("cudaLaunchRocket"), "cannot replay the call 'cudaLaunchRocket'"),
        (row("cudaGraphLaunch", "G"), "a G row must follow"),
        (row("cudaStreamBeginCapture"), "this capture never ends"),
        (row("cudaStreamEndCapture"), "no capture is open"),
    ],
)
def test_replay_names_the_bad_line(tmp_path, bad_row, reason):
    result, log = replay(tmp_path, [row("cudaDeviceSynchronize"), bad_row])
    assert result.returncode == 1
    assert f"stream.tsv:4: {reason}" in result.stderr
    assert log == []


def test_replay_says_once_what_it_leaves_out(tmp_path):
    result, _ = replay(tmp_path, [row("cudaGetDevice")] * 2 + [row("cudaDeviceSynchronize")])
    assert result.returncode == 0
    assert result.stderr.count("leaving out every cudaGetDevice") == 1


def test_replay_refuses_missing_and_damaged_files(tmp_path):
    stream = tmp_path / "stream.tsv.gz"
    assert "No such file" in run(SIM / "replay", stream).stderr
    stream.write_bytes(gzip.compress((row("cudaFree") + "\n").encode() * 100)[:-12])
    assert "cut short" in run(SIM / "replay", stream).stderr
    assert run(SIM / "replay", "--speed", "-1", stream).returncode == 2


def expected_events(stream):
    counts, capturing = Counter(), False
    with gzip.open(stream, "rt") as lines:
        for columns in (line.split("\t") for line in lines if line[0] in "CG"):
            kind, api, kernel = columns[0], columns[4], columns[6]
            if kind == "G":
                counts["kernel"] += kernel != "-"
            elif "Capture" in api:
                capturing = "Begin" in api
            elif not capturing:
                counts["launch"] += "Launch" in api
                counts["kernel"] += "Launch" in api and "Graph" not in api
                counts["sync"] += "Synchronize" in api
                counts["copy"] += "Memcpy" in api and columns[10] != "-"
    return counts


@pytest.mark.skipif(not STREAMS.is_dir(), reason=f"no call streams in {STREAMS}")
def test_replay_plays_every_stream_exactly(tmp_path):
    streams = sorted(STREAMS.glob("*/*.tsv.gz"))
    assert streams
    for stream in streams:
        log = tmp_path / "log"
        output_of(SIM / "replay", "--speed", 0, stream, SIM_LOG=log)
        seen = Counter(line[0] for line in read_log(log))
        expected = expected_events(stream)
        assert {event: seen[event] for event in expected} == expected, stream.name
        log.unlink()
