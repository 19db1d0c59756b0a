"""stepprof recover beside live writers, other copies of itself, and folders that resist it."""

import os
import signal
import subprocess
import time

import pytest
from commands import STEPPROF, compile_library
from harness import LIBRARY, TRAIN_LAUNCHES, Trace, wait_for
from killed import await_stall, contents, kill, stalling
from left_behind import HOST, PASSES, STEPS, Run


def test_a_live_writers_file_is_left_alone_unless_a_copy_is_forced(start, stepprof):
    job = await_stall(start(stalling(5), **STEPS), 4)
    assert "still being written" in stepprof("recover", job.out, status=1).stderr
    assert not job.traces
    stepprof("recover", "--force", job.out)
    assert "copied while" in job.trace.document["stepprof"]["why"]
    (job.folder / "go").touch()
    job.wait()
    assert job.traces["loop-3-8"].passes == dict.fromkeys(range(3, 9), TRAIN_LAUNCHES) | {5: 16}
    assert job.window["complete"]


def test_the_lock_outlasts_closed_descriptors_but_not_in_a_forked_child(start, stepprof, tmp_path):
    """On a signal, the host forks a child that lingers, and then closes every descriptor."""
    habit = compile_library(
        tmp_path / "habit.so",
        """
        #include <fcntl.h>
        #include <signal.h>
        #include <unistd.h>
        static void act(int number) {
            if (fork() == 0) {
                for (int i = 0; i < 6000 && access("go", F_OK) != 0; i++) usleep(10000);
                _exit(0);
            }
            closefrom(3);
            close(creat("done", 0666));
        }
        __attribute__((constructor)) static void start(void) { signal(SIGUSR1, act); }
        """,
    )
    job = await_stall(start(stalling(5), preload=f"{LIBRARY} {habit}", **STEPS), 4)
    try:
        job.process.send_signal(signal.SIGUSR1)
        wait_for((job.folder / "done").exists)
        stepprof("recover", job.out, status=1)
        kill(job)
        stepprof("recover", job.out)
        assert job.window["recovered"]
    finally:
        (job.folder / "go").touch()


@pytest.mark.parametrize(
    "writer", [b'"host":"elsewhere"', HOST + b',"unlocked":true'], ids=range(2)
)
def test_where_a_free_lock_proves_nothing_the_file_is_recovered_once_and_kept(
    left, stepprof, writer
):
    left.rewrite(left.text.replace(HOST, writer))
    assert "cannot be told from here" in stepprof("recover", left.folder).stderr
    after = contents(left.folder)
    assert len(after) == 3
    assert "had already recovered" in stepprof("recover", left.folder).stderr
    assert contents(left.folder) == after


def test_another_nodes_file_that_still_grows_is_left_alone(left, start):
    left.rewrite(left.text.replace(HOST, b'"host":"elsewhere"'))
    soon = time.time() + 3600
    os.utime(left.partial, (soon, soon))
    command = start([STEPPROF, "recover", left.folder], preload=None)
    with left.partial.open("ab", buffering=0) as writer:
        wait_for(lambda: writer.write(b"\0\0\0\xff\xff") and command.process.poll() is not None)
    assert "still being written" in command.wait(status=1).stderr
    assert len(contents(left.folder)) == 2


def test_running_again_or_at_once_changes_nothing(left, start, stepprof):
    for command in [start([STEPPROF, "recover", left.folder], preload=None) for _ in range(6)]:
        assert command.process.wait(60) in (0, 1)
    after = contents(left.folder)
    assert set(after) == {left.ledger, left.trace_path}
    assert after[left.ledger].count(b'"type":"window"') == 1
    assert "nothing to recover" in stepprof("recover", left.folder).stderr
    assert contents(left.folder) == after


def test_a_name_that_is_taken_is_not_overwritten(left, stepprof):
    left.trace_path.parent.mkdir()
    left.trace_path.write_bytes(b"an earlier trace")
    path = stepprof("recover", left.folder).stdout.strip()
    assert path == str(left.trace_path).replace(".pt.", ".1.pt.")
    assert left.trace_path.read_bytes() == b"an earlier trace"


def test_a_read_only_run_can_be_recovered_into_another_folder(left, run, tmp_path):
    # Without this capability, permissions bind root too.
    limit = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    before = contents(left.folder)
    for path in [*before, left.folder]:
        path.chmod(0o555)
    command = [*limit, STEPPROF, "recover", left.folder]
    refusal = run(command, preload=None, status=1).stderr
    assert "Permission denied. Give another folder with --into" in refusal
    run([*command, "--into", tmp_path / "new/place"], preload=None)
    assert Trace(tmp_path / "new/place/trial/loop-3-5" / left.trace_path.name).passes == PASSES
    assert contents(left.folder) == before
    left.folder.chmod(0o755)


def test_a_full_disk_loses_nothing(left):
    before = contents(left.folder)
    result = subprocess.run(
        ["prlimit", "--fsize=500", STEPPROF, "recover", left.folder], capture_output=True, text=True
    )
    assert (result.returncode, "File too large" in result.stderr) == (1, True)
    assert contents(left.folder) == before


@pytest.mark.parametrize("place", ["run", "window", "final", "partial", "ledger", "unfinished"])
def test_it_follows_no_planted_link(killed_job, left, stepprof, tmp_path, place):
    victim = Run(killed_job, tmp_path / "victim")
    before = contents(victim.folder)
    link, target = {
        "run": (left.folder.with_name("planted"), victim.folder),
        "window": (left.trace_path.parent, victim.folder),
        "final": (left.trace_path, victim.ledger),
        "partial": (left.partial, victim.partial),
        "ledger": (left.ledger, victim.ledger),
        "unfinished": (left.partial.with_suffix(".partial.recovering"), victim.ledger),
    }[place]
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target)
    is_blocked = place in ("window", "partial")
    command = stepprof("recover", left.folder.parent, status=int(is_blocked))
    assert ("a symbolic link is in the way" in command.stderr) == is_blocked
    assert contents(victim.folder) == before
    assert left.partial.exists() == is_blocked


def test_it_does_not_wait_for_a_planted_fifo(left, stepprof):
    left.ledger.unlink()
    left.trace_path.parent.mkdir()
    for path in (left.ledger, left.trace_path, left.folder / "a.pt.trace.json.gz.partial"):
        os.mkfifo(path)
    command = stepprof("recover", left.folder, status=1)
    assert "it is not a regular file" in command.stderr
    assert command.stdout.endswith(".1.pt.trace.json.gz\n")
