"""Programs and settings that between them take the library down as many paths as can be."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field, replace

from e2e.hosts import HOSTS, WINDOW
from harness import ROOT, SIM, TRAIN_STEP, script, training
from interpreters import BRIDGE, SCRIPTS, UTF8
from stalls import python_loop
from watched import request_text


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str
    command: list
    # What a run with no fault gives: how many kernels each window has.
    windows: dict[str, int]
    settings: dict
    env: dict = field(default_factory=dict)
    preload: str = ""
    status: int = 0
    prelude: str = ""  # for a shell, without the library
    needs_proc: bool = False  # without which we cannot tell that its last thread has ended
    profiles_itself: bool = False  # and prints what CUPTI gave it
    stalled: int = 0  # the step that SLOW must save, both as a hang and as a slow step
    version: int = 26  # 12.8 tolerates less than the later ones

    # Functions that it reaches only if the library's threads get there before the program ends.
    awaits: frozenset = frozenset()

    def bears(self, way):
        return not (self.needs_proc and {"open", "read"} & set(way.lasting.split(",")))

    def slowed(self, factor):
        words = self.command
        pauses = {at + 1 for at, word in enumerate(words) if word in ("sleep", "long_kernel")}
        slower = [int(word) * factor if at in pauses else word for at, word in enumerate(words)]
        return replace(self, command=slower)

    def on(self, version):
        return replace(self, name=f"{self.name}-{version}", version=version)


def cupti_versions():
    """Each at which the simulator's behaviour changes, and the oldest that the library takes."""
    header = (ROOT / "tests/sim/cupti/tracer.h").read_text()
    return [18, *map(int, re.findall(r"^ +CUPTI_1\d_\w+ = (\d+)", header, re.MULTILINE))]


def ray_orders():
    orders = ["ray::IDLE", "ray::first:Policy.__init__", "setenv:RANK=1", "ray::Policy"]
    for method in ["prepare", "train"] * 4:
        orders += [f"ray::Policy.{method}", f"launch:{method}", "ray::Policy"]
    return [*orders, "--temp-dir=ray", "--session-name=session_1", "--node-manager-port=1"]


CAPTURE = "stream 1 capture launch node launch other_node memset end-capture 1"
PROFILES_AROUND_OURS = "register 1 enable 2 disable flush 8 subscribe enable 9 disable flush"
DECODE = "launch embed repeat 3 { launch matmul launch relu } launch pick download"
FORWARD = f"upload {DECODE}"
MANGLED = "_Z5firstIfEvPT_"
REQUEST = "stepprof-out/run/capture.request"
TORCHRUN = {"RANK": 1, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}

# These are also swept on every CUPTI version.
ON_EVERY_VERSION = [
    Scenario(
        "detach",
        script(
            "repeat 7 { upload launch a memset launch b sync } repeat 15 { sleep 10 sync } exit 3"
        ),
        {"loop-3-4": 4},
        {"MARKER": "kernel:a", "RANGE": "3:5", "DETACH": "always"},
        status=3,
        awaits=frozenset({"cuptiFinalize"}),
    ),
    Scenario(
        "host-profiler",
        [HOSTS / "profiler", "linked", *PROFILES_AROUND_OURS.split()],
        {"loop-5-6": 6},
        {**WINDOW, "RANGE": "5:7"},
        profiles_itself=True,
    ),
    Scenario(
        "polled",
        script("repeat 4 { launch a launch b sync in 3 { sleep 300 } } print done"),
        {"loop-2-3": 4},
        {"MARKER": "sync", "RANGE": "2:4", "SIM_CUPTI_CLOCK": "tsc"},
    ),
    Scenario(
        "refused",
        training(3, "print step"),
        {"loop-2-2": 0},
        {"MARKER": "sync", "RANGE": "2", "SIM_CUPTI_FAIL": "cuptiActivityEnable:3"},
    ),
]

OTHERS = [
    Scenario("auto", training(8, "print step"), {"train-2-3": 30}, {"RANGE": "2:4"}, TORCHRUN),
    Scenario(
        "counters",
        script("repeat 4 { launch a malloc 1 64 free 1 sync sleep 30 } print done"),
        {"loop-2-3": 2},
        {"MARKER": "sync", "RANGE": "2:4", "COLLECT": "+memory", "SIM_NVML_THROTTLE": 4},
    ),
    Scenario(
        "nvtx",
        script(
            "repeat 6 { push step start 1 span domain-push lib inner launch a mark tick push-wide "
            "launch b pop domain-pop lib end 1 pop in 2 { push outer } sync } pop print done"
        ),
        {"loop-3-4": 4},
        {"MARKER": "nvtx:step", "RANGE": "3:5", "RUN": "run", "OUTPUT": "deep/out"},
    ),
    Scenario(
        "nvtx-chain",
        script("repeat 3 { domain-push lib step launch a domain-pop lib launch b }"),
        {"loop-2-2": 1},
        {"MARKER": "nvtx:step", "RANGE": "2", "DISCRETE": 1},
        {"NVTX_INJECTION64_PATH": HOSTS / "libnvtx_tool.so"},
    ),
    Scenario(
        "threads",
        script(
            f"repeat 9 {{ launch {MANGLED} record 1 thread {{ stream 1 wait 1 launch b "
            "sync-stream } thread { stream 2 launch c peer-copy sync-stream } join download "
            "in 5 { sleep 100 } } print done"
        ),
        {"loop-2-2": 3, "loop-3-4": 6, "loop-8-8": 3},
        {"MARKER": "kernel:first", "RANGE": "2,3:5,8"},
    ),
    Scenario(
        "graphs",
        script(f"{CAPTURE} repeat 6 {{ launch a graph 1 in 3 {{ {CAPTURE} }} sync }} print done"),
        {"loop-3-4": 6},
        {"MARKER": "kernel:a", "RANGE": "3:5"},
        version=130001,
    ),
    Scenario(
        "host-only",
        script(f"repeat 6 {{ {TRAIN_STEP} }} print done _exit 5"),
        {"loop-2-2": 15, "loop-4-4": 15, "loop-6-6": 15},
        {"MARKER": "sync", "SCHEDULE": "wait=1,warmup=0,active=1", "TOOL": "host"},
        status=5,
    ),
    Scenario(
        "at-once",
        script(f"repeat 5 {{ {TRAIN_STEP} }} print done _exit 5"),
        {"loop-3-4": 30},
        {"MARKER": "optimizer:sgd*", "RANGE": "3:5", "WATCH": 1},
        status=5,
    ),
    Scenario(
        "requested",
        script(
            f"repeat 2 {{ launch a launch b sync }} sleep 60 rename request {REQUEST} sleep 400 "
            f"repeat 5 {{ launch a launch b sync }} rename {REQUEST} request print done"
        ),
        {"loop-4-5": 4},
        {"MARKER": "kernel:a", "WATCH": 1, "RUN": "run"},
        prelude="mkdir -p stepprof-out/run && umask 077 && "
        f'printf "{request_text("%s", 4, 2)}" "$(date +%s%N)" >request',
    ),
    Scenario(
        "gated",
        training(6, "print step"),
        {"loop-3-4": 30},
        {"MARKER": "sync", "RANGE": "3:5", "TOOL": "nsys"},
    ),
    # Under a gated tool no capture follows, whose steps would depend on timing.
    Scenario(
        "slow",
        python_loop(14, "long_kernel", at=12, ms=400),
        {},
        {"MARKER": "kernel:embed", "SLOW": "300ms", "HANG": "150ms", "COOLDOWN": 0, "TOOL": "nsys"},
        UTF8,
        preload=str(BRIDGE),
        stalled=12,
    ),
    Scenario(
        "python",
        [sys.executable, "-S", SCRIPTS / "training.py", "/site", 7],
        {"train-5-5": 222, "eval-2-2": 30},
        {"RANGE": "train=5,eval=2"},
        UTF8,
        preload=str(BRIDGE),
    ),
    Scenario(
        "ray",
        [sys.executable, "-S", SCRIPTS / "ray_worker.py", *ray_orders()],
        {"loop-3-3": 2},
        {"MARKER": "ray:prepare", "RANGE": "3", "WORKERS": "Policy", "RANKS": "1"},
        {"RAY_RAYLET_PID": 1, "RAY_JOB_ID": "01000000"},
        preload=str(BRIDGE),
    ),
    Scenario(
        "driver-api",
        [HOSTS / "captures", "own-at-close"],
        {"loop-4-5": 6},
        WINDOW,
    ),
    Scenario(
        "searched",
        training(4, "print step"),
        {"loop-3-3": 15},
        {"MARKER": "sync", "RANGE": "3", "CUPTI": None, "RANGES": "misspelt"},
        {"CUDA_HOME": SIM},
        version=130001,
    ),
    Scenario(
        "cut-short",
        script("repeat 4 { mark other launch a sync } print done"),
        {"loop-3-4": 2},
        {"MARKER": "sync", "RANGE": "3:9,20"},
    ),
    Scenario("forks", [HOSTS / "habits", "forks"], {"loop-4-5": 6}, WINDOW),
    Scenario("handler", [HOSTS / "endings", "handler"], {"loop-4-5": 6}, WINDOW, status=3),
    Scenario("quick-exit", [HOSTS / "endings", "quick_exit"], {"loop-4-5": 6}, WINDOW, status=3),
    *(
        Scenario(name, [HOSTS / "quirks", name], {"loop-4-5": 6}, WINDOW, needs_proc=True)
        for name in ("main-ends-in-window", "main-ends-first")
    ),
    Scenario(
        "few-descriptors",
        script("repeat 4 { launch a sync sleep 30 } print done"),
        {"loop-2-3": 2},
        {"MARKER": "sync", "RANGE": "2:4"},
        prelude="ulimit -n 64",
    ),
    Scenario(
        "linked-output",
        training(3, "print step"),
        {"loop-2-2": 15},
        {"MARKER": "sync", "RANGE": "2", "OUTPUT": "link"},
        prelude="chmod 1777 . && mkdir -p deep/out && ln -s deep/out link",
    ),
    Scenario(
        "recounted",
        script(f"repeat 8 {{ {FORWARD} }} repeat 8 {{ {TRAIN_STEP} }} print done"),
        {"train-6-6": 15},
        {"RANGE": "train=6"},
    ),
    Scenario(
        "sequences",
        script(f"repeat 6 {{ {FORWARD} repeat 6 {{ {DECODE} }} }} print done"),
        {"loop-3-3": 56},
        {"MARKER": "sequence", "RANGE": "3"},
    ),
    Scenario(
        "profiler-marker",
        script("repeat 3 { profiler-start launch a profiler-stop launch b sync } print done"),
        {"loop-2-2": 1},
        {"MARKER": "profiler", "RANGE": "2"},
    ),
    Scenario("left-out", training(3), {}, {"RANGE": "2", "WORKERS": "nobody"}),
    Scenario("no-marker", training(3), {}, {"RANGE": "2", "MARKER": "kernel:absent"}),
    Scenario("bad-setting", training(3), {}, {"RANGE": "3-5"}),
]

SCENARIOS = [*OTHERS[:1], *ON_EVERY_VERSION, *OTHERS[1:]]
