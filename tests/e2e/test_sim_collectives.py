"""The simulator's collectives and launch queue block as a GPU's do. stepprof is not loaded."""

import time

import pytest
from harness import script, wait_for
from stalls import ALL_REDUCE, start_ranks

CAPTURE = f"stream 1 capture launch {ALL_REDUCE} end-capture 1"


def assert_stays_at(job, condition):
    wait_for(condition)
    time.sleep(0.2)
    assert condition() and job.process.poll() is None


@pytest.mark.parametrize(
    ("collective", "wait"),
    [
        (f"launch {ALL_REDUCE}", "sync"),
        (f"launch {ALL_REDUCE}", "launch later download"),
        (f"stream 1 launch {ALL_REDUCE} record 1", "stream 2 wait 1 sync-stream"),
        (f"{CAPTURE} graph 1", "sync-stream"),
    ],
)
def test_a_collective_waits_for_the_last_process(start, tmp_path, collective, wait):
    text = f"repeat 2 {{ {collective} print launched {wait} print over }}"
    late = script(f"launch {ALL_REDUCE} await go launch {ALL_REDUCE}")
    jobs = start_ranks(start, tmp_path, [script(text), script(text), late], preload=None)
    assert_stays_at(jobs[0], lambda: jobs[0].stdout.split() == ["launched", "over", "launched"])
    (jobs[2].folder / "go").touch()
    for job in jobs[:2]:
        assert job.wait().stdout.split() == ["launched", "over"] * 2


def test_work_before_a_collective_does_not_wait_for_it(run, tmp_path):
    text = f"launch first record 1 launch {ALL_REDUCE}_1000000us sync-event 1"
    run(script(text), preload=None, SIM_JOB_FILE=tmp_path / "job", SIM_JOB_SIZE=2)


@pytest.mark.parametrize("submit", ["launch work", "graph 2"])
def test_a_launch_blocks_while_the_queue_is_full(start, tmp_path, submit):
    graph = "stream 1 capture launch work end-capture 2"
    ahead = script(f"{graph} launch {ALL_REDUCE} repeat 2000 {{ {submit} }}")
    late = script(f"await go launch {ALL_REDUCE}")
    job, peer = start_ranks(start, tmp_path, [ahead, late], preload=None, SIM_QUEUE_DEPTH=1024)
    assert_stays_at(job, lambda: len(job.sim_log("launch")) == 1024)
    (peer.folder / "go").touch()
    assert len(job.wait().sim_log("launch")) == 2001
