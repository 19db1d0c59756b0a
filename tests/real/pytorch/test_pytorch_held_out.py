"""`auto` gives each program the step numbers that it keeps itself, and captures those steps."""

import pytest

from .evidence import assert_counts_steps, assert_holds_steps_nearly, finish, slack, true_steps
from .held_out import HELD_OUT, start_held_out


@pytest.mark.parametrize("program", HELD_OUT, ids=lambda program: program.name)
def test_counts_and_captures_the_programs_own_steps(start, environments, program):
    wanted = [(program.phase, range(1, 3)), (program.phase, range(12, 15))]
    if program.eval_steps:
        wanted.append(("eval", range(program.eval_steps - 3, program.eval_steps - 1)))
    ranges = ",".join(f"{phase}={steps.start}:{steps.stop}" for phase, steps in wanted)
    job = finish(start_held_out(start, environments, program, WATCH=1, RANGE=ranges))

    counts = {program.phase: program.steps, "eval": program.eval_steps}
    assert {line["phase"] for line in job.steps} == {phase for phase in counts if counts[phase]}
    for phase in {phase for phase, _ in wanted}:
        truth = true_steps(job, phase)
        assert len(truth) == counts[phase]
        assert_counts_steps(job, phase, slack(truth))
    for phase, steps in wanted:
        trace = job.traces[f"{phase}-{steps[0]}-{steps[-1]}"]
        assert_holds_steps_nearly(trace, true_steps(job, phase), steps)
