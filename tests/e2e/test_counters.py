"""NVML's counters are on the timeline, from the right GPU, and NVML can do the job no harm."""

import shutil

import pytest
from commands import compile_library
from harness import SIM, TRAIN_LAUNCHES, TRAIN_STEP, script, training, wait_for
from hosts import HOSTS, WINDOW, WINDOW_KERNELS
from killed import await_stall, kill

STEPS = {"RANGE": "3:5", "MARKER": "sync"}
PASSES = {3: TRAIN_LAUNCHES, 4: TRAIN_LAUNCHES}
NVML = "libnvidia-ml.so.1"
# What the simulator says of CUDA's device 0, which is its board 1.
USUAL = {
    "Utilisation (%)": 90,
    "Memory used (MiB)": 400,
    "Power (W)": 210,
    "SM clock (MHz)": 1410,
    "SM clock limit (MHz)": 1410,
    "Memory clock (MHz)": 1593,
    "Throttle reasons": 0,
}


def pausing(before="", during=""):
    """It waits in the warm-up for a file named warm, and in step 3 for one named go."""
    pauses = f"in 2 {{ await warm }} in 3 {{ {during} await go }}"
    return script(f"{before} repeat 6 {{ {TRAIN_STEP} {pauses} }}")


def calls(job, function):
    return [board for _, name, board in job.sim_log("nvml") if name == function]


def await_readings(job, more):
    """Each reading asks for the limit once. It is not the last thing asked, so one more begins."""
    goal = len(calls(job, "nvmlDeviceGetMaxClockInfo")) + more + 1
    wait_for(lambda: len(calls(job, "nvmlDeviceGetMaxClockInfo")) >= goal)


def enter_window(job):
    (job.folder / "warm").touch()
    wait_for(lambda: len(job.sim_log("launch")) >= 3 * TRAIN_LAUNCHES)


def finish(job):
    (job.folder / "go").touch()
    return job.wait()


@pytest.fixture
def sampled(start):
    """Runs a job that has readings before its window, and that many more inside it."""

    def run_job(command=None, readings=2, **options):
        job = start(command or pausing(), **{**STEPS, **options})
        await_readings(job, 1)
        enter_window(job)
        await_readings(job, readings)
        return finish(job)

    return run_job


def last_values(trace, device=0):
    return {
        e["name"]: e["args"]["value"] for e in trace.slices("gpu_counter") if e["pid"] == device
    }


def values(trace, name, device=0):
    return [value for _, value in trace.counter(name, device)]


def assert_whole(job):
    assert job.window["complete"], job.stderr
    assert job.trace.passes == PASSES


def test_a_steady_counter_is_written_at_the_windows_two_ends_and_nowhere_else(sampled):
    job = sampled(readings=4)
    assert_whole(job)
    trace = job.trace
    assert last_values(trace) == USUAL
    first, last = trace.steps[3], trace.steps[4]
    for name, value in USUAL.items():
        (began, _), (ended, _) = trace.counter(name)
        assert values(trace, name) == [value, value]
        assert first["ts"] <= began <= trace.kernels[0]["ts"]
        assert ended >= last["ts"]


def test_each_change_is_written_once(start):
    job = start(pausing(during="await grow malloc 1 104857600 print grown"), **STEPS)
    await_readings(job, 1)
    enter_window(job)
    await_readings(job, 2)
    (job.folder / "grow").touch()
    wait_for(lambda: job.stdout)
    await_readings(job, 3)
    trace = finish(job).trace
    assert values(trace, "Memory used (MiB)") == [400, 500, 500]
    (malloc,) = (call for call in trace.calls if call["name"] == "cudaMalloc")
    assert malloc["ts"] < trace.counter("Memory used (MiB)")[1][0] < trace.steps[4]["ts"]


def test_a_throttle_reason_gets_a_track_in_words_once_it_occurs(start):
    # With no warm-up, every reading lies in the window. Bit 1 only says that the GPU is idle.
    command = script("repeat 3 { launch a sync in 1 { await go } }")
    job = start(command, RANGE="1", MARKER="sync", SIM_NVML_THROTTLE="1,1,4,0x24,0x20")
    await_readings(job, 6)
    trace = finish(job).trace
    assert values(trace, "Throttle reasons") == [1, 4, 0x24, 0x20, 0x20]
    assert values(trace, "Throttled: power cap") == [0, 1, 1, 0, 0]
    assert values(trace, "Throttled: heat") == [0, 1, 1, 1]
    assert len(last_values(trace)) == len(USUAL) + 2


def test_a_window_between_two_readings_has_a_value_of_each(start):
    job = start(pausing(), RANGE="3", MARKER="sync")
    (job.folder / "go").touch()
    await_readings(job, 1)
    (job.folder / "warm").touch()
    assert last_values(job.wait().trace) == USUAL


def test_counters_go_on_until_the_gpu_has_done_the_windows_work(start):
    command = script("repeat 4 { launch a_200000us in 1 { await warm } } sync")
    job = start(command, RANGE="2:4", MARKER="launch")
    await_readings(job, 1)
    (job.folder / "warm").touch()
    trace = job.wait().trace
    last = trace.kernels[-1]
    assert trace.counter("Power (W)")[-1][0] >= last["ts"] + last["dur"] - 1


@pytest.mark.parametrize(("first_board", "device"), [(0, 0), (0, 2), (1, 2), (2, 1)])
def test_only_the_gpu_in_use_is_read_and_it_is_found_by_uuid(sampled, first_board, device):
    job = sampled(pausing(f"device {device}"), SIM_DEVICES=3, SIM_FIRST_BOARD=first_board)
    board = (first_board + device) % 3
    assert {event["pid"] for event in job.trace.slices("gpu_counter", "kernel")} == {device}
    assert last_values(job.trace, device)["Power (W)"] == 200 + 10 * board
    assert {about for *_, about in job.sim_log("nvml")} == {"-", str(board)}


def test_a_gpu_that_joins_during_the_window_gets_its_own_counters(start):
    job = start(pausing(during="device 1 malloc 1 52428800 launch b device 0"), **STEPS)
    enter_window(job)
    wait_for(lambda: calls(job, "nvmlDeviceGetMaxClockInfo").count("0") >= 2)
    finish(job)
    assert last_values(job.trace) == USUAL
    assert last_values(job.trace, 1) == {**USUAL, "Power (W)": 200, "Memory used (MiB)": 450}


def test_a_mig_instance_has_its_own_memory_and_its_boards_clocks(sampled):
    job = sampled(SIM_MIG=1)
    assert last_values(job.trace) == {n: v for n, v in USUAL.items() if n != "Utilisation (%)"}


def test_host_only_traces_have_counters_too(sampled):
    assert last_values(sampled(TOOL="host").trace) == USUAL


def test_an_unsupported_counter_is_asked_for_once_and_costs_no_other(sampled):
    job = sampled(SIM_NVML_FAIL="nvmlDeviceGetClockInfo:0:3")
    assert set(USUAL) - set(last_values(job.trace)) == {"SM clock (MHz)", "Memory clock (MHz)"}
    assert len(calls(job, "nvmlDeviceGetClockInfo")) == 2


def test_a_call_that_fails_once_is_tried_again(sampled):
    assert last_values(sampled(SIM_NVML_FAIL="nvmlDeviceGetUtilizationRates:1").trace) == USUAL


def simulator_without_nvml(folder):
    for name in ("libcuda.so.1", "libcudart.so.13", "libcupti.so.13"):
        shutil.copy(SIM / name, folder)
    return folder


def test_an_older_driver_is_read_through_its_older_functions(sampled, tmp_path):
    library = (SIM / NVML).read_bytes()
    for name in (b"CurrentClocksEventReasons", b"MemoryInfo_v2", b"FieldValues"):
        library = library.replace(name, name.lower())
    (tmp_path / NVML).write_bytes(library)
    job = sampled(env={"LD_LIBRARY_PATH": f"{tmp_path}:{SIM}"}, SIM_NVML_THROTTLE=1)
    assert last_values(job.trace) == {**USUAL, "Memory used (MiB)": 900, "Throttle reasons": 1}


def test_the_toolkits_stub_is_passed_over_for_the_library_beside_the_driver(sampled, tmp_path):
    (tmp_path / "stubs").mkdir()
    source = '#include <stdio.h>\nint nvmlInit_v2(void) { puts("WARNING"); return 9; }'
    (tmp_path / NVML).symlink_to(compile_library(tmp_path / "stubs/libnvidia-ml.so", source))
    job = sampled(env={"LD_LIBRARY_PATH": f"{tmp_path}:{SIM}"})
    assert job.stdout == ""
    assert last_values(job.trace) == USUAL


@pytest.mark.parametrize("fault", [None, "nvmlInit_v2:0:9", "nvmlDeviceGetHandleByUUID:0:6"])
def test_without_nvml_only_one_debug_line_says_so(start, tmp_path, fault):
    env = {} if fault else {"LD_LIBRARY_PATH": simulator_without_nvml(tmp_path)}
    job = start(pausing(), **STEPS, LOG="debug", SIM_NVML_FAIL=fault, env=env)
    wait_for(lambda: "no GPU counters" in job.stderr)
    enter_window(job)
    assert_whole(finish(job))
    assert job.stderr.count("no GPU counters") == 1
    assert job.trace.slices("gpu_counter") == []


@pytest.mark.parametrize(
    "function", ["nvmlInit_v2", "nvmlDeviceGetHandleByUUID", "nvmlDeviceGetClockInfo"]
)
def test_an_nvml_that_hangs_holds_up_neither_the_window_nor_the_exit(start, function):
    command = [*pausing(), "await", "end", "exit", "3"]
    job = start(command, **STEPS, SIM_NVML_DELAY=f"{function}:forever")
    wait_for(lambda: calls(job, function))
    enter_window(job)
    (job.folder / "go").touch()
    wait_for(lambda: job.ledger("window"))
    (job.folder / "end").touch()
    assert_whole(job.wait(status=3, timeout=9))
    assert job.trace.slices("gpu_counter") == []


def test_counters_end_where_nvml_stopped_answering(start):
    command = script("repeat 3 { launch a sync in 1 { await go sleep 1500 } }")
    job = start(
        command, RANGE="1:3", MARKER="sync", SIM_NVML_DELAY="nvmlDeviceGetClockInfo:forever:5"
    )
    wait_for(lambda: len(calls(job, "nvmlDeviceGetClockInfo")) == 5)
    trace = finish(job).trace
    assert trace.counter("Power (W)")[-1][0] < trace.steps[2]["ts"]


@pytest.mark.parametrize(
    "options",
    [
        {"COLLECT": "-gpu"},
        {"RANGE": "100"},
        {"RANGE": None, "WATCH": 1, "COLLECT": "-gpu"},
        {"RANGE": None, "WATCH": 1, "RANKS": 5},
        {"RANKS": 5},
        {"TOOL": "nsys"},
    ],
    ids=str,
)
def test_nvml_is_not_loaded_unless_a_window_wants_it(run, options):
    assert run(training(6, "sleep 10"), **{**STEPS, **options}).sim_log("nvml") == []


def test_nvml_is_not_loaded_before_warm_up_and_is_left_alone_between_windows(start):
    pauses = "in 6 { await warm } in 12 { await quiet sleep 700 launch from sleep 200 launch to }"
    job = start(training(20, pauses), RANGE="9,18", MARKER="kernel:embed")
    wait_for(lambda: len(job.steps) == 5)
    assert job.sim_log("nvml") == []
    (job.folder / "warm").touch()
    wait_for(lambda: ("cupti", "cuptiActivityDisable", "RUNTIME") in job.sim_log())
    wait_for(lambda: calls(job, "nvmlDeviceGetCurrentClocksEventReasons"))
    (job.folder / "quiet").touch()
    events = [subject for _, subject, _ in job.wait().sim_log()]
    assert "nvmlDeviceGetMaxClockInfo" not in events[events.index("from") : events.index("to")]
    assert events.count("nvmlInit_v2") == 1


def test_the_hosts_own_nvml_outlives_the_profile(start):
    job = start([HOSTS / "nvml_user", "throughout"], **WINDOW)
    await_readings(job, 1)
    (job.folder / "go").touch()
    wait_for(lambda: job.ledger("window"))
    (job.folder / "end").touch()
    assert last_values(job.wait().trace) == USUAL
    assert len(calls(job, "nvmlShutdown")) == 1


def test_a_host_may_shut_nvml_down_under_us(start):
    job = start([HOSTS / "nvml_user", "shuts-down-too-often"], **WINDOW)
    await_readings(job, 1)
    assert finish(job).window["complete"]
    assert job.trace.passes == WINDOW_KERNELS


def test_a_child_forked_during_a_reading_can_use_nvml(start):
    job = start([HOSTS / "nvml_user", "forks"], **WINDOW, SIM_NVML_DELAY="nvmlDeviceGetClockInfo:5")
    await_readings(job, 4)
    assert finish(job).window["complete"]
    assert len(calls(job, "nvmlDeviceGetCount_v2")) > 1


def test_a_recovered_trace_keeps_its_counters(start, stepprof):
    stall = "in 2 { await warm } in 4 { await go launch last_words await never }"
    job = start(training(9, stall), RANGE="3:9", MARKER="kernel:embed")
    await_readings(job, 1)
    enter_window(job)
    await_readings(job, 2)
    (job.folder / "go").touch()
    kill(await_stall(job))
    stepprof("recover", job.out)
    assert last_values(job.trace) == USUAL
