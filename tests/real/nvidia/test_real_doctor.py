"""stepprof doctor on NVIDIA's driver and CUPTI, with no device."""

import re

import pytest
from commands import STEPPROF
from parts import part

from .releases import CONDA_CUPTI, CUPTIS, DRIVERS, cupti, cupti_version, driver, one


@pytest.fixture
def doctor(stage, confined):
    """Gives each check's verdict and text."""
    command = stage.add_file(STEPPROF, STEPPROF.name)

    def examine(driver_folder, cupti_path):
        words = [command, "doctor", "--cupti", cupti_path]
        job = confined(words, [driver_folder], profiled=False, status=1)
        assert job.files == []
        rows = re.findall(r"^(ok|skip|warn|FAIL) +(\S+) +(.*)", job.stdout, re.M)
        return {check: f"{verdict} {text}" for verdict, check, text in rows}

    return examine


@pytest.mark.parametrize("release", DRIVERS)
def test_the_missing_device_is_the_only_failure(stage, doctor, release):
    report = doctor(driver(stage, release), cupti(stage, CUPTIS[0]))
    assert re.fullmatch(
        r"FAIL \S+ \(CUDA 1\d\.\d\): cuInit failed with CUDA_ERROR_NO_DEVICE \(100\)",
        report.pop("driver"),
    )
    assert report.pop("self-test") == "skip it needs the driver"
    assert f"(API version {cupti_version(CUPTIS[0])})" in report["CUPTI"]
    assert all(text.startswith("ok ") for text in report.values())


def test_a_cupti_that_crashes_is_survived_and_named(stage, doctor, tmp_path):
    """With no usable driver, this build overflows its stack in cuptiGetVersion."""
    library = one(stage.add(part(f"nvidia-cupti-{CONDA_CUPTI}")), "lib/libcupti.so.13")
    (tmp_path / "empty").touch()
    no_driver = stage.add_file(tmp_path / "empty", "no-driver/libcuda.so.1").parent
    report = doctor(no_driver, library)
    assert report["driver"].startswith("FAIL no driver can be loaded")
    assert report["CUPTI"] == f"FAIL {library} crashed (Segmentation fault) in cuptiGetVersion"
    assert report["output"].startswith("ok ")
