"""What a process under WATCH does with a request file. test_capture.py has the command."""

import ctypes
import os
import select
import time
import zlib
from pathlib import Path

import pytest
from harness import TRAIN_STEP, Trace, script, wait_for
from watched import (
    FOREVER,
    ask,
    place,
    replies,
    reply,
    request_text,
    watched,
    windows_of,
)

STEP = "launch step launch work sync"
IN_CLOSE_NOWRITE = 0x10


@pytest.fixture
def held(start):
    """A job that waits in its step 10 until the file `go` exists, then runs at full speed."""

    def start_held(more=200, **options):
        text = f"repeat 10 {{ {STEP} }} await go repeat {more} {{ {STEP} }} await stop"
        return watched(start, script(text), steps=9, **{"MARKER": "kernel:step", **options})

    return start_held


def go(job, name="go"):
    (job.folder / name).touch()


def steps_in(job, window):
    """By the kernels' own marks, which count from the second `repeat`."""
    return sorted(10 + number for number in Trace(job.out / "run" / window["trace"]).passes)


def spans(windows):
    return [(window["first_step"], window["last_step"]) for window in windows]


@pytest.mark.parametrize("options", [{}, {"WARMUP": 0}, {"TOOL": "host"}])
def test_the_warm_up_does_not_slip_past_although_the_budget_was_far(held, options):
    job = held(**options)
    number, answer = ask(job, 12, 3)
    assert answer["state"] == "accepted"
    go(job)
    (window,) = windows_of(job, number)
    assert spans([window]) == [(12, 14)] and window["complete"]
    assert window["summary"]["launches"] == 6
    assert "TOOL" in options or steps_in(job, window) == [12, 13, 14]
    assert reply(job, number, "ended")["windows"] == 1


def test_auto_keeps_the_very_steps_at_full_speed(start):
    text = f"repeat 60 {{ {TRAIN_STEP} }} await go repeat 500 {{ {TRAIN_STEP} }} await stop"
    job = watched(start, script(text), steps=58)
    number, _ = ask(job, 70, 2, "train")
    go(job)
    (window,) = windows_of(job, number)
    assert Trace(job.out / "run" / window["trace"]).passes == {10: 15, 11: 15}


def test_a_process_that_is_too_late_says_so_and_takes_no_other_steps(held):
    job = held(WARMUP=3, SIM_LOG="sim.log")
    _, answer = ask(job, 13, 50)
    assert (answer["state"], answer["free_from"]) == ("late", 14)
    go(job)
    go(job, "stop")
    job.wait()
    assert not job.ledger("window") and not job.sim_log("cupti")


def test_a_configured_range_keeps_its_steps_and_a_capture_may_touch_it(held):
    job = held(RANGE="15:18,19:21")
    _, answer = ask(job, 13, 3)
    assert (answer["state"], answer["free_from"]) == ("overlaps", 21)
    number, _ = ask(job, 18, 1)
    go(job)
    wait_for(lambda: len(job.ledger("window")) == 3)
    windows = job.ledger("window")
    assert [steps_in(job, window) for window in windows] == [[15, 16, 17], [18], [19, 20]]
    assert [window.get("request") for window in windows] == [None, number, None]


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"SCHEDULE": "wait=1,warmup=1,active=2,skip_first=11"}, "no room"),
        ({"RANGE": "14:"}, "no room"),
        ({"TOOL": "ncu"}, "outside tool"),
    ],
)
def test_what_cannot_be_served_is_refused_with_the_reason(held, options, why):
    _, answer = ask(held(**options), 20, 3)
    assert answer["state"] == "refused" and why in answer["why"]


def test_a_discrete_phase_gives_a_window_for_each_step(start):
    step = "push work launch a sync pop launch between"
    text = f"repeat 10 {{ {step} }} await go repeat 20 {{ {step} }} await stop"
    job = watched(start, script(text), steps=9, MARKER="nvtx:work", DISCRETE=1)
    number, _ = ask(job, 13, 3)
    go(job)
    windows = windows_of(job, number, 3)
    assert spans(windows) == [(13, 13), (14, 14), (15, 15)]
    assert [window["summary"]["kernels"] for window in windows] == [1, 1, 1]
    assert reply(job, number, "ended")["windows"] == 3


def test_only_the_steps_of_the_phase_are_kept(start):
    both = "launch fit sync launch check sync"
    text = f"repeat 10 {{ {both} }} await go repeat 20 {{ {both} }} await stop"
    job = watched(start, script(text), steps=19, MARKER="train=kernel:fit;eval=kernel:check")
    assert ask(job, 15, 2, "loop")[1]["state"] == "refused"
    number, _ = ask(job, 15, 2, "eval")
    go(job)
    (window,) = windows_of(job, number)
    kernels = Trace(job.out / "run" / window["trace"]).kernels
    assert [(k["name"], k["args"]["grid"][0]) for k in kernels] == [("check", 5), ("check", 6)]


def test_a_recount_voids_a_request_for_steps(start):
    text = (
        "repeat 40 { upload launch embed launch matmul launch relu launch head sync } await go "
        f"repeat 100 {{ {TRAIN_STEP} }} await stop"
    )
    job = watched(start, script(text), steps=30)
    number, answer = ask(job, 500, 2, job.steps[-1]["phase"])
    assert answer["state"] == "accepted"
    go(job)
    reply(job, number, "recounted")
    assert job.ledger("recount") and not job.ledger("window")


def test_an_exit_in_mid_capture_leaves_the_steps_so_far(held):
    job = held(more=5)
    number, _ = ask(job, 13, 50)
    go(job)
    go(job, "stop")
    job.wait()
    assert steps_in(job, job.window) == [13, 14, 15] and not job.window["complete"]
    assert "program ended" in reply(job, number, "ended")["why"]


def test_removing_the_request_withdraws_it_before_or_during_its_steps(held):
    job = held(more=5)
    early, _ = ask(job, 12, 50)
    job.request.unlink()
    assert reply(job, early, "withdrawn")["windows"] == 0
    number, _ = ask(job, 13, 50)
    go(job)
    wait_for(lambda: len(job.steps) == 14)
    job.request.unlink()
    (window,) = windows_of(job, number)
    assert steps_in(job, window) == [13, 14, 15] and "withdrawn" in window["why"]


def test_a_limit_ends_a_window_whose_steps_have_stalled(held):
    job = held(more=2)
    number, _ = ask(job, 12, 50, limit_ms=300)
    go(job)
    (window,) = windows_of(job, number)
    assert spans([window]) == [(12, 12)] and reply(job, number, "time_up")


def test_a_timed_window_gives_way_to_a_configured_one(held):
    job = held(RANGE="30:32")
    number, _ = ask(job, 1, 1, "timed", 500_000)
    wait_for(lambda: "stepprof-writer" in thread_names(job))
    go(job)
    assert "gave way" in reply(job, number, "ended")["why"]
    (window,) = wait_for(lambda: [w for w in job.ledger("window") if "request" not in w])
    assert steps_in(job, window) == [30, 31] and window["complete"]


def test_max_seconds_cuts_a_timed_window(held):
    job = held(MAX_SECONDS=0.2)
    number, _ = ask(job, 1, 1, "timed", 500_000)
    (window,) = windows_of(job, number)
    assert window["summary"]["step_ns"] == 200_000_000 and "MAX_SECONDS" in window["why"]


def test_cupti_attaches_again_after_it_was_finalised(start):
    # Syncs go on throughout, since CUPTI is finalised in one.
    syncs = f"thread {{ repeat {FOREVER} {{ sleep 10 sync }} }}"
    steps = f"repeat 110 {{ {STEP} }}"
    command = script(f"{STEP} {STEP} {syncs} await go1 {steps} await go2 {steps} await stop")
    job = watched(start, command, MARKER="kernel:step", DETACH="always")
    for count in (1, 2):
        number, _ = ask(job, 100 * count, 2)
        go(job, f"go{count}")
        (window,) = windows_of(job, number)
        assert window["summary"]["kernels"] == 4 and window["complete"]
        wait_for(lambda count=count: len(job.ledger("detach")) == count)
    assert "sim-cupti:" not in job.stderr


def test_a_timed_window_is_recovered_after_a_kill(start, stepprof):
    job = watched(start, script(f"repeat {FOREVER} {{ {STEP} sleep 5 }}"), MARKER="kernel:step")
    ask(job, 7, 1, "timed", 500_000)
    (partial,) = wait_for(lambda: list(job.out.rglob("*.partial")))
    wait_for(lambda: b'"cat":"kernel"' in zlib.decompressobj(31).decompress(partial.read_bytes()))
    job.stop()
    stepprof("recover", job.out / "run")
    assert job.traces["timed-7-7"].kernels
    assert "timed" in stepprof("report", job.out).stdout


def plant(job, kind, text):
    elsewhere = job.folder / "elsewhere"
    elsewhere.write_text(text)
    elsewhere.chmod(0o600)
    if kind == "link":
        job.request.symlink_to(elsewhere)
    elif kind == "hard link":
        os.link(elsewhere, job.request)
    elif kind == "fifo":
        os.mkfifo(job.request, 0o600)
    elif kind == "stranger's":
        os.chown(elsewhere, 65534, 65534)
        elsewhere.rename(job.request)
    elif kind == "writable":
        place(job, text, 0o620)
    else:
        place(job, text + "#" * 20_000 if kind == "large" else text.removesuffix("end\n"))


def test_any_other_file_is_ignored_with_one_note(held):
    job = held()
    kinds = {
        "link": "not a regular file",
        "hard link": "hard link",
        "fifo": "not a regular file",
        "writable": "others can write",
        "large": "too large",
        "torn": "does not say in full",
        **({"stranger's": "does not belong"} if os.geteuid() == 0 else {}),
    }

    def notes():
        return [note["text"] for note in job.ledger("note") if "is ignored" in note["text"]]

    for count, (kind, why) in enumerate(kinds.items(), 1):
        plant(job, kind, request_text(time.time_ns(), 20))
        wait_for(lambda count=count: len(notes()) >= count)
        assert why in notes()[-1]
        job.request.unlink()
    assert not job.ledger("capture")
    assert ask(job, 20)[1]["state"] == "accepted" and len(notes()) == len(kinds)


def await_read(path):
    """Until some process has opened the file and closed it again."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init(), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(path), IN_CLOSE_NOWRITE) >= 0
        wait_for(lambda: select.select([events], [], [], 0)[0])


def test_a_stale_request_is_never_served(start, tmp_path):
    old = time.time_ns()
    (tmp_path / "out/run").mkdir(parents=True)
    (tmp_path / "out/run/capture.request").write_text(request_text(old, 1, 1, "timed", 1))
    (tmp_path / "out/run/capture.request").chmod(0o600)
    job = watched(start, script("launch a await stop"), steps=0, OUTPUT=tmp_path / "out")
    assert "older than this process" in reply(job, old, "refused")["why"]
    place(job, request_text(1000, 1, 1, "timed", 1))
    reply(job, 1000, "refused")

    served, _ = ask(job, 1, 1, "timed", 1)
    windows_of(job, served)
    place(job, "nonsense\n")
    wait_for(lambda: "is ignored" in job.stderr)
    place(job, request_text(served, 1, 1, "timed", 1))
    await_read(job.request)
    ask(job, 2, 1, "timed", 1)
    assert [line["state"] for line in replies(job, served)] == ["accepted", "ended"]


def thread_names(job):
    tasks = Path(f"/proc/{job.process.pid}/task")
    return sorted((task / "comm").read_text().strip() for task in tasks.iterdir())
