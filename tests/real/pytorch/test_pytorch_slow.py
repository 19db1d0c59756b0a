"""SLOW on real PyTorch, with steps found by `auto`."""

import pytest
from stalls import SLOW, follow_up, line_of, slow_steps, trace_of

from .conftest import PROGRAMS
from .evidence import finish

PROGRAM = PROGRAMS / "slow_steps.py"


@pytest.mark.parametrize("build", ["cuda13"])
def test_a_slow_sample_and_a_recurring_checkpoint(start_python):
    job = finish(start_python(PROGRAM.name, **{**SLOW, "SLOW": "1s"}))
    # Batch 15 is loaded before its step's first upload, so at the end of step 14.
    sample = slow_steps(job)[14]
    assert (sample["phase"], sample["cause"], sample["cpu"]) == ("train", "host_gap", "idle")
    place = {"file": str(PROGRAM), "line": line_of("load", PROGRAM), "function": "__getitem__"}
    assert sample["at"] == place and not sample["recurring"]
    assert 14 in trace_of(job, sample).steps
    assert trace_of(job, follow_up(job, sample)).kernels

    # On a busy machine, the capture can be so late that it takes in the first checkpoint.
    saves = [line for step, line in slow_steps(job).items() if step in (40, 60, 80)]
    assert {save["at"]["line"] for save in saves} == {line_of("write", PROGRAM)}
    assert not saves[0]["recurring"]
    assert (saves[-1]["step"], saves[-1]["recurring"], saves[-1]["trace"]) == (80, True, None)
