"""Each seed picks a workload for stress.c, the settings, and how the simulated CUPTI behaves."""

import os
import random
from dataclasses import dataclass, field

import pytest
from harness import BUILD, Trace
from races import stress_oracle as oracle

SEEDS = range(*map(int, os.environ.get("STRESS_SEEDS", "1:13").split(":")))
HOST_STATUS = 3
# With these the host knows the step of each launch. With the others it knows only their number.
EXACT_MARKERS = ["nvtx:step", "kernel:opener", "sync:event", "profiler"]
MARKERS = [*EXACT_MARKERS, "nvtx:step", "auto", "launch"]
ENDINGS = ["return", "return", "exit", "_exit", "exit-on-thread", "two-exits", "exit-in-capture"]
CUPTI_VERSIONS = [22, 24, 26, 28, 130001, 130101]
SLOW_CALLS = ["Subscribe", "ActivityEnable", "ActivityDisable", "ActivityFlushAll", "Finalize"]
QUIRKS = {
    "SIM_CUPTI_NESTED_DRIVER": 1,
    "SIM_CUPTI_HALF_CALL": "none",
    "SIM_CUPTI_OVERLAP": 1,
    "SIM_CUPTI_NAMES": "transient",
    "SIM_CUPTI_CLOCK": "tsc",
    "SIM_CUPTI_GPU_SKEW_NS": -2_000_000,
    "SIM_KERNEL_NS": 100_000,
}
LOSSES = ["SIM_CUPTI_DROP", "SIM_CUPTI_UNTIMED"]


@dataclass
class Scenario:
    marker: str
    steps: int
    pace: str
    ending: str
    settings: dict = field(default_factory=dict)
    windows: list = field(default_factory=list)  # first and last steps

    @property
    def is_discrete(self):
        return self.marker == "profiler" or "DISCRETE" in self.settings


def choose_ranges(dice, scenario):
    first = dice.randint(1, 4)
    while first <= scenario.steps:
        last = min(first + dice.randint(0, 2), scenario.steps)
        scenario.windows.append((first, last))
        first = last + 1 + dice.choice([0, 0, 0, 1, 2, 5, 20])
    scenario.settings["RANGE"] = ",".join(f"{first}:{last + 1}" for first, last in scenario.windows)
    scenario.settings["WARMUP"] = dice.choice([0, 1, 1, 2])


def choose_schedule(dice, scenario):
    wait, warmup, active = dice.randint(0, 2), dice.randint(0, 1), dice.randint(1, 2)
    cycle = wait + warmup + active
    repeat = dice.randint(1, scenario.steps // cycle)
    scenario.windows = [(n * cycle - active + 1, n * cycle) for n in range(1, repeat + 1)]
    scenario.settings["SCHEDULE"] = f"wait={wait},warmup={warmup},active={active},repeat={repeat}"


def choose(seed):
    dice = random.Random(seed)
    marker = MARKERS[seed % len(MARKERS)]
    scenario = Scenario(marker, dice.randint(6, 14), ["lockstep", "free"][seed % 2], "")
    scenario.ending = dice.choice(ENDINGS)
    dice.choice([choose_ranges, choose_ranges, choose_schedule])(dice, scenario)
    version = dice.choice(CUPTI_VERSIONS)
    settings = scenario.settings
    settings.update(MARKER=marker, SIM_SEED=seed, SIM_CUPTI_VERSION=version)
    settings["CUPTI"] = BUILD / f"sim/libcupti.so.{12 if version < 130000 else 13}"

    def sometimes(chance, name, value):
        if dice.random() < chance:
            settings[name] = value

    sometimes(0.6, "WATCH", 1)
    sometimes(0.4, "DETACH", "always")
    sometimes(0.1, "TOOL", "host")
    sometimes(0.3 * (marker == "nvtx:step"), "DISCRETE", 1)
    sometimes(marker == "launch", "EVERY", 40)
    sometimes(0.5, "SIM_CUPTI_DELAY", f"cupti{dice.choice(SLOW_CALLS)}:{dice.randint(1, 10)}")
    sometimes(0.1, dice.choice(LOSSES), dice.randint(100, 400))
    for name, value in QUIRKS.items():
        sometimes(0.2, name, value)
    if scenario.is_discrete:
        kept = [step for first, last in scenario.windows for step in range(first, last + 1)]
        scenario.windows = [(step, step) for step in kept]
    return scenario


def excuses(scenario):
    """The reasons for which a window may be incomplete. Otherwise it has to be complete."""
    settings, is_free = scenario.settings, scenario.pace == "free"
    # Launches in flight as CUPTI starts or stops, and a clock whose rate is only an estimate.
    may_lose = is_free or "SIM_CUPTI_CLOCK" in settings
    allowed = []
    if is_free or scenario.marker not in EXACT_MARKERS:
        allowed.append("CUPTI could not attach during a stream capture")
    if scenario.marker not in EXACT_MARKERS:
        allowed += ["the program ended in step", "began before their number was known"]
    if may_lose or any(name in settings for name in LOSSES):
        allowed.append("some GPU records were lost or had no times")
    return allowed


def check_ledger(job, scenario, launches):
    steps = job.steps
    assert len(job.ledger("process")) == len(job.ledger("end")) == 1
    for phase in {step["phase"] for step in steps}:
        if scenario.marker != "auto":
            oracle.check_steps_tile([step for step in steps if step["phase"] == phase])
    if scenario.marker in EXACT_MARKERS:
        for step in steps:
            oracle.check_launches_before(step["first_launch"], 2 * step["step"], launches)
    if "WATCH" not in scenario.settings or (scenario.marker == "auto" and not steps):
        return
    total = steps[-1]["first_launch"] + steps[-1]["launches"]
    oracle.check_launches_before(total, 2 * scenario.steps + 2, launches)
    if scenario.marker in EXACT_MARKERS:
        assert len(steps) == scenario.steps
    elif scenario.marker == "launch":
        assert {step["launches"] for step in steps[:-1]} == {scenario.settings["EVERY"]}


def check_windows(job, scenario, launches):
    (folder,) = job.out.iterdir()
    windows = job.ledger("window")
    traces = [Trace(folder / window["trace"]) for window in windows]
    assert len(job.files) == 1 + len(traces)
    for window, trace in zip(windows, traces):
        assert window["complete"] or any(e in window["why"] for e in excuses(scenario)), window
        oracle.check_window(window, trace)
        if scenario.marker in EXACT_MARKERS:
            oracle.check_kernels(window, trace, launches, scenario.is_discrete)
    if not job.ledger("recount"):
        oracle.check_no_kernel_twice(traces, launches)
    if scenario.marker in EXACT_MARKERS:
        assert sorted((w["first_step"], w["last_step"]) for w in windows) == scenario.windows


def stress(run, seed, scenario):
    print(f"{scenario}\nTo repeat it: make stress SEEDS={seed}:{seed + 1}")
    command = [seed, scenario.marker, scenario.steps, scenario.pace, scenario.ending]
    job = run([BUILD / "races/stress", *command], HOST_STATUS, **scenario.settings)
    print(job.stderr)
    assert len(job.messages) == len(job.stderr.splitlines())
    assert {row[2] for row in job.sim_log("capture")} <= {"begin", "end"}
    launches = oracle.read_launches(job)
    check_ledger(job, scenario, launches)
    return job, launches


@pytest.mark.parametrize("seed", SEEDS)
def test_threads_captures_forks_and_windows_at_once(run, seed):
    scenario = choose(seed)
    job, launches = stress(run, seed, scenario)
    check_windows(job, scenario, launches)


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed % 3 != 0])
def test_the_same_while_every_step_is_slow_and_every_wait_a_hang(run, seed):
    """The rings are read and saved while their threads write, end and fork."""
    scenario = choose(seed)
    scenario.steps = 24
    for name in ("RANGE", "SCHEDULE", "DISCRETE"):
        scenario.settings.pop(name, None)
    scenario.settings.update(WATCH=1, SLOW="1ms", HANG="1ms", COOLDOWN=0)
    job, launches = stress(run, seed, scenario)
    (folder,) = job.out.iterdir()
    saved = [line for line in job.ledger() if line.get("trace")]
    assert len(job.files) == 1 + len(saved)
    for line in saved:
        trace = Trace(folder / line["trace"])
        assert trace.partial_overlaps() == []
        if line["type"] == "slow":
            assert line["step"] in trace.steps
        elif line["type"] == "window":
            oracle.check_window(line, trace)
            if scenario.marker in EXACT_MARKERS:
                oracle.check_kernels(line, trace, launches, scenario.is_discrete)
    if scenario.marker in EXACT_MARKERS:
        assert any(line["type"] == "slow" for line in saved)
