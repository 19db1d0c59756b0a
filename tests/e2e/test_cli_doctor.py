"""stepprof doctor, on the simulated GPU and on drivers that are broken in each way."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from commands import STEPPROF, compile_library, memory_saver, write_script
from harness import LIBRARY, ROOT, SIM

CHECKS = ["settings", "library", "driver", "CUPTI", "profilers", "preloads", "output", "self-test"]
DRIVER_FUNCTIONS = re.findall(r"X\((cu\w+)\)", (ROOT / "shim/cli/doctor/driver.h").read_text())


class Report:
    def __init__(self, job):
        self.job = job
        self.findings = [
            (verdict, check, " ".join(text.split()))
            for verdict, check, text in re.findall(
                r"^(ok|skip|warn|FAIL) +(\S+) +(.*(?:\n .*)*)", job.stdout, re.M
            )
        ]
        assert list(dict.fromkeys(check for _, check, _ in self.findings)) == CHECKS
        for verdict, _, text in self.findings:
            assert (" remedy " in text) == (verdict in ("warn", "FAIL"))

    @property
    def troubles(self):
        return {check: verdict for verdict, check, _ in self.findings if verdict != "ok"}

    def __getitem__(self, wanted):
        return " ".join(text for _, check, text in self.findings if check == wanted)


@pytest.fixture
def doctor(stepprof, tmp_path):
    (tmp_path / "tmp").mkdir()

    def examine(*flags, env=None, **options):
        env = {"TMPDIR": tmp_path / "tmp", **(env or {})}
        return Report(stepprof("doctor", *flags, env=env, **options))

    return examine


def driver_that(folder, initialises):
    """The environment for a driver whose cuInit has that body."""
    bodies = dict.fromkeys(DRIVER_FUNCTIONS, "return 1;") | {"cuInit": initialises}
    bodies["cuDriverGetVersion"] = "*first = 13000; return 0;"
    source = "".join(f"int {name}(int *first) {{ {body} }}\n" for name, body in bodies.items())
    compile_library(folder / "libcuda.so.1", f"#include <stdio.h>\n#include <unistd.h>\n{source}")
    return {"LD_LIBRARY_PATH": f"{folder}:{SIM}"}


def test_a_healthy_machine_passes_and_nothing_is_left(doctor, tmp_path):
    report = doctor()
    assert report.troubles == {}
    assert "(CUDA 13.0), with 2 GPUs: Simulated GPU" in report["driver"]
    assert f"{SIM}/libcupti.so.13" in report["CUPTI"]
    assert "exactly the 8 kernels of steps 3 and 4" in report["self-test"]
    grids = [row[2] for row in report.job.sim_log("kernel")]
    assert grids == [f"{step},1,1" for step in range(1, 7) for _ in range(4)]
    assert report.job.stderr == ""
    assert list((tmp_path / "tmp").iterdir()) == []
    assert not report.job.out.exists()


def test_the_users_settings_do_not_disturb_the_self_test(doctor):
    report = doctor("--first=100", preload=LIBRARY, SCHEDULE="active=1", EVERY=3, RUN="mine")
    assert report.troubles == {}
    assert "PROFILE_STEP_FIRST=100" in report["settings"]
    assert not report.job.out.exists()


def test_an_ignored_sigchld_does_not_look_like_a_hang(run):
    parent = f"import os, signal; signal.signal({signal.SIGCHLD:d}, signal.SIG_IGN);"
    parent += f"os.execv('{STEPPROF}', ['stepprof', 'doctor'])"
    assert Report(run([sys.executable, "-c", parent], preload=None)).troubles == {}


def test_a_bad_setting_fails_and_the_rest_is_still_checked(doctor):
    report = doctor(RANGE="5:3", status=1)
    assert report.troubles == {"settings": "FAIL"}
    assert "PROFILE_STEP_RANGE=5:3 is not valid" in report["settings"]


def test_a_library_that_will_not_load(run, tmp_path):
    command = shutil.copy(STEPPROF, tmp_path)
    (tmp_path / LIBRARY.name).write_text("not a library")
    report = Report(run([command, "doctor"], preload=None, status=1))
    assert report.troubles == {"library": "FAIL", "self-test": "skip"}
    assert "cannot be preloaded" in report["library"]


def test_a_driver_that_will_not_load(doctor, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("")
    report = doctor(env={"LD_LIBRARY_PATH": tmp_path}, TOOL="host", status=1)
    assert report.troubles == {"driver": "FAIL", "CUPTI": "skip", "self-test": "skip"}
    assert f"no driver can be loaded: {tmp_path}/libcuda.so.1" in report["driver"]


@pytest.mark.parametrize(
    ("controls", "words"),
    [
        ({"SIM_DEVICES": 0}, "CUDA_ERROR_NO_DEVICE (100) remedy Run this on a node with a GPU"),
        ({"SIM_DEVICES": 0, "CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES='' may be hiding"),
        ({"SIM_DRIVER_VERSION": 11080}, "(CUDA 11.8) is too old"),
    ],
)
def test_a_driver_with_no_gpu_or_too_old(doctor, controls, words):
    report = doctor(env=controls, status=1)
    assert words in report["driver"]
    assert report.troubles["self-test"] == "skip"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 34;", "toolkit's stub"),
        ("return 802;", "nvidia-fabricmanager"),
        ("return 803;", "the kernel module differ"),
        ("return 999;", "cuInit failed with an error (999)"),
        ("return *(volatile int *)0;", "crashed (Segmentation fault) in cuInit"),
        ('fputs("giving up", stderr); _exit(3);', "exited with status 3 in cuInit: giving up"),
        ("_exit(0);", "ended the process that probed it"),
    ],
)
def test_a_broken_driver(doctor, tmp_path, body, words):
    report = doctor(env=driver_that(tmp_path, body), TOOL="host", status=1)
    assert report.troubles["driver"] == "FAIL"
    assert words.lower() in report["driver"].lower()


def test_a_driver_that_hangs_is_killed(doctor, tmp_path):
    body = 'fprintf(fopen("pid", "w"), "%d", getpid()); fflush(0); for (;;) pause();'
    report = doctor("--timeout=3", env=driver_that(tmp_path, body), TOOL="host", status=1)
    assert "hung in cuInit, and was killed after 3 s" in report["driver"]
    assert not Path("/proc", (report.job.folder / "pid").read_text()).exists()


@pytest.mark.parametrize(
    ("controls", "check", "words"),
    [
        ({"CUPTI": "/nowhere"}, "CUPTI", "libcupti.so.13 was not found in /nowhere"),
        ({"SIM_CUPTI_FAIL": "cuptiGetVersion"}, "CUPTI", "cuptiGetVersion failed"),
        ({"SIM_CUPTI_DELAY": "cuptiGetVersion:forever"}, "CUPTI", "hung in cuptiGetVersion"),
        ({"SIM_CUPTI_FOREIGN": 1}, "profilers", "another tool, such as nsys"),
        ({"SIM_CUPTI_FAIL": "cuptiSubscribe:0:15"}, "profilers", "newer than the driver"),
    ],
)
def test_without_cupti_the_self_test_still_checks_host_calls(doctor, controls, check, words):
    report = doctor("--timeout=5", status=1, **controls)
    assert report.troubles == {check: "FAIL"}
    assert words in report[check]
    assert "the 8 launches of steps 3 and 4, as host calls only" in report["self-test"]


def test_a_cupti_that_crashes_as_it_loads(doctor, tmp_path):
    source = "__attribute__((constructor)) static void f(void) { __builtin_abort(); }"
    report = doctor("--cupti", compile_library(tmp_path / "libcupti.so.13", source), status=1)
    assert report.troubles == {"CUPTI": "FAIL"}
    assert "crashed (Aborted) in its loading" in report["CUPTI"]


def test_cupti_is_found_among_pythons_packages(doctor, tmp_path):
    if any(Path("/usr/local").glob("cuda*/**/libcupti.so.12")):
        pytest.skip("a toolkit has a CUPTI 12")
    wheel = tmp_path / "packages[1]/nvidia/cuda_cupti/lib"
    wheel.mkdir(parents=True)
    shutil.copy(SIM / "libcupti.so.12", wheel)
    shutil.copy(SIM / "libcuda.so.1", tmp_path)
    env = {"LD_LIBRARY_PATH": tmp_path, "PYTHONPATH": tmp_path / "packages[1]"}
    report = doctor(env=env, SIM_DRIVER_VERSION=12080)
    assert f"{wheel}/libcupti.so.12" in report["CUPTI"]
    assert "others need --cupti" in report["CUPTI"]
    assert "8 kernels" in report["self-test"]


@pytest.mark.parametrize(
    ("controls", "words"),
    [
        ({"SIM_CUPTI_UNTIMED": 5}, "of 8 kernels"),
        ({"SIM_CUPTI_FAIL": "cuptiActivityEnable"}, "the trace has 0 of 8 kernels"),
        ({"SIM_CUPTI_DELAY": "cuptiActivityFlushAll:forever"}, "the profiled program hung in exit"),
    ],
)
def test_the_self_test_reads_the_trace_and_keeps_the_evidence(doctor, tmp_path, controls, words):
    report = doctor("--timeout=5", status=1, **controls)
    assert report.troubles == {"self-test": "FAIL"}
    assert words in report["self-test"]
    (kept,) = (tmp_path / "tmp").iterdir()
    assert str(kept) in report["self-test"]
    assert list(kept.glob("*/*.jsonl"))


@pytest.mark.parametrize(
    "variable",
    ["CUDA_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID", "NVTX_INJECTION64_PATH"],
)
def test_a_competing_profilers_variable_is_a_warning(doctor, variable):
    report = doctor(env={variable: "/opt/rival.so"})
    assert report.troubles == {"profilers": "warn"}
    assert f"{variable} is /opt/rival.so" in report["profilers"]


def test_a_gated_tool_is_no_rival_and_needs_no_cupti(doctor, tmp_path):
    nsys = write_script(tmp_path / "bin/nsys", "#!/bin/sh\n")
    report = doctor("--tool=nsys", env={"PATH": nsys.parent}, SIM_CUPTI_FOREIGN=1)
    assert report.troubles == {"CUPTI": "skip"}
    assert str(nsys) in report["profilers"]
    assert report.job.sim_log("cupti") == []


@pytest.mark.parametrize(("version", "troubles"), [("0.0.9", {"preloads": "FAIL"}), ("0.0.10", {})])
def test_a_preloaded_torch_memory_saver(doctor, tmp_path, version, troubles):
    report = doctor(preload=memory_saver(tmp_path, version), status=len(troubles))
    assert report.troubles == troubles
    assert ("opens all of LD_PRELOAD as one path" in report["preloads"]) == bool(troubles)


def test_other_doubtful_preloads(doctor, tmp_path):
    memory_saver(tmp_path / "packages", "0.0.8")
    unknown = compile_library(tmp_path / "torch_memory_saver_cpp.so")
    preloads = f"{unknown}:/no/libsuch.so:{shutil.copy(LIBRARY, tmp_path)}"
    report = doctor(preload=preloads, env={"PYTHONPATH": tmp_path / "packages"})
    assert report.troubles == {"preloads": "warn"}
    assert "torch_memory_saver, of an unknown version" in report["preloads"]
    assert "torch_memory_saver 0.0.8 is installed" in report["preloads"]
    assert "/no/libsuch.so, which is not a file" in report["preloads"]
    assert "which is not this command's library" in report["preloads"]


def test_the_output_folder(doctor):
    report = doctor("--output=/proc/out", status=1)
    assert report.troubles == {"output": "FAIL"}
    assert "/proc/out cannot be written" in report["output"]
    assert doctor("--max-mb=1000000000").troubles == {"output": "warn"}


def test_no_temporary_folder(doctor):
    report = doctor(env={"TMPDIR": os.devnull}, status=1)
    assert "Set TMPDIR" in report["self-test"]


def test_a_probe_runs_alone(stepprof):
    assert "probe: version=13000" in stepprof("doctor", "--probe=driver").stdout.splitlines()
