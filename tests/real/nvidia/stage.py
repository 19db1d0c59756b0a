"""
Runs NVIDIA's libraries unprivileged and with no device.

As root, the driver's cuInit creates device nodes. So root runs these jobs as nobody, on copies of
what they need, since the cache and the build folder may be private.
"""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, LIBRARY, SIM

NOBODY = 65534
IS_ROOT = os.geteuid() == 0


def link_or_copy(source, target):
    """A link shares its file's permissions, so only what anyone may read already is linked."""
    if os.stat(source).st_mode & stat.S_IROTH:
        with contextlib.suppress(OSError):
            return os.link(source, target)
    return copy_for_anyone(source, target)


def copy_for_anyone(source, target):
    shutil.copyfile(source, target)
    os.chmod(target, 0o755)


def unprivileged():
    """Without new privileges, the driver cannot turn to the setuid nvidia-modprobe either."""
    user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if IS_ROOT else []
    return ["setpriv", "--no-new-privs", *user]


@functools.cache
def network_namespace():
    """The command that leaves a job with only loopback, or None if that is not allowed."""
    command = ["unshare", "--net", *([] if IS_ROOT else ["--user", "--map-current-user"])]
    return command if subprocess.run([*command, "true"]).returncode == 0 else None


class Stage:
    """A folder that the unprivileged user can read."""

    def __init__(self, root: Path):
        self.root = root
        root.chmod(0o755)
        self.programs = self.add(BUILD / "real/nvidia", "programs", copy_for_anyone)
        self.library = self.add_file(LIBRARY, LIBRARY.name)
        # Alone, so that the simulated CUPTI is not found in place of NVIDIA's.
        self.simulated_driver = self.add_file(SIM / "libcuda.so.1", "sim/libcuda.so.1").parent

    def add(self, folder: Path, name: str | None = None, copy=link_or_copy) -> Path:
        """Adds the folder's content under `name`, unless it is there."""
        target = self.root / (name or folder.name)
        for source in sorted(folder.rglob("*")):
            path = target / source.relative_to(folder)
            if os.path.lexists(path) or (source.is_dir() and not source.is_symlink()):
                continue
            self.make_folder(path.parent)
            if source.is_symlink():
                path.symlink_to(os.readlink(source))
            else:
                copy(source, path)
        return target

    def add_file(self, source: Path, name: str) -> Path:
        self.make_folder((self.root / name).parent)
        copy_for_anyone(source, self.root / name)
        return self.root / name

    def make_folder(self, folder: Path):
        if not folder.is_dir():
            self.make_folder(folder.parent)
            folder.mkdir()
            folder.chmod(0o755)

    def scratch(self) -> Path:
        """A new folder that the job may write."""
        folder = Path(tempfile.mkdtemp(dir=self.root))
        if IS_ROOT:
            os.chown(folder, NOBODY, NOBODY)
        return folder

    def run(self, run, command, libraries, env=None, offline=False, profiled=True, **options):
        """`run` is the fixture, and `libraries` are the folders for the loader's path."""
        if offline and not network_namespace():
            pytest.skip("no network namespace can be made here")
        scratch = self.scratch()
        variables = {
            "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
            "CUDA_VISIBLE_DEVICES": "",
            # Or the driver would look for the machine's own MPS daemon.
            "CUDA_MPS_PIPE_DIRECTORY": scratch,
            "HOME": scratch,
            "SIM_LOG": None,
            **(env or {}),
        }
        preload = ["env", f"LD_PRELOAD={self.library}"] if profiled else []
        confined = [*(network_namespace() if offline else []), *unprivileged(), *preload]
        return run([*confined, *command], env=variables, preload=None, OUTPUT=scratch, **options)
