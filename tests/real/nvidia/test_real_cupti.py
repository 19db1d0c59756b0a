"""NVIDIA's CUPTI is found where it is installed, and its failures leave the host alone."""

import re
import sys

import pytest
from parts import part

from .releases import (
    CONDA_CUPTI,
    CUPTIS,
    cupti,
    cupti_version,
    driver,
    one,
    output_of,
    wheel_libraries,
)

EXIT_STATUS = 7
WINDOW = {"RANGE": "3:5", "MARKER": "launch", "status": EXIT_STATUS}
NO_DEVICE_REASON = r"cuptiSubscribe failed with CUPTI_ERROR_(NOT_INITIALIZED \(15|UNKNOWN \(999)\)"


def run_both(stage, confined, folder, library):
    command = [stage.programs / "driver_client"]
    plain = confined(command, [folder], profiled=False, status=EXIT_STATUS)
    job = confined(command, [folder], CUPTI=library, LOG="debug", **WINDOW)
    assert job.stdout == plain.stdout
    assert job.window["summary"]["host_only"]
    assert not job.window["complete"]
    assert sum(f"cannot be recorded: {job.window['why']}" in line for line in job.messages) == 1
    return job


@pytest.mark.parametrize("release", CUPTIS)
def test_with_no_device_it_gives_a_host_only_trace_and_its_reason(stage, confined, release):
    job = run_both(stage, confined, driver(stage), cupti(stage, release))
    assert f"using CUPTI version {cupti_version(release)} from" in job.stderr
    assert re.match(NO_DEVICE_REASON, job.window["why"])
    assert list(job.trace.steps) == [3, 4]


# On any driver but NVIDIA's, 13.2 overflows its stack in the first call that it gets.
@pytest.mark.parametrize("release", [r for r in CUPTIS if not r.startswith("13.2.")])
def test_on_a_driver_that_it_refuses_the_trace_still_holds_the_launches(stage, confined, release):
    library = cupti(stage, release)
    job = run_both(stage, confined, stage.simulated_driver, library)
    assert re.match(f"{NO_DEVICE_REASON}|cuptiGetVersion failed with error 999", job.window["why"])
    launches = [call for call in job.trace.calls if call["name"] == "cuLaunchKernel"]
    assert [call["args"]["grid"][0] for call in launches] == [3, 4]


SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)
PAIRS = {12: ("cudart-12.9", "cupti-12.9.79"), 13: ("cudart-13.0", "cupti-13.0.85")}


def wheels(stage, root, major):
    for name in PAIRS[major]:
        stage.add(part(f"nvidia-{name}"), f"{root}/{SITE}")
    site = stage.root / root / SITE
    return one(site, "nvidia/*/lib/libcudart.so.*"), one(site, "nvidia/*/lib/libcupti.so.*")


def conda(stage, root, major):
    """conda-forge's own CUPTI package, with a runtime where its package puts one."""
    prefix = stage.add(part(f"nvidia-cupti-{CONDA_CUPTI}"), root)
    runtime = one(wheel_libraries(stage, PAIRS[major][0]), "libcudart.so.*")
    return stage.add_file(runtime, f"{root}/lib/{runtime.name}"), prefix / "lib/libcupti.so.13"


def toolkit(cupti_folder):
    """A toolkit's folders, filled from the wheels."""

    def lay_out(stage, root, major):
        runtime, tracer = (wheel_libraries(stage, name) for name in PAIRS[major])
        stage.add(runtime, f"{root}/targets/x86_64-linux/lib")
        found = one(stage.add(tracer, f"{root}/{cupti_folder}"), "libcupti.so.*")
        (stage.root / root / "lib64").symlink_to("targets/x86_64-linux/lib")
        return one(stage.root / root, "lib64/libcudart.so.*"), found

    return lay_out


# Name: how to lay it out, CUDA's major version, and the variable that points at such a folder.
LAYOUTS = {
    "wheels-12": (wheels, 12, "VIRTUAL_ENV"),
    "wheels-13": (wheels, 13, "VIRTUAL_ENV"),
    "conda-13": (conda, 13, "CONDA_PREFIX"),
    "toolkit-targets-12": (toolkit("targets/x86_64-linux/lib"), 12, "CUDA_PATH"),
    "toolkit-targets-13": (toolkit("targets/x86_64-linux/lib"), 13, "CUDA_HOME"),
    "toolkit-extras-12": (toolkit("extras/CUPTI/lib64"), 12, "CUDA_HOME"),
    "toolkit-extras-13": (toolkit("extras/CUPTI/lib64"), 13, "CUDA_HOME"),
}


def without_loader_cache(program):
    """A toolkit that is installed on this machine would be found there, before the variables."""
    loader = re.search(r"(/\S+)\]", output_of("readelf", "--program-headers", program))[1]
    return [loader, "--inhibit-cache", program]


@pytest.mark.parametrize("clue", ["runtime", "setting", "variable"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_is_found(stage, confined, layout, clue):
    lay_out, major, variable = LAYOUTS[layout]
    root = f"{layout}-by-{clue}"
    runtime, expected = lay_out(stage, root, major)
    if clue != "runtime":
        runtime = stage.add_file(runtime, f"elsewhere/{runtime.name}")
    clues = {"setting": "PROFILE_STEP_CUPTI", "variable": variable}
    env = {clues[clue]: stage.root / root} if clue in clues else {}

    command = [*without_loader_cache(stage.programs / "driver_client"), runtime]
    job = confined(command, [driver(stage)], env=env, LOG="debug", **WINDOW)
    (found,) = re.findall(r"using CUPTI version \d+ from (.*)", job.stderr)
    assert expected.samefile(found)
    assert found.startswith(f"{stage.root / root}/")


def test_a_copy_that_the_host_has_loaded_is_used_before_any_other(stage, confined):
    loaded, other = cupti(stage, "12.8.90"), cupti(stage, CUPTIS[-1])
    command = [stage.programs / "driver_client", loaded]
    job = confined(command, [driver(stage)], CUPTI=other, LOG="debug", **WINDOW)
    assert re.findall(r"using CUPTI version \d+ from (.*)", job.stderr) == [str(loaded)]
