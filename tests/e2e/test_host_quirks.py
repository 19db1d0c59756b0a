"""Whatever a program does to its threads and its process, it runs as it would without us."""

import os
import subprocess

import pytest
from commands import compile_library
from harness import LIBRARY
from hosts import HOSTS, WINDOW, WINDOW_KERNELS

INTERRUPTED = f"{LIBRARY} {HOSTS / 'libinterrupter.so'}"
BAD_SETTING = {"RANGE": "nonsense"}

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root may do this")


def quirk(name):
    return [HOSTS / "quirks", name]


def assert_whole(job):
    assert job.trace.passes == WINDOW_KERNELS
    assert job.window["complete"], job.stderr


@pytest.mark.parametrize("when", ["first", "in-window", "after-window"])
def test_after_pthread_exit_in_main_the_process_ends_with_its_own_last_thread(run, when):
    job = run(quirk(f"main-ends-{when}"), timeout=30, **WINDOW)
    assert job.stdout == "exit handlers ran\n"
    assert_whole(job)


def test_a_worker_that_has_inherited_a_name_like_cuptis_is_not_taken_for_ours(run, tmp_path):
    (tmp_path / "cupti_server").symlink_to(HOSTS / "quirks")
    starter = ["env", "--block-signal"]
    assert_whole(run([*starter, tmp_path / "cupti_server", "main-ends-first"], **WINDOW))


@pytest.mark.parametrize("proc", ["another-namespaces", "none"])
def test_pthread_exit_in_main_needs_no_proc_of_its_own(run, proc):
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
    hide = "mount -t tmpfs empty /proc && " if proc == "none" else ""
    prefix = [*unshare, "sh", "-c", f'{hide}LD_PRELOAD={LIBRARY} exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("unshare cannot make a process namespace here")
    job = run([*prefix, *quirk("main-ends-in-window")], preload=None, TOOL="host", **WINDOW)
    assert job.stdout == "exit handlers ran\n"
    assert list(job.trace.steps) == [4, 5]


def test_lookups_do_not_wait_for_a_fork_that_waits_for_them(run):
    """Even a tenth of a second for each would be too long for the test."""
    assert run([HOSTS / "fork_order"], **WINDOW).stderr == ""


@pytest.mark.parametrize("scenario", ["held-by-us", "held-by-own-handler"])
def test_a_thread_may_be_inside_fork_while_another_exits(run, scenario):
    job = run([HOSTS / "fork_at_exit", scenario], **WINDOW)
    assert (job.stdout, job.stderr) == ("the child ended with 7\n", "")


def test_a_constructor_may_fork_before_ours_has_run(run, tmp_path):
    source = """
        #include <sys/wait.h>
        #include <unistd.h>
        __attribute__((constructor)) static void start(void) {
            int status;
            if (fork() == 0) _exit(7);
            wait(&status);
            _exit(WEXITSTATUS(status));
        }"""
    # Of two preloads, the later starts first.
    run(
        ["true"], 7, preload=f"{LIBRARY} {compile_library(tmp_path / 'early.so', source)}", **WINDOW
    )


@pytest.mark.parametrize("scenario", ["full-stderr", "stderr-at-size-limit"])
def test_a_stderr_that_takes_nothing_costs_only_the_messages(run, scenario):
    job = run(quirk(scenario), **WINDOW)
    assert_whole(job)
    assert any("launches recorded" in note["text"] for note in job.ledger("note"))
    assert len(run(quirk(scenario), **BAD_SETTING).sim_log("kernel")) == 24


def test_a_pending_cancellation_never_acts_inside_our_code(run):
    job = run(quirk("cancel-first-launch"), SIM_LOG=None, WARMPU=1, **WINDOW)
    assert_whole(job)
    assert len(run(quirk("cancel-first-launch"), SIM_LOG=None, **BAD_SETTING).messages) == 1


@pytest.mark.parametrize("scenario", ["jump-out-of-sync", "jump-out-of-launch", "cancel-in-launch"])
def test_counting_goes_on_after_a_driver_call_that_never_returns(run, scenario):
    job = run(quirk(scenario), preload=INTERRUPTED, **WINDOW)
    assert_whole(job)
    assert [step["launches"] for step in job.steps[4:]] == [3] * 4


def test_a_launch_from_a_signal_handler_during_a_sync_counts(run):
    job = run(quirk("launch-in-sync"), preload=INTERRUPTED, **WINDOW)
    assert [step["launches"] for step in job.steps] == [3, 3, 3, 4, 3, 3, 3, 3]
    assert job.trace.passes == {4: 4, 5: 3}


def test_a_signal_handler_may_fork_inside_a_hook(run):
    assert_whole(run(quirk("fork-in-hook"), preload=INTERRUPTED, **WINDOW))


@pytest.mark.parametrize("marker", ["auto", "kernel:step"])
def test_floating_point_traps_flags_and_rounding_are_untouched(run, marker):
    assert_whole(run(quirk("float-traps"), RANGE="4:6", MARKER=marker))


def test_our_threads_take_over_neither_a_pin_to_one_cpu_nor_real_time_priority(run):
    job = run(quirk("pinned"), **WINDOW)
    main, *others = sorted(line.split() for line in job.stdout.splitlines())
    assert main[:2] == ["main", "1"]
    assert len(others) >= 3
    expected = ["other", str(len(os.sched_getaffinity(0))), str(os.SCHED_OTHER)]
    assert others == [expected] * len(others)
    assert_whole(job)


def test_thread_local_data_larger_than_our_stacks(run, tmp_path):
    library = compile_library(tmp_path / "libarrays.so", "__thread char array[20 << 20];")
    command = ["prlimit", "--stack=67108864:", *quirk("train")]
    assert_whole(run(command, preload=f"{LIBRARY} {library}", **WINDOW))


def test_exec_inside_a_window_inherits_no_file_and_overwrites_none(run):
    job = run(quirk("exec-in-window"), **WINDOW)
    assert_whole(job)
    assert len(job.ledger("process")) == 2
    assert len(list(job.out.rglob("*.partial"))) == 1


@pytest.mark.parametrize(
    "scenario", ["daemonise", "clear-environment", "sandboxed", "new-context", "second-namespace"]
)
def test_the_trace_is_whole(run, scenario):
    assert_whole(run(quirk(scenario), **WINDOW))


@as_root
@pytest.mark.parametrize("scenario", ["change-user", "change-root"])
def test_a_program_that_gives_up_its_output_folder_is_told_why_there_is_no_trace(run, scenario):
    job = run(quirk(scenario), SIM_LOG=None, **WINDOW)
    assert "could not be written" in job.stderr
    assert (job.window["trace"], job.traces) == (None, {})


@pytest.mark.parametrize("scenario", ["no-threads", "no-address-space"])
def test_with_no_room_for_our_threads_it_runs_on_unprofiled(run, scenario):
    job = run(quirk(scenario), **WINDOW)
    assert len(job.sim_log("kernel")) == 24
    (message,) = job.messages
    assert message.startswith("cannot start: ")


def test_after_a_gpu_fault_the_program_gets_its_error_and_the_trace_holds_what_ran(run):
    job = run(quirk("gpu-fault"), status=3, preload=INTERRUPTED, **WINDOW)
    assert job.trace.passes == {4: 3, 5: 1}


def test_a_decimal_comma_locale_changes_no_number(run, tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    german = {"LOCPATH": tmp_path, "LC_ALL": "de_DE"}
    job = run(quirk("own-locale"), env=german, MAX_SECONDS="600.5", **WINDOW)
    assert job.stdout == "1,5\n"
    assert_whole(job)
    (fill,) = job.trace.slices("gpu_memset")
    assert fill["args"]["memory bandwidth (GB/s)"] == pytest.approx(1 / fill["dur"], 1e-3)
    assert [kernel["dur"] for kernel in job.trace.kernels] == pytest.approx([5] * 6, abs=0.01)
    assert " 20.0 us " in job.stderr
