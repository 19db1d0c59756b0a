import subprocess

import pytest
from commands import STEPPROF
from harness import Job
from killed import await_stall, kill, stalling
from left_behind import STEPS, Run


@pytest.fixture
def start(tmp_path):
    """Starts a Job in a folder of its own. Whatever still runs after the test is killed."""
    jobs = []

    def start_job(command, **options):
        jobs.append(Job(tmp_path / f"job{len(jobs)}", command, **options))
        return jobs[-1]

    yield start_job
    for job in jobs:
        job.stop()


@pytest.fixture
def run(start):
    """Runs a Job to its end, and checks its exit status."""

    def run_job(command, status=0, timeout=60, **options):
        return start(command, **options).wait(status, timeout)

    return run_job


@pytest.fixture
def stepprof(run):
    """Runs the command as a Job, with nothing preloaded."""

    def run_command(*arguments, preload=None, **options):
        return run([STEPPROF, *arguments], preload=preload, **options)

    return run_command


@pytest.fixture(scope="session")
def loopback_only():
    """A command prefix, for a program that opens sockets or leaves helpers running."""
    for flags in ("-n", "-rn"):
        # With a process namespace, killing the job kills all that it started too.
        unshare = ["unshare", flags, "--pid", "--kill-child", "--mount-proc"]
        prefix = [*unshare, "sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"]
        if subprocess.run(["env", *prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    pytest.skip("this needs a network namespace, from unshare and ip")


@pytest.fixture(scope="session")
def killed_job(tmp_path_factory):
    """Killed in step 5 of 3:9."""
    job = Job(tmp_path_factory.mktemp("killed") / "job", stalling(5), **STEPS)
    try:
        return kill(await_stall(job, 4))
    finally:
        job.stop()


@pytest.fixture
def left(killed_job, tmp_path):
    return Run(killed_job, tmp_path / "out/trial")
