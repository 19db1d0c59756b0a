"""The host's process stays its own: output, signals, descriptors, children and threads."""

import sys

import pytest
from harness import LIBRARY, Trace
from hosts import HOSTS, WINDOW, WINDOW_KERNELS


def habit(name):
    return [HOSTS / "habits", name]


def left_behind(job):
    return {path.name for path in job.folder.iterdir()} - {"stdout", "stderr", "sim.log"}


@pytest.mark.parametrize("steps", ["3:5", "nonsense"])
@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "echo a | cat; (echo b >&2); exit 3"], 3),
        (["bash", "-c", "echo $(ls /proc/$$/task | wc -l); kill -TERM $$"], -15),
        (["ls", "/", "/no-such-file"], 2),
        (["gcc", "-S", "-x", "c", "/dev/null", "-o", "-"], 0),
        (
            [
                sys.executable,
                "-c",
                "import ctypes, os, ssl\n"
                "print(len(os.listdir('/proc/self/task')), flush=True)\n"
                "os._exit(4)",
            ],
            4,
        ),
    ],
    ids=["sh", "bash", "ls", "gcc", "python"],
)
def test_a_program_with_no_cuda_notices_nothing(run, command, status, steps):
    plain = run(command, status, preload=None)
    job = run(command, status, RANGE=steps)
    assert (job.stdout, job.stderr) == (plain.stdout, plain.stderr)
    assert left_behind(job) == set()


def census_changes(run, scenario, **settings):
    plain = run(habit(scenario), preload=None, **settings)
    job = run(habit(scenario), **settings)
    assert (job.stderr, left_behind(job)) == ("", set())
    assert job.sim_log() == plain.sim_log()
    changed = set(job.stdout.splitlines()) ^ set(plain.stdout.splitlines())
    return {line.split("=")[0] for line in changed} - {"LD_PRELOAD", "SIM_LOG"}


@pytest.mark.parametrize(
    "settings", [{}, {"RANGE": ""}, {"MARKER": "sync", "LOG": "debug"}], ids=str
)
def test_unarmed_it_changes_nothing_even_in_a_cuda_program(run, settings):
    assert census_changes(run, "census-after-training", **settings) == set()


def test_armed_with_no_cuda_it_only_adds_two_variables(run):
    assert census_changes(run, "census", **WINDOW) == {"NVTX_INJECTION64_PATH", "STEPPROF_STARTED"}


def test_signal_handlers_and_masks_are_unchanged_and_our_threads_take_no_signal(run):
    job = run(habit("signals"), **WINDOW)
    assert job.stdout == run(habit("signals"), preload=None).stdout
    assert job.trace.passes == WINDOW_KERNELS


@pytest.mark.parametrize(("steps", "traces"), [("4:6", 1), ("nonsense", 0)])
def test_a_closed_stderr_pipe_raises_no_signal(run, steps, traces):
    job = run(habit("broken-stderr"), RANGE=steps, MARKER="sync")
    assert job.stdout == run(habit("broken-stderr"), preload=None).stdout
    assert len(job.traces) == traces


def test_the_host_may_close_every_descriptor(run):
    job = run(habit("closed-descriptors"), **WINDOW)
    assert job.trace.passes == WINDOW_KERNELS
    assert job.ledger("end")


def test_nothing_is_written_into_a_host_file_that_took_our_descriptors_or_stderrs(run):
    job = run(habit("reused-descriptors"), SIM_LOG=None, **WINDOW)
    assert (job.folder / "own-file").read_bytes() == b""
    assert job.trace.passes == WINDOW_KERNELS
    assert job.ledger("end")


def test_nor_into_one_that_takes_a_descriptor_as_our_file_is_created(run):
    preload = f"{LIBRARY} {HOSTS / 'libusurper.so'}"
    job = run([HOSTS / "habits", "closed-descriptors"], preload=preload, SIM_LOG=None, **WINDOW)
    assert (job.folder / "own-file").read_bytes() == b""
    assert job.trace.passes == WINDOW_KERNELS


@pytest.mark.parametrize("scenario", ["forks", "cupti-in-child", "fork-while-starting"])
def test_forked_children_never_wait_for_us_nor_touch_our_files(run, scenario):
    job = run(habit(scenario), **WINDOW)
    assert job.trace.passes == WINDOW_KERNELS
    assert len(job.files) == 2
    assert [step["step"] for step in job.steps] == list(range(1, 9))
    assert len(job.ledger("end")) == 1


def test_each_worker_of_a_parent_with_no_cuda_leaves_a_trace_in_one_folder(run):
    job = run(habit("workers"), **WINDOW)
    (folder,) = job.out.iterdir()
    traces = list(folder.glob("loop-4-5/*"))
    assert sorted(path.name.split(".")[-5] for path in traces) == sorted(job.stdout.split())
    assert [Trace(path).passes for path in traces] == [WINDOW_KERNELS] * 4
    assert len(job.ledger("process")) == 4


@pytest.mark.parametrize(
    "settings",
    [{"MARKER": "auto"}, {"MARKER": "kernel:step"}, {"MARKER": "sync", "DETACH": "always"}],
    ids=str,
)
def test_a_thread_with_the_smallest_stack_can_start_count_and_exit(run, settings):
    job = run(habit("small-stack"), RANGE="4:6", **settings)
    assert job.trace.passes == WINDOW_KERNELS


@pytest.mark.parametrize("marker", ["kernel:step", "sync", "auto"])
def test_launches_of_threads_that_are_exiting_or_gone_still_count(run, marker):
    job = run(habit("short-lived-threads"), RANGE="40:42", WATCH=1, MARKER=marker)
    assert [step["launches"] for step in job.steps] == [3] * 100
    assert job.trace.passes == {40: 3, 41: 3}
