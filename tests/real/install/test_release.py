"""The wheel, the sdist and the tarball."""

import os
import platform
import re
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import ROOT, training
from parts import part

from .installed import (
    VERSION,
    assert_has_steps_10_to_12,
    assert_package_profiles,
    assert_profiles,
    assert_venv_profiles,
)
from .machine import QUICK

GLIBC = (2, 28)
PLATFORM = f"manylinux_2_28_{platform.machine()}"
TOP = f"stepprof-{VERSION}-linux-{platform.machine()}"
ELF = b"\x7fELF"


def wheel_files(path):
    with zipfile.ZipFile(path) as wheel:
        return {name: wheel.read(name) for name in wheel.namelist() if not name.endswith("/")}


def tar_files(path):
    with tarfile.open(path) as tar:
        return {entry.name: tar.extractfile(entry).read() for entry in tar if entry.isfile()}


def binaries(files):
    return {name: content for name, content in files.items() if content.startswith(ELF)}


def test_the_wheel_installs_with_no_compiler(machine, release, run):
    venv = machine.venv("venv[1]")
    machine.run(*machine.pip(venv), "install", release.wheel, CC="false")
    assert_venv_profiles(run, venv)


@pytest.mark.parametrize("version", ["3.9", "3.14t"])
def test_one_wheel_serves_every_python(machine, release, run, version):
    python, target = part(f"python-{version}") / "bin/python3", machine.folder / "target"
    pip = [sys.executable, "-m", "pip", "install", "--python-version", version.rstrip("t")]
    machine.run(*pip, "--only-binary=:all:", "--target", target, release.wheel)
    assert_package_profiles(run, target, python, {"PYTHONPATH": target})


def test_the_sdist_builds(machine, release, run):
    venv = machine.venv()
    machine.run(*machine.pip(venv), "install", release.sdist, **QUICK)
    assert_venv_profiles(run, venv)


def test_the_tarball_works_wherever_it_is_moved(machine, release, run):
    machine.run("tar", "xf", release.tarball)
    moved = (machine.folder / TOP).rename(machine.folder / "moved")
    assert {path.name for path in moved.iterdir()} == {"bin", "lib", "share", "COPYING"}
    assert assert_profiles(run, moved) == moved / "lib/libstepprof.so"


def test_auditwheel_agrees_with_the_tag(machine, release):
    assert release.wheel.name == f"stepprof-{VERSION}-py3-none-{PLATFORM}.whl"
    report = " ".join(
        machine.run(release.deps / "venv/bin/auditwheel", "show", release.wheel).split()
    )
    oldest = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_', report)
    assert (2, int(oldest.group(1))) <= GLIBC, report


def test_the_binaries_need_only_an_old_glibc(machine, release):
    files = binaries(wheel_files(release.wheel) | tar_files(release.tarball))
    assert len(files) == 5
    for name, content in files.items():
        (machine.folder / "binary").write_bytes(content)
        headers = machine.run("objdump", "--private-headers", "binary")
        versions = [tuple(map(int, v.split("."))) for v in re.findall(r"GLIBC_(\S+)", headers)]
        assert max(versions) <= GLIBC, name
        needed = {library.partition(".")[0] for library in re.findall(r"NEEDED +(\S+)", headers)}
        assert needed - {"ld-linux-x86-64", "ld-linux-aarch64"} <= {"libc", "libdl", "libpthread"}


def test_the_wheel_and_the_tarball_hold_the_same_build_and_nothing_of_nvidias(release):
    wheel, tarball, sdist = (
        wheel_files(release.wheel),
        *map(tar_files, (release.tarball, release.sdist)),
    )
    for name in ("bin/stepprof", "lib/libstepprof.so"):
        assert wheel[f"stepprof/{name}"] == tarball[f"{TOP}/{name}"]
    assert "stepprof/py.typed" in wheel
    assert b"Requires-Dist" not in wheel[f"stepprof-{VERSION}.dist-info/METADATA"]

    assert not binaries(sdist)
    assert not [name for name in wheel | tarball if name.endswith((".h", ".a"))]
    for name in sdist.keys() - {f"stepprof-{VERSION}/PKG-INFO"}:
        assert (ROOT / name.partition("/")[2]).is_file()


def under_old_glibc(release, *folders):
    glibc = release.sysroot / "glibc/lib64"
    (loader,) = glibc.glob("ld-linux-*")
    return [loader, "--library-path", ":".join(map(str, [glibc, *folders]))]


def test_the_release_profiles_a_job_on_the_old_glibc_itself(machine, release, run):
    """The job and the simulator are built for that glibc too, and run under its loader."""
    build = machine.folder / "build"
    machine.run(
        *["make", f"-j{os.cpu_count()}", f"BUILD={build}", f"DEPS={release.deps}"],
        "CC=scripts/packaging/sysroot-cc",
        f"CFLAGS=-O0 -include {Path(__file__).with_name('old_glibc.h')}",
        *[build / "e2e/script", build / "sim/libcuda.so.1", build / "sim/libcupti.so.13"],
        cwd=ROOT,
        REAL_CC="cc",
        SYSROOT=release.sysroot,
    )
    machine.run("tar", "xf", release.tarball)
    old = under_old_glibc(release, build / "sim")
    libc = release.sysroot / "glibc/lib64/libc.so.6"
    assert "version 2.28" in run([*old, libc], preload=None).stdout

    job = [*old, build / "e2e/script", *training(15)[1:]]
    library = machine.folder / TOP / "lib/libstepprof.so"
    assert_has_steps_10_to_12(run(job, preload=library, RANGE="10:13"))
    command = [*old, machine.folder / TOP / "bin/stepprof", "--version"]
    assert VERSION in run(command, preload=None).stdout


LOADS_PLUGIN = """
#include <dlfcn.h>
int main(int count, char **words) {
    void *plugin = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
    return plugin ? ((int (*)(void))dlsym(plugin, "fork_on_terminal"))() : 1;
}
"""
FORKS_ON_TERMINAL = """
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>
int fork_on_terminal(void) {
    int master, status;
    pid_t child = forkpty(&master, 0, &(struct termios){0}, &(struct winsize){.ws_col = 77});
    struct winsize size = {0};
    if (child == 0)
        _exit(ioctl(0, TIOCGWINSZ, &size) == 0 ? size.ws_col : 2);
    return child > 0 && waitpid(child, &status, 0) == child ? WEXITSTATUS(status) : 3;
}
"""


@pytest.mark.parametrize("settings", [{}, {"WATCH": 1}], ids=["unarmed", "armed"])
def test_forkpty_works_where_only_a_plugin_has_loaded_libutil(machine, release, run, settings):
    """The old glibc keeps it there, out of sight of the hook's RTLD_NEXT."""
    for name, source, *flags in [
        ("host", LOADS_PLUGIN, "-ldl"),
        ("plugin", FORKS_ON_TERMINAL, "-shared", "-fPIC", "-lutil"),
    ]:
        (machine.folder / f"{name}.c").write_text(source)
        command = [ROOT / "scripts/packaging/sysroot-cc", f"{name}.c", "-o", name, *flags]
        machine.run(*command, REAL_CC="cc", SYSROOT=release.sysroot)
    machine.run("tar", "xf", release.tarball)
    job = [*under_old_glibc(release), machine.folder / "host", machine.folder / "plugin"]
    run(job, preload=machine.folder / TOP / "lib/libstepprof.so", status=77, **settings)
