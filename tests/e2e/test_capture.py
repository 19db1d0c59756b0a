"""`stepprof capture`, on jobs that run until the test ends them."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest
from commands import STEPPROF
from harness import SLOWDOWN, Trace, script, wait_for
from watched import FOREVER, QUIET, endless_training, watched

PARTIAL = 4
STEP = "launch step launch work sync"


def steady(pause_ms=10):
    return script(f"repeat {FOREVER} {{ {STEP} sleep {pause_ms} }}")


@pytest.fixture
def ranks(start, tmp_path):
    """Starts a job of several processes, and waits until each has `steps` steps."""

    def start_ranks(*commands, steps=3, **options):
        common = {"WATCH": 1, "OUTPUT": tmp_path / "out", "RUN": "run", **QUIET, **options}
        jobs = [
            start(command, env={"RANK": rank, "WORLD_SIZE": len(commands)}, **common)
            for rank, command in enumerate(commands)
        ]

        def stepping():
            ledgers = (tmp_path / "out").rglob("*.jsonl")
            return sum(path.read_text().count('"type":"step"') >= steps for path in ledgers)

        wait_for(lambda: stepping() == len(commands))
        return jobs

    return start_ranks


@pytest.fixture
def begin(start):
    """Starts the command, and does not wait."""
    return lambda *arguments: start([STEPPROF, "capture", *arguments], preload=None)


def traces_by_rank(command):
    (folder,) = re.findall(r"the traces are in (.*)", command.stderr)
    paths = sorted((command.folder / folder).iterdir())
    return {int(re.match(r"rank(\d+)", path.name)[1]): Trace(path) for path in paths}


def has_said(job, state):
    return [line for line in job.ledger("capture") if line["state"] == state]


def test_eight_ranks_return_the_same_steps(ranks, stepprof):
    jobs = ranks(*[endless_training(20)] * 8, steps=10)
    command = stepprof("capture", "--steps", 4, jobs[0].out)
    traces = traces_by_rank(command)
    first = min(traces[0].steps)
    assert sorted(traces) == list(range(8))
    for trace in traces.values():
        assert list(trace.steps) == list(range(first, first + 4))
        assert trace.passes == dict.fromkeys(trace.steps, 15)
    assert f"train steps {first} to {first + 3}" in command.stdout and "8 ranks" in command.stdout
    assert not (jobs[0].out / "run/capture.request").exists()
    assert all(job.process.poll() is None for job in jobs)


def test_only_the_chosen_ranks_are_asked(ranks, stepprof):
    jobs = ranks(steady(), steady(), steady(), MARKER="kernel:step")
    command = stepprof("capture", "--ranks", "0,2", "--json", jobs[0].out / "run")
    assert sorted(traces_by_rank(command)) == [0, 2] and json.loads(command.stdout)["windows"]
    (ledger,) = jobs[0].out.rglob("rank1.*.jsonl")
    assert '"capture"' not in ledger.read_text()


def test_a_long_warm_up_makes_it_ask_again_further_ahead(start, stepprof):
    job = watched(start, steady(20), steps=3, MARKER="kernel:step", WARMUP=80)
    command = stepprof("capture", job.out)
    assert "too late" in command.stderr and has_said(job, "late")
    trace = traces_by_rank(command)[0]
    assert len(trace.steps) == 3 and trace.passes == dict.fromkeys(trace.steps, 2)


def test_it_finds_a_gap_in_a_schedule(start, stepprof):
    schedule = "wait=4,warmup=1,active=20"
    job = watched(start, steady(20), steps=3, MARKER="kernel:step", SCHEDULE=schedule)
    trace = traces_by_rank(stepprof("capture", "--steps", 5, job.out))[0]
    assert [(step - 1) % 25 for step in trace.steps] == [0, 1, 2, 3, 4]


def test_slow_steps_are_asked_for_as_soon_as_can_be(start, begin):
    command = script(f"{STEP} sleep 1200 {STEP} await go repeat 9 {{ {STEP} }} await stop")
    job = watched(start, command, MARKER="kernel:step")
    capture = begin("--steps", 1, job.out)
    wait_for(lambda: has_said(job, "accepted"))
    (job.folder / "go").touch()
    assert list(traces_by_rank(capture.wait())[0].steps) == [4]


def test_seconds_become_the_same_steps_where_there_are_steps(ranks, stepprof):
    jobs = ranks(steady(), steady(), steps=20, MARKER="kernel:step")
    command = stepprof("capture", "--seconds", 1, jobs[0].out)
    assert "asking for loop steps" in command.stderr
    # On a loaded machine, the time may be up at different steps.
    assert "time was up" in command.stderr or len(traces_by_rank(command)) == 2


def test_seconds_work_with_no_step_and_report_reads_the_result(start, stepprof):
    job = watched(start, steady(), steps=0, MARKER="nvtx:never")
    for number in (1, 2):
        command = stepprof("capture", "--seconds", 0.5, job.out)
        trace = traces_by_rank(command)[0]
        assert trace.path.parent.name == f"timed-{number}-{number}"
        assert trace.steps[number]["dur"] == pytest.approx(500_000, abs=1000 * SLOWDOWN * 100)
        assert {kernel["name"] for kernel in trace.kernels} == {"step", "work"}
    assert all(window["complete"] for window in job.ledger("window"))
    assert "work" in command.stdout and "work" in stepprof("report", job.out).stdout
    assert "work" in stepprof("report", trace.path).stdout
    assert "--seconds captures without steps" in stepprof("capture", job.out, status=1).stderr


def test_timed_windows_name_no_straggler(ranks, stepprof):
    jobs = ranks(steady(), steady(), steps=0, MARKER="nvtx:never")
    command = stepprof("capture", "--seconds", 0.5, "--json", jobs[0].out)
    (window,) = json.loads(command.stdout)["windows"]
    assert window["straggler"]["verdict"] == "unknown" and len(window["ranks"]) == 2
    assert "a timed window does not hold the same work" in command.stdout


def test_each_role_is_asked_for_steps_that_suit_its_pace(begin, tmp_path):
    run = tmp_path / "out/run"
    run.mkdir(parents=True)
    processes = [("Policy", 40, 60_000_000_000), ("Policy", 41, 60_000_000_000)]
    processes += [("Engine", 9_000_000, 20_000), ("Engine", 8_000_000, 10_000)]
    for rank, (role, last, length) in enumerate(processes):
        own = {"host": "elsewhere", "pid": 1, "rank": rank, "role": role, "started_ns": 1}
        lines = [{"type": "process", **own, "takes_requests": True, "settings": {"WATCH": "1"}}]
        for step in range(last - 9, last + 1):
            lines.append({"type": "step", "phase": "loop", "step": step, "dur_ns": length})
        text = "".join(json.dumps(line) + "\n" for line in lines)
        (run / f"rank{rank}.elsewhere.1.jsonl").write_text(text)
    capture = begin(run)
    wait_for(lambda: "asking for" in capture.stderr)
    assert re.findall(r"first=(\d+)", (run / "capture.request").read_text()) == ["44", "9050003"]


@pytest.mark.parametrize("stall", ["await never", "launch long_500000000us sync"])
def test_seconds_end_with_a_reason_in_a_job_that_has_stalled(start, stepprof, stall):
    command = script(f"repeat 20 {{ {STEP} sleep 10 }} {stall}")
    job = watched(start, command, steps=19, MARKER="kernel:step")
    capture = stepprof("capture", "--seconds", 0.3, job.out, status=PARTIAL)
    assert "idle, or stalled" in capture.stderr and not traces_by_rank(capture)[0].kernels


def test_those_that_cannot_answer_are_named_and_the_others_reported(ranks, start, stepprof):
    ending = script(f"repeat 5 {{ {STEP} }}")
    jobs = ranks(steady(), steady(), ending, MARKER="kernel:step")
    options = {"OUTPUT": jobs[0].out, "RUN": "run", "MARKER": "kernel:step", **QUIET}
    start(steady(), env={"RANK": 3, "WORLD_SIZE": 5}, RANGE=FOREVER, **options)
    wait_for(lambda: len(jobs[0].ledger("process")) == 4)
    jobs[1].stop()
    jobs[2].wait()
    command = stepprof("capture", jobs[0].out, status=PARTIAL)
    before_asking = command.stderr.partition("asking for")[0]
    assert "rank 1: it was killed" in before_asking
    assert "rank 2: its program has ended" in before_asking
    assert re.search("rank 3: it was not started with WATCH.*--watch", before_asking)
    assert "rank 4: there is no ledger" in before_asking
    assert list(traces_by_rank(command)) == [0]


def test_the_timeout_names_who_did_not_answer(start, stepprof):
    job = watched(start, steady(), MARKER="kernel:step")
    job.process.send_signal(signal.SIGSTOP)
    command = stepprof("capture", "--timeout", 1, job.out, status=1)
    assert "rank 0: it did not answer" in command.stderr and not job.request.exists()


@pytest.fixture
def waiting(start, begin):
    """A job that is held up, and a command whose request it has accepted."""
    text = f"repeat 5 {{ {STEP} sleep 10 }} await go repeat {FOREVER} {{ {STEP} sleep 5 }}"
    job = watched(start, script(text), steps=4, MARKER="kernel:step")
    capture = begin(job.out)
    wait_for(lambda: has_said(job, "accepted"))
    return job, capture


def test_a_process_that_dies_meanwhile_is_named_at_once(waiting):
    job, capture = waiting
    job.stop()
    assert "rank 0: it was killed" in capture.wait(1).stderr and not job.request.exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_withdraws_the_request(waiting, number):
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("the tests were started with this signal ignored")
    job, capture = waiting
    capture.process.send_signal(number)
    capture.wait(-number)
    assert not job.request.exists()
    wait_for(lambda: has_said(job, "withdrawn"))


def test_two_commands_take_turns(waiting, begin):
    job, first = waiting
    second = begin("--steps", 2, job.out)
    wait_for(lambda: "waits for its turn" in second.stderr)
    (job.folder / "go").touch()
    earlier, later = (traces_by_rank(command.wait())[0].steps for command in (first, second))
    assert (len(earlier), len(later)) == (3, 2) and max(earlier) < min(later)


def test_the_request_of_a_killed_command_is_replaced(waiting, begin):
    job, first = waiting
    first.stop()
    second = begin(job.out)
    wait_for(lambda: has_said(job, "withdrawn") and len(has_said(job, "accepted")) == 2)
    (job.folder / "go").touch()
    assert len(traces_by_rank(second.wait())[0].steps) == 3


def test_a_file_in_the_way_is_left_alone(start, stepprof):
    job = watched(start, steady(), MARKER="kernel:step")
    os.mkfifo(job.request)
    assert "is in the way" in stepprof("capture", job.out, status=1).stderr
    assert job.request.is_fifo()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_only_the_owner_can_ask(start, stepprof):
    job = watched(start, steady(), MARKER="kernel:step")
    os.chown(job.files[0], 65534, 65534)
    assert "belongs to user 65534" in stepprof("capture", job.out, status=1).stderr
    assert not job.ledger("capture")


def test_progress_shows_on_a_terminal(start):
    job = watched(start, steady(), steps=0, MARKER="nvtx:never")
    ours, theirs = pty.openpty()
    command = [STEPPROF, "capture", "--seconds", "2", job.out]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, timeout=60 * SLOWDOWN)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        shown = terminal.read(65536).decode()
    assert re.search(r"\d+% of 2.* by the clock", shown)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--steps", "2", "--seconds", "1"], "choose one"),
        (["--steps", "0"], "--steps=0 is not valid"),
        (["--seconds", "-1"], "--seconds=-1 is not valid"),
        (["--seconds", "5", "--timeout", "2"], "longer than --seconds"),
        (["--phase", "test"], "train"),
        (["--ranks", "3:5"], "--ranks=3:5 is not valid"),
        (["a", "b"], "one run"),
    ],
)
def test_bad_arguments(stepprof, arguments, complaint):
    assert complaint in stepprof("capture", *arguments, status=2).stderr
