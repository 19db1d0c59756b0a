"""stepprof plan says what the library then does."""

import re

import pytest
from harness import script


def rows(job):
    table = job.stdout.partition("\n\n")[0].splitlines()[1:]
    return [tuple(re.split(r"  +", line)) for line in table]


@pytest.mark.parametrize(
    "flags",
    [
        "--range=3:5",
        "--range=1,2:4,9:",
        "--range=11:30,40",
        "--range=3:5,98:103,105 --first=100",
        "--range=2:5 --discrete",
        "--schedule=wait=1,warmup=1,active=3,repeat=2",
        "--schedule=wait=2,warmup=1,active=2,skip_first=1,skip_first_wait=1",
        "--schedule=wait=3,active=2 --first=1000",
    ],
)
def test_the_plan_is_what_a_job_leaves(stepprof, flags):
    flags = [*flags.split(), "--marker=nvtx:step"]
    planned = [row[2].split(" to ") for row in rows(stepprof("plan", "--steps=12", *flags))]
    job = stepprof("run", *flags, *script("repeat 12 { push step launch a sync pop }"))
    assert planned
    assert {f"loop-{steps[0]}-{steps[-1]}" for steps in planned} == set(job.traces)


def test_warm_up_stops_at_the_first_step_and_the_window_before(stepprof):
    assert rows(stepprof("plan", "--range=2:4,4,6,20:,eval=9:11", "--warmup=3")) == [
        ("loop, train", "1", "2 to 3", "2"),
        ("loop, train", "-", "4", "1"),
        ("loop, train", "5", "6", "1"),
        ("eval", "6 to 8", "9 to 10", "2"),
        ("loop, train", "17 to 19", "20 to the end", "-"),
    ]
    assert rows(stepprof("plan", "--range=5", "--tool=nsys"))[0][1] == "-"


def test_an_endless_schedule_is_cut_short(stepprof):
    job = stepprof("plan", "--windows=2", SCHEDULE="wait=997,warmup=2,active=1")
    assert rows(job) == [
        ("loop, train", "998 to 999", "1000", "1"),
        ("loop, train", "1998 to 1999", "2000", "1"),
        ("and more, from step 3000; --windows shows them",),
    ]
    assert "The cycle of 1000 steps runs until the program ends." in job.stdout


def test_steps_that_the_job_never_reaches_are_named(stepprof):
    job = stepprof("plan", "--range=50:60", "--steps=20", status=1)
    assert job.stdout.startswith("Nothing would be captured.")
    assert "steps 50 to 59, since the job ends with step 20" in job.stdout
    job = stepprof("plan", "--range=3,50:", "--steps=20")
    assert "steps 50 to the end, since the job ends with step 20" in job.stdout
    job = stepprof("plan", "--schedule=wait=8,active=2,repeat=5", "--steps=19")
    assert "step 20 and later cycles, since the job ends with step 19" in job.stdout
    assert "Not captured" not in stepprof("plan", "--schedule=wait=8,active=2", "--steps=20").stdout
    job = stepprof("plan", "--range=3:5,10:", "--first=12")
    assert "steps 3 to 4, since the job starts at step 12" in job.stdout
    assert "steps 10 to 11, since the job starts at step 12" in job.stdout


def test_it_says_what_a_step_is(stepprof):
    markers = "--marker=train=nvtx:fit*;eval=nvtx:val*"
    job = stepprof("plan", "--range=3,eval=2", markers, "--every=4")
    assert [row[0] for row in rows(job)] == ["eval", "train"]
    assert "A step of eval starts at an NVTX range or mark named val*." in job.stdout
    assert "4 of those count as one step." in job.stdout


@pytest.mark.parametrize(
    ("flag", "cause"),
    [("--watch", "no steps are chosen"), ("--schedule=wait=1", "it needs active=N")],
)
def test_a_plan_needs_steps(stepprof, flag, cause):
    assert cause in stepprof("plan", flag, status=2).stderr
