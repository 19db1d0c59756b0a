"""Under WATCH the ledger has each GPU's utilisation and memory, at a low rate and at no risk."""

from harness import TRAIN_STEP, script, wait_for
from reports import parsed

WATCHED = {"WATCH": 1, "MARKER": "sync"}
SECOND = 10**9


def pausing(before=""):
    return script(f"{before} repeat 6 {{ {TRAIN_STEP} in 4 {{ await go }} }}")


def finish(job):
    (job.folder / "go").touch()
    return job.wait()


def readings(job):
    return sum(row[1] == "nvmlDeviceGetUtilizationRates" for row in job.sim_log("nvml"))


def test_a_line_is_written_when_a_figure_changes_and_cupti_is_never_loaded(start):
    job = start(pausing(), SIM_NVML_UTILISATION="30,30,30,75", **WATCHED)
    wait_for(lambda: any(line["utilisation"] == 75 for line in job.ledger("gpu")))
    lines = finish(job).ledger("gpu")
    assert {(line["device"], line["memory_mib"]) for line in lines} == {(0, 400)}
    assert (lines[0]["utilisation"], lines[-1]["utilisation"]) == (30, 75)
    assert len(lines) < readings(job)
    assert all(b["time_ns"] - a["time_ns"] >= 0.9 * SECOND for a, b in zip(lines, lines[1:]))
    assert abs(lines[0]["time_ns"] - job.steps[0]["start_ns"]) < 60 * SECOND
    assert job.ledger()[-1]["type"] == "end"
    assert job.sim_log("cupti") == []


def test_each_gpu_that_gets_work_has_its_lines(start):
    job = start(pausing("device 1 launch other device 0"), WATCH=1)
    wait_for(lambda: {line["device"] for line in job.ledger("gpu")} == {0, 1})
    finish(job)


def test_the_many_readings_of_a_window_make_few_lines_and_readers_pass_over_them(start, stepprof):
    changing = ",".join(str(number % 100) for number in range(400))
    job = start(pausing(), RANGE="3:6", SIM_NVML_UTILISATION=changing, **WATCHED)
    wait_for(lambda: readings(job) >= 30 and len(job.ledger("gpu")) >= 2)
    lines = finish(job).ledger("gpu")
    assert all(b["time_ns"] - a["time_ns"] >= 0.9 * SECOND for a, b in zip(lines, lines[1:]))
    assert job.trace.counter("Utilisation (%)")
    with_lines = parsed(stepprof("report", "--json", job.out))
    (ledger,) = job.out.rglob("*.jsonl")
    kept = [line for line in ledger.read_text().splitlines(True) if '"type":"gpu"' not in line]
    ledger.write_text("".join(kept))
    assert parsed(stepprof("report", "--json", job.out)) == with_lines


def test_without_watch_a_window_brings_no_line(start):
    job = start(pausing(), RANGE="3:6", MARKER="sync")
    wait_for(lambda: readings(job) >= 5)
    assert finish(job).ledger("gpu") == []


def test_a_figure_that_the_gpu_lacks_is_left_out(start):
    job = start(pausing(), SIM_MIG=1, **WATCHED)
    line = wait_for(lambda: job.ledger("gpu"))[0]
    assert "memory_mib" in line and "utilisation" not in line
    finish(job)


def test_an_nvml_that_hangs_holds_up_neither_the_steps_nor_their_lines(start):
    job = start(pausing(), SIM_NVML_DELAY="nvmlInit_v2:forever", **WATCHED)
    wait_for(lambda: ("nvml", "load", "-") in job.sim_log() and len(job.steps) >= 3)
    assert len(finish(job).steps) == 6
    assert job.ledger("gpu") == []
