"""stepprof recover turns what a killed process left into a trace, and loses nothing."""

import gzip
import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import time
import zlib

import pytest
from commands import STEPPROF, compile_c, compile_library
from harness import LIBRARY, TRAIN_LAUNCHES, Job, Trace, script, strict_json, training, wait_for
from killed import actor, await_stall, contents, kill, partial_files, slices_in, stalling, text_of

STEPS = {"RANGE": "3:9", "MARKER": "sync", "RUN": "trial"}
PASSES = {3: TRAIN_LAUNCHES, 4: TRAIN_LAUNCHES, 5: 9}
HOST = f'"host":"{socket.gethostname()}"'.encode()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Killed in step 5 of 3:9."""
    job = Job(tmp_path_factory.mktemp("killed") / "job", stalling(5), **STEPS)
    try:
        return kill(await_stall(job, 4))
    finally:
        job.stop()


class Run:
    """A copy of the original's run."""

    def __init__(self, original, folder):
        self.folder = shutil.copytree(original.out / "trial", folder)
        (self.partial,) = partial_files(folder)
        (self.ledger,) = folder.glob("*.jsonl")
        self.text = text_of(self.partial.read_bytes())
        self.trace_path = folder / f"loop-3-5/{self.ledger.stem}.pt.trace.json.gz"

    def rewrite(self, text):
        packer = zlib.compressobj(wbits=31)
        self.partial.write_bytes(packer.compress(text) + packer.flush(zlib.Z_SYNC_FLUSH))
        os.utime(self.partial, (0, 0))

    @property
    def trace(self):
        return Trace(self.trace_path)

    @property
    def closing(self):
        return self.trace.document["stepprof"]


@pytest.fixture
def left(original, tmp_path):
    return Run(original, tmp_path / "out/trial")


def work_in(trace):
    return [event for event in trace.events if "step" in event["args"]]


def test_a_killed_window_becomes_a_trace_that_says_it_is_incomplete(start, stepprof):
    job = kill(await_stall(start(stalling(5), **STEPS), 4))
    (partial,) = partial_files(job.out)
    on_disk = slices_in(text_of(partial.read_bytes()))

    command = stepprof("recover", OUTPUT=job.out)

    trace = job.traces["loop-3-5"]
    assert command.stdout == f"{trace.path}\n"
    assert job.files == [trace.path, job.out / f"trial/{partial.name.split('.loop')[0]}.jsonl"]
    assert work_in(trace) == on_disk
    assert trace.passes == PASSES
    assert not trace.partial_overlaps()
    closing = trace.document["stepprof"]
    assert (closing["complete"], closing["recovered"], closing["tool"]) == (False, True, "cupti")
    assert closing["why"] == "the process ended before the window was written"
    assert closing["why"] in command.stderr
    del closing["format"], closing["version"]
    relative = str(trace.path.relative_to(job.out / "trial"))
    assert job.window == {"type": "window", **closing, "trace": relative}


def test_its_summary_has_the_usual_fields_and_claims_only_what_is_known(
    original, left, stepprof, run
):
    stepprof("recover", left.folder)
    summary = left.closing["summary"]
    usual = run(training(6), **STEPS).window["summary"]
    assert summary.keys() == usual.keys()
    durations = [line["dur_ns"] for line in original.steps if line["step"] in (3, 4)]
    assert summary["step_ns"] == sum(durations) // 2
    assert (summary["steps"], summary["copies"]) == (3, 3)
    assert summary["kernels"] == summary["launches_recorded"] == summary["launches"] == 39
    assert summary["untimed"] is summary["dropped"] is None
    assert summary["devices"] == [dict.fromkeys(usual["devices"][0]) | {"device": 0}]
    for top in summary["top_kernels"]:
        assert top["count"] == sum(k["name"] == top["name"] for k in left.trace.kernels)
    assert len(summary["top_kernels"]) == 5


def test_a_graph_launch_counts_once(start, stepprof):
    capture = "stream 1 capture repeat 4 { launch node } end-capture 1"
    loop = "repeat 9 { graph 1 in 4 { launch last_words await go } sync }"
    job = kill(await_stall(start(script(f"{capture} {loop}"), **STEPS)))
    stepprof("recover", job.out)
    summary = job.window["summary"]
    assert (summary["kernels"], summary["launches_recorded"], job.window["lost"]) == (9, 3, 0)


def assert_steps_hold_their_launches(trace):
    marks = [e for e in trace.slices("user_annotation") if e["name"].startswith("ProfilerStep#")]
    assert [mark["name"] for mark in marks] == [f"ProfilerStep#{n}" for n in (3, 4, 5, 6)]
    assert marks[-1]["dur"] == 0
    for mark, following in zip(marks, marks[1:], strict=False):
        assert mark["ts"] + mark["dur"] == pytest.approx(following["ts"], abs=0.002)
    for call in trace.calls:
        step = trace.steps[call["args"]["step"]]
        assert step["ts"] <= call["ts"] <= step["ts"] + step["dur"]


def test_steps_take_their_times_from_the_ledger(start, stepprof):
    """A step opens at its range, long before its first call."""
    loop = "repeat 9 { push step sleep 20 launch a in 5 { launch last_words await go } sync pop }"
    job = kill(await_stall(start(script(loop), RANGE="3:9", MARKER="nvtx:step"), 4))
    stepprof("recover", job.out)
    base = job.trace.document["baseTimeNanoseconds"]
    for line in job.steps[2:4]:
        shown = job.trace.steps[line["step"]]
        assert shown["ts"] == pytest.approx((line["start_ns"] - base) / 1000, abs=0.002)
        assert shown["dur"] == pytest.approx(line["dur_ns"] / 1000, abs=0.002)
    assert job.trace.steps[5]["ts"] == pytest.approx(shown["ts"] + shown["dur"], abs=0.002)


@pytest.mark.parametrize("ledger", ["kept", "missing", "recounted", "of another time", "another's"])
def test_steps_come_from_the_events_where_no_ledger_fits(left, stepprof, ledger):
    text = left.ledger.read_text()
    changed = {
        "recounted": text + '{"type":"recount","phase":"loop","why":""}\n',
        "of another time": text.replace('"start_ns":1', '"start_ns":2'),
        "another's": text.replace('"started_ns":1', '"started_ns":2'),
    }
    left.ledger.write_text(changed.get(ledger, text))
    if ledger == "missing":
        left.ledger.unlink()
    command = stepprof("recover", left.folder)
    assert ("no ledger" in command.stderr) == (ledger in ("missing", "another's"))
    assert_steps_hold_their_launches(left.trace)
    assert (left.closing["summary"]["step_ns"] is not None) == (ledger == "kept")
    if ledger == "another's":
        assert left.ledger.read_text() == changed[ledger]


def test_a_rotated_ledger_is_read_and_one_of_the_same_name_is_not(left, stepprof):
    process, *steps = left.ledger.read_text().splitlines(keepends=True)
    own = left.ledger.with_suffix(".1.jsonl")
    own.write_text(process)
    own.with_suffix(".jsonl.1").write_text(process + "".join(steps))
    left.ledger.write_text(other := process.replace('"started_ns":1', '"started_ns":2'))
    stepprof("recover", left.folder)
    assert left.closing["summary"]["step_ns"] > 0
    assert strict_json(own.read_bytes().splitlines()[-1])["type"] == "window"
    assert left.ledger.read_text() == other


@pytest.mark.parametrize("torn", [b'{"type":"step","phase":"loop","step":5,"st', b"\0" * 99])
def test_a_torn_ledger_line_is_passed_over_and_never_continued(left, stepprof, torn):
    whole = left.ledger.read_bytes()
    left.ledger.write_bytes(whole + torn)
    stepprof("recover", left.folder)
    assert left.closing["summary"]["step_ns"] > 0
    before, line, end = left.ledger.read_bytes().rsplit(b"\n", 2)
    assert (before, strict_json(line)["type"], end) == (whole + torn, "window", b"")


def test_a_host_trace_of_an_actor_goes_into_its_roles_folder(start, stepprof, tmp_path):
    env = actor("Policy", tmp_path / "out")
    job = start(stalling(5), env=env, TOOL="host", OUTPUT=tmp_path / "out", **STEPS)
    kill(await_stall(job, 4))
    stepprof("recover", job.out)
    assert job.trace.path.parent == job.out / "trial/Policy/loop-3-5"
    assert job.window["summary"]["host_only"]
    assert (job.window["summary"]["launches"], job.window["lost"]) == (39, 0)
    assert_steps_hold_their_launches(job.trace)


def test_under_auto_the_last_step_is_said_to_have_no_known_end(start, stepprof):
    job = kill(await_stall(start(stalling(32), RANGE="30:35"), 30))
    command = stepprof("recover", job.out)
    last = job.window["last_step"]
    assert job.trace.passes == {30: TRAIN_LAUNCHES, 31: TRAIN_LAUNCHES, 32: 9}
    assert all(k["args"]["step"] == min(k["args"]["grid"][0], last) for k in job.trace.kernels)
    assert not job.window["last_step_ended"]
    assert f"the end of step {last} is not known" in command.stderr


def test_a_file_cut_in_a_step_that_the_ledger_has_whole_counts_the_rest_as_lost(left, stepprof):
    left.rewrite(
        b",\n".join(s for s in left.text.split(b",\n") if b'"step":5' not in s and b"sgd" not in s)
    )
    stepprof("recover", left.folder)
    closing = Trace(*left.folder.glob("loop-3-4/*")).document["stepprof"]
    assert (closing["last_step_ended"], closing["lost"]) == (True, 2)


def test_a_discrete_step_ends_with_its_calls_and_not_with_the_ledgers_step(left, stepprof):
    left.rewrite(left.text.replace(b'"discrete":false', b'"discrete":true'))
    stepprof("recover", left.folder)
    assert left.closing["summary"]["step_ns"] is None


def test_a_process_killed_before_its_loop_was_found_gives_a_trace_without_steps(start, stepprof):
    job = kill(await_stall(start(stalling(1), RANGE="1:3")))
    stepprof("recover", job.out)
    trace = job.traces["unsettled"]
    assert (trace.passes, trace.slices("user_annotation")) == ({1: 9}, [])
    assert trace.document["stepprof"]["why"] == "the process ended before its steps were known"


def test_a_file_with_no_window_in_its_header_goes_by_its_name(left, stepprof):
    left.rewrite(re.sub(rb',\n"stepprofWindow":\{[^}]*\}', b"", left.text))
    left.ledger.write_text(re.sub(r',"started_ns":\d+', "", left.ledger.read_text()))
    stepprof("recover", left.folder)
    assert left.trace.passes == PASSES
    assert left.closing["summary"]["step_ns"] > 0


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
def test_it_follows_no_planted_link(original, left, stepprof, tmp_path, place):
    victim = Run(original, tmp_path / "victim")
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


@pytest.mark.parametrize(
    "operand", ["trial", "stepprof-out", "stepprof-out/trial/", "link", "FILE"]
)
def test_an_operand_is_a_run_an_output_folder_or_a_file(original, tmp_path, operand):
    left = Run(original, tmp_path / "stepprof-out/trial")
    (tmp_path / "link").symlink_to(left.folder)
    folder, word = (left.folder, left.partial.name) if operand == "FILE" else (tmp_path, operand)
    subprocess.run([STEPPROF, "recover", word], cwd=folder, env={}, check=True)
    assert left.trace.passes == PASSES


def test_the_default_is_the_newest_run(original, left, stepprof):
    older = Run(original, left.folder.with_name("zzz"))
    os.utime(older.folder, (0, 0))
    command = stepprof("recover", OUTPUT=left.folder.parent)
    assert (left.partial.exists(), older.partial.exists()) == (False, True)
    assert f"For all of them: stepprof recover {left.folder.parent}" in command.stderr


def test_a_bad_operand_is_refused_before_anything_is_done(left, stepprof):
    assert "there is no nothing" in stepprof("recover", left.folder, "nothing", status=2).stderr
    assert "is not a .partial file" in stepprof("recover", left.ledger, status=2).stderr
    assert "there is no folder stepprof-out" in stepprof("recover", status=1).stderr
    assert left.partial.exists()


def inflate(left, megabytes):
    """Repeats its kernels, each at a time and with an id of its own. Returns how many it added."""
    kernel = next(line for line in left.text.split(b",\n") if b'"cat":"kernel"' in line)
    kernel = re.sub(rb'"(ts|correlation)":[\d.]+', rb'"\1":%d', kernel)
    count = megabytes * 1_000_000 // len(kernel)
    packer = zlib.compressobj(1, wbits=31)
    with left.partial.open("wb") as file:
        file.write(packer.compress(left.text))
        for i in range(count):
            file.write(packer.compress(b",\n" + kernel % (i * 1000, 1000 + i)))
        file.write(packer.flush(zlib.Z_SYNC_FLUSH))
    return count


def test_memory_stays_flat_for_a_large_trace(original, left, tmp_path):
    # A child's peak starts at its parent's size, so the parent is not Python.
    measure = compile_c(
        tmp_path / "measure",
        """
        #include <stdio.h>
        #include <sys/resource.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(int count, char **words) {
            struct rusage usage;
            int status;
            if (fork() == 0) _exit(execv(words[1], words + 1));
            wait4(-1, &status, 0, &usage);
            printf("%ld", usage.ru_maxrss);
            return status != 0;
        }
        """,
    )

    def peak_kilobytes(folder):
        return int(subprocess.check_output([measure, STEPPROF, "recover", folder]).split()[-1])

    small = Run(original, tmp_path / "small")
    inflate(small, 10)
    count = inflate(left, 150)
    assert peak_kilobytes(left.folder) < peak_kilobytes(small.folder) + 2000
    assert (
        strict_json(left.ledger.read_bytes().splitlines()[-1])["summary"]["kernels"] == count + 39
    )


def test_a_terminal_sees_progress_and_an_interruption_leaves_the_folder_as_it_was(left, tmp_path):
    slow_reads = compile_library(
        tmp_path / "slow.so",
        """
        #include <sys/syscall.h>
        #include <unistd.h>
        ssize_t read(int file, void *bytes, size_t count) {
            usleep(20000);
            return syscall(SYS_read, file, bytes, count < 400 ? count : 400);
        }
        """,
    )
    inflate(left, 30)
    before = contents(left.folder)
    screen, terminal = pty.openpty()
    env = {"LD_PRELOAD": str(slow_reads), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    with subprocess.Popen([STEPPROF, "recover", left.folder], stderr=terminal, env=env) as command:
        os.close(terminal)
        try:
            assert re.match(rb"\rstepprof: +\d+% of rank0", os.read(screen, 1000))
        finally:
            command.send_signal(signal.SIGTERM)
    os.close(screen)
    assert command.returncode == -signal.SIGTERM
    assert contents(left.folder) == before
