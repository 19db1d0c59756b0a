"""stepprof run starts the real nsys, which with no device can record only NVTX."""

import os

import pytest
from commands import STEPPROF
from harness import SIM, script
from parts import part


@pytest.fixture
def under(run, loopback_only, tmp_path):
    """nsys opens sockets and leaves an agent, and it must not find the simulated driver."""

    def run_under(options, command, status):
        (program,) = part("nsight-compute").glob("nsight-compute-*/host/target-linux-x64/nsys")
        flags = ["--range=3:5", "--marker=sync", "--tool=nsys", "--run=100%"]
        job = ["env", f"LD_LIBRARY_PATH={SIM}", *command]
        env = {"HOME": tmp_path, "TMPDIR": tmp_path, "LD_LIBRARY_PATH": None}
        env["PATH"] = f"{program.parent}:{os.environ['PATH']}"
        words = [*loopback_only, STEPPROF, "run", *flags, f"--tool-options={options}", "--", *job]
        return run(words, env=env, preload=None, status=status, timeout=180)

    return run_under


QUIET = "--sample=none --cpuctxsw=none --resolve-symbols=false"
PROGRAM = script("repeat 6 { launch a sync } print finished")
FAILING = ["sh", "-c", '"$@"; exit 7', "sh", *PROGRAM]


def test_nsys_takes_the_flags_and_passes_on_the_status(under):
    job = under(QUIET, FAILING, status=7)
    assert "finished" in job.stdout
    assert "does not seem" not in job.stderr
    assert [row[1] for row in job.sim_log("profiler")] == ["cuProfilerStart", "cuProfilerStop"]


def test_nsys_writes_its_report_beside_the_ledger(under):
    """Only NVTX reaches it from the simulated GPU, so the user's options switch to that."""
    by_window = "--capture-range=nvtx --nvtx-capture=window@stepprof"
    job = under(f"{QUIET} {by_window} --export=sqlite", PROGRAM, status=0)
    assert sorted(path.suffix for path in job.files) == [".jsonl", ".nsys-rep", ".sqlite"]
    assert {path.parent.name for path in job.files} == {"100%"}
