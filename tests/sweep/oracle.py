"""Runs a scenario, and judges what a run with a fault left against what a run with none did."""

from __future__ import annotations

import re
import subprocess
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness import SIM, Job, Trace, strict_json

from sweep.sites import SWEPT

HANG_SECONDS = 90
HARNESS_FILES = {"stdout", "stderr", "sim.log", "calls", "request"}
OUR_FILE = re.compile(
    r"(?P<run>(stepprof-out|deep/out|ray/session_1/logs/stepprof)/[^/]+)/"
    r"((\w+/)?((?P<window>\w+-\d+-\d+)|(?P<evidence>slow-\w+-\d+|hang-\d+))/(?=.*gz$))?"
    r"rank\d+\.[^/]+\.(?P<type>jsonl|pt\.trace\.json\.gz(\.partial)?)"
)
INCIDENTS = ("slow", "hang")
# What the library says when it cannot vouch for its count or its events.
DISCLAIMER = "steps may be miscounted"
STUCK = "may go on tracing|may find CUPTI taken|last GPU records may be missing"


@dataclass
class Outcome:
    folder: Path
    status: int | None  # None if it hung
    stdout: list[str]
    stderr: str
    calls: list[str]  # the injector's log
    stalled: int = 0  # the scenario's
    left_on: str = ""  # CUPTI's kinds, at exit
    switches: list = field(default_factory=list)  # of a gated tool, by launch
    spoilt: list[str] = field(default_factory=list)
    partial: list[str] = field(default_factory=list)
    ledger: list[dict] = field(default_factory=list)
    claims: dict = field(default_factory=dict)  # by window: its closing object or ledger line
    contents: dict = field(default_factory=dict)  # by window
    evidence: dict = field(default_factory=dict)  # the traces that SLOW saved, by folder

    @property
    def said(self):
        texts = [line.get("text") or line.get("why") or "" for line in self.ledger]
        texts += [claim.get("why", "") for claim in self.claims.values()]
        texts += [line.get("why") or "" for line in self.ledger if line["type"] in INCIDENTS]
        return "\n".join([self.stderr, *texts])

    @property
    def steps(self):
        steps = {}
        for line in self.ledger:
            if line["type"] == "step":
                steps[line["phase"], line["step"]] = line["first_launch"], line["launches"]
            elif line["type"] == "recount":
                steps = {key: step for key, step in steps.items() if key[0] != line["phase"]}
        return steps

    @property
    def saved(self):
        """The kinds of evidence that the planted stall left. Any other is down to chance."""
        lines = [line for line in self.ledger if line["type"] in INCIDENTS and line.get("trace")]
        return {line["type"] for line in lines if line.get("step") == self.stalled}

    @property
    def slow_step(self):
        """What the planted stall's trace holds of that step, if it claims to be complete."""
        trace = self.evidence.get(f"slow-loop-{self.stalled}")
        if not trace or not trace.document["stepprof"]["complete"]:
            return None
        return [call["name"] for call in trace.calls if call["args"]["step"] == self.stalled]

    def has_line(self, kind):
        return any(line["type"] == kind for line in self.ledger)

    @property
    def complete(self):
        return {name for name, claim in self.claims.items() if claim["complete"]}


def window_name(claim):
    return f"{claim['phase']}-{claim['first_step']}-{claim['last_step']}"


def content_of(trace):
    """All that does not depend on timing: the steps, GPU work, ranges and host-only launches."""
    content = Counter(("step", number) for number in trace.steps)
    for event in [*trace.slices("kernel", "gpu_memcpy", "gpu_memset"), *trace.ranges, *trace.calls]:
        about = event["args"]
        if event["cat"] not in ("cuda_runtime", "cuda_driver"):
            content[event["cat"], event["name"], about["step"], str(about.get("grid"))] += 1
        elif "kernel" in about and trace.document["stepprof"]["tool"] == "host":
            content["kernel", about["kernel"], about["step"], str(about["grid"])] += 1
    return content


def read_ledger(outcome, path):
    # What follows the last newline is a torn line, which readers leave out.
    lines = [strict_json(line) for line in path.read_bytes().split(b"\n")[:-1]]
    outcome.ledger += lines
    for line in lines:
        if line.get("trace") and not (path.parent / line["trace"]).is_file():
            raise ValueError(f"there is no {line['trace']}")
        if line["type"] != "window":
            continue
        if line["tool"] == "nsys":
            outcome.claims[window_name(line)] = line
            launches = line["summary"]["launches"]
            outcome.contents[window_name(line)] = Counter({("kernel",): launches})
        elif line["complete"] and not line["trace"]:
            raise ValueError("a complete window has no trace")


def read_trace(outcome, path, window):
    trace = Trace(path)
    claim = trace.document["stepprof"]
    if window_name(claim) != window or window in outcome.claims:
        raise ValueError(f"it holds {window_name(claim)}")
    outcome.claims[window] = claim
    outcome.contents[window] = content_of(trace)


def read_files(outcome):
    for path in sorted(outcome.folder.rglob("*")):
        name = str(path.relative_to(outcome.folder))
        if not path.is_file() or name in HARNESS_FILES:
            continue
        match = OUR_FILE.fullmatch(name)
        try:
            if not match:
                raise ValueError("no file of ours has such a name")
            if match["type"] == "jsonl":
                read_ledger(outcome, path)
            elif match["type"].endswith(".partial"):
                outcome.partial.append(name)
            elif match["evidence"]:
                outcome.evidence[match["evidence"]] = Trace(path)
            else:
                read_trace(outcome, path, match["window"])
        except (ValueError, KeyError, EOFError, OSError, zlib.error) as error:
            outcome.spoilt.append(f"{name}: {error!r}")


def play(scenario, folder, env=None, library=SWEPT):
    cupti = SIM / f"libcupti.so.{13 if scenario.version >= 130000 else 12}"
    command, preload = scenario.command, f"{library or ''} {scenario.preload}"
    if scenario.prelude:
        line = f'{scenario.prelude} && export LD_PRELOAD="$0" && exec "$@"'
        command, preload = ["sh", "-c", line, preload, *command], None
    job = Job(
        folder,
        command,
        preload=preload,
        env={**scenario.env, "SWEEP_LOG": folder / "calls", **(env or {})},
        **{"CUPTI": cupti, "SIM_CUPTI_VERSION": scenario.version, **scenario.settings},
    )
    status = None
    with suppress(subprocess.TimeoutExpired):
        status = job.process.wait(HANG_SECONDS)
    job.stop()
    log = folder / "calls"
    calls = log.read_text().splitlines() if log.exists() else []
    stdout = job.stdout.splitlines()
    if scenario.profiles_itself:
        stdout.sort()  # CUPTI gives records in no fixed order
    outcome = Outcome(folder, status, stdout, job.stderr, calls, stalled=scenario.stalled)
    launches = 0
    for kind, subject, detail in job.sim_log():
        launches += kind == "launch"
        if kind == "profiler":
            outcome.switches.append((subject, launches))
        elif (kind, subject) == ("cupti", "exit"):
            outcome.left_on = detail.strip("-")
    read_files(outcome)
    return outcome


def is_cupti_stuck(run, scenario, fault):
    """A CUPTI that never lets us flush, disable or unsubscribe spoils the host's profile too."""
    refuses_for_good = fault.site.kind == "cupti" and fault.way.lasting
    return scenario.profiles_itself and refuses_for_good and re.search(STUCK, run.stderr)


def harm(run, alone, cupti_is_stuck=False):
    """What no reason can excuse. `alone` is the same program without the library."""
    if run.status is None or "gave up waiting" in run.stderr:
        yield "it hung"
    elif run.status != alone.status and not (cupti_is_stuck and "CUPTI taken" in run.stderr):
        yield f"the status is {run.status}"
    elif run.stdout != alone.stdout and not cupti_is_stuck:
        yield "stdout differs"
    if "sim-cupti:" in run.stderr:
        yield "CUPTI was misused"
    for problem in run.spoilt:
        yield f"a file is spoilt: {problem}"


def falsehoods(run, clean):
    for name in run.complete:
        if run.contents[name] != clean.contents.get(name):
            right = clean.contents.get(name, Counter())
            lacks, extra = right - run.contents[name], run.contents[name] - right
            yield f"a complete window is wrong: {name} lacks {[*lacks][:3]}, adds {[*extra][:3]}"
    if run.complete and run.switches[:1] != clean.switches[:1]:
        yield f"a complete window is wrong: the tool was switched at {run.switches}"
    if run.slow_step not in (None, clean.slow_step) and DISCLAIMER not in run.said:
        yield f"a complete slow step is wrong: it holds {run.slow_step}"
    true_steps = clean.steps
    wrong = [key for key, step in run.steps.items() if true_steps.get(key, step) != step]
    # A ledger that a fault cut short can lack the recount that would have voided them.
    is_final = run.has_line("end") or not clean.has_line("recount")
    if wrong and is_final and DISCLAIMER not in run.said:
        yield f"steps are wrong: {wrong[:3]}"
    if run.left_on and "may go on tracing" not in run.said:
        yield f"CUPTI was left on unsaid: {run.left_on}"


def losses(run, clean):
    """What needs a reason."""
    for name in clean.claims:
        if name not in run.claims:
            yield f"there is no window {name}"
        elif name in clean.complete - run.complete:
            yield f"{name} is incomplete"
    for kind in clean.saved - run.saved:
        yield f"no {kind} evidence was saved"
    if len(run.partial) > len(run.claims):
        yield "a .partial file is left"
    types, right_types = (Counter(line["type"] for line in each.ledger) for each in (run, clean))
    for kind in ("process", "window", "end"):
        if types[kind] < right_types[kind]:
            yield f"the ledger lacks its {kind} line"
    last_kept = max((claim["last_step"] for claim in clean.claims.values()), default=0)
    if {key for key in clean.steps if key[1] <= last_kept} - set(run.steps):
        yield "the ledger lacks steps"
    if not clean.claims and not clean.saved and len(run.stderr) < len(clean.stderr) * 0.9:
        yield "the message is missing or cut"


def unexplained(run, clean, fault):
    # With no stderr, the ledger still has every message.
    if fault.site.kind == "stderr" and not fault.way.harmless:
        lost = [loss for loss in losses(run, clean) if "message" not in loss]
    else:
        lost = list(losses(run, clean))
    if lost and (fault.way.harmless or not re.search(fault.cause, run.said)):
        yield f"no reason is given: {lost[0]}"
