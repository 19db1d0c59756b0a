"""stepprof run: the job is profiled and otherwise unchanged, or is refused before it starts."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from commands import (
    NOT_STARTED,
    STEPPROF,
    compile_c,
    compile_library,
    memory_saver,
    variables_in,
    write_script,
)
from harness import LIBRARY, SIM, TRAIN_LAUNCHES, training, wait_for

RUN = ["run", "--range", "3:5"]
HELLO = 'int main(void) { puts("hello"); }'


def environment(stepprof, *flags, **options):
    return variables_in(stepprof("run", *flags, "--", "env", "-0", **options).stdout)


def test_the_chosen_steps_are_traced(stepprof):
    job = stepprof("run", "--range", "10:13", "--", *training(15))
    assert job.trace.passes == dict.fromkeys((10, 11, 12), TRAIN_LAUNCHES)
    assert "warning" not in job.stderr


def test_a_flag_overrides_its_variable_and_the_others_apply(stepprof):
    job = stepprof("run", "--range=4", *training(6), RANGE="2", MARKER="sync", RUN="mine")
    assert list(job.trace.passes) == [4]
    assert job.trace.path.parents[1].name == "mine"


def test_an_empty_flag_unsets_its_variable(stepprof):
    job = stepprof(*RUN, "--schedule=", *training(6), SCHEDULE="active=1", MARKER="sync")
    assert list(job.trace.passes) == [3, 4]


def test_a_relative_output_starts_where_the_command_was_typed(stepprof):
    moving = ["sh", "-c", 'mkdir below && cd below && exec "$@"', "sh", *training(6)]
    job = stepprof(*RUN, "--output", "here", "--", *moving)
    assert len(list(job.folder.glob("here/*/*/*.gz"))) == 1


def test_the_arguments_arrive_untouched(stepprof):
    words = ["--help", "--range", "", "a b", "--", "$HOME", "*"]
    for separator in ([], ["--"]):
        job = stepprof(*RUN, *separator, "printf", "[%s]", *words)
        assert job.stdout == "".join(f"[{word}]" for word in words)


def test_the_environment_gains_only_what_is_documented(run, stepprof):
    def names(job):
        return set(variables_in(job.stdout))

    by_hand = run(["env", "-0"], RANGE="3:5")
    assert names(stepprof(*RUN, "env", "-0")) ^ names(by_hand) == {"RAY_LOG_SYNC_FREQUENCY"}


def test_a_job_with_no_cuda_leaves_no_file_or_message(stepprof):
    job = stepprof(*RUN, "--output=a/b", "true")
    assert job.stderr == ""
    assert sorted(path.name for path in job.folder.iterdir()) == ["stderr", "stdout"]


@pytest.mark.parametrize(
    ("ending", "status"), [("exit 42", 42), ("kill -USR1 $$", -signal.SIGUSR1)]
)
def test_the_pid_and_exit_status_are_the_jobs(stepprof, ending, status):
    job = stepprof(*RUN, "sh", "-c", f"echo $$; {ending}", status=status)
    assert int(job.stdout) == job.process.pid


def test_a_signal_reaches_the_jobs_handler(start):
    text = "trap 'echo caught; exit 7' TERM; echo ready; while :; do sleep 0.05; done"
    job = start([STEPPROF, *RUN, "sh", "-c", text], preload=None)
    wait_for(lambda: job.stdout)
    job.process.terminate()
    assert job.wait(7).stdout == "ready\ncaught\n"


def test_signal_state_descriptors_and_stdin_are_inherited(run):
    parent = (
        "import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN);"
        "signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2});"
        "os.dup2(1, 9); os.execvp(sys.argv[1], sys.argv[1:])"
    )

    def seen(*command):
        wrappers = ([], [STEPPROF, *RUN, "--log=debug"])
        jobs = [run([sys.executable, "-c", parent, *w, *command], preload=None) for w in wrappers]
        assert jobs[0].stdout == jobs[1].stdout
        return jobs[1].stdout

    assert "9" in seen("ls", "/proc/self/fd").split()
    assert "800" in seen("grep", "^Sig[BI]", "/proc/self/status")
    piped = run(["sh", "-c", 'echo text | "$@" cat', "sh", STEPPROF, *RUN], preload=None)
    assert piped.stdout == "text\n"


def test_other_preloads_are_kept_and_ours_is_there_once(stepprof, tmp_path):
    first, second = (compile_library(tmp_path / f"lib{name}.so") for name in "ab")
    old_copy = shutil.copy(LIBRARY, tmp_path)
    variables = environment(stepprof, "--range=3", preload=f"{first} {old_copy}:{second}")
    assert variables["LD_PRELOAD"] == f"{LIBRARY}:{first}:{second}"


def test_a_preloaded_driver_does_not_hide_the_hooks(stepprof):
    job = stepprof(*RUN, "--marker=sync", *training(6), preload=SIM / "libcuda.so.1")
    assert list(job.trace.passes) == [3, 4]


def test_an_asan_job_starts_and_still_catches_its_bug(stepprof, tmp_path):
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    if not os.path.isabs(runtime):
        pytest.skip("the compiler has no libasan")
    source = "#include <stdlib.h>\nint main(void) { char *p = malloc(1); free(p); return *p; }"
    program = compile_c(tmp_path / "buggy", source, "-fsanitize=address")
    options = {"ASAN_OPTIONS": "exitcode=9:detect_leaks=0"}
    assert "heap-use-after-free" in stepprof(*RUN, program, env=options, status=9).stderr
    variables = environment(stepprof, "--range=3", preload=runtime, env=options)
    assert variables["LD_PRELOAD"] == f"{runtime}:{LIBRARY}"


@pytest.mark.parametrize(
    ("flags", "settings", "cause"),
    [
        (["--range", "5:3"], {}, "--range=5:3 is not valid: the end is excluded"),
        (["--range", "3-5"], {}, "steps 3 to 5 are 3:6. For example, --range=3:5 captures"),
        (["--range", "9" * 100_000], {}, "... is not valid: it is too long"),
        ([], {"RANGE": "0:2"}, "PROFILE_STEP_RANGE=0:2 is not valid: steps are counted from 1"),
        (["--range=3"], {"SCHEDULE": "active=1"}, "is not valid: --range is set too"),
        (["--marker", "banana"], {}, "--marker=banana is not valid: the markers are"),
        (["--range=3", "--max-mb", "-1"], {}, "--max-mb=-1 is not valid: it cannot be negative"),
        (["--range=3", "--tool=vtune"], {}, "there is no such tool"),
        (["--range=3", "--tool-options=-v"], {}, "--tool-options needs a tool that is a program"),
        (["--range=3", "--output=/proc/out"], {}, "folder /proc/out cannot be written"),
        (["--range=3", "--output=/dev/null/out"], {}, "Not a directory"),
        (["--range=3", "--output=stdout"], {}, "Not a directory"),
        (["--range=3", "--cupti=/no/such"], {}, "there is no CUPTI at /no/such"),
        (["--marker=sync"], {}, "no steps are chosen. Give --range"),
        (["--rang=3"], {}, "Did you mean --range?"),
    ],
)
def test_a_bad_setting_is_refused_before_the_job_starts(stepprof, flags, settings, cause):
    job = stepprof("run", *flags, "--", "echo", "ran", status=NOT_STARTED, **settings)
    (message,) = job.messages
    assert cause in message
    assert "runs on" not in message
    assert job.stdout == ""


def test_every_bad_setting_is_named_at_once(stepprof):
    job = stepprof("run", "--range=0", "--every=0", "true", status=NOT_STARTED)
    assert [message.split()[0] for message in job.messages] == ["--range=0", "--every=0"]


def test_a_misspelt_variable_is_a_warning(stepprof):
    job = stepprof(*RUN, "echo", "ran", MARKR="sync")
    assert "Did you mean PROFILE_STEP_MARKER?" in job.stderr
    assert job.stdout == "ran\n"


@pytest.mark.parametrize("flag", ["--range=", "--watch=0", "--slow=", "--slow=0"])
def test_a_script_can_switch_profiling_off(stepprof, flag):
    job = stepprof("run", flag, "env", "-0", env={"PROFILE_STEP_MARKER": "sync"})
    assert not {"LD_PRELOAD", "RAY_LOG_SYNC_FREQUENCY"} & set(variables_in(job.stdout))
    assert job.messages == ["no steps are chosen, so the program runs unprofiled"]


def test_a_command_that_cannot_run_has_the_shells_status(stepprof, tmp_path):
    (tmp_path / "plain").write_text("")
    write_script(tmp_path / "orphan", "#!/no/such/shell\n")
    path = {"PATH": f"{tmp_path}:/usr/bin"}
    for command, status, cause in [
        ([], NOT_STARTED, "run needs a command"),
        (["no-such-program"], 127, "cannot run no-such-program: command not found"),
        ([""], 127, "command not found"),
        (["stdout"], 127, "Did you mean ./stdout?"),
        (["A=1", "true"], 127, "put it before 'stepprof'"),
        (["orphan"], 127, "its interpreter was not found"),
        (["plain"], 126, "Permission denied"),
        ([tmp_path], 126, "Is a directory"),
    ]:
        assert cause in stepprof(*RUN, "--", *command, status=status, env=path).stderr


def test_a_script_with_no_first_line_runs_as_it_does_in_a_shell(stepprof, tmp_path):
    assert stepprof(*RUN, write_script(tmp_path / "bare", "echo $1"), "ran").stdout == "ran\n"


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_target_runs_with_a_warning(stepprof, tmp_path, flag):
    program = compile_c(tmp_path / "static", f"#include <stdio.h>\n{HELLO}", flag)
    for target in (program, write_script(tmp_path / "script", f"#! {program} -x\n")):
        job = stepprof(*RUN, target)
        assert job.stdout == "hello\n"
        assert job.messages[0].startswith(f"warning: {program} is statically linked")


def test_the_loader_is_not_taken_for_a_static_program(stepprof):
    headers = subprocess.check_output(["readelf", "-l", STEPPROF], text=True)
    loader = re.search(r"interpreter: (.*)\]", headers)[1]
    job = stepprof(*RUN, "--marker=sync", loader, *training(6))
    assert "warning" not in job.stderr
    assert list(job.trace.passes) == [3, 4]


@pytest.mark.parametrize(("mode", "words"), [(0o4755, "is setuid"), (0o2755, "is setgid")])
def test_a_privileged_target_runs_with_a_warning(stepprof, tmp_path, mode, words):
    program = compile_c(tmp_path / "privileged", f"#include <stdio.h>\n{HELLO}")
    program.chmod(mode)
    job = stepprof(*RUN, program)
    assert job.stdout == "hello\n"
    assert job.messages[0].startswith(f"warning: {program} {words}")


def test_foreign_and_damaged_files_are_read_safely(stepprof, tmp_path):
    whole = shutil.copy(shutil.which("true"), tmp_path / "true").read_bytes()
    # With --tool, a stand-in is started in place of these files, which may crash.
    write_script(tmp_path / "bin/ncu", "#!/bin/sh\n")
    path = {"PATH": f"{tmp_path}/bin"}
    for content, is_foreign in [
        (whole[:18] + b"\x15\x00" + whole[20:], True),
        (whole[:100], False),
        (whole[:32] + b"\xff" * 32 + whole[64:], False),
        (b"#!" + bytes(tmp_path / "true"), False),
    ]:
        (tmp_path / "true").write_bytes(content)
        job = stepprof(*RUN, "--tool=ncu", tmp_path / "true", env=path)
        assert ("built for another CPU" in job.stderr) == is_foreign


def test_a_preload_that_ours_would_break_is_refused(stepprof, tmp_path):
    old = memory_saver(tmp_path / "old", "0.0.9.post1")
    job = stepprof(*RUN, "echo", "ran", preload=old, status=NOT_STARTED)
    assert "torch_memory_saver 0.0.9.post1" in job.stderr
    assert job.stdout == ""
    assert stepprof(*RUN, "true", preload=memory_saver(tmp_path / "new", "0.0.10")).stderr == ""


def test_debug_shows_a_command_that_does_the_same(run, stepprof):
    job = stepprof(*RUN, "--log=debug", "--run=it's", "sh", "-c", 'echo "$PROFILE_STEP_RUN"')
    line = job.messages[0].removeprefix("running ")
    assert run(["sh", "-c", line], preload=None).stdout == job.stdout == "it's\n"


# Prints its own options, and runs what follows the report's name.
TOOL = """#!/bin/sh
while [ "$1" != -o ]; do printf '%s ' "$1"; shift; done
printf '\\n%s\\n' "$2"
shift 2
exec "$@"
"""


@pytest.mark.parametrize(
    ("tool", "flags"),
    [
        ("nsys", "profile --capture-range=cudaProfilerApi --capture-range-end=repeat --kill=none"),
        ("ncu", "--profile-from-start off"),
    ],
)
def test_a_gated_tool_is_started_around_the_job(stepprof, tmp_path, tool, flags):
    write_script(tmp_path / "cuda/bin" / tool, TOOL)
    options = [f"--tool={tool}", "--marker=sync", "--tool-options=--one  --two=2"]
    job = stepprof(*RUN, *options, *training(6), env={"CUDA_HOME": tmp_path / "cuda", "PATH": ""})
    given, report = job.stdout.splitlines()
    assert given.split() == [*flags.split(), "--one", "--two=2"]
    (ledger,) = job.files
    assert report == f"{ledger.with_suffix('')}.{tool}"
    calls = [row[1] for row in job.sim_log() if row[0] in ("launch", "profiler")]
    assert calls.index("cuProfilerStart") == 2 * TRAIN_LAUNCHES
    assert calls.index("cuProfilerStop") == 4 * TRAIN_LAUNCHES + 1


def test_the_reports_name_is_the_users_or_is_escaped(stepprof, tmp_path):
    env = {"PATH": write_script(tmp_path / "bin/nsys", TOOL).parent}
    words = [*RUN, "--tool=nsys", shutil.which("true")]
    assert "/50%%/" in stepprof(*words, env=env, RUN="50%").stdout
    job = stepprof(*words[:-1], "--tool-options=-o mine", words[-1], env=env)
    assert job.stdout.splitlines()[1] == "mine"


def test_the_users_tool_option_replaces_ours(stepprof, tmp_path):
    env = {"PATH": write_script(tmp_path / "bin/ncu", TOOL).parent}
    options = "--tool-options=--profile-from-start=on"
    job = stepprof(*RUN, "--tool=ncu", options, shutil.which("true"), env=env)
    assert job.stdout.splitlines()[0].split() == ["--profile-from-start=on"]


def test_nsys_is_not_started_inside_itself(stepprof, tmp_path):
    env = {"PATH": write_script(tmp_path / "bin/nsys", TOOL).parent, "NSYS_PROFILING_SESSION_ID": 1}
    assert stepprof(*RUN, "--tool=nsys", shutil.which("echo"), "ran", env=env).stdout == "ran\n"


@pytest.mark.skipif(os.path.exists("/usr/local/cuda/bin/ncu"), reason="ncu is installed")
def test_a_missing_tool_is_refused(stepprof):
    job = stepprof(*RUN, "--tool=ncu", shutil.which("true"), env={"PATH": ""}, status=NOT_STARTED)
    assert "ncu is neither on PATH nor in a CUDA toolkit" in job.stderr
