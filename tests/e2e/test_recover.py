"""stepprof recover turns what a killed process left into a trace, and loses nothing."""

import os
import pty
import re
import signal
import subprocess
import zlib

import pytest
from commands import STEPPROF, compile_c, compile_library
from harness import TRAIN_LAUNCHES, Trace, script, strict_json, training
from killed import actor, await_stall, contents, kill, partial_files, slices_in, stalling, text_of
from left_behind import PASSES, STEPS, Run, work_in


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
    killed_job, left, stepprof, run
):
    stepprof("recover", left.folder)
    summary = left.closing["summary"]
    usual = run(training(6), **STEPS).window["summary"]
    assert summary.keys() == usual.keys()
    durations = [line["dur_ns"] for line in killed_job.steps if line["step"] in (3, 4)]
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


@pytest.mark.parametrize(
    "operand", ["trial", "stepprof-out", "stepprof-out/trial/", "link", "FILE"]
)
def test_an_operand_is_a_run_an_output_folder_or_a_file(killed_job, tmp_path, operand):
    left = Run(killed_job, tmp_path / "stepprof-out/trial")
    (tmp_path / "link").symlink_to(left.folder)
    folder, word = (left.folder, left.partial.name) if operand == "FILE" else (tmp_path, operand)
    subprocess.run([STEPPROF, "recover", word], cwd=folder, env={}, check=True)
    assert left.trace.passes == PASSES


def test_the_default_is_the_newest_run(killed_job, left, stepprof):
    older = Run(killed_job, left.folder.with_name("zzz"))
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


def test_memory_stays_flat_for_a_large_trace(killed_job, left, tmp_path):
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

    small = Run(killed_job, tmp_path / "small")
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
