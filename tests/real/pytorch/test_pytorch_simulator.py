"""What the simulator offers PyTorch, and the GPU kit's PyTorch row."""

import re
import shlex
import sys

import pytest
from harness import BUILD, SIM

from .evidence import PATIENCE_SECONDS, finish

DESCRIBE_DEVICE = """
import torch
gpu = torch.cuda.get_device_properties(0)
print(gpu.name, gpu.major, gpu.warp_size, gpu.multi_processor_count, sep=",")
print(gpu.max_threads_per_multi_processor, gpu.L2_cache_size >> 20, sep=",")
"""


def test_device_properties_have_each_runtime_s_layout(start_python):
    job = finish(start_python("-c", DESCRIBE_DEVICE))
    assert job.stdout.splitlines() == ["Simulated GPU,8,32,108", "2048,40"]


def test_an_unsimulated_function_is_named_and_fails(start_python):
    job = start_python("-c", "import torch; torch.fft.fft(torch.ones(8, device='cuda'))")
    job.wait(status=1, timeout=PATIENCE_SECONDS)
    assert "sim: cufftCreate is not simulated" in job.stderr
    assert "RuntimeError" in job.stderr


@pytest.fixture
def check(run, environment, tmp_path):
    """Runs the kit's rows that match, and returns its table."""
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {shlex.join([str(SIM / "run"), sys.executable])} "$@"\n')
    python.chmod(0o755)
    libraries = f"{SIM}:{environment['LD_LIBRARY_PATH']}"

    def run_rows(rows):
        return run(
            [BUILD / "gpu-kit-sim/gpu-check", "--simulated", "--only", rows],
            preload=None,
            env={**environment, "PYTHON": python, "LD_LIBRARY_PATH": libraries},
            timeout=PATIENCE_SECONDS,
        ).stdout

    return run_rows


def test_the_kit_passes_its_pytorch_row(check):
    table = check("pytorch")
    assert re.search(r"pass  pytorch .* in torch.profiler's order", table), table


@pytest.mark.parametrize("build", ["cuda13"])
def test_the_kit_times_pytorch_under_both_profilers(check):
    table = check("cost-torch-[wp][ir]*")
    timed = re.findall(r"pass  cost-torch-(\w+) +simulated GPU: .* during, .* stall at", table)
    assert timed == ["window", "profiler"], table
