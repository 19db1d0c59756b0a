"""However much a program does, and whatever the disk does, no step waits and memory is capped."""

import gzip
import json
import re
import sys
import time
from pathlib import Path

import pytest
from harness import LIBRARY, script, wait_for
from hosts import HOSTS
from interpreters import BRIDGE, SCRIPTS
from watched import FOREVER, place, request_text

MB = 1 << 20
IN_A_WINDOW = 128 * MB
OUTSIDE = 4 * MB
FAST = {"SIM_LOG": None, "SIM_KERNEL_NS": 100}


def status(job, field):
    text = Path(f"/proc/{job.process.pid}/status").read_text()
    number, unit = re.search(rf"^{field}:\s+(\d+)( kB)?", text, re.MULTILINE).groups()
    return int(number) * (1024 if unit else 1)


def all_steps_made(job):
    """What flood.c measured."""
    wait_for(lambda: job.stdout.endswith("\n") or job.process.poll() is not None, timeout=120)
    return json.loads(job.stdout)


def let_go(job):
    (job.folder / "gate").touch()
    return job.wait(timeout=120)


@pytest.fixture
def flood(start):
    def start_flood(*arguments, disk=None, **options):
        command = [HOSTS / "flood", *arguments]
        if disk:
            command = ["sh", "-c", f': >{disk}; exec "$@"', "sh", *command]
            options["preload"] = f"{LIBRARY} {HOSTS / 'libbad_disk.so'}"
        return start(command, **{"MARKER": "kernel:step", **FAST, **options})

    return start_flood


@pytest.fixture
def own_peak(flood):
    """The most memory that the program and the simulator need without us."""

    def measure(*arguments):
        job = flood(*arguments, preload=None)
        all_steps_made(job)
        return status(job, "VmHWM")

    return measure


def written(job):
    wait_for(lambda: job.ledger("window"), timeout=120)
    return job.window


def test_a_window_of_two_million_records_closes_with_no_work_on_the_launching_thread(
    flood, own_peak
):
    job = flood("launches", 15_000, 100, RANGE="3:10003", MAX_MB=2000)
    # A step takes about 0.1 ms of CPU time, and writing the window takes seconds.
    assert all_steps_made(job)["longest_step_cpu_ns"] < 100_000_000
    assert written(job)["summary"]["launches"] == 1_000_000
    assert status(job, "VmHWM") - own_peak("launches", 1, 1) < IN_A_WINDOW


@pytest.mark.parametrize(("kind", "steps"), [("launches", 1000), ("marks", 300)])
def test_while_writes_block_steps_go_on_memory_is_capped_and_the_loss_is_stated(
    flood, own_peak, kind, steps
):
    job = flood(kind, steps + 3, 1000, disk="stalled", RANGE=f"3:{steps + 3}")
    all_steps_made(job)
    wait_for((job.folder / "blocked").exists)
    (job.folder / "stalled").unlink()
    window = written(job)
    own = own_peak(kind, 1, 1)
    assert status(job, "VmHWM") - own < IN_A_WINDOW
    # The names of marks go back to the program's own heap, which need not shrink.
    wait_for(lambda: kind == "marks" or status(job, "VmRSS") - own < 24 * MB)
    assert not window["complete"]
    assert window["summary"]["dropped"] > 0
    assert f"{window['summary']['dropped']} records dropped" in let_go(job).stderr


def test_written_plus_dropped_equals_produced(flood):
    # Under TOOL=host each launch and each sync is one record.
    job = flood("launches", 1000, 1000, disk="stalled", RANGE="1:", TOOL="host")
    all_steps_made(job)
    (job.folder / "stalled").unlink()
    lost = let_go(job).window["lost"]
    (path,) = job.out.rglob("*.gz")
    with gzip.open(path) as lines:
        calls = sum(b'"cat":"cuda_driver"' in line for line in lines)
    assert lost > 0
    assert calls + lost == 1000 * 1001


def test_steps_that_outrun_a_blocked_disk_end_the_window(flood, own_peak):
    job = flood("launches", 1000, 1000, disk="stalled", RANGE="3:", MARKER="launch")
    all_steps_made(job)
    assert status(job, "VmHWM") - own_peak("launches", 1, 1) < IN_A_WINDOW
    (job.folder / "stalled").unlink()
    assert "steps came faster than they could be written" in let_go(job).stderr


def test_on_a_full_disk_steps_go_on_and_the_loss_is_stated(flood, own_peak):
    job = flood("launches", 303, 1000, disk="full", RANGE="3:303")
    all_steps_made(job)
    wait_for(lambda: re.search("steps 3.* could not be written.*No space left", job.stderr), 120)
    assert status(job, "VmHWM") - own_peak("launches", 1, 1) < IN_A_WINDOW
    assert let_go(job).traces == {}


def test_ten_million_records_under_a_cap_of_100_mb(flood):
    job = flood("launches", 5002, 1000, RANGE="3:", MAX_MB=100)
    all_steps_made(job)
    trace = let_go(job).trace
    assert 99_000_000 < len(trace.text) <= 100_000_000
    cut = int(re.search(r"MAX_MB cut it in step (\d+)", trace.document["stepprof"]["why"])[1])
    assert 3 < cut <= max(trace.steps) < 5002
    assert f"cut it in step {cut}" in job.stderr


def test_a_thousand_windows_leave_memory_threads_and_descriptors_flat(start):
    pauses = "in 32 { await tenth heap } in 3002 { await last heap }"
    job = start(
        script(f"repeat 3006 {{ repeat 20 {{ launch a }} sync sleep 4 {pauses} }}"),
        RANGE=",".join(map(str, range(3, 3006, 3))),
        MARKER="sync",
        WARMUP=0,
        **FAST,
    )

    def after(windows, gate):
        wait_for(lambda: job.stderr.count("launches recorded") == windows, timeout=120)
        descriptors = list(Path(f"/proc/{job.process.pid}/fd").iterdir())
        found = status(job, "Threads"), len(descriptors)
        (job.folder / gate).touch()
        return found

    first, last = after(10, "tenth"), after(1000, "last")
    job.wait()
    # What the allocator keeps for reuse depends on how many windows were ever unwritten at once.
    heap = list(map(int, re.findall(r"Total.*\n.*\nin use bytes += +(\d+)", job.stderr)))
    assert heap[1] - heap[0] < 2 * MB
    assert last[0] == first[0]
    assert last[1] <= first[1] + 1  # one may be open for a moment
    assert [window["lost"] for window in job.ledger("window")] == [0] * 1001


@pytest.mark.parametrize("marker", ["auto", "kernel:step"])
@pytest.mark.parametrize(
    ("kind", "calls"), [("launches", 1000), ("marks", 100), ("streams", 50), ("threads", 5)]
)
def test_outside_a_window_a_long_job_costs_under_4_mb(flood, own_peak, kind, calls, marker):
    job = flood(kind, 1000, calls, RANGE="100000000", MARKER=marker)
    all_steps_made(job)
    assert status(job, "VmHWM") - own_peak(kind, 1000, calls) < OUTSIDE


def test_a_prologue_too_long_to_hold_while_the_loop_is_unknown(start, own_peak):
    prologue = f"repeat 500000 {{ upload }} repeat 150000 {{ mark {'x' * 1000} }}"
    job = start(script(f"{prologue} print 0 await gate"), RANGE="3:5", **FAST)
    all_steps_made(job)
    assert status(job, "VmHWM") - own_peak("launches", 1, 1) < IN_A_WINDOW


def test_a_new_stream_and_event_for_every_kernel(flood, own_peak):
    job = flood("streams", 103, 500, RANGE="3:103")
    assert written(job)["summary"]["launches"] == 50_000
    assert status(job, "VmHWM") - own_peak("streams", 103, 500) < IN_A_WINDOW


def test_names_without_end_stop_being_kept(flood, own_peak):
    job = flood("registered-names", 200, 1000, RANGE="100000000")
    all_steps_made(job)
    assert status(job, "VmHWM") - own_peak("registered-names", 1, 1) < 72 * MB


def test_a_long_watch_with_many_captures_stays_flat(start):
    command = script(f"repeat {FOREVER} {{ repeat 100 {{ launch a }} sync sleep 1 }}")
    job = start(command, WATCH=1, RUN="run", MARKER="launch", **FAST)
    run = job.out / "run"
    job.request = run / "capture.request"
    wait_for(lambda: list(run.glob("*.jsonl")))

    def capture_and_measure(numbers, steps):
        for number in numbers:
            place(job, request_text(time.time_ns(), number, 1, "timed", 20))
            wait_for(lambda number=number: list(run.glob(f"timed-{number}-{number}/*.gz")))
        wait_for(lambda: rolled_up() >= steps, timeout=120)
        # A poll or a rotation has a few descriptors open for a moment.
        descriptors = Path(f"/proc/{job.process.pid}/fd")
        fewest = min(time.sleep(0.02) or len(list(descriptors.iterdir())) for _ in range(20))
        return status(job, "RssAnon"), status(job, "Threads"), fewest

    def rolled_up():
        try:
            with open(next(run.glob("*.jsonl")), "rb") as ledger:
                found = re.search(rb'"type":"rollup"[^\n]*"steps":(\d+)', ledger.read(MB))
        except (FileNotFoundError, StopIteration):  # in mid-rotation
            return 0
        return int(found[1]) if found else 0

    memory, *counts = capture_and_measure(range(1, 9), 100_000)
    later_memory, *later_counts = capture_and_measure(range(9, 41), 500_000)
    assert later_counts == counts and later_memory - memory < OUTSIDE
    job.stop()
    sizes = [path.stat().st_size for path in run.glob("*.jsonl*")]
    assert len(sizes) <= 2 and max(sizes) < 16_100_000


def epochs_of(step, epochs, steps):
    """As python/epochs.py."""
    gates = (
        f"in {epochs // 4} {{ print early await early }} in {epochs} {{ print late await late }}"
    )
    helper = "thread { launch helper } join"
    return script(f"repeat {epochs} {{ repeat {steps} {{ {step} }} {helper} sleep 2 {gates} }}")


def last_step(job):
    """Its number. The ledger is too long to parse again and again."""
    try:
        (path,) = job.out.rglob("*.jsonl")
        with open(path, "rb") as ledger:
            ledger.seek(max(0, path.stat().st_size - 65536))
            return int(re.findall(rb'"(?:last_)?step":(\d+),', ledger.read())[-1])
    except (FileNotFoundError, IndexError, ValueError):  # in mid-rotation
        return 0


@pytest.mark.parametrize("marker", ["auto", "nvtx:step", "pytorch"])
def test_a_million_steps_leave_memory_flat_and_the_ledger_bounded(start, marker):
    epochs, steps = 1000, 1000
    settings = {"SLOW": "600s", **FAST}  # all that WATCH and SLOW keep, but no capture
    if marker == "pytorch":
        command = [sys.executable, "-B", SCRIPTS / "epochs.py", "/site", 100, 0, epochs, steps]
        job = start(command, preload=f"{LIBRARY} {BRIDGE}", **settings)
    else:
        step = "push step upload launch gemm launch relu_backward launch sgd_update sync pop"
        job = start(epochs_of(step, epochs, steps), MARKER=marker, **settings)

    def memory_at(gate, count):
        wait_for(lambda: gate in job.stdout and last_step(job) >= count - 10, timeout=120)
        found = min(time.sleep(0.05) or status(job, "RssAnon") for _ in range(4))
        (job.folder / gate).touch()
        return found

    early, late = memory_at("early", epochs * steps // 4), memory_at("late", epochs * steps)
    job.wait()
    assert late - early < MB
    sizes = [path.stat().st_size for path in job.out.rglob("*.jsonl*")]
    assert len(sizes) == 2 and max(sizes) < 16_100_000
    assert job.ledger("end")[0]["steps"] == epochs * steps


def test_slow_steps_without_end_leave_memory_flat(start):
    step = "repeat 100 { launch a } sync sleep 2"
    gates = "in 300 { await early heap } in 1300 { await late heap }"
    command = script(f"repeat 1300 {{ {step} {gates} }}")
    job = start(command, SLOW="1ms", QUOTA_MB=1, MARKER="sync", TOOL="host", **FAST)
    for gate, steps in [("early", 290), ("late", 1290)]:
        wait_for(lambda steps=steps: last_step(job) >= steps, timeout=120)
        (job.folder / gate).touch()
    job.wait()
    heap = list(map(int, re.findall(r"Total.*\n.*\nin use bytes += +(\d+)", job.stderr)))
    assert len(job.ledger("slow")) > 200 and heap[1] - heap[0] < 2 * MB
