"""`stepprof report` on made-up ledgers: recounted, rotated, damaged or foreign."""

import json
import re

import pytest
from reports import (
    MS_NS,
    only_window,
    parsed,
    process_line,
    prose,
    step_line,
    step_times,
    write_ledger,
)


def test_a_recount_voids_earlier_steps_and_a_torn_line_spoils_no_other(stepprof, tmp_path):
    path = write_ledger(
        tmp_path / "run/rank0.node.7.jsonl",
        process_line(),
        *(step_line(n, 500) for n in range(1, 9)),
        {"type": "recount", "phase": "train", "why": "a longer loop"},
        {"type": "from the future"},
        *(step_line(n, ms) for n, ms in enumerate([10, 40, 20], 1)),
    )
    text = path.read_bytes() + b'{"type":"step","phase":"train","step":4,"dur_ns":9'
    for variant in (text, b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")):
        path.write_bytes(variant)
        series = step_times(stepprof, path.parent)
        assert (series["steps"], series["median_ns"], series["slowest_step"]) == (3, 20 * MS_NS, 2)
        assert "python train.py" in stepprof("report", path).stdout


def damage_notes(stepprof, folder):
    notes = parsed(stepprof("report", "--json", folder))["notes"]
    return [note for note in notes if "damaged" in note]


DAMAGED_LINES = {
    "NaN": b'{"type":"step","phase":"train","step":3,"dur_ns":NaN}\n',
    "torn": b'{"type":"step","phase":"train","step":3,"dur_ns":9\n',
    "no type": b'{"step":3}\n',
    "zeros before a whole line": bytes(99),
    "too long": b'{"type":"note","text":"' + b"x" * 9_000_000 + b'"}\n',
}


@pytest.mark.parametrize("damage", DAMAGED_LINES)
def test_a_damaged_ledger_line_is_named_and_the_rest_are_reported(stepprof, tmp_path, damage):
    steps = (step_line(n, 10) for n in (1, 2, 4))
    path = write_ledger(tmp_path / "run/rank0.node.7.jsonl", process_line(), *steps)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([*lines[:3], DAMAGED_LINES[damage], *lines[3:]]))
    assert step_times(stepprof, path.parent)["steps"] == 3
    (note,) = damage_notes(stepprof, path.parent)
    assert "1 damaged ledger line," in note and f"line 4 of {path}" in note
    assert "1 damaged ledger line" in prose(stepprof("report", path.parent))


def test_the_damage_of_many_ledgers_is_one_note_and_blank_lines_are_none(stepprof, tmp_path):
    paths = [
        write_ledger(tmp_path / f"run/rank{n}.node.7.jsonl", process_line(), step_line(1, 10))
        for n in range(3)
    ]
    for path in paths:
        path.write_bytes(b"\xef\xbb\xbf\r\n" + path.read_bytes() + b' \n{"type":"new"}\n')
    assert not damage_notes(stepprof, tmp_path / "run")
    for path in paths[1:]:
        path.write_bytes(path.read_bytes() + b'junk\n{"type":"st')
    (note,) = damage_notes(stepprof, tmp_path / "run")
    assert "4 damaged ledger lines" in note and f"line 6 of {paths[1]}" in note


def test_a_long_rotated_ledger_counts_each_step_once_in_a_bounded_report(stepprof, tmp_path):
    def rollup(last, total_ms):
        line = {"type": "rollup", "phase": "train", "first_step": 1, "last_step": last}
        times = {"dur_ns": total_ms * MS_NS, "min_dur_ns": 10 * MS_NS, "max_dur_ns": 20 * MS_NS}
        return {**line, "steps": last, **times}

    window = {"type": "window", "phase": "train", "first_step": 3, "last_step": 4, "trace": None}
    opening = [process_line(), {**window, "complete": True}]
    path = tmp_path / "run/rank0.node.7.jsonl"
    older = (step_line(n, 20) for n in range(1001, 3001))
    write_ledger(path.with_suffix(".jsonl.1"), *opening, rollup(1000, 10_000), *older)
    newer = (step_line(n, 900 if n == 4321 else 30) for n in range(3001, 6001))
    write_ledger(path, *opening, rollup(3000, 50_000), *newer)

    for _ in ("with the older part", "without it"):
        series = step_times(stepprof, path.parent)
        assert (series["steps"], series["processes"], series["slowest_step"]) == (6000, 1, 4321)
        assert series["mean_ns"] == (50_000 + 2999 * 30 + 900) * MS_NS // 6000
        points = series["points"]
        assert 100 < len(points) <= 513
        assert [p["first_step"] for p in points] == [1] + [p["last_step"] + 1 for p in points[:-1]]
        assert only_window(stepprof("report", "--json", path))["processes"] == 1
        path.with_suffix(".jsonl.1").unlink(missing_ok=True)


def test_a_window_unlike_the_run_and_the_cost_of_profiling_are_stated(stepprof, tmp_path):
    window = {"type": "window", "phase": "train", "first_step": 5, "last_step": 12, "trace": None}
    path = write_ledger(
        tmp_path / "run/rank0.node.7.jsonl",
        process_line(),
        *(step_line(n, 150 if 5 <= n <= 12 else 100) for n in range(1, 15)),
        {**window, "complete": True, "summary": {"step_ns": 150 * MS_NS}},
        {"type": "overhead", "before_ns": 100 * MS_NS, "during_ns": 150 * MS_NS},
    )
    text = prose(stepprof("report", path))
    assert "Not typical of the run, but 50% longer" in text and "100 ms in 5 others" in text
    assert re.search(r"Profiling cost \D+ 50.0 ms a step \(50%\)", text)
    assert "There is no trace" in text


@pytest.mark.parametrize(
    ("members", "last_ms", "typical"),
    [
        ({"first_step": 7, "summary": {"step_ns": 20 * MS_NS}}, 60, True),  # discrete
        ({"first_step": 7, "summary": {"step_ns": 480 * MS_NS}, "ended_by_exit": True}, 900, True),
        ({"first_step": 8, "summary": {"step_ns": 900 * MS_NS}, "ended_by_exit": True}, 900, False),
    ],
)
def test_only_steps_that_are_timed_alike_are_compared(
    stepprof, tmp_path, members, last_ms, typical
):
    path = write_ledger(
        tmp_path / "run/rank0.node.7.jsonl",
        process_line(),
        *(step_line(n, last_ms if n == 8 else 60) for n in range(1, 9)),
        {"type": "window", "phase": "train", "last_step": 8, "complete": True, **members},
    )
    said = only_window(stepprof("report", "--json", path))["typical"]
    assert said.startswith("Typical of the run: 60.0 ms") if typical else said is None


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "it is empty"),
        ('{"loss": 0.5}\n', "not a ledger"),
        (json.dumps(process_line(format=2)), "needs a newer stepprof"),
    ],
)
def test_a_file_that_is_no_ledger_is_refused_with_the_cause(stepprof, tmp_path, content, said):
    (tmp_path / "metrics.jsonl").write_text(content)
    job = stepprof("report", tmp_path / "metrics.jsonl", status=1)
    assert said in job.stderr and "metrics.jsonl" in job.stderr and job.stdout == ""
