"""Run by test_planted_bugs.py. The status and stderr of the process with the bug are lost."""

import os

from harness import BUILD, training


def test_a_job_whose_child_meets_the_bug(run):
    run(
        ["sh", "-c", '"$@" 2>/dev/null; true', "sh", *training(6, "sleep 20")],
        preload=BUILD / "races/planted/libstepprof.so",
        env={"PLANTED_BUG": os.environ["PLANTED_BUG"]},
        RANGE="2:6",
        MARKER="sync",
    )
