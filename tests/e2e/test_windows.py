"""A range gives a timeline of exactly its steps."""

import contextlib
import ctypes
import os
import re
from pathlib import Path

import pytest
from harness import TRAIN_LAUNCHES, TRAIN_STEP, Trace, script, training, wait_for


@contextlib.contextmanager
def writer_held_up(job):
    """Stops the writer thread alone, as a stalled disk would."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    tasks = Path(f"/proc/{job.process.pid}/task")
    (writer,) = wait_for(
        lambda: [int(t.name) for t in tasks.iterdir() if "writer" in (t / "comm").read_text()]
    )
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(seize, writer, None, None) != 0:
        pytest.skip("ptrace is not allowed here")
    ptrace(interrupt, writer, None, None)
    os.waitpid(writer, any_thread)
    try:
        yield
    finally:
        ptrace(detach, writer, None, None)


def passes(*numbers, kernels=TRAIN_LAUNCHES):
    return dict.fromkeys(numbers, kernels)


@pytest.mark.parametrize("marker", ["auto", "sync", "kernel:embed"])
@pytest.mark.parametrize(("first", "end"), [(1, 2), (2, 3), (3, 5), (10, 13), (19, 21)])
def test_a_range_holds_exactly_its_steps(run, marker, first, end):
    job = run(training(20), RANGE=f"{first}:{end}", MARKER=marker)
    phase = "train" if marker == "auto" else "loop"
    trace = job.traces[f"{phase}-{first}-{end - 1}"]
    assert trace.passes == passes(*range(first, end))
    assert list(trace.steps) == list(range(first, end))
    assert all(k["args"]["step"] == k["args"]["grid"][0] for k in trace.kernels)
    assert (job.window["complete"], job.window["lost"]) == (True, 0)


def test_the_report_gives_path_time_busy_share_kernels_and_count(run):
    job = run(
        script("repeat 8 { launch big_9000us launch small_1000us sync sleep 10 }"), RANGE="3:5"
    )
    assert str(job.trace.path) in job.stderr
    assert job.trace.path.is_absolute()
    assert "4 of 4 launches recorded" in job.stderr
    assert re.search(
        r"90% +18\.0 ms +2x +big_9000us\n.*10% +2\.00 ms +2x +small_1000us", job.stderr
    )
    summary = job.window["summary"]
    share = round(100 * 20e6 / summary["devices"][0]["span_ns"])
    assert summary["devices"][0]["busy_ns"] == 20_000_000
    assert re.search(rf"step time [\d.]+ ms, GPU busy {share}%", job.stderr)
    assert summary["step_ns"] >= 20_000_000
    assert all(line.startswith("stepprof: ") for line in job.stderr.splitlines())
    assert job.stdout == ""


@pytest.mark.parametrize("marker", ["auto", "sync"])
def test_cupti_sees_no_call_before_warm_up_and_has_nothing_enabled_afterwards(
    start, tmp_path, marker
):
    gate = tmp_path / "gate"
    job = start(training(30, f"in 20 {{ await {gate} }}"), RANGE="10:13", MARKER=marker)
    wait_for(lambda: job.ledger("window"))
    gate.touch()
    log = job.wait().sim_log()

    cupti = [index for index, row in enumerate(log) if row[0] == "cupti" and row[1] != "exit"]
    step_of = {i: int(row[2].split(",")[0]) for i, row in enumerate(log) if row[0] == "kernel"}
    before = [step for index, step in step_of.items() if index < cupti[0]]
    after = [step for index, step in step_of.items() if index > cupti[-1]]
    assert log[cupti[0]][1] == "load"
    assert before.count(8) == TRAIN_LAUNCHES
    assert 10 not in before
    assert after.count(21) == TRAIN_LAUNCHES

    kinds = {
        verb: [r[2] for r in log if r[1] == f"cuptiActivity{verb}"]
        for verb in ("Enable", "Disable")
    }
    assert {"CONCURRENT_KERNEL", "MEMCPY", "MEMSET", "RUNTIME", "DRIVER"} <= set(kinds["Enable"])
    assert sorted(kinds["Enable"]) == sorted(kinds["Disable"])
    assert ("cupti", "exit", "-") in log


@pytest.mark.parametrize("warmup", [0, 1, 3])
def test_cupti_attaches_at_the_start_of_warm_up(run, warmup):
    job = run(training(14), RANGE="10:12", MARKER="sync", WARMUP=warmup)
    log = job.sim_log()
    before = log[: log.index(("cupti", "load", "-"))]
    assert sum(row[0] == "kernel" for row in before) == (9 - warmup) * TRAIN_LAUNCHES
    assert job.trace.passes == passes(10, 11)


def test_a_range_that_is_never_near_never_loads_cupti(run):
    assert run(training(20), RANGE="50:60").sim_log("cupti") == []


def test_no_synchronisation_is_added(run):
    assert len(run(training(8), RANGE="3:5").sim_log("sync")) == 8


@pytest.mark.parametrize("half_call", ["driver", "none"])
@pytest.mark.parametrize("opener", ["launch a", "graph 1"])
def test_the_call_in_which_cupti_attaches_keeps_its_work(run, half_call, opener):
    graph = "stream 1 capture launch a end-capture 1"
    job = run(
        script(f"{graph} repeat 6 {{ {opener} launch b sync }}"),
        RANGE="3",
        MARKER="sync",
        WARMUP=0,
        SIM_CUPTI_HALF_CALL=half_call,
    )
    assert [kernel["name"] for kernel in job.trace.kernels] == ["a", "b"]
    launches = {c["args"]["correlation"] for c in job.trace.calls if "Launch" in c["name"]}
    assert launches == {kernel["args"]["correlation"] for kernel in job.trace.kernels}
    assert job.window["complete"]


@pytest.mark.parametrize("delay", ["", "cuptiActivityEnable:20,cuptiActivityDisable:20"])
@pytest.mark.parametrize("pause", [0, 40])
def test_a_list_gives_each_window_its_own_kernels(run, delay, pause):
    job = run(
        training(16, f"sleep {pause}"),
        RANGE="3:5,5:7,8:9,14",
        MARKER="sync",
        SIM_CUPTI_DELAY=delay,
    )
    assert {name: trace.passes for name, trace in job.traces.items()} == {
        "loop-3-4": passes(3, 4),
        "loop-5-6": passes(5, 6),
        "loop-8-8": passes(8),
        "loop-14-14": passes(14),
    }
    assert all(window["complete"] for window in job.ledger("window"))


def test_many_windows(run):
    firsts = range(2, 200, 4)
    job = run(
        script("repeat 200 { launch a sync sleep 8 }"),
        RANGE=",".join(map(str, firsts)),
        MARKER="sync",
        WARMUP=0,
    )
    found = {name: trace.passes for name, trace in job.traces.items()}
    assert found == {f"loop-{n}-{n}": {n: 1} for n in firsts}


def test_an_open_range_runs_to_the_end(run):
    job = run(training(9), RANGE="7:")
    assert job.traces["train-7-9"].passes == passes(7, 8, 9)
    assert job.window["complete"]


def test_a_range_that_the_program_does_not_finish_is_written_and_marked(run):
    job = run(training(11), RANGE="10:13")
    assert job.traces["train-10-11"].passes == passes(10, 11)
    assert not job.window["complete"]
    assert "ended in step 11" in job.stderr


@pytest.mark.parametrize("ending", ["", "exit 3", "_exit 3"])
def test_the_last_step_is_whole_although_its_work_outlives_the_program(run, ending):
    job = run(
        script(f"repeat 4 {{ launch first_60000us launch second_60000us }} {ending}"),
        status=3 if ending else 0,
        RANGE="4",
        MARKER="kernel:first*",
    )
    assert job.trace.passes == {4: 2}
    assert job.window["complete"]
    assert job.sim_log("sync") == []


def test_late_gpu_work_belongs_to_the_step_that_launched_it(run):
    job = run(
        script("repeat 8 { launch a_200000us launch b } sync"), RANGE="3:5", MARKER="kernel:a*"
    )
    assert job.trace.passes == {3: 2, 4: 2}
    assert job.trace.kernels[0]["ts"] > job.trace.steps[3]["ts"] + job.trace.steps[3]["dur"]


def test_a_window_is_written_while_a_host_that_never_syncs_keeps_the_gpu_busy(start):
    job = start(
        script("repeat 1000000 { launch a_300us repeat 9 { launch b_100us } sleep 1 }"),
        RANGE="3:5",
        MARKER="kernel:a*",
    )
    wait_for(lambda: job.ledger("window"))
    assert job.process.poll() is None
    assert job.trace.passes == {3: 10, 4: 10}
    assert job.window["complete"]


def test_an_earlier_window_is_written_while_a_later_one_is_open(start):
    job = start(training(1000000, "sleep 5"), RANGE="3:5,5:", MARKER="sync")
    wait_for(lambda: job.ledger("window"))
    assert job.trace.passes == passes(3, 4)
    assert wait_for(lambda: list(job.out.rglob("*.partial")))


def test_a_graph_captured_earlier_is_traced_node_by_node(run):
    graph = "stream 1 capture repeat 50 { launch node } memset end-capture 1"
    job = run(script(f"{graph} repeat 9 {{ graph 1 }}"), RANGE="5:8", MARKER="graph")
    launches = [call for call in job.trace.calls if call["name"] == "cudaGraphLaunch"]
    assert len(launches) == 3
    for launch in launches:
        nodes = [k for k in job.trace.kernels if k["bind_id"] == launch["bind_id"]]
        assert len({node["args"]["graph node id"] for node in nodes}) == 50
    assert (len(job.trace.kernels), len(job.trace.slices("gpu_memset"))) == (150, 3)
    assert "3 of 3 launches recorded" in job.stderr


def test_a_graph_that_ends_late_on_a_side_stream_is_whole(run):
    graph = "stream 1 capture repeat 5 { launch node_40000us } end-capture 1"
    job = run(
        script(f"{graph} repeat 6 {{ stream 0 launch a in 3 {{ stream 1 graph 1 }} sync-stream }}"),
        RANGE="3",
        MARKER="sync",
    )
    assert len(job.trace.kernels) == 6
    assert job.window["complete"]


def test_several_devices_and_threads(run):
    workers = " ".join(
        f"thread {{ device {n % 2} stream {n + 1} repeat 20 {{ launch w{n}_50us }} }}"
        for n in range(4)
    )
    job = run(
        script(f"repeat 6 {{ mark step {workers} join peer-copy }}"),
        RANGE="3:5",
        MARKER="nvtx:step",
    )
    trace = job.trace
    assert trace.passes == {3: 80, 4: 80}
    assert {(k["name"], k["pid"], k["args"]["device"]) for k in trace.kernels} == {
        (f"w{n}_50us", n % 2, n % 2) for n in range(4)
    }
    assert len({call["tid"] for call in trace.calls if "Launch" in call["name"]}) == 8
    assert [copy["name"].split()[1] for copy in trace.slices("gpu_memcpy")] == ["PtoP"] * 2
    assert re.search(r"GPU 0 busy \d+%, GPU 1 busy \d+%, 160 of 160", job.stderr)


def test_a_sync_of_one_device_does_not_close_the_window_on_another(run):
    step = "device 1 in 3 { launch slow_400000us } device 0 launch a sync"
    job = run(script(f"repeat 6 {{ {step} }} sleep 600"), RANGE="3", MARKER="sync")
    assert {kernel["name"] for kernel in job.trace.kernels} == {"a", "slow_400000us"}


def test_threads_that_launch_across_boundaries_lose_nothing(run):
    noise = "thread { stream 1 repeat 30000 { launch noise } }"
    job = run(
        script(f"{noise} {noise} repeat 300 {{ mark step launch a }} join sync"),
        RANGE="1:",
        MARKER="nvtx:step",
        SIM_KERNEL_NS=100,
    )
    assert job.window["complete"]
    assert sum(kernel["name"] == "a" for kernel in job.trace.kernels) == 300
    assert len(job.trace.kernels) == job.window["summary"]["launches"]


def test_the_size_cap_gives_a_valid_file_that_names_the_cut(run):
    job = run(training(2000), RANGE="2:", MARKER="sync", MAX_MB="0.2")
    window = job.window
    assert 150_000 < len(job.trace.text) <= 200_000
    assert not window["complete"]
    assert window["lost"] > 0
    cut = int(re.search(r"MAX_MB cut it in step (\d+)", job.stderr)[1])
    assert 2 < cut <= window["last_step"] == max(job.trace.steps) < 100
    assert all(job.trace.passes[step] == TRAIN_LAUNCHES for step in range(2, cut))


def test_the_time_cap_ends_a_window_whose_step_never_does(start, tmp_path):
    job = start(
        training(9, f"in 4 {{ await {tmp_path}/never }}"),
        RANGE="3:8",
        MARKER="sync",
        MAX_SECONDS="1.5",
    )
    wait_for(lambda: job.ledger("window"))
    assert job.traces["loop-3-4"].passes == passes(3, 4)
    assert not job.window["complete"]
    assert "MAX_SECONDS cut it in step 4" in job.window["why"]


def test_an_early_range_survives_a_prologue_that_overflows_the_spool(run):
    prologue = "repeat 300000 { upload }"
    job = run(
        script(f"{prologue} sleep 300 repeat 8 {{ {TRAIN_STEP} }}"),
        RANGE="3:5",
        SIM_KERNEL_NS=100,
        env={"SIM_LOG": None},
    )
    assert job.trace.passes == passes(3, 4)
    assert job.window["complete"]


def test_records_that_outrun_the_writer_are_dropped_and_counted(start, tmp_path):
    gate = tmp_path / "gate"
    program = script(f"repeat 5 {{ in 2 {{ await {gate} }} repeat 100000 {{ launch a }} sync }}")
    options = {"RANGE": "2:5", "MARKER": "sync", "SIM_KERNEL_NS": 100, "env": {"SIM_LOG": None}}
    job = start(program, **options)
    with writer_held_up(job):
        gate.touch()
        wait_for(lambda: len(job.steps) == 4)
    summary = job.wait(timeout=120).window["summary"]
    assert not job.window["complete"]
    assert summary["launches"] == 300_000
    assert 0 < summary["launches_recorded"] <= summary["kernels"] < 300_000
    assert job.window["lost"] >= 300_000 - summary["kernels"]


def test_a_file_with_the_same_name_is_never_overwritten(start, tmp_path):
    gate = tmp_path / "gate"
    job = start(training(8, f"in 1 {{ await {gate} }}"), RANGE="3:5", MARKER="sync")
    ledger = wait_for(lambda: job.files)[0]
    taken = ledger.parent / "loop-3-4" / f"{ledger.stem}.pt.trace.json.gz"
    taken.parent.mkdir()
    taken.write_text("someone else's")
    gate.touch()
    job.wait()
    assert taken.read_text() == "someone else's"
    assert job.window["trace"] == f"loop-3-4/{ledger.stem}.1.pt.trace.json.gz"
    assert Trace(ledger.parent / job.window["trace"]).passes == passes(3, 4)
