"""What `stepprof report` and `stepprof top` say of hangs, on ledgers that are made up."""

import socket

import pytest
from ledgers import LONG_AGO, SECOND, Ledger, column, job_of, marks, place
from reports import parsed, prose

NO_SUCH_PID = 2**22 + 1


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "out/run"


@pytest.fixture
def hangs(stepprof, folder):
    return lambda *arguments: parsed(stepprof("report", "--json", folder, *arguments))["hangs"]


def verdict(hang):
    return hang["state"], hang["verdict"], hang["behind"]


def block(ledgers, but=None, **members):
    for rank, ledger in enumerate(ledgers):
        if rank != but:
            ledger.hang(**members)


def test_the_quiet_rank_is_named_with_its_line_before_all_else(stepprof, folder, hangs):
    ledgers = job_of(folder, 8)
    block(ledgers, but=3)
    ledgers[3].quiet()
    ledgers[0].gpu(after=100)
    text = prose(stepprof("report", folder))
    assert (
        "== Hang: rank 3 fell behind, and 7 ranks are blocked Rank 3 (pid 100 on node3) has made "
        "no CUDA call for 30.0 s, and is at train.py:42, after train.py:40, not using the CPU. It "
        "has launched 19 collectives against the others' 20. Ranks 0-2, 4-7 have been blocked in "
        "cuStreamSynchronize at train.py:50 for at least 100 s, in train step 10. The last of 20 "
        f"collectives was ncclAllReduce at train.py:48. Trace: {folder}/hang-1/a.json.gz"
    ) in text.partition("Step times")[0]
    (hang,) = hangs()
    assert verdict(hang) == ("standing", "found", [3])
    assert (hang["blocked"], hang["line"]) == ([0, 1, 2, 4, 5, 6, 7], "/src/train.py:50")
    assert [(each["state"], each["line"]) for each in hang["suspects"]] == [
        ("quiet", "/src/train.py:42")
    ]


@pytest.mark.parametrize("state", ["exited", "killed", "silent", "absent"])
def test_a_rank_with_no_line_is_named(stepprof, folder, hangs, state):
    ledgers = job_of(folder, 4)
    block(ledgers, but=2)
    ledgers[2].dated(seconds_ago=3600)
    if state == "exited":
        ledgers[2].end()
    if state in ("killed", "absent"):
        ledgers[2].path.unlink()
    if state == "killed":
        Ledger(folder, 2, socket.gethostname(), NO_SUCH_PID).steps(9)
    (hang,) = hangs()
    assert verdict(hang) == ("standing", "found", [2])
    assert hang["suspects"][0]["state"] == state
    assert marks(stepprof("top", folder).stdout) == {0: "!", 1: "!", 2: "<", 3: "!"}


OLD = {"last_collective": {"kernel": "ncclBroadcast", "time_ns": 1}}
# What all four ranks' lines have; what rank 1's has; the verdict; who is behind; words.
BLOCKED = {
    "fewer collectives": ({}, {"collectives": 19}, "found", [1], "19 collectives against"),
    "graphs, step": (OLD, {"step": 9}, "found", [1], "in step 9 while the others are in step 10"),
    "launches": ({"collectives": 0}, {"launches": 85}, "found", [1], "85 kernels against"),
    "same collective": ({}, {"launches": 85}, "unknown", [], "the same collectives"),
    "no collective": ({"collectives": 0}, {}, "unknown", [], "no rank stands out"),
    "pipeline": ({}, {"collectives": 10}, "unknown", [], "pipeline's stages"),
    "other kernel": ({}, {"kernel": "ncclGather"}, "mismatch", [], "its last is ncclGather"),
    "one too many": ({}, {"collectives": 21}, "mismatch", [], "mismatch of collectives on rank 1"),
}


@pytest.mark.parametrize("case", BLOCKED)
def test_when_all_are_blocked(stepprof, folder, hangs, case):
    common, own, expected, behind, words = BLOCKED[case]
    for rank, ledger in enumerate(job_of(folder, 4)):
        ledger.hang(**{**common, **(own if rank == 1 else {})})
    (hang,) = hangs()
    assert verdict(hang) == ("standing", expected, behind)
    assert words in prose(stepprof("report", folder))


def test_ranks_that_wait_for_a_waiter_are_not_blamed(folder, hangs):
    ledgers = job_of(folder, 8)
    block(ledgers[:4])
    block(ledgers[4:7], collectives=19)
    ledgers[7].end()
    assert verdict(hangs()[0]) == ("standing", "found", [7])


def test_a_blocked_rank_is_behind_peers_that_poll(folder, hangs):
    first, *others = job_of(folder, 4)
    first.hang(19)
    for ledger in others:
        ledger.quiet(20)
    assert verdict(hangs()[0]) == ("standing", "found", [0])


def test_ranks_that_went_on_are_not_blamed(folder, hangs):
    first, *others = job_of(folder, 3)
    first.hang(0)
    for ledger in others:
        ledger.steps(50).end()
    assert verdict(hangs()[0]) == ("standing", "found", [0])


def test_lines_that_are_yet_to_come_blame_nobody(folder, hangs):
    job_of(folder, 8)[0].steps(2).hang()
    assert verdict(hangs()[0]) == ("standing", "unknown", [])


def test_one_process_and_other_roles_are_said_to_be_no_comparison(stepprof, folder, hangs):
    Ledger(folder, 0, role="Actor").steps(9).hang()
    Ledger(folder, 0, pid=101, role="Critic").steps(9).quiet()
    (hang,) = hangs()
    assert (hang["role"], hang["verdict"]) == ("Actor", "unknown")
    text = prose(stepprof("report", folder))
    assert "no other rank to compare" in text and "may wait for another role" in text


@pytest.mark.parametrize(
    "counts", [[20] * 4, [0] * 4, [19, 19, 20, 20], [5, 20, 20, 20], [18, 19, 20]]
)
def test_an_idle_server_is_no_hang(stepprof, folder, hangs, counts):
    for ledger, count in zip(job_of(folder, len(counts)), counts):
        ledger.quiet(count).resumed().quiet(count)
    assert hangs() == []
    assert "<" not in marks(stepprof("top", folder).stdout).values()


def test_one_quiet_rank_behind_the_other_quiet_ones_is_only_suspected(folder, hangs):
    for ledger, count in zip(job_of(folder, 4), [20, 20, 19, 20]):
        ledger.quiet(count)
    (hang,) = hangs()
    assert verdict(hang) == ("suspected", "found", [2])
    assert "polling" in hang["evidence"][-1]


def test_hangs_that_ended_are_one_entry_that_names_who_was_waited_for(stepprof, folder, hangs):
    ledgers = job_of(folder, 4)
    for seconds in (40, 70, 50):
        block(ledgers, but=1)
        ledgers[1].quiet()
        for ledger in ledgers:
            ledger.resumed(seconds).steps(100)
    (hang,) = hangs()
    assert (*verdict(hang), hang["occurrences"]) == ("resumed", "found", [1], 3)
    assert (
        "ranks 0, 2-3 waited 70.0 s in train step 110, in cuStreamSynchronize at train.py:50, for "
        "rank 1, which was at train.py:42; the longest of 3 such hangs"
    ) in prose(stepprof("report", folder))
    assert "blocked" not in stepprof("top", folder).stdout


def test_a_hang_that_a_rotation_repeats_counts_once(folder, hangs):
    ledger = Ledger(folder, 0).steps(9).hang(serial=1).line("resumed", serial=2)
    ledger.rotate().hang(serial=1).line("resumed", serial=2)
    assert [(hang["state"], hang["occurrences"]) for hang in hangs()] == [("resumed", 1)]


def test_a_restart_does_not_hide_who_hung_the_job(folder, hangs):
    for rank in range(3):
        before = Ledger(folder, rank).steps(9)
        before.end() if rank == 1 else before.hang()
        Ledger(folder, rank, pid=200, clock=LONG_AGO + 900 * SECOND).steps(50)
    (hang,) = hangs()
    assert [(each["rank"], each["pid"]) for each in hang["suspects"]] == [(1, 100)]
    assert "started again" in hang["evidence"][-1]


def test_top_names_the_rank_behind_among_many(stepprof, folder):
    ledgers = job_of(folder, 256)
    block(ledgers, but=137)
    ledgers[137].quiet()
    shown = stepprof("top", folder)
    assert "Fell behind: rank 137, which has made no CUDA call for" in shown.stdout
    assert "Blocked: ranks 0-136, 138-255, in cuStreamSynchronize at train.py:50" in shown.stdout
    assert "256 ranks: 1 behind, 255 blocked" in shown.stdout
    states = [state.split()[0] for state in column(shown.stdout, "STATE")]
    assert states == ["blocked"] * 137 + ["behind"] + ["blocked"] * 118
    assert len(stepprof("report", folder).stdout.splitlines()) < 25


def test_top_is_not_blocked_by_a_hang_whose_end_it_skipped(stepprof, folder):
    Ledger(folder, 0).hang().resumed().steps(5000, length=60_000)
    Ledger(folder, 1).hang().steps(3, length=60_000)
    assert column(stepprof("top", folder).stdout, "STATE") == ["running"] * 2


def test_names_from_a_ledger_cannot_drive_the_terminal(stepprof, folder):
    evil = "\x1b[2J\x07"
    at = {**place(1), "file": evil}
    first, second = job_of(folder, 2, role=evil)
    first.hang(call=evil, kernel=evil, at=at, trace=evil, phase=evil)
    second.quiet(at=at).slow(5, evil, trace=evil, phase=evil)
    for command in ("report", "top"):
        shown = stepprof(command, folder).stdout
        assert "ell behind" in shown and "\x1b" not in shown and "\x07" not in shown
