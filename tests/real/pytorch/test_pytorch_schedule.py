"""SCHEDULE against the real torch.profiler.schedule."""

import random
import re
import subprocess

import pytest
from harness import BUILD, script

from .evidence import assert_holds_steps, finish, true_steps

STEPS = 120


def draw_schedule(seed):
    """Zeros are frequent, since they are the edge cases; a few values are invalid."""
    draw = random.Random(seed)
    names = ["wait", "warmup", "active"]
    names += [name for name in ("repeat", "skip_first", "skip_first_wait") if draw.random() < 0.8]
    values = {name: draw.choice([0, 1, draw.randint(0, 4), draw.randint(0, 20)]) for name in names}
    values["active"] += draw.random() < 0.95
    if draw.random() < 0.03:
        values[draw.choice([name for name in names if name != "skip_first_wait"])] = -1
    draw.shuffle(names)
    return ",".join(f"{name}={values[name]}" for name in names)


@pytest.fixture
def ask_pytorch(start_python, tmp_path):
    def ask(schedules):
        (tmp_path / "schedules").write_text("\n".join(schedules))
        words = ("list_schedule.py", str(tmp_path / "schedules"), str(STEPS))
        return finish(start_python(*words, preload=None)).stdout.splitlines()

    return ask


def test_every_step_gets_the_action_that_pytorch_gives_it(ask_pytorch):
    schedules = [draw_schedule(seed) for seed in range(5000)]
    theirs = ask_pytorch(schedules)
    ours = subprocess.check_output(
        [BUILD / "real/pytorch/list_schedule", str(STEPS)], input="\n".join(schedules), text=True
    ).splitlines()
    assert len(ours) == len(theirs) == len(schedules)
    assert 0 < theirs.count("refused") < len(schedules) / 10
    for schedule, answers, expected in zip(schedules, ours, theirs):
        assert set(answers.split()) == {expected}, schedule


@pytest.mark.parametrize("build", ["cuda13"])
def test_a_job_writes_the_windows_that_pytorch_would(ask_pytorch, run):
    schedules = [draw_schedule(seed) for seed in range(25)]
    program = script(f"repeat {STEPS} {{ launch a launch b sync }}")
    for schedule, actions in zip(schedules, ask_pytorch(schedules)):
        job = run(program, SCHEDULE=schedule, MARKER="sync")
        windows = re.finditer("k*E|k+$", actions)
        expected = [dict.fromkeys(range(w.start() + 1, w.end() + 1), 2) for w in windows]
        assert sorted((t.passes for t in job.traces.values()), key=min) == expected, schedule


@pytest.mark.parametrize("build", ["cuda13"])
def test_a_training_program_is_captured_on_schedule(start_python):
    job = finish(start_python("plain.py", SCHEDULE="wait=4,warmup=1,active=2,repeat=2"))
    truth = true_steps(job, "train")
    assert sorted(job.traces) == ["train-13-14", "train-6-7"]
    assert_holds_steps(job.traces["train-6-7"], truth, range(6, 8))
    assert_holds_steps(job.traces["train-13-14"], truth, range(13, 15))
