"""An `nvtx:` marker under another NVTX tool: that tool sees what it would have without us."""

import shutil

import pytest
from harness import LIBRARY, script
from hosts import HOSTS

TOOL = {"NVTX_INJECTION64_PATH": HOSTS / "libnvtx_tool.so"}
PROGRAM = script(
    "repeat 3 { mark tick start 1 span domain-push lib step launch a domain-pop lib launch b end 1 "
    "launch c }"
)


@pytest.fixture
def seen_alone(run):
    output = run(PROGRAM, preload=None, env=TOOL).stdout
    assert output.startswith("start span\nregister 1 step\npush 1 1\npop 1\nend 71\n")
    return output


@pytest.mark.parametrize(("name", "kernels"), [("step", "a"), ("span", "ab"), ("tick", "abc")])
def test_both_get_every_call(run, seen_alone, name, kernels):
    job = run(PROGRAM, env=TOOL, MARKER=f"nvtx:{name}", RANGE="2", DISCRETE=1)
    assert job.stdout == seen_alone
    assert [kernel["name"] for kernel in job.trace.kernels] == list(kernels)
    assert job.trace.passes == {2: len(kernels)}
    assert ("step", "lib") in [
        (each["name"], each["args"].get("domain")) for each in job.trace.ranges
    ]


@pytest.mark.parametrize(
    "parent", [["env", "env"], ["env", "-u", "PROFILE_STEP_RANGE"], ["env", "-u", "LD_PRELOAD"]]
)
def test_children_reach_the_tool_once_whether_armed_or_not(run, seen_alone, parent):
    assert run([*parent, *PROGRAM], env=TOOL, MARKER="nvtx:step", RANGE="2").stdout == seen_alone


def test_a_renamed_copy_never_passes_calls_to_itself(run, seen_alone, tmp_path):
    copy = shutil.copy(LIBRARY, tmp_path / "profiler.so")
    job = run(["env", *PROGRAM], preload=copy, env=TOOL, MARKER="nvtx:step", RANGE="2")
    assert job.stdout == seen_alone
    assert job.trace.passes == {2: 3}


def test_another_marker_leaves_the_tool_in_place(run):
    job = run(["printenv", "NVTX_INJECTION64_PATH"], env=TOOL, MARKER="sync", RANGE="2")
    assert job.stdout.strip() == str(TOOL["NVTX_INJECTION64_PATH"])


def test_a_tool_that_does_not_load_leaves_the_marker_working(run):
    job = run(PROGRAM, env={"NVTX_INJECTION64_PATH": "/no/such.so"}, MARKER="nvtx:step", RANGE="2")
    assert job.trace.passes == {2: 3}
