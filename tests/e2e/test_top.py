"""`stepprof top --once`, on simulated jobs and on ledgers that are made up."""

import random
import signal
import socket
import threading

import pytest
from harness import TRAIN_STEP, script, training, wait_for
from ledgers import LONG_AGO, SECOND, Ledger, column, marks, rows
from reports import prose

# No test takes five such steps, so none of these ranks falls silent by itself.
MINUTE = 60_000
HOUR = 3600


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "out/run"


@pytest.fixture
def top(stepprof, folder):
    def snapshot(*arguments, **options):
        return stepprof("top", folder, *arguments, **options)

    return snapshot


def ranked(folder, rank, world_size):
    variables = {"RANK": rank, "WORLD_SIZE": world_size}
    return {"OUTPUT": folder.parent, "RUN": folder.name, "MARKER": "sync", "env": variables}


def test_a_running_an_ended_a_killed_and_an_absent_rank_are_told_apart(start, top, folder):
    endless = script(f"repeat 1000000 {{ {TRAIN_STEP} sleep 20 }}")
    jobs = [start(endless, WATCH=1, **ranked(folder, rank, 4)) for rank in (0, 2)]
    start(training(7), WATCH=1, **ranked(folder, 1, 4)).wait()
    wait_for(lambda: column(top().stdout, "GPU")[::2] == ["90%", "90%"])
    wait_for(lambda: "-" not in column(top().stdout, "STEP")[:3])
    jobs[1].process.send_signal(signal.SIGKILL)
    # It is not waited for: a zombie is dead too.
    shown = wait_for(lambda: "killed" in (job := top("--once")).stdout and job)
    running, ended, killed, absent = rows(shown.stdout)
    assert running["STATE"] == "running"
    assert (running["PHASE"], running["GPU"], running["MEM"]) == ("loop", "90%", "0.4G")
    assert running["HOST"] == socket.gethostname().split(".")[0]
    assert (ended["STATE"], ended["STEP"], ended["GPU"]) == ("ended", "7", "-")
    assert (killed["STATE"], killed["MARK"], absent["STATE"]) == ("killed", "!", "absent")
    assert "Killed: rank 2," in shown.stdout and "Absent: rank 3," in shown.stdout


def test_the_simulated_rank_that_waits_least_in_syncs_is_the_slow_one(start, top, folder):
    """All take 400 ms a step: rank 2 on its host, and the others in a long kernel."""
    steps = ["launch all_reduce_400000us sync"] * 4
    steps[2] = "launch all_reduce_10us sleep 400 sync"
    jobs = [
        start(script(f"repeat 8 {{ {step} }}"), WATCH=1, **ranked(folder, rank, 4))
        for rank, step in enumerate(steps)
    ]
    for job in jobs:
        job.wait()
    shown = top()
    assert marks(shown.stdout) == {2: ">"}
    assert "Slow: rank 2," in shown.stdout


def test_a_job_without_watch_says_why_its_steps_have_stopped(start, top, folder):
    job = start(
        script(f"repeat 1000000 {{ {TRAIN_STEP} sleep 5 }}"), RANGE="3:5", **ranked(folder, 0, 1)
    )
    wait_for(lambda: job.ledger("end"))
    shown = top()
    assert column(shown.stdout, "STATE") == ["unwatched"] and not marks(shown.stdout)
    assert "Step lines have stopped" in shown.stdout and "--watch" in shown.stdout


def test_a_rank_that_is_not_selected_is_left_out(run, top, folder):
    for rank in range(2):
        run(training(3), WATCH=1, RANKS=0, **ranked(folder, rank, 2))
    assert column(top().stdout, "STATE") == ["ended", "left out"]


def test_the_snapshot(top, folder):
    for rank in range(2):
        ledger = Ledger(folder, rank, host=f"gpu{rank}.cluster.example", world_size=2)
        lengths = [MINUTE] * 5 + [2 * MINUTE, MINUTE * 1.4, MINUTE * 0.5, MINUTE]
        ledger.write(ledger.step_lines(lengths, sync=15_000)).gpu(80, 10240).gpu(91, 512, device=1)
    assert top().stdout.splitlines() == [
        f"{folder}  2 ranks: 2 running",
        "train: step 9, 60.0 s a step, 25% in syncs, GPU 85%",
        "  RANK HOST PHASE STEP    TIME HISTORY             SYNC  GPU   MEM STATE",
        "     0 gpu0 train    9  60.0 s        -----#+_-  15.0 s  85% 10.5G running",
        "     1 gpu1 train    9  60.0 s        -----#+_-  15.0 s  85% 10.5G running",
    ]
    assert column(top(env={"LC_ALL": "C.UTF-8"}).stdout, "HISTORY") == ["▃▃▃▃▃█▅▁▃"] * 2


@pytest.mark.parametrize("ranks", [2, 8, 256])
@pytest.mark.parametrize("late", [None, 1])
def test_among_noisy_ranks_only_one_that_all_wait_for_is_marked(top, folder, ranks, late):
    chance = random.Random(ranks)
    lengths = [MINUTE * chance.uniform(0.8, 1.3) for _ in range(40)]
    for rank in range(ranks):

        def sync(number, rank=rank):
            work = MINUTE * (0.7 if rank == late else 0.5) * chance.uniform(0.95, 1.05)
            return lengths[number - 1] - work

        ledger = Ledger(folder, rank, clock=LONG_AGO + chance.randrange(10 * HOUR) * SECOND)
        ledger.write(ledger.step_lines(lengths[: 38 + rank % 3], sync=sync))
    shown = top()
    assert marks(shown.stdout) == ({} if late is None else {late: ">"})
    assert ("while the others wait" in prose(shown)) == (late is not None)


def test_ranks_whose_ledgers_share_no_recent_step_are_still_compared(top, folder):
    for rank in range(4):
        Ledger(folder, rank).steps(100 + 100 * rank, MINUTE, sync=100 if rank == 3 else 20_000)
    assert marks(top().stdout) == {3: ">"}


def test_among_ranks_that_do_not_wait_for_each_other_long_steps_are_slow(top, folder):
    for rank in range(4):
        ledger = Ledger(folder, rank).steps(20, MINUTE * (1.5 if rank == 1 else 1))
        ledger.steps(2, MINUTE * (9 if rank == 2 else 1))
    shown = top()
    assert marks(shown.stdout) == {1: ">"}
    assert "Slow: rank 1, a step in 90.0 s while the others take 60.0 s." in prose(shown)


def test_roles_and_phases_are_each_compared_among_themselves(top, folder):
    for rank in range(3):
        policy = Ledger(folder, rank, role="Policy", world_size=3).steps(20, 9 * MINUTE)
        policy.steps(6 * (rank == 2), MINUTE, phase="eval")
        Ledger(folder, rank, pid=200, role="Engine", world_size=4).steps(50, MINUTE, phase="loop")
    shown = top()
    assert [
        (row["ROLE"], row["RANK"], row["PHASE"], row["STEP"]) for row in rows(shown.stdout)
    ] == [
        *[("Engine", str(rank), "loop", "50") for rank in range(3)],
        ("Engine", "3", "-", "-"),
        ("Policy", "0", "train", "20"),
        ("Policy", "1", "train", "20"),
        ("Policy", "2", "eval", "6"),
    ]
    assert not marks(shown.stdout)
    assert "Absent: Engine rank 3," in shown.stdout and "Policy train: 2 ranks" in shown.stdout


def test_silence_is_measured_in_the_ranks_own_steps(top, folder):
    Ledger(folder, 0).steps(20, MINUTE).dated(HOUR)
    Ledger(folder, 1, role="slow steps").steps(20, 60 * MINUTE).dated(HOUR)
    Ledger(folder, 2, role="checkpoints").steps(5).steps(1, 50 * MINUTE).steps(9).dated(HOUR)
    Ledger(folder, 3, role="long set-up").steps(1, 50 * MINUTE).steps(9).dated(HOUR)
    Ledger(folder, 4, role="still alive").steps(20).gpu(after=HOUR)
    Ledger(folder, 5, role="gone quiet").steps(20).gpu().dated(HOUR)
    Ledger(folder, 6, role="compiling").gpu(after=HOUR)
    Ledger(folder, 7, watch=None).steps(12).line("window", phase="train").dated(HOUR)
    Ledger(folder, 8, watch=None).steps(2).dated(HOUR)
    states = {int(row["RANK"]): row["STATE"].split(" ")[0] for row in rows(top().stdout)}
    assert [states[rank] for rank in range(9)] == [
        *("silent", "running", "running", "silent", "silent"),
        *("lost", "starting", "unwatched", "silent"),
    ]


def test_when_all_have_stopped_the_one_furthest_behind_is_named(top, folder):
    for rank in range(8):
        Ledger(folder, rank).steps(20 - (rank == 5)).dated(HOUR)
    assert "Silent: ranks 0-7, no step for 60m. Furthest behind: rank 5." in prose(top())


@pytest.mark.parametrize("skew", [5 * HOUR, -5 * HOUR])
def test_a_file_server_whose_clock_is_off_misleads_nobody(top, folder, skew):
    going = Ledger(folder, 0).steps(20, MINUTE).dated(skew)
    Ledger(folder, 1).steps(20, MINUTE).dated(skew + 60)
    Ledger(folder, 2).steps(20, MINUTE).dated(skew + HOUR)
    over = threading.Event()

    def go_on():
        """Its date never shows our own clock, as it would between a write and a utime."""
        spare = folder / "spare"
        while not over.wait(0.05):
            spare.write_text(going.path.read_text() + going.step_lines([MINUTE]))
            real, going.path = going.path, spare
            going.dated(skew).path = real
            spare.rename(real)

    writer = threading.Thread(target=go_on)
    writer.start()
    try:
        wait_for(lambda: marks(top().stdout) == {2: "!"})
    finally:
        over.set()
        writer.join()


def test_a_recount_voids_the_history(top, folder):
    ledger = Ledger(folder, 0).steps(30, 9 * MINUTE, phase="loop")
    ledger.line("recount", phase="loop", why="a longer loop")
    assert column(top().stdout, "STATE") == ["starting"]
    ledger.steps(3, MINUTE)
    (row,) = rows(top().stdout)
    assert (row["PHASE"], row["STEP"], row["HISTORY"]) == ("train", "3", "---")


def test_a_restarted_rank_has_one_row(top, folder):
    for rank in range(2):
        Ledger(folder, rank).steps(20).gpu().dated(HOUR)
    Ledger(folder, 0, pid=200, clock=LONG_AGO + HOUR * SECOND).steps(3, MINUTE)
    # This one began while its rank was at work.
    Ledger(folder, 1, pid=201, clock=LONG_AGO + SECOND).steps(1).end()
    shown = top()
    assert column(shown.stdout, "STEP") == ["3", "20", "1"]
    assert "1 process from before a restart" in shown.stdout


def test_only_the_end_of_a_long_ledger_is_read(top, folder):
    """A line in the middle would end it, were it read."""
    ledger = Ledger(folder, 0, role="Policy").steps(1000, MINUTE).end().steps(1000, MINUTE)
    ledger.write('{"type":"gpu","device":0}\n' * 50_000)
    (row,) = rows(top().stdout)
    assert (row["ROLE"], row["STEP"], row["STATE"]) == ("Policy", "2000", "running")


def test_a_rotated_a_torn_and_an_empty_ledger(top, folder):
    Ledger(folder, 0).steps(70, MINUTE).rotate()
    torn = Ledger(folder, 1).steps(70, MINUTE)
    torn.write(torn.step_lines([MINUTE])[:-9])
    moved = Ledger(folder, 2).steps(70, MINUTE)
    moved.path.rename(f"{moved.path}.1")
    (folder / "rank3.node0.100.jsonl").touch()
    assert column(top().stdout, "STEP") == ["70", "70", "70", "-"]


def test_a_ledger_with_no_step_since_its_rotation_is_not_taken_for_silent(top, folder):
    ledger = Ledger(folder, 0).steps(70, MINUTE)
    ledger.path.rename(f"{ledger.path}.1")
    ledger.line("process", **ledger.process)
    ledger.line("rollup", phase="train", last_step=70, steps=70, dur_ns=70 * 60 * SECOND)
    ledger.gpu().gpu(after=40)
    (row,) = rows(top().stdout)
    assert (row["STEP"], row["TIME"], row["STATE"]) == ("70", "60.0 s", "running")


def test_names_stay_text(top, folder):
    ledger = Ledger(folder, 0, role="\x1b[2Jé\u202e\x9b\n" + "x" * 500).steps(9, MINUTE)
    ledger.path.write_text(ledger.path.read_text().replace("node0", "\\u001b]0;title\\u0007"))
    for locale, role in (("C", "?[2J????????xx"), ("C.UTF-8", "?[2Jé???xx")):
        shown = top(env={"LC_ALL": locale}).stdout
        assert all(letter.isprintable() for letter in shown.replace("\n", ""))
        assert column(shown, "ROLE")[0].startswith(role)
        assert column(shown, "HOST") == ["?]0;title?"]


def test_choosing_and_sorting(stepprof, top, folder):
    for rank, sync in enumerate([20, 30, 10]):
        ledger = Ledger(folder, rank, world_size=5).steps(9, MINUTE, sync=sync)
    assert column(top("--sort", "sync").stdout, "RANK") == ["2", "0", "1", "3", "4"]
    assert column(top("--ranks", "1,4").stdout, "RANK") == ["1", "4"]
    assert column(stepprof("top", ledger.path).stdout, "RANK") == ["2"]
    assert len(rows(stepprof("top", OUTPUT=folder.parent).stdout)) == 5
    Ledger(folder.with_name("other-node"), 3).steps(9, MINUTE)
    assert column(top(folder.with_name("other-node")).stdout, "STATE")[3:] == ["running", "absent"]


def test_what_cannot_be_shown_is_refused_with_its_cause(top, folder, tmp_path):
    assert "cannot read" in top(status=2).stderr
    folder.mkdir(parents=True)
    assert "holds no run, ledger or trace" in top(status=1).stderr
    Ledger(folder, 0).steps(3, MINUTE)
    assert "no ledger of those ranks" in top("--ranks", "7", status=1).stderr
    assert "speed" in top("--sort", "speed", status=2).stderr
    (folder / "rank1.node0.100.jsonl").symlink_to(Ledger(tmp_path, 1).steps(3).path)
    shown = top(status=1).stdout
    assert column(shown, "STEP") == ["3", "-"] and "Unreadable: rank 1" in shown
