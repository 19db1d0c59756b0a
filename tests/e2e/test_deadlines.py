"""Every wait ends. In each test the thing that is waited for takes far longer than the test may."""

from harness import LIBRARY, script, training, wait_for
from hosts import HOSTS, WINDOW
from killed import partial_files

ENDLESS = "endless_600000000us"


def test_launches_go_on_if_cupti_never_attaches(run):
    job = run(training(6), RANGE="3:5", MARKER="sync", SIM_CUPTI_DELAY="cuptiSubscribe:forever")
    assert len(job.sim_log("sync")) == 6
    assert not job.window["complete"]
    assert job.window["summary"]["host_only"]


def test_the_hosts_profiler_does_not_wait_for_our_endless_kernel(run):
    words = "4 endless register enable 7 disable flush"
    job = run([HOSTS / "profiler", "linked", *words.split()], **WINDOW)
    assert sorted(job.stdout.split()) == [*"555666777"]
    assert (job.trace.passes, job.window["complete"]) == ({4: 3}, False)


def test_a_window_is_written_although_its_kernel_never_ends(start):
    words = f"repeat 3 {{ launch step launch other in 2 {{ launch {ENDLESS} }} }} await go"
    job = start(script(words), RANGE="2", MARKER="kernel:step")
    wait_for(lambda: job.ledger("window"))
    assert job.process.poll() is None
    assert (job.window["complete"], job.window["summary"]["untimed"]) == (False, 1)
    assert job.trace.passes == {2: 2}


def test_and_although_no_record_ever_shows_that_its_work_has_ended(start):
    words = "repeat 3 { launch step launch other } await go"
    job = start(script(words), RANGE="2", MARKER="kernel:step", SIM_CUPTI_DROP=1)
    wait_for(lambda: job.ledger("window"))
    assert job.process.poll() is None
    assert (job.window["complete"], job.window["summary"]["launches_recorded"]) == (False, 0)


def test_exit_gives_up_on_a_disk_that_never_answers(start, stepprof):
    job = start(
        script("repeat 3 { launch step launch other sync } await go exit 3"),
        preload=f"{LIBRARY} {HOSTS / 'libbad_disk.so'}",
        RANGE="2:",
        MARKER="kernel:step",
    )
    wait_for(lambda: any(path.stat().st_size for path in partial_files(job.out)))
    (job.folder / "stalled").touch()
    (job.folder / "go").touch()
    job.wait(status=3)
    assert "stepprof recover" in job.messages[-1]
    assert not job.traces
    stepprof("recover", job.out)
    assert not job.trace.document["stepprof"]["complete"]


def test_exit_gives_up_on_a_gpu_that_goes_on_working(run, stepprof):
    """Each kernel has a thread, and so a buffer, of its own: its record is progress."""
    kernels = "thread { launch slow_3000000us } join"
    job = run(
        script(f"launch step repeat 200 {{ {kernels} }} exit 3"),
        status=3,
        timeout=120,
        RANGE="1",
        MARKER="kernel:step",
    )
    assert "stepprof recover" in job.messages[-1]
    stepprof("recover", job.out)
    assert 10 < len(job.trace.kernels) < 100
