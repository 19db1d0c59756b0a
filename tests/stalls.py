"""
Jobs with a planted stall, and the evidence that they leave.

On a busy machine any step can be slow. So a test looks only at the steps that it has planted.
"""

import sys
from pathlib import Path

from harness import LIBRARY, SLOWDOWN, Trace, script, strict_json, wait_for
from interpreters import BRIDGE, SCRIPTS, UTF8
from watched import FOREVER, QUIET

MS = 10**6
LIMIT_MS = 300 * SLOWDOWN
STALL_MS = 2 * LIMIT_MS
AT = 20  # the step that most tests stall
STATUS = 3
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
PROGRAM = SCRIPTS / "stalls.py"
IN_PYTHON = {"preload": f"{LIBRARY} {BRIDGE}", "env": UTF8}
# With no cool-down, a chance stall cannot take the evidence from a planted one.
SLOW = {"SLOW": f"{LIMIT_MS}ms", "COOLDOWN": 0, "RUN": "run", **QUIET}
BY_KERNEL = {**SLOW, "MARKER": "kernel:embed"}
LAUNCHES = 5


def step_with(plant="", end="sync sleep 5"):
    return (
        f"upload launch embed launch matmul launch loss {plant} "
        f"launch matmul_backward launch sgd_update {end}"
    )


def loop(plant="", steps=FOREVER, before="", **options):
    """It ends with STATUS, after `steps` or at stop()."""
    body = f"{step_with(plant, **options)} if-file stop {{ exit {STATUS} }}"
    return script(f"{before} repeat {steps} {{ {body} }} exit {STATUS}")


def sleep_in(step, ms=STALL_MS):
    return f"in {step} {{ sleep {ms} }}"


def long_kernel(ms=STALL_MS):
    return f"launch long_{ms}000us"


def python_loop(steps=0, fault=None, at=AT, ms=STALL_MS):
    return [sys.executable, "-S", PROGRAM, steps, *([at, fault, ms] if fault else [])]


def stop(job, status=STATUS):
    (job.folder / "stop").touch()
    return job.wait(status)


def line_of(tag, program=PROGRAM):
    lines = enumerate(Path(program).read_text().splitlines(), 1)
    (number,) = [number for number, text in lines if text.endswith(f"  # {tag}")]
    return number


def place(tag, function):
    return {"file": str(PROGRAM), "line": line_of(tag), "function": function}


def lines(job, *kinds):
    """Those of this process alone, without the cost of parsing its steps."""
    starts = tuple(f'{{"type":"{kind}"'.encode() for kind in kinds)
    return [
        strict_json(line)
        for path in job.out.rglob(f"*.{job.process.pid}.jsonl")
        for line in path.read_bytes().splitlines(keepends=True)
        if line.startswith(starts) and line.endswith(b"\n")
    ]


def first_line(job, kind, timeout=30, **members):
    """Waits for it."""

    def found():
        has_ended = job.process.poll() is not None
        matches = [line for line in lines(job, kind) if members.items() <= line.items()]
        assert matches or not has_ended, f"no {kind} line has {members}\n{job.stderr}"
        return matches

    return wait_for(found, timeout)[0]


def slow_steps(job):
    return {line["step"]: line for line in lines(job, "slow")}


def trace_of(job, line):
    assert line["trace"], line
    path = job.out / "run" / line["trace"]
    wait_for(path.exists)
    return Trace(path)


def follow_up(job, slow):
    return first_line(job, "window", request=slow["request"])


def said_of(job, step):
    return [text for text in job.messages if f"step {step} " in text]


def start_ranks(start, folder, commands, env=None, preload=LIBRARY, **settings):
    """A job whose collectives wait for each other."""
    size = len(commands)
    shared = {"OUTPUT": folder / "out", "SIM_JOB_FILE": folder / "job", "SIM_JOB_SIZE": size}
    return [
        start(
            command,
            env={**(env or {}), "RANK": rank, "WORLD_SIZE": size},
            preload=preload,
            **{**shared, **settings},
        )
        for rank, command in enumerate(commands)
    ]
