"""A sanitized run is only worth its time if a bug in the library makes it fail."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT

REPORTS = {
    "asan": {"overrun": "stack-buffer-overflow", "overflow": "undefined-behavior"},
    "tsan": {"race": "data race"},
}


def pytest_generate_tests(metafunc):
    metafunc.parametrize("bug", [*REPORTS[metafunc.config.option.sanitizer], "none"])


def test_a_report_from_a_jobs_child_fails_the_test(pytestconfig, tmp_path, bug):
    option = pytestconfig.option
    plugin = ["-o", "pythonpath=tests", "-p", "races.sanitizers", "--sanitizer", option.sanitizer]
    plugin += ["--sanitizer-runtime", option.sanitizer_runtime, f"--basetemp={tmp_path}/inner"]
    # Through env, so that the inner run's reports do not go to this test's folder.
    unwatched = ["env", "-uASAN_OPTIONS", "-uUBSAN_OPTIONS", "-uTSAN_OPTIONS", sys.executable]
    result = subprocess.run(
        [*unwatched, "-m", "pytest", *plugin, Path(__file__).with_name("planted_job.py")],
        cwd=ROOT,
        env={**os.environ, "PLANTED_BUG": bug},
        capture_output=True,
        text=True,
    )
    if bug == "none":
        assert result.returncode == pytest.ExitCode.OK, result.stdout
    else:
        assert result.returncode == pytest.ExitCode.TESTS_FAILED, result.stdout
        assert (
            f"Sanitizer: {REPORTS[option.sanitizer][bug]} tests/races/planted_bugs.c"
            in result.stdout
        )
