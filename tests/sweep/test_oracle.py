"""The oracle can fail: a good run is spoilt in each way that it is meant to notice."""

import errno
import gzip
import shutil
from dataclasses import replace

import pytest

from sweep import oracle
from sweep.faults import Fault, Way
from sweep.oracle import Outcome, falsehoods, harm, play, read_files, unexplained
from sweep.runner import Runner
from sweep.scenarios import SCENARIOS
from sweep.sites import Site

SCENARIO = next(each for each in SCENARIOS if each.name == "auto")
NO_MEMORY = Fault(Site("malloc", "memory", (), ()), 1, Way(errno.ENOMEM))
TRACES = "*.pt.trace.json.gz"


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return Runner(tmp_path_factory.mktemp("oracle")).record(SCENARIO)


def verdict(run, baseline, fault=NO_MEMORY):
    _, alone, clean, _ = baseline
    return "\n".join([*harm(run, alone), *falsehoods(run, clean), *unexplained(run, clean, fault)])


def edit_trace(folder, old, new):
    (path,) = folder.rglob(TRACES)
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()).replace(old, new, 1)))


def edit_file(folder, pattern, change):
    (path,) = folder.rglob(pattern)
    path.write_bytes(change(path.read_bytes()))


def edit_ledger(folder, old, new):
    edit_file(folder, "*.jsonl", lambda text: text.replace(old, new))


def remove_output(folder):
    shutil.rmtree(folder / "stepprof-out")


def spoilt(baseline, tmp_path, spoil):
    folder = shutil.copytree(baseline.clean.folder, tmp_path / "copy")
    spoil(folder)
    clean = baseline.clean
    run = Outcome(folder, clean.status, clean.stdout, clean.stderr, [])
    read_files(run)
    return run


def test_a_good_run_passes(baseline, tmp_path):
    assert verdict(spoilt(baseline, tmp_path, lambda _: None), baseline) == ""


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"status": -6}, "the status is -6"),
        ({"stdout": []}, "stdout differs"),
        ({"stderr": "sim-cupti: a buffer was refused"}, "CUPTI was misused"),
        ({"stderr": "stepprof: gave up waiting for the disk"}, "it hung"),
        ({"left_on": "DRIVER"}, "CUPTI was left on"),
    ],
)
def test_harm_is_noticed(baseline, change, complaint):
    assert complaint in verdict(replace(baseline.clean, **change), baseline)


def test_a_hang_is_noticed(baseline, tmp_path, monkeypatch):
    monkeypatch.setattr(oracle, "HANG_SECONDS", 0.1)
    run = play(replace(SCENARIO, command=["sleep", 60]), tmp_path / "job")
    assert "it hung" in verdict(run, baseline)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda at: edit_file(at, TRACES, lambda data: data[:-4]), "a file is spoilt"),
        (lambda at: edit_trace(at, b'"ph":', b'"ph"'), "a file is spoilt"),
        (lambda at: edit_ledger(at, b'"type":"end"', b'"type":"end'), "a file is spoilt"),
        (lambda at: (at / ".pt.trace.json.gz.partial").touch(), "no file of ours has such a name"),
        (lambda at: next(at.rglob(TRACES)).unlink(), "there is no train-2-3/"),
        (lambda at: edit_trace(at, b'"cat":"kernel"', b'"cat":"x"'), "a complete window is wrong"),
        (lambda at: edit_trace(at, b'"grid":[2', b'"grid":[4'), "a complete window is wrong"),
        (lambda at: edit_ledger(at, b'"launches":15', b'"launches":14'), "steps are wrong"),
        (lambda at: edit_ledger(at, b'"type":"end"', b'"type":"x"'), "lacks its end line"),
        (lambda at: edit_trace(at, b'"complete":true', b'"complete":false'), "is incomplete"),
        (remove_output, "no reason is given"),
    ],
)
def test_a_bad_or_missing_file_is_noticed(baseline, tmp_path, spoil, complaint):
    assert complaint in verdict(spoilt(baseline, tmp_path, spoil), baseline)


def test_only_the_true_cause_is_a_reason(baseline, tmp_path):
    run = spoilt(baseline, tmp_path, remove_output)
    assert verdict(replace(run, stderr="stepprof: memory ran out"), baseline) == ""
    assert verdict(replace(run, stderr="stepprof: the range was not reached"), baseline)


def test_nothing_excuses_a_loss_from_a_call_that_can_be_retried(baseline, tmp_path):
    interrupted = Fault(Site("write", "write", (), ()), 1, Way(errno.EINTR, harmless=True))
    run = replace(spoilt(baseline, tmp_path, remove_output), stderr="Interrupted system call")
    assert verdict(run, baseline, interrupted)
