"""The GPU kit times its job under the real nsys, which on the simulator records only NVTX."""

import re

import pytest
from harness import BUILD, SIM
from parts import part


@pytest.mark.usefixtures("loopback_only")  # the kit makes the namespaces itself
def test_the_kit_times_its_job_under_nsys(run, tmp_path):
    (program,) = part("nsight-compute").glob("nsight-compute-*/host/target-linux-x64/nsys")
    # The job must find the simulated driver, and nsys must not.
    nsys = tmp_path / "nsys"
    nsys.write_text(
        f'#!/bin/sh\nshift\nunset LD_LIBRARY_PATH\nexec "{program}" profile '
        f'"--env-var=LD_LIBRARY_PATH={SIM}" "$@"\n'
    )
    nsys.chmod(0o755)
    job = run(
        [BUILD / "gpu-kit-sim/gpu-check", "--simulated", "--only", "cost-nsys"],
        preload=None,
        env={"NSYS": nsys, "HOME": tmp_path, "TMPDIR": tmp_path, "SIM_LOG": None},
        timeout=180,
    )
    assert re.search(r"pass  cost-nsys +simulated GPU, so NVTX only: .* stall at", job.stdout)
    assert list(job.folder.glob("gpu-check-results/*/cost-nsys/profiled.nsys-rep"))
