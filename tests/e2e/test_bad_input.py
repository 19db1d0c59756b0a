"""Whatever is wrong, the user gets one clear message and the host finishes untouched."""

import resource
import shutil

import pytest
from harness import SIM, TRAIN_LAUNCHES, TRAIN_STEP, script, training, wait_for

HOST = script(f"repeat 8 {{ push step {TRAIN_STEP} pop }} print done exit 7")


@pytest.fixture
def fail(run):
    def run_host(**options):
        job = run(HOST, status=7, **options)
        assert job.stdout == "done\n"
        assert len(job.sim_log("launch")) == 8 * TRAIN_LAUNCHES
        return job

    return run_host


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("RANGE", v) for v in ("5:3", "3:3", "0:2", "a:b", "3-5", "9" * 30, "1," * 60000)),
        ("MARKER", "kernel"),
        ("EVERY", "0"),
        ("WARMUP", "-1"),
        ("SCHEDULE", "wait=1"),
        ("TOOL", "nvprof"),
        ("COLLECT", "+everything"),
        ("DETACH", "maybe"),
        ("MAX_MB", "lots"),
        ("RUN", "../elsewhere"),
        ("LOG", "loud"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_setting_is_named_with_its_value_and_an_example(fail, name, value):
    job = fail(**{"WATCH": "1", name: value})
    (message,) = job.messages
    assert message.startswith(f"PROFILE_STEP_{name}={value[:30]}")
    assert message.count(f"PROFILE_STEP_{name}=") == 2
    assert len(message) < 400
    assert not job.out.exists()
    assert job.sim_log("cupti") == []


def test_a_misspelt_name_gets_a_suggestion(fail):
    (message,) = fail(RNAGE="3:5").messages
    assert "PROFILE_STEP_RNAGE" in message
    assert "Did you mean PROFILE_STEP_RANGE?" in message


def test_a_misspelt_extra_does_not_stop_the_capture(fail):
    job = fail(RANGE="3:5", WARMPU="2")
    assert "Did you mean PROFILE_STEP_WARMUP?" in job.messages[0]
    assert job.window["complete"]


def test_clutter_around_values_does_not_matter(fail):
    job = fail(RANGE='" 3 : 5 "\r', MARKER="'SYNC:Device'", WATCH="")
    assert list(job.traces) == ["loop-3-4"]


def test_a_program_that_makes_no_cuda_call_hears_nothing(run):
    assert run(script("print hello"), RANGE="5:3").stderr == ""


@pytest.mark.parametrize("log", ["info", "quiet"])
@pytest.mark.parametrize("folder", ["/proc/stepprof", "/dev/null/x"])
def test_an_unwritable_folder(fail, folder, log):
    (message,) = fail(RANGE="3:5", OUTPUT=folder, LOG=log).messages
    assert folder in message
    assert "PROFILE_STEP_OUTPUT" in message


def test_a_disk_that_fills_leaves_no_broken_file_under_a_final_name(start, tmp_path):
    gate = tmp_path / "gate"
    job = start(
        training(400, f"in 1 {{ await {gate} }}"),
        RANGE="2:390",
        MARKER="sync",
        env={"SIM_LOG": None},
    )
    wait_for(lambda: job.files)
    resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    gate.touch()
    job.wait()
    assert job.traces == {}
    assert (job.window["trace"], job.window["complete"]) == (None, False)
    assert "could not be written" in job.messages[-1]


def test_a_range_that_is_never_reached(fail):
    job = fail(RANGE="50:60")
    (message,) = job.messages
    assert "50:60 was not reached" in message
    assert "8 steps ran" in message
    assert [note["text"] for note in job.ledger("note")] == [message]
    assert job.ledger("end")[0]["steps"] == 8
    assert job.traces == {}


@pytest.mark.parametrize(
    ("marker", "seen"),
    [("kernel:adam*", "embed, matmul, relu"), ("nvtx:fit", "step"), ("graph", "")],
)
def test_a_marker_that_never_matches_lists_what_was_seen(fail, marker, seen):
    (message,) = fail(RANGE="3:5", MARKER=marker).messages
    assert "never matched" in message
    assert seen in message.partition("Names seen")[2]


def test_a_program_with_no_loop_is_told_about_markers(run):
    job = run(script("launch a launch b launch c sync"), RANGE="3:5")
    (message,) = job.messages
    assert "PROFILE_STEP_MARKER" in message
    assert job.files == list(job.out.rglob("*.jsonl"))


def assert_host_only(job, cause):
    assert sum(cause in message for message in job.messages) == 1
    assert cause in job.window["why"]
    assert job.window["summary"]["host_only"]
    assert (job.window["complete"], job.window["lost"]) == (False, 2 * TRAIN_LAUNCHES)
    assert job.trace.kernels == []
    launches = [call["args"] for call in job.trace.calls if call["name"] == "cuLaunchKernel"]
    assert [args["grid"][0] for args in launches] == [3] * TRAIN_LAUNCHES + [4] * TRAIN_LAUNCHES
    assert launches[0]["kernel"] == "embed"
    assert sum(call["name"] == "cuCtxSynchronize" for call in job.trace.calls) == 2


def test_a_missing_cupti_gives_a_host_only_trace(fail, tmp_path):
    assert_host_only(fail(RANGE="3:5", CUPTI=tmp_path), "libcupti.so.13 was not found")


def test_a_cupti_that_is_no_library(fail, tmp_path):
    (tmp_path / "libcupti.so.13").write_text("not a library")
    assert_host_only(fail(RANGE="3:5", CUPTI=tmp_path), "would not load")


def test_a_library_that_is_no_cupti(fail):
    assert_host_only(fail(RANGE="3:5", CUPTI=SIM / "libcudart.so.13"), "has no cupti")


def test_a_chosen_cupti_is_used(fail, tmp_path):
    shutil.copy(SIM / "libcupti.so.13", tmp_path)
    job = fail(RANGE="3:5", CUPTI=tmp_path, LOG="debug")
    assert f"from {tmp_path}/" in job.stderr
    assert job.window["complete"]


@pytest.mark.parametrize(
    "call",
    [
        "cuptiGetVersion",
        "cuptiSubscribe",
        "cuptiSetThreadIdType",
        "cuptiActivityRegisterCallbacks",
        "cuptiActivityEnable:1",
        "cuptiActivityEnable:4",
    ],
)
def test_a_failing_cupti_gives_a_host_only_trace(fail, call):
    job = fail(RANGE="3:5", SIM_CUPTI_FAIL=call)
    assert_host_only(job, call.split(":")[0])
    assert ("cupti", "exit", "-") in job.sim_log() or "Enable" not in call


@pytest.mark.parametrize(
    ("control", "counter"),
    [
        ("SIM_CUPTI_UNTIMED", "untimed"),
        ("SIM_CUPTI_REVERSED", "untimed"),
        ("SIM_CUPTI_DROP", "dropped"),
    ],
)
def test_lost_records_are_counted(run, control, counter):
    program = script("repeat 10 { repeat 100 { launch a } sync }")
    job = run(program, RANGE="1:", MARKER="sync", **{control: 10})
    assert len(job.trace.kernels) == 900
    assert (job.window["complete"], job.window["lost"]) == (False, 100)
    assert job.window["summary"][counter] == 100
    assert "900 of 1000 launches recorded" in job.stderr
    assert "busy at least" in job.stderr


def test_a_flush_that_fails_is_never_a_complete_trace(fail):
    job = fail(RANGE="3:5", SIM_CUPTI_FAIL="cuptiActivityFlushAll")
    assert "cuptiActivityFlushAll" in job.stderr
    assert (job.window["complete"], job.window["lost"]) == (False, 2 * TRAIN_LAUNCHES)


def test_a_flush_that_never_returns_holds_up_only_the_exit(fail):
    job = fail(RANGE="3:5", SIM_CUPTI_DELAY="cuptiActivityFlushAll:forever")
    assert not job.window["complete"]
    assert "never returned" in job.stderr


def test_cupti_is_found_in_a_folder_whose_name_looks_like_a_glob(run, tmp_path):
    folder = tmp_path / "cuda[13]"
    folder.symlink_to(SIM)
    assert run(training(5), RANGE="3", CUPTI=folder).window["complete"]
