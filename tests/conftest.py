import pytest
from harness import Job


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
