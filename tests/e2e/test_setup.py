"""The commands that a newcomer runs: install, demo and the GPU check."""

import gzip
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STEPPROF_BUILD", REPO / "build"))
SIM_KIT = BUILD / "gpu-kit-sim"
KERNELS_PER_STEP = 16


def run(*command, **variables):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PROFILE_STEP_", "MAKE", "MFLAGS", "LD_PRELOAD"))
    }
    return subprocess.run(
        [str(word) for word in command],
        cwd=REPO,
        env=inherited | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=290,
    )


def make(*arguments, **variables):
    # Dependency files name their targets as BUILD was spelt, which by default is relative.
    build = BUILD.relative_to(REPO) if BUILD.is_relative_to(REPO) else BUILD
    return run("make", "--silent", f"BUILD={build}", *arguments, **variables)


def check_on_simulator(output, only, kit=SIM_KIT, **variables):
    arguments = ["--simulated", "--output", output, "--only", only]
    return run(kit / "gpu-check", *arguments, LD_LIBRARY_PATH=BUILD / "sim", **variables)


def verdicts(table):
    return {name: verdict for verdict, name in re.findall(r"(?m)^  (pass|FAIL|skip)  (\S+)", table)}


def test_installed_library_preloads_by_its_bare_name(tmp_path):
    installed = make("install", f"PREFIX={tmp_path}")
    assert installed.returncode == 0, installed.stdout
    advice = re.search(r"export LD_LIBRARY_PATH=.*", installed.stdout).group()

    maps = run("sh", "-c", f"{advice}; LD_PRELOAD=libstepprof.so cat /proc/self/maps")
    assert str(tmp_path / "lib/libstepprof.so") in maps.stdout

    assert make("uninstall", f"PREFIX={tmp_path}").returncode == 0
    assert list((tmp_path / "lib").iterdir()) == []


@pytest.mark.parametrize("staged", [False, True])
def test_install_refreshes_the_loader_cache_unless_staged(tmp_path, staged):
    prefix = tmp_path / "prefix"
    ldconfig = tmp_path / "ldconfig"
    ldconfig.write_text(
        f'#!/bin/sh\n[ $# = 0 ] && touch "{tmp_path}/refreshed" || echo "{prefix}/lib: (from)"\n'
    )
    ldconfig.chmod(0o755)
    destdir = f"{tmp_path}/stage" if staged else ""

    result = make(
        "install", f"PREFIX={prefix}", f"DESTDIR={destdir}", PATH=f"{tmp_path}:{os.environ['PATH']}"
    )

    assert result.returncode == 0, result.stdout
    assert Path(f"{destdir}{prefix}/lib/libstepprof.so").is_file()
    assert prefix.exists() != staged
    assert (tmp_path / "refreshed").exists() != staged


def test_clean_leaves_alone_a_folder_that_is_not_a_build(tmp_path):
    (tmp_path / "precious").touch()
    assert run("make", "clean", "distclean", f"BUILD={tmp_path}").returncode == 0
    assert (tmp_path / "precious").exists()


def test_incomplete_headers_are_refused_with_advice(tmp_path):
    (tmp_path / "cuda.h").write_text("#define CUDA_VERSION 12080\n")
    result = run("make", f"BUILD={tmp_path}/build", f"CUDA_INCLUDE={tmp_path}")
    assert result.returncode != 0
    assert f"no complete set of CUDA 13 headers in {tmp_path}" in result.stdout


def test_a_toolkit_may_keep_cupti_headers_apart(tmp_path):
    headers = Path((BUILD / "configured.mk").read_text().split(":= ")[-1].strip())
    for header in (REPO / headers).iterdir():
        folder = tmp_path / ("extras/CUPTI/include" if "cupti" in header.name else "include")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / header.name).symlink_to(header)

    build = tmp_path / "build"
    needs_cupti = build / "obj/shim/collect/cupti_activity.c.o"
    result = run("make", f"BUILD={build}", needs_cupti, CUDA_HOME=tmp_path)

    assert result.returncode == 0, result.stdout
    (used,) = re.findall(r"-isystem (\S+)", result.stdout)
    assert Path(used, "cupti.h").readlink() == tmp_path / "extras/CUPTI/include/cupti.h"


@pytest.mark.parametrize(
    ("part", "header", "allowed"),
    [
        ("window", "steps/plan.h", True),
        ("steps", "steps/plan.h", True),
        ("steps", "window/window.h", False),
        ("steps", "collect/cupti.h", False),
        ("steps", "../window/window.h", False),
    ],
)
def test_includes_may_only_point_down(tmp_path, part, header, allowed):
    (tmp_path / part).mkdir()
    (tmp_path / part / "file.c").write_text(f'#include "{header}"\n')
    assert (run("scripts/check-floors", tmp_path).returncode == 0) == allowed


def test_demo_captures_steps_3_and_4_and_says_where_it_ran():
    has_gpu = run(BUILD / "gpu/find-gpu").returncode == 0
    result = make("demo")

    assert result.returncode == 0, result.stdout
    assert ("SIMULATED GPU" in result.stdout) != has_gpu
    launches = 2 * KERNELS_PER_STEP
    assert f"{launches} of {launches} launches recorded" in result.stdout
    trace = re.search(r"/\S+-3-4/\S+\.pt\.trace\.json\.gz", result.stdout).group()
    events = json.loads(gzip.decompress(Path(trace).read_bytes()))["traceEvents"]
    assert sum(event.get("cat") == "kernel" for event in events) == launches
    assert {"forward", "backward", "optimizer"} <= {event.get("name") for event in events}


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas, from the CUDA toolkit")
def test_ptx_assembles(tmp_path):
    result = run("ptxas", "-arch=sm_80", BUILD / "gpu/kernels.ptx", "-o", tmp_path / "cubin")
    assert (result.returncode, result.stdout) == (0, "")


def test_verification_fails_where_kernels_do_not_run():
    result = run(BUILD / "gpu/train", "--verify", LD_LIBRARY_PATH=BUILD / "sim")
    assert result.returncode == 1
    assert re.search(r"step 1: loss \S+ on the GPU, but \S+ on the CPU", result.stdout)


def test_gpu_check_passes_on_the_simulator_and_says_it_is_simulated(tmp_path):
    result = make("gpu-check-sim", f"GPU_CHECK_ARGS=--output {tmp_path}")

    assert result.returncode == 0, result.stdout
    not_passed = {name: v for name, v in verdicts(result.stdout).items() if v != "pass"}
    assert not_passed == {"cublas": "skip", "pytorch": "skip"}
    assert "SIMULATED" in result.stdout
    assert re.search(r"(?m)^simulated: [1-9]\d* passed, 0 failed, 2 skipped$", result.stdout)
    (results,) = tmp_path.iterdir()
    assert verdicts((results / "report.txt").read_text()) == verdicts(result.stdout)
    assert len(list(results.glob("repeat-detach-always/output/*/*.json.gz"))) == 3


def test_gpu_check_uses_cuda_12_on_an_older_driver(tmp_path):
    result = check_on_simulator(tmp_path, "*cudart*", SIM_DRIVER_VERSION=12020)
    assert verdicts(result.stdout) == {
        "static-cudart-13": "skip",
        "static-cudart-12": "pass",
        "kernel-name-cudart": "pass",
    }


@pytest.mark.parametrize("fault", [{"SIM_CUPTI_DROP": 5}, {"SIM_CUPTI_UNTIMED": 5}], ids=str)
def test_gpu_check_fails_when_records_are_missing(tmp_path, fault):
    result = check_on_simulator(tmp_path, "driver-api", **fault)
    assert result.returncode == 1
    assert verdicts(result.stdout) == {"driver-api": "FAIL"}
    assert "kernels, expected" in result.stdout


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ('"$0.real" "$@" --steps=17', "output changed"),
        ('"$0.real" "$@" --exit-status=0', "exited with status 0"),
        ('LD_PRELOAD= "$0.real" "$@"', "0 windows, expected 1"),
        ('PROFILE_STEP_FIRST=2 "$0.real" "$@"', "stamp"),
    ],
    ids=["output", "status", "no-trace", "wrong-steps"],
)
def test_gpu_check_notices_a_profiled_run_that_differs(tmp_path, script, complaint):
    kit = shutil.copytree(SIM_KIT, tmp_path / "kit")
    train = kit / "programs/train"
    train.rename(kit / "programs/train.real")
    train.write_text(f'#!/bin/sh\n[ -n "$LD_PRELOAD" ] || exec "$0.real" "$@"\n{script}\n')
    train.chmod(0o755)

    result = check_on_simulator(tmp_path / "results", "driver-api", kit)

    assert result.returncode == 1
    assert complaint in result.stdout


def test_gpu_check_does_not_pass_when_nothing_ran(tmp_path):
    assert check_on_simulator(tmp_path, "cublas").returncode == 2


def test_gpu_check_does_not_take_the_simulator_for_a_gpu(tmp_path):
    result = run(SIM_KIT / "gpu-check", "--output", tmp_path, LD_LIBRARY_PATH=BUILD / "sim")
    assert result.returncode == 2
    assert "no GPU" in result.stdout
    assert "pass" not in result.stdout


def test_gpu_check_without_a_gpu_says_so(tmp_path):
    result = make("gpu-check", f"GPU_CHECK_ARGS=--output {tmp_path}", CUDA_VISIBLE_DEVICES="")
    assert result.returncode != 0
    assert "no GPU, so nothing was checked" in result.stdout
    assert "pass" not in result.stdout
