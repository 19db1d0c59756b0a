"""Windows stay right when the simulated CUPTI does what the real one did on an H100."""

import pytest
from harness import TRAIN_LAUNCHES, script, training

AS_ON_H100 = {"SIM_CUPTI_ATTACH": "waits", "SIM_CUPTI_COPY_KERNELS": 1, "SIM_CUPTI_NAME_CALLS": 1}


@pytest.mark.parametrize("warmup", [0, 1])
def test_an_attach_that_waits_for_a_long_kernel_leaves_the_window_whole(run, warmup):
    """No step waits for the GPU, so the long kernel is running when CUPTI attaches."""
    long_kernel = f"in {4 - warmup} {{ launch long_500000us }}"
    job = run(
        script(f"repeat 9 {{ launch a launch b {long_kernel} }} sync"),
        RANGE="5:7",
        MARKER="kernel:a",
        WARMUP=warmup,
        **AS_ON_H100,
    )
    assert job.process.returncode == 0
    assert [kernel["name"] for kernel in job.trace.kernels] == ["a", "b"] * 2
    assert job.trace.passes == {5: 2, 6: 2}
    assert (job.window["complete"], job.window["lost"]) == (True, 0)


def test_the_runtimes_name_calls_stay_out_of_the_trace(run):
    job = run(training(8), RANGE="3:5", **AS_ON_H100)
    assert job.trace.passes == {3: TRAIN_LAUNCHES, 4: TRAIN_LAUNCHES}
    assert "cuKernelGetName" not in {call["name"] for call in job.trace.calls}
    assert (job.window["complete"], job.window["lost"]) == (True, 0)
