"""stepprof recover on files that are cut, damaged or foreign."""

import gzip
import os
import re
import subprocess

import pytest
from commands import STEPPROF
from harness import Trace, training
from killed import contents, partial_files, slices_in, text_of
from left_behind import HOST, work_in


def recover_each(left, tmp_path, files):
    """Returns the trace that each gives, or None, and the partial files that are left."""
    for index, data in enumerate(files):
        (tmp_path / f"many/{index}").mkdir(parents=True)
        (tmp_path / f"many/{index}" / left.partial.name).write_bytes(data)
    result = subprocess.run(
        [STEPPROF, "recover", tmp_path / "many"], capture_output=True, timeout=300
    )
    assert result.returncode in (0, 1), result.stderr
    assert not list(tmp_path.rglob("*.recovering"))
    for index in range(len(files)):
        paths = list(tmp_path.glob(f"many/{index}/*/*.gz"))
        yield Trace(*paths) if paths else None, partial_files(tmp_path / f"many/{index}")


def test_a_cut_anywhere_keeps_every_whole_event(left, tmp_path):
    data = left.partial.read_bytes()
    files = [data[:length] for length in [*range(0, len(data), 7), len(data) - 1]]
    for cut, (trace, kept) in zip(files, recover_each(left, tmp_path, files), strict=True):
        expected = slices_in(text_of(cut))
        assert (work_in(trace) if trace else []) == expected
        assert [path.read_bytes() for path in kept] == ([] if expected else [cut])


def test_a_zero_filled_part_adds_no_event_and_the_file_is_kept(left, tmp_path):
    data = left.partial.read_bytes()
    cuts = [data[:length] for length in [*range(len(data) // 2, len(data), 23), len(data)]]
    pairs = [(cut, cut + tail) for cut in cuts for tail in (bytes(4096), bytes(512) + data[-200:])]
    results = list(recover_each(left, tmp_path, [damaged for _, damaged in pairs]))
    for (cut, damaged), (trace, kept) in zip(pairs, results, strict=True):
        sound = slices_in(text_of(cut))
        assert work_in(trace) == sound[: len(work_in(trace))]
        assert len(work_in(trace)) >= len(slices_in(text_of(cut.rstrip(b"\0"))))
        assert "damaged" in trace.document["stepprof"]["why"]
        assert [path.read_bytes() for path in kept] == [damaged]


@pytest.fixture
def finished(run):
    """A whole trace, back under its partial name. Returns its job, its text and that file."""
    job = run(training(6), RANGE="3:5", MARKER="sync", RUN="trial")
    trace = job.trace
    (ledger,) = job.out.rglob("*.jsonl")
    partial = trace.path.rename(ledger.with_suffix(".loop-3.pt.trace.json.gz.partial"))
    return job, trace.text, partial


def test_a_whole_file_that_missed_its_rename_stays_complete(finished, stepprof):
    job, text, partial = finished
    (ledger,) = job.out.rglob("*.jsonl")
    window = job.window
    ledger.write_text(re.sub(r'\{"type":"window".*\n', "", ledger.read_text()))
    stepprof("recover", partial)
    assert job.traces["loop-3-4"].text == text
    assert window.items() <= job.window.items()
    assert not partial.exists()


def test_one_that_died_in_mid_rename_is_not_doubled(finished, stepprof):
    job, _, partial = finished
    os.link(partial, job.out / "trial" / job.window["trace"])
    assert "had already recovered" in stepprof("recover", partial).stderr
    assert len(job.files) == 2
    assert job.window["complete"]


def test_one_cut_among_its_step_slices_gets_each_once(finished, stepprof):
    job, text, partial = finished
    partial.write_bytes(gzip.compress(text[: text.index(b"ProfilerStep#5")])[:-8])
    stepprof("recover", partial)
    names = [event["name"] for event in job.trace.slices("user_annotation")]
    assert names == ["ProfilerStep#3", "ProfilerStep#4", "ProfilerStep#5"]


def test_a_wrong_checksum_is_not_called_complete(finished, stepprof):
    job, _, partial = finished
    data = bytearray(partial.read_bytes())
    data[-6] ^= 1
    partial.write_bytes(data)
    stepprof("recover", partial)
    assert "checksum" in job.trace.document["stepprof"]["why"]
    assert partial.exists()


def test_an_event_without_a_time_is_left_out_and_the_file_is_kept(left, stepprof):
    left.rewrite(left.text.replace(b'"ts":', b'"ts":-', 1))
    stepprof("recover", left.folder)
    assert work_in(left.trace) == slices_in(left.text)[1:]
    assert "damaged" in left.closing["why"]
    assert left.partial.exists()


NO_TRACE = "it is not a stepprof trace"
NO_EVENT = "before its first event"
UNUSABLE = {
    "empty": (lambda _: b"", NO_EVENT),
    "zeros": (lambda _: bytes(100_000), NO_TRACE),
    "prose": (lambda _: gzip.compress(b"hello"), NO_TRACE),
    "other JSON": (lambda _: gzip.compress(b'{"a":[1]}'), NO_TRACE),
    "another tool's": (lambda _: gzip.compress(b'{"traceEvents":[{"ph":"X"}]}'), NO_TRACE),
    "deep header": (lambda _: gzip.compress(b'{"a":' * 1_000_000), NO_TRACE),
    "deep event": (lambda head: gzip.compress(head + b'{"a":' + b"[" * 5_000_000), NO_EVENT),
    "endless name": (lambda head: gzip.compress(head + b'{"a":"' + b"x" * 20_000_000), NO_EVENT),
}


@pytest.mark.parametrize("kind", UNUSABLE)
def test_an_unusable_file_is_named_and_left_and_the_others_are_recovered(left, stepprof, kind):
    make, reason = UNUSABLE[kind]
    bad = left.folder / "rank1.node.7.loop-3.pt.trace.json.gz.partial"
    head = b"".join(left.text.partition(b'"traceEvents":[')[:2])
    bad.write_bytes(data := make(head))
    os.utime(bad, (0, 0))
    command = stepprof("recover", left.folder, status=1)
    assert re.search(f"{bad} was left as it is: .*{reason}", command.stderr)
    assert bad.read_bytes() == data
    assert set(contents(left.folder)) == {bad, left.ledger, left.trace_path}


def test_names_in_a_header_cannot_leave_the_folder(left, stepprof, tmp_path):
    text = left.text.replace(b'"phase":"loop"', b'"phase":"../../p","role":"../../r"')
    left.rewrite(text.replace(HOST, b'"host":"/../../h"'))
    trace = left.folder / stepprof("recover", left.folder).stdout.strip()
    assert trace.resolve().parents[2] == left.folder
