"""What the simulator offers PyTorch, and the GPU kit's PyTorch row."""

import re
import shlex
import sys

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


def test_the_kit_passes_its_pytorch_row(run, environment, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {shlex.join([str(SIM / "run"), sys.executable])} "$@"\n')
    python.chmod(0o755)
    job = run(
        [BUILD / "gpu-kit-sim/gpu-check", "--simulated", "--only", "pytorch"],
        preload=None,
        env={
            **environment,
            "PYTHON": python,
            "LD_LIBRARY_PATH": f"{SIM}:{environment['LD_LIBRARY_PATH']}",
        },
        timeout=PATIENCE_SECONDS,
    )
    assert re.search(r"pass  pytorch .* in torch.profiler's order", job.stdout), job.stdout
