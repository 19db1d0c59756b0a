"""Hatchling's build hook: runs make, and puts what it built into the wheel."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# `make wheel` names its release build here, which is then packed as it is.
PREBUILT = os.environ.get("STEPPROF_PREBUILT")


def installed_headers(requirements: list[str]) -> Path | None:
    """The include folder that NVIDIA's wheels share, if all of them are installed."""
    try:
        wheels = [metadata.distribution(line.partition("==")[0]) for line in requirements]
    except metadata.PackageNotFoundError:
        return None
    return Path(str(wheels[0].locate_file("nvidia/cu13/include")))


def usable_cores() -> int:
    return min(len(os.sched_getaffinity(0)), 16)


class WheelHook(BuildHookInterface[Any]):
    def dependencies(self) -> list[str]:
        """Asked for before a wheel's build, so that an sdist's build downloads none of them."""
        if platform.system() != "Linux":
            raise SystemExit("stepprof: only Linux is supported")
        if PREBUILT:
            return []
        return self.wheels("cuda13") + self.wheels("nvml")

    def wheels(self, name: str) -> list[str]:
        lines = Path(self.root, f"scripts/requirements/{name}.txt").read_text().splitlines()
        return [line for line in lines if line and not line.startswith("#")]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit(
                "stepprof: the package is compiled, so it cannot be editable. Leave out -e, or run "
                "'make' and use build/stepprof."
            )
        build = Path(PREBUILT) if PREBUILT else self.compile()
        stage = build / "stage"
        # The library uses no Python API at build time, so one wheel serves every Python.
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"
        build_data["pure_python"] = False
        for folder in ("bin", "lib"):
            build_data["force_include"][str(stage / folder)] = f"stepprof/{folder}"
        build_data["shared_scripts"][str(build / "launcher")] = "stepprof"
        build_data["shared_data"][str(stage / "share")] = "share"

    def compile(self) -> Path:
        """Builds outside the checkout, so that nothing stale gets in and nothing is left behind."""
        if not shutil.which("make"):
            raise SystemExit(
                "stepprof: building needs GNU make, a C compiler, zlib's static library and yajl; "
                "on Debian or Ubuntu, the packages make, gcc, libc6-dev, zlib1g-dev and "
                "libyajl-dev."
            )
        # Removed when the backend's process ends.
        self.scratch = tempfile.TemporaryDirectory(prefix="stepprof-")
        build = Path(self.scratch.name)
        variables = {
            "BUILD": build,
            "DEPS": build / "deps",
            "FETCH": 0,
            "WERROR": 0,
            "CFLAGS": os.environ.get("CFLAGS", "-O2"),
        }
        # Without build isolation the wheels may be absent, and make then looks for a toolkit.
        if headers := installed_headers(self.wheels("cuda13")):
            # By a link, since make cannot take a space in the environment's path.
            (build / "include").symlink_to(headers)
            variables["CUDA_INCLUDE"] = build / "include"

        command = ["make", "--silent", f"--jobs={usable_cores()}", "stage"]
        command += [f"{name}={value}" for name, value in variables.items()]
        # A make that started pip must not steer this one.
        environment = {**os.environ, "MAKEFLAGS": ""}
        if subprocess.run(command, cwd=self.root, env=environment).returncode != 0:
            raise SystemExit("stepprof: the build failed; the lines above say why")
        return build
