"""The ledger, and where the files go."""

import contextlib
import json
import re
import socket
import time
from pathlib import Path

from harness import TRAIN_LAUNCHES, script, training, wait_for


def test_it_opens_with_the_process_and_closes_with_the_end(run):
    job = run(training(6), RANGE=" 3:5 ", RUN="trial", env={"SECRET": "hunter2"})
    process, *_, end = job.ledger()
    stem = f"rank0.{socket.gethostname()}.{job.process.pid}"
    assert [str(path.relative_to(job.out)) for path in job.files] == [
        f"trial/{stem}.jsonl",
        f"trial/train-3-4/{stem}.pt.trace.json.gz",
    ]
    assert abs(process.pop("started_ns") - job.steps[0]["start_ns"]) < 60e9
    assert process | {"version": "", "command": ""} == {
        "type": "process",
        "format": 1,
        "version": "",
        "host": socket.gethostname(),
        "pid": job.process.pid,
        "rank": 0,
        "command": "",
        "settings": {"RANGE": "3:5", "RUN": "trial"},
    }
    assert "script repeat 6" in process["command"]
    assert (end["type"], end["steps"]) == ("end", 6)
    assert job.window["trace"] == f"train-3-4/{stem}.pt.trace.json.gz"
    assert "hunter2" not in job.files[0].read_text()


def test_steps_tile_time_and_launches(run):
    before = time.time_ns()
    steps = run(
        script("repeat 5 { launch a launch b_20000us sync sleep 10 }"), WATCH=1, MARKER="sync"
    ).steps
    assert before < steps[0]["start_ns"] < time.time_ns()
    for step, following in zip(steps, steps[1:]):
        assert step["start_ns"] + step["dur_ns"] == following["start_ns"]
        assert step["first_launch"] + step["launches"] == following["first_launch"]
    assert len(steps) == 5
    assert all(0 < step["sync_ns"] <= step["dur_ns"] - 10_000_000 for step in steps)


def test_every_message_is_a_note_even_when_quiet(run):
    loud = run(training(6), RANGE="3:5")
    assert "\n".join(note["text"] for note in loud.ledger("note")).splitlines() == loud.messages
    quiet = run(training(6), RANGE="3:5", LOG="quiet")
    assert quiet.stderr == ""
    assert len(quiet.ledger("note")) == len(loud.ledger("note"))


def test_lines_appear_while_the_job_runs(start, tmp_path):
    job = start(training(9, f"in 6 {{ await {tmp_path}/never }}"), WATCH=1, MARKER="sync")
    wait_for(lambda: len(job.steps) == 5)
    assert job.process.poll() is None


def test_without_watch_it_ends_soon_after_the_last_window_and_so_do_our_threads(start):
    job = start(training(1000000, "sleep 2"), RANGE="10:12", MARKER="sync")
    assert wait_for(lambda: job.ledger("end"))[0]["why"] == "the last window was written"
    assert 11 < len(job.steps) <= 20
    (overhead,) = job.ledger("overhead")
    assert all(overhead[f"{period}_ns"] >= 2_000_000 for period in ("before", "during", "after"))

    def our_threads():
        names = []
        for path in Path(f"/proc/{job.process.pid}/task").glob("*/comm"):
            with contextlib.suppress(OSError):  # the thread has just ended
                names.append(path.read_text())
        return [name for name in names if name.startswith("stepprof")]

    wait_for(lambda: not our_threads())
    assert job.process.poll() is None


def test_with_watch_it_covers_the_whole_job(run):
    steps = run(training(300), RANGE="3:5", WATCH="yes").steps
    assert [(s["step"], s["launches"]) for s in steps] == [
        (n, TRAIN_LAUNCHES) for n in range(1, 301)
    ]


def test_a_job_that_stays_slower_is_told_about_detach(run):
    step = "launch a sync"
    job = run(
        script(f"repeat 9 {{ {step} }} repeat 25 {{ {step} sleep 40 }}"), RANGE="9", MARKER="sync"
    )
    assert "PROFILE_STEP_DETACH=always" in job.messages[-1]


def test_at_16_mb_it_rotates_and_keeps_what_matters(run):
    total = 160_000
    job = run(
        script(f"repeat {total // 1000} {{ repeat 1000 {{ launch a }} sleep 5 }}"),
        WATCH=1,
        RANGE="2",
        MARKER="launch",
        SIM_KERNEL_NS=100,
        env={"SIM_LOG": None},
    )
    (older,) = job.out.rglob("*.jsonl.1")
    assert 16_000_000 <= older.stat().st_size < 16_001_000
    lines = job.ledger()
    (rollup,) = job.ledger("rollup")
    assert lines[0] == json.loads(older.read_text().partition("\n")[0])
    assert job.window["first_step"] == 2
    assert (rollup["first_step"], rollup["steps"]) == (1, rollup["last_step"])
    assert [step["step"] for step in job.steps] == list(range(rollup["last_step"] + 1, total + 1))


def test_only_the_latest_windows_keep_their_analysis_through_a_rotation(run):
    job = run(
        script("repeat 20 { launch a sleep 20 } repeat 160 { repeat 1000 { launch a } sleep 5 }"),
        WATCH=1,
        RANGE=",".join(map(str, range(2, 12))),
        MARKER="launch",
        SIM_KERNEL_NS=100,
        env={"SIM_LOG": None},
    )
    assert list(job.out.rglob("*.jsonl.1"))
    windows = job.ledger("window")
    assert [window["first_step"] for window in windows] == list(range(2, 12))
    assert all(window["trace"] for window in windows)
    assert ["analysis" in window for window in windows] == [False] * 2 + [True] * 8


def test_the_rank_is_read_at_the_first_launch(run):
    job = run(script("upload sync sleep 150 setenv RANK=3 launch a sync"), RANGE="1", MARKER="sync")
    assert job.ledger("process")[0]["rank"] == 3
    assert all(path.name.startswith("rank3.") for path in job.files)


def test_the_run_is_named_for_its_start_or_its_slurm_step(run):
    now = [time.strftime("%Y%m%d-%H%M%S", time.gmtime())]
    (folder,) = run(training(1), WATCH=1).out.iterdir()
    now.append(time.strftime("%Y%m%d-%H%M%S", time.gmtime()))
    assert re.fullmatch(r"\d{8}-\d{6}", folder.name)
    assert now[0] <= folder.name <= now[1]
    slurm = run(training(1), WATCH=1, env={"SLURM_JOB_ID": 41, "SLURM_STEP_ID": 2})
    assert [path.name for path in slurm.out.iterdir()] == ["slurm-41.2"]


def test_a_relative_folder_is_created_where_the_program_started(run, tmp_path):
    job = run(
        script(f"chdir {tmp_path} launch a"),
        RANGE="1",
        MARKER="launch",
        env={"PROFILE_STEP_OUTPUT": "a/b c"},
    )
    assert len(list((job.folder / "a/b c").rglob("*.pt.trace.json.gz"))) == 1
