"""Each way of building on the user's machine. The sources are gone before the job runs."""

import os
import shutil

import pytest

from .installed import assert_profiles, assert_venv_profiles
from .machine import QUICK, need, toolkits


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_the_toolkit_is_hidden(machine):
    assert machine.attempt("sh", "-c", "nvcc --version").returncode != 0
    for toolkit in toolkits():
        assert machine.run("ls", toolkit) == ""


def test_pip_install_of_a_checkout(machine, run):
    checkout, venv = machine.checkout("my checkout"), machine.venv()
    sources, bare = files_in(checkout), files_in(venv)

    machine.run(*machine.pip(venv), "install", ".", cwd=checkout, PYTHONDONTWRITEBYTECODE=1)

    assert files_in(checkout) == sources
    shutil.rmtree(checkout)
    assert_venv_profiles(run, venv)
    assert not list(venv.glob("lib/*/site-packages/nvidia*"))
    machine.run(*machine.pip(venv), "uninstall", "--yes", "stepprof")
    assert files_in(venv) == bare


def test_pip_install_from_git(machine, run):
    need("git")
    checkout, venv = machine.checkout(), machine.venv()
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Start"]):
        machine.run(*git, *words, cwd=checkout)

    machine.run(*machine.pip(venv), "install", f"git+{checkout.as_uri()}", **QUICK)

    shutil.rmtree(checkout)
    assert_venv_profiles(run, venv)


def test_make_install(machine, run):
    checkout, prefix = machine.checkout(), machine.folder / "prefix"

    said = machine.run("make", f"-j{os.cpu_count()}", "install", f"PREFIX={prefix}", cwd=checkout)

    assert "no CUDA 13 toolkit, so using NVIDIA's wheels" in said
    shutil.rmtree(checkout)
    assert assert_profiles(run, prefix) == prefix / "lib/libstepprof.so"


@pytest.mark.parametrize(
    ("variables", "packages"),
    [
        ({"CC": "no-such-cc"}, "gcc libc6-dev"),
        ({"CFLAGS": "-include no-zlib.h"}, "zlib1g-dev"),
        ({"CFLAGS": "-Dyajl_handle_t=1"}, "libyajl-dev"),
    ],
    ids=["compiler", "zlib", "yajl"],
)
def test_pip_names_what_is_missing_and_installs_no_system_package(machine, variables, packages):
    checkout, venv = machine.checkout(), machine.venv()
    (checkout / "no-zlib.h").write_text("#define z_stream_s does not compile\n")

    result = machine.attempt(*machine.pip(venv), "install", checkout, **variables)

    assert result.returncode != 0
    assert f"or your system's equivalents: {packages}" in result.stdout
    assert "Traceback" not in result.stdout
