"""NVIDIA's releases that are tested, and how to look into one. Each has a list in ../parts."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from pathlib import Path

from parts import LISTS, part


def version_key(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")))


def listed(family: str, suffix: str) -> list[str]:
    prefix = f"nvidia-{family}-"
    names = [path.stem.removeprefix(prefix) for path in LISTS.glob(f"{prefix}*{suffix}")]
    assert names
    return sorted(names, key=version_key)


DRIVERS = listed("driver", ".conda")
RUNTIMES = listed("cudart", ".pip")
CUPTIS = listed("cupti", ".pip")
(CONDA_CUPTI,) = listed("cupti", ".conda")


def one(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def driver(stage, release: str = DRIVERS[-1]) -> Path:
    """The folder that holds libcuda.so.1."""
    return stage.add(part(f"nvidia-driver-{release}")) / "cuda-compat"


def wheel_libraries(stage, name: str) -> Path:
    return one(stage.add(part(f"nvidia-{name}")), "nvidia/*/lib")


def wheel_headers(name: str) -> Path:
    return one(part(f"nvidia-{name}"), "nvidia/*/include")


def cupti(stage, release: str) -> Path:
    return one(wheel_libraries(stage, f"cupti-{release}"), "libcupti.so.*")


def defined(header: Path, macro: str) -> int:
    return int(re.search(rf"#define {macro}\s+(\d+)", header.read_text())[1])


def cupti_version(release: str) -> int:
    return defined(wheel_headers(f"cupti-{release}") / "cupti_version.h", "CUPTI_API_VERSION")


def output_of(*command, stdin: str = "") -> str:
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def cc(*arguments, stdin: str = "") -> str:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    return output_of(*compiler, "-std=c11", "-D_GNU_SOURCE", *arguments, stdin=stdin)


def exports(library: Path) -> dict[str, int]:
    """Each exported function's offset."""
    rows = map(str.split, output_of("nm", "--dynamic", "--defined-only", library).splitlines())
    return {name.split("@")[0]: int(offset, 16) for offset, kind, name in rows if kind == "T"}
