"""
The real nsys, with a program on the simulated GPU. It sees CUDA calls only through NVIDIA's driver,
so these tests are of NVTX, which reaches it by itself.
"""

import contextlib
import sqlite3
import sys
from typing import NamedTuple

import pytest
from harness import LIBRARY, ROOT, SIM, script
from parts import part

STEP = (
    "domain-push lib step push forward launch a pop start 1 backward launch b end 1 "
    "push-wide pop mark done sync domain-pop lib"
)
OWN_NAMES = ["step", "forward", "backward", "étape ☃", "done"]
BY_WINDOW = "--capture-range=nvtx --nvtx-capture=window@stepprof --capture-range-end=repeat"
PUSHED, STARTED, MARK, DOMAIN = 59, 60, 34, 75


class Range(NamedTuple):
    name: str
    domain: str
    start: int
    end: int

    def holds(self, other):
        return self.start <= other.start and other.end <= self.end


def read_ranges(path):
    query = """
        SELECT eventType, domainId, coalesce(text, value), start, end
        FROM NVTX_EVENTS LEFT JOIN StringIds ON textId = id ORDER BY start
    """
    with contextlib.closing(sqlite3.connect(path)) as database:
        rows = database.execute(query).fetchall()
    domains = {domain: name for kind, domain, name, *_ in rows if kind == DOMAIN}
    return [
        Range(name, domains.get(domain), start, start if kind == MARK else end)
        for kind, domain, name, start, end in rows
        if kind in (PUSHED, STARTED, MARK)
    ]


@pytest.fixture
def profile(run, loopback_only, tmp_path):
    """
    Returns the job, and each report's ranges. nsys starts an agent beside the job, so it gets
    namespaces and folders of its own, and no sampling. It is preloaded too, as a user's would be,
    but it must not find the simulated driver.
    """
    (nsys,) = part("nsight-compute").glob("nsight-compute-*/host/target-linux-x64/nsys")

    def run_nsys(command, flags="", env=None, **settings):
        quiet = "--sample=none --cpuctxsw=none --resolve-symbols=false --kill=none"
        words = ["profile", *quiet.split(), *flags.split(), "--export=sqlite", "--output=report"]
        job = run(
            [
                *loopback_only,
                *("env", f"LD_PRELOAD={LIBRARY}", nsys, *words),
                *("env", f"LD_LIBRARY_PATH={SIM}", *command),
            ],
            env={"HOME": tmp_path, "TMPDIR": tmp_path, "LD_LIBRARY_PATH": None, **(env or {})},
            preload=None,
            timeout=180,
            **settings,
        )
        return job, [read_ranges(path) for path in sorted(job.folder.glob("report*.sqlite"))]

    return run_nsys


def names(ranges):
    return [each.name for each in ranges]


@pytest.mark.parametrize("marker", ["nvtx:step", "sync"])
def test_steps_appear_beside_all_of_the_programs_own_ranges(profile, marker):
    job, (ranges,) = profile(
        script(f"repeat 6 {{ {STEP} }}"), TOOL="nsys", MARKER=marker, RANGE="3:5"
    )
    ours = [each for each in ranges if each.domain == "stepprof"]
    own = [each for each in ranges if each.domain != "stepprof"]
    assert names(ours) == ["window", "ProfilerStep#3", "ProfilerStep#4"]
    assert names(own) == OWN_NAMES * 6
    assert {each.domain for each in own if each.name == "step"} == {"lib"}
    backward = [each for each in own if each.name == "backward"]
    held = [[n for n, each in enumerate(backward, 1) if step.holds(each)] for step in ours]
    assert held == [[3, 4], [3], [4]]

    assert job.window["complete"]
    assert "does not seem" not in job.stderr
    assert job.sim_log("cupti") == []


def test_the_window_range_gives_a_report_for_each_window(profile):
    program = script(f"repeat 6 {{ {STEP} }} print finished")
    job, reports = profile(program, BY_WINDOW, TOOL="nsys", MARKER="nvtx:step", RANGE="2,4:6")
    assert [names(report) for report in reports] == [
        ["window", "ProfilerStep#2", *OWN_NAMES],
        ["window", "ProfilerStep#4", *OWN_NAMES, "ProfilerStep#5", *OWN_NAMES],
    ]
    assert "finished" in job.stdout


def test_auto_names_the_steps_and_the_last_is_closed_at_exit(profile):
    step = "upload launch embed launch matmul_backward launch sgd_update sync"
    _, (ranges,) = profile(script(f"repeat 12 {{ {step} }}"), TOOL="nsys", RANGE="10:")
    assert names(ranges) == ["window", *(f"ProfilerStep#{n}" for n in (10, 11, 12))]
    assert all(each.end and ranges[0].holds(each) for each in ranges)


def test_pythons_nvtx_package_reaches_nsys_and_our_own_trace(profile):
    job, (ranges,) = profile(
        [sys.executable, ROOT / "tests/real/clients/programs/nvtx_loop.py"],
        env={
            "PYTHONPATH": part("cuda-bindings-13"),
            "PYTHONDONTWRITEBYTECODE": 1,
            "STEPS": 9,
            "PAUSE_NS": 0,
        },
        TOOL="host",
        MARKER="nvtx:batch",
        DISCRETE=1,
        RANGE="7",
    )
    inside = [("batch", "server"), ("forward", "model"), ("décode ✓", None)]
    traced = {(each["name"], each["args"].get("domain")) for each in job.trace.ranges}
    assert traced == {("request 7", "server"), *inside}
    assert [each[:2] for each in ranges if each[:2] in inside] == inside * 9


def test_an_unarmed_child_still_reaches_nsys(profile):
    child = ["env", "-u", "PROFILE_STEP_RANGE", *script(STEP)]
    job, (ranges,) = profile(child, TOOL="nsys", MARKER="nvtx:step", RANGE="1")
    assert names(ranges) == OWN_NAMES
    assert not job.out.exists()
