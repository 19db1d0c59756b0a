"""
A pytest plugin for a sanitized build. A report from any process that a test starts, or from any of
that process's descendants, fails the test, whatever became of the process's status and stderr.
"""

import os
import subprocess
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from harness import SIM

from races.unsanitizable import LEFT_OUT

OPTIONS = {
    "asan": {
        "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=1:verify_asan_link_order=0",
        # GCC's UBSan writes to stderr whatever it is told, but its summary goes to ASan's log.
        "UBSAN_OPTIONS": "print_summary=1:print_stacktrace=1",
    },
    "tsan": {
        "TSAN_OPTIONS": "atexit_sleep_ms=0:report_thread_leaks=0:die_after_fork=0:"
        f"suppressions={Path(__file__).with_name('tsan.supp')}"
    },
}


def pytest_addoption(parser):
    parser.addoption("--sanitizer", choices=["asan", "tsan"], required=True)
    parser.addoption("--sanitizer-runtime", required=True, help="the name of its shared library")


def pytest_collection_modifyitems(config, items):
    for item in items:
        name = f"{item.path.name}::{item.name}"
        for sanitizers, reason, patterns in LEFT_OUT:
            if config.option.sanitizer in sanitizers and any(
                fnmatchcase(name, f"{pattern}*") for pattern in patterns
            ):
                item.add_marker(pytest.mark.skip(reason))


@pytest.fixture(autouse=True)
def sanitizer_reports(monkeypatch, pytestconfig):
    """The folder of this test's reports."""
    with tempfile.TemporaryDirectory(prefix="stepprof-reports-") as name:
        folder = Path(name)
        folder.chmod(0o1777)  # some jobs run as another user
        options = {
            variable: f"{value}:log_path={folder}/report"
            for variable, value in OPTIONS[pytestconfig.option.sanitizer].items()
        }
        start = subprocess.Popen.__init__

        def start_watched(self, args, *others, env=None, **keywords):
            env = dict(os.environ if env is None else env)
            for variable, value in options.items():
                env[variable] = f"{value}:{env.get(variable, '')}"
            # A runtime cannot be loaded late, as it would be with a simulated library by ctypes.
            if args[0] == sys.executable and str(SIM) in str(args[-1]):
                env.setdefault("LD_PRELOAD", pytestconfig.option.sanitizer_runtime)
                env.setdefault("LD_LIBRARY_PATH", str(SIM))
            start(self, args, *others, env=env, **keywords)

        monkeypatch.setattr(subprocess.Popen, "__init__", start_watched)
        yield folder
        reports = "\n".join(path.read_text(errors="replace") for path in folder.iterdir())
    if reports:
        pytest.fail(reports, pytrace=False)
