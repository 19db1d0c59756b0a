import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from harness import ROOT

from .machine import Machine, need

REQUIREMENTS = ROOT / "scripts/requirements"


@pytest.fixture(scope="session")
def wheelhouse(tmp_path_factory):
    """Downloaded once. The backend is not pinned, as it is not for those who run pip."""
    folder = tmp_path_factory.mktemp("wheelhouse")
    backend = re.search(r'requires = \["(.*)"\]', (ROOT / "pyproject.toml").read_text()).group(1)
    download = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--dest", folder]
    lists = [f"-r{REQUIREMENTS}/{name}.txt" for name in ("cuda13", "nvml", "packaging")]
    for wanted in (backend, *lists):
        result = subprocess.run([*download, wanted], capture_output=True, text=True)
        if result.returncode != 0:
            pytest.skip(f"pip could not download {wanted}: {result.stderr.splitlines()[-1]}")
    return folder


@pytest.fixture
def machine(tmp_path, wheelhouse):
    return Machine(tmp_path, wheelhouse)


@pytest.fixture(scope="session")
def release(tmp_path_factory, wheelhouse):
    """What `make wheel sdist dist` gives in a fresh checkout, which is then removed."""
    need("micromamba")
    builder = Machine(tmp_path_factory.mktemp("release"), wheelhouse)
    checkout = builder.checkout()
    deps = builder.folder / "deps"
    goals = ["wheel", "sdist", "dist"]
    result = builder.attempt("make", f"-j{os.cpu_count()}", f"DEPS={deps}", *goals, cwd=checkout)
    if "micromamba could not fetch" in result.stdout:
        pytest.skip("micromamba could not fetch conda-forge's sysroot")
    assert result.returncode == 0, result.stdout

    dist = (checkout / "build/dist").rename(builder.folder / "dist")
    shutil.rmtree(checkout)
    (wheel,) = dist.glob("*.whl")
    (tarball,) = dist.glob("*-linux-*.tar.gz")
    (sdist,) = set(dist.iterdir()) - {wheel, tarball}
    assert all(path.name in result.stdout for path in (wheel, tarball, sdist))
    (sysroot,) = deps.glob("sysroot-*")
    return SimpleNamespace(wheel=wheel, tarball=tarball, sdist=sdist, deps=deps, sysroot=sysroot)
