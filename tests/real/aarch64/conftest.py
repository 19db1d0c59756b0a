import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT

DEPS = Path(os.environ.get("STEPPROF_DEPS") or BUILD / "deps")
SYSROOT = DEPS / "sysroot-aarch64"
# Dependency files name their targets as BUILD was spelt, which by default is relative.
SPELT_BUILD = BUILD.relative_to(ROOT) if BUILD.is_relative_to(ROOT) else BUILD
RELEASE = SPELT_BUILD / "release-aarch64"
COMPILER = "aarch64-linux-gnu-gcc"
HOSTS = ["every_entry", "lookups", "reload", "habits", "captures", "profiler", "endings"]
HOST_LIBRARIES = ["plugin", "cuda_shim", "allocator", "driver_user", "nvtx_tool"]
TEST_PROGRAMS = [
    *(f"sim/{name}" for name in ("libcuda.so.1", "libcupti.so.12", "libcupti.so.13")),
    *(f"e2e/hosts/{name}" for name in (*HOSTS, "old/libcuda.so.1", "O0/libstepprof.so")),
    *(f"e2e/hosts/lib{name}.so" for name in HOST_LIBRARIES),
    "e2e/script",
]


def attempt(*command, **variables):
    """With no trace of the make that started these tests."""
    inherited = {n: v for n, v in os.environ.items() if not n.startswith(("MAKE", "MFLAGS"))}
    return subprocess.run(
        [str(word) for word in command],
        cwd=ROOT,
        env=inherited | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1500,
    )


def succeed(*command, **variables):
    result = attempt(*command, **variables)
    assert result.returncode == 0, result.stdout
    return result.stdout


def require(need):
    result = attempt("scripts/require", need)
    if result.returncode != 0:
        pytest.skip(f"{need} could not be installed: {result.stdout.splitlines()[-1]}")


def make(*arguments):
    return ["make", "--silent", f"-j{os.cpu_count()}", f"DEPS={DEPS}", *arguments]


def build_release() -> Path:
    runner = f"CLI_RUNNER=qemu-aarch64 -L {SYSROOT}/glibc"
    result = attempt(*make("dist", f"BUILD={SPELT_BUILD}", f"CC={COMPILER}", runner))
    if problem := re.search(r"a release needs micromamba|\S+ could not fetch .*", result.stdout):
        pytest.skip(f"the aarch64 sysroot could not be installed: {problem.group()}")
    assert result.returncode == 0, result.stdout
    return ROOT / result.stdout.rpartition("stepprof: built ")[2].strip()


def build_test_programs():
    """In the release's folder, since the unoptimised library shares most of its objects."""
    variables = [
        f"BUILD={RELEASE}",
        f"CUDA_INCLUDE={DEPS}/cuda13/nvidia/cu13/include",
        "CC=scripts/packaging/sysroot-cc",
        "CFLAGS=-O0 -include tests/real/install/old_glibc.h",
        "LDFLAGS=",
    ]
    goals = [RELEASE / name for name in TEST_PROGRAMS]
    succeed(*make(*variables, *goals), REAL_CC=COMPILER, SYSROOT=SYSROOT)


def put_under_qemu(folder: Path):
    emulate = folder / "emulate"
    paths = [f'-DQEMU="{shutil.which("qemu-aarch64")}"', f'-DGLIBC="{SYSROOT}/glibc"']
    source = Path(__file__).with_name("emulate.c")
    succeed("cc", "-D_GNU_SOURCE", "-static", *paths, source, "-o", emulate)
    for name in ["stepprof", *(name for name in TEST_PROGRAMS if ".so" not in name)]:
        (folder / name).rename(folder / f"{name}.aarch64")
        shutil.copy(emulate, folder / name)


@pytest.fixture(scope="session")
def cross_compiler():
    require("aarch64-cc")
    return COMPILER


@pytest.fixture(scope="session")
def emulated_build(cross_compiler, tmp_path_factory):
    """Laid out as a build folder: the tarball's two binaries, and test programs for its glibc."""
    require("qemu")
    tarball = build_release()
    build_test_programs()

    folder = tmp_path_factory.mktemp("aarch64")
    for part in ("sim", "e2e"):
        shutil.copytree(ROOT / RELEASE / part, folder / part)
    with tarfile.open(tarball) as tar:
        for entry in tar:
            if entry.name.endswith(("/bin/stepprof", "/lib/libstepprof.so")):
                binary = folder / Path(entry.name).name
                binary.write_bytes(tar.extractfile(entry).read())
                binary.chmod(entry.mode)
    put_under_qemu(folder)
    return folder
