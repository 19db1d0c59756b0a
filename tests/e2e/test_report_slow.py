"""What the commands make of `slow` lines, their evidence and their follow-ups."""

import pytest
from ledgers import LONG_AGO, SECOND, Ledger, job_of
from reports import lockstep, parsed, prose, save_all
from stalls import AT, BY_KERNEL, first_line, loop, sleep_in


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "out/run"


@pytest.fixture
def stalls(stepprof, folder):
    return lambda: parsed(stepprof("report", "--json", folder))["slow_steps"]


def blame(stall):
    return stall["step"], stall["at_fault"], stall["waiting"]


def stall_at(ledgers, step, culprit, late=0, **members):
    for rank, ledger in enumerate(ledgers):
        if rank == culprit:
            ledger.slow(step, **members)
        else:
            ledger.slow(step + late, "launch" if rank % 2 else "sync", line=50, ms=2200)


def window(ledger, first, **members):
    steps = {"phase": "train", "first_step": first, "last_step": first + 2}
    ledger.line("window", complete=True, trace=None, **steps, **members)


def test_the_rank_with_the_gap_is_at_fault_and_the_others_waited(stepprof, folder, stalls):
    ledgers = job_of(folder, 8)
    stall_at(ledgers, 5000, 3, trace="slow-train-5000/a.json.gz", request=7)
    window(ledgers[3], 5003, request=7)
    (stall,) = stalls()
    assert blame(stall) == (5000, [3], [0, 1, 2, 4, 5, 6, 7])
    assert (stall["rank"], stall["line"], stall["lost_ns"]) == (3, "/src/train.py:42", 2 * SECOND)
    assert (
        "1. train step 5000 took 2.10 s against 100 ms: rank 3 is at fault, and 7 ranks waited "
        f"Measured: on rank 3, host_gap at train.py:42 Trace: {folder}/slow-train-5000/a.json.gz "
        "Follow-up: --window train-5003-5005"
    ) in prose(stepprof("report", folder))
    assert "Latest slow step: train 5000 on rank 3," in stepprof("top", folder).stdout


def test_ranks_that_wait_in_the_next_step_join_the_incident(folder, stalls):
    stall_at(job_of(folder, 3), 50, 1, late=1)
    assert [blame(stall) for stall in stalls()] == [(50, [1], [0, 2])]


def test_ranks_that_count_differently_are_joined_by_time(folder, stalls):
    Ledger(folder, 0).slow(50, start_ns=LONG_AGO)
    Ledger(folder, 1).slow(900, "sync", start_ns=LONG_AGO + SECOND // 10)
    assert [blame(stall) for stall in stalls()] == [(50, [0], [1])]


def test_ranks_in_a_barrier_on_the_host_only_waited(folder, stalls):
    for rank, ledger in enumerate(job_of(folder, 4)):
        ledger.slow(50, line=42 if rank == 0 else 60).slow(70, line=80, ms=600)
    checkpoint, common = stalls()
    assert blame(checkpoint) == (50, [0], [1, 2, 3])
    assert "the same cause on every rank" in common["headline"]


def test_a_short_gap_is_not_blamed_for_a_long_wait(folder, stalls):
    stall_at(job_of(folder, 3), 50, 1, ms=250)
    (stall,) = stalls()
    assert (stall["rank"], stall["at_fault"], stall["cause"]) == (None, [], "sync")


def test_recurring_stalls_are_one_entry_each_by_time_lost(stepprof, folder, stalls):
    ledgers = job_of(folder, 4)
    for step in range(100, 30_001, 100):
        stall_at(ledgers, step, 0, trace="first" if step == 100 else None)
    for line in range(20):
        ledgers[2].slow(40_000 + 10 * line, line=100 + line, ms=9000 + line)
    recurring, second, *rest = stalls()
    assert (recurring["occurrences"], recurring["every_steps"]) == (300, 100)
    assert (recurring["lost_ns"], recurring["trace"]) == (600 * SECOND, f"{folder}/first")
    assert (second["line"], second["every_steps"], len(rest)) == ("/src/train.py:119", None, 19)
    report = stepprof("report", folder)
    assert "300 times, every 100 steps. They lie in steps 100 to 30000" in prose(report)
    assert len(report.stdout.splitlines()) < 30


def test_a_recount_keeps_the_evidence_and_a_rotation_adds_none(folder, stalls):
    ledger = Ledger(folder, 0).slow(50, serial=1).line("recount", phase="train")
    ledger.rotate().slow(50, serial=1).slow(50, start_ns=LONG_AGO + 99 * SECOND)
    assert [stall["occurrences"] for stall in stalls()] == [2]


def test_top_finds_a_slow_step_among_those_that_it_skips(stepprof, folder):
    Ledger(folder, 0).steps(9).slow(5).slow(9).steps(500)
    assert "Latest slow step: train 9 on rank 0" in stepprof("top", folder).stdout


def test_follow_ups_lack_no_rank_and_displace_no_window(stepprof, folder):
    ledgers = job_of(folder, 4)
    for rank, ledger in enumerate(ledgers):
        window(ledger, 3)
        if rank > 0:
            window(ledger.slow(50, request=9), 52 + rank % 2, request=9)
    planned, *others = parsed(stepprof("report", "--json", folder))["windows"]
    assert (len(planned["ranks"]), [each["detailed"] for each in others]) == (4, [False] * 2)
    for each in parsed(stepprof("report", "--json", "--window", "all", folder))["windows"][1:]:
        assert (each["follow_up"], each["missing_ranks"]) == (True, [])
        assert "not all ranks captured these steps" in each["straggler"]["headline"]


@pytest.mark.parametrize("name", ["slow-train-12", "Actor/hang-1"])
def test_evidence_is_no_window_but_opens_when_named(stepprof, folder, name):
    job_of(folder, 4)
    (folder / name).mkdir(parents=True)
    save_all(lockstep(4)[:1], folder / name)
    for arguments in ([], ["--window", "all"]):
        assert parsed(stepprof("report", "--json", folder, *arguments))["windows"] == []
    assert f"{folder}/{name}" in stepprof("merge", folder, "-o", "merged.json", status=1).stderr
    for arguments in ([folder / name], [folder, "--window", name]):
        (opened,) = parsed(stepprof("report", "--json", *arguments))["windows"]
        assert opened["missing_ranks"] == [] and opened["analysis"]["step_count"] == 4
        stepprof("merge", *arguments, "-o", "merged.json")


def test_capture_gets_its_own_steps_while_a_follow_up_is_due(start, stepprof):
    """After the stall, steps are so long that the follow-up cannot be over."""
    crawl = " ".join(sleep_in(step, 250) for step in range(AT + 1, AT + 9))
    job = start(loop(f"{sleep_in(AT)} {crawl}"), **BY_KERNEL)
    slow = first_line(job, "slow", step=AT)
    (window,) = parsed(stepprof("capture", "--json", "--steps", 5, job.out))["windows"]
    assert slow["request"] and (window["complete"], window["follow_up"]) == (True, False)
    assert window["last_step"] - window["first_step"] == 4
