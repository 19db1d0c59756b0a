"""What is left of a job's history once its ledger has rotated."""

import json
import random
import resource

import pytest
from harness import script, wait_for
from reports import process_line, prose, step_times, write_ledger

MS = 10**6
DAY = 86_400 * 10**9
BEGAN = 1_767_225_600 * 10**9  # 2026-01-01 00:00 UTC


def summed(kind, parts):
    slowest = max(parts, key=lambda part: part["max_dur_ns"])
    return {
        "type": kind,
        **{key: parts[0][key] for key in ("phase", "first_step", "start_ns")},
        "last_step": parts[-1]["last_step"],
        **{key: sum(p[key] for p in parts) for key in ("steps", "launches", "dur_ns", "sync_ns")},
        "min_dur_ns": min(part["min_dur_ns"] for part in parts),
        **{key: slowest[key] for key in ("max_dur_ns", "slowest_step")},
    }


def as_span(step, count=1):
    """Of `count` steps like this one."""
    return {
        **{key: step[key] for key in ("phase", "start_ns")},
        **dict.fromkeys(("first_step", "slowest_step"), step["step"]),
        **dict.fromkeys(("min_dur_ns", "max_dur_ns"), step["dur_ns"]),
        **{key: step[key] * count for key in ("launches", "dur_ns", "sync_ns")},
        "last_step": step["step"] + count - 1,
        "steps": count,
        "type": "span",
    }


def week(folder, pace, rank=0, width=32_768):
    """The ledger after a week of steps whose length in milliseconds is `pace(day)`."""
    spans, clock, number = [], BEGAN, 1

    def step():
        length = int(pace((clock - BEGAN) / DAY) * MS)
        times = {"start_ns": clock, "dur_ns": length, "sync_ns": 0, "launches": 9}
        return {"type": "step", "phase": "train", "step": number, **times}

    while clock < BEGAN + 7 * DAY:
        spans.append(as_span(step(), width - number % width))
        clock, number = clock + spans[-1]["dur_ns"], number + spans[-1]["steps"]
    steps = []
    for _ in range(1000):
        steps.append(step())
        clock, number = clock + steps[-1]["dur_ns"], number + 1
    path = folder / f"run/rank{rank}.node.7.jsonl"
    return write_ledger(path, process_line(rank), summed("rollup", spans), *spans, *steps)


def noisy(pace, by=0.03):
    chance = random.Random(1)
    return lambda day: pace(day) * chance.uniform(1 - by, 1 + by)


def is_seamless(spans):
    return [s["first_step"] for s in spans] == [1] + [s["last_step"] + 1 for s in spans[:-1]]


def test_the_report_says_that_a_week_long_job_became_slower_on_day_3(stepprof, tmp_path):
    for rank, width in enumerate([32_768, 16_384]):
        path = week(tmp_path, lambda day: 100 if day < 2.5 else 120, rank, width)
    text = prose(stepprof("report", path.parent))
    assert "(2 d 12 h into the run, at 2026-01-03 12:04 UTC), steps take 20% longer" in text
    assert "120 ms in place of 100 ms" in text
    assert "100 ms 100 ms 100 ms 2026-01-01 00:00" in text
    series = step_times(stepprof, path.parent)
    assert series["median_ns"] == 120 * MS
    assert is_seamless(series["points"])
    assert {p["last_step"] - p["first_step"] + 1 for p in series["points"][1:-1]} == {32_768}


@pytest.mark.parametrize(
    ("pace", "days"),
    [
        (lambda day: 100, []),
        (lambda day: 100 + 5 * (day > 3), []),
        (lambda day: 5000 if 3 < day < 3.05 else 100, []),
        (lambda day: 120 if 2 < day < 3 else 100, [2, 3]),
        (lambda day: 100 if day < 1 else 60 if day < 6 else 300, [1, 6]),
    ],
    ids=["steady", "slight", "one stall", "one bad day", "faster, then slower"],
)
def test_only_a_clear_and_lasting_change_of_pace_is_named(stepprof, tmp_path, pace, days):
    changes = step_times(stepprof, week(tmp_path, noisy(pace)))["changes"]
    assert [(c["start_ns"] - BEGAN) / DAY for c in changes] == pytest.approx(days, abs=0.15)
    for change, day in zip(changes, days):
        assert change["before_ns"] == pytest.approx(pace(day - 0.1) * MS, rel=0.03)
        assert change["after_ns"] == pytest.approx(pace(day + 0.1) * MS, rel=0.03)


def test_the_median_is_of_the_whole_run(stepprof, tmp_path):
    path = week(tmp_path, lambda day: 100 if day < 6 else 200)
    assert step_times(stepprof, path)["median_ns"] == 100 * MS


def test_with_a_span_missing_the_rollup_still_counts_every_step(stepprof, tmp_path):
    path = week(tmp_path, lambda day: 100)
    whole = step_times(stepprof, path)
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:50] + lines[51:]))
    series = step_times(stepprof, path)
    assert (series["steps"], series["mean_ns"]) == (whole["steps"], whole["mean_ns"])
    assert is_seamless(series["points"])


def test_after_several_rotations_the_spans_hold_every_step(run, stepprof):
    total = 400_000
    job = run(
        script(f"repeat {total // 1000} {{ repeat 1000 {{ launch a }} sleep 3 }}"),
        WATCH=1,
        RANGE="2",
        MARKER="launch",
        SIM_KERNEL_NS=100,
        env={"SIM_LOG": None},
        timeout=120,
    )
    spans = job.ledger("span")
    assert 128 < len(spans) <= 256 and is_seamless(spans)
    assert job.ledger("rollup") == [summed("rollup", spans)]
    width = spans[0]["last_step"] + 1
    assert {span["steps"] for span in spans[1:-1]} == {width}

    (older,) = job.out.rglob("*.jsonl.1")
    lines = [json.loads(line) for line in older.read_text().splitlines()]
    steps = {line["step"]: as_span(line) for line in lines if line["type"] == "step"}
    known = [span for span in spans if span["first_step"] in steps]
    assert 40 < len(known) < len(spans) / 2
    for span in known:
        numbers = range(span["first_step"], span["last_step"] + 1)
        assert span == summed("span", [steps[number] for number in numbers])

    (rollup,) = job.ledger("rollup")
    all_ns = rollup["dur_ns"] + sum(step["dur_ns"] for step in job.steps)
    for _ in ("with the older part", "without it"):
        series = step_times(stepprof, older.parent)
        assert (series["steps"], series["mean_ns"]) == (total, all_ns // total)
        assert len(series["points"]) > 128 and is_seamless(series["points"])
        older.unlink(missing_ok=True)
    assert stepprof("diff", older.parent, older.parent).stderr == ""
    assert stepprof("recover", older.parent).process.returncode == 0
    assert f" {total} " in stepprof("top", "--once", older.parent).stdout


def test_after_a_disk_was_full_for_long_the_ledger_goes_on_and_sums_up_the_gap(start, stepprof):
    many = "repeat 100 { repeat 1000 { launch a } sleep 3 }"
    command = script(f"{many} launch a await go repeat 50 {{ launch a }}")
    job = start(
        ["prlimit", "--fsize=2000:", *command],
        WATCH=1,
        MARKER="launch",
        SIM_KERNEL_NS=100,
        env={"SIM_LOG": None},
    )
    wait_for(lambda: "steps are only summed up" in job.stderr, timeout=120)
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, unlimited)
    wait_for(lambda: "the ledger is being written again" in job.stderr)
    (job.folder / "go").touch()
    job.wait()
    (older,) = job.out.rglob("*.jsonl.1")
    assert 8_000_000 < older.stat().st_size < 8_100_000
    assert job.steps[-1]["step"] == job.ledger("end")[0]["steps"] == 100_051
    series = step_times(stepprof, older.parent)
    assert series["steps"] == 100_051 and is_seamless(series["points"])
