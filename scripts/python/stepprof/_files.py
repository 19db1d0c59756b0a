"""The compiled files that the wheel holds."""

from __future__ import annotations

from pathlib import Path


def _packaged(name: str) -> str:
    # Resolved, as the command resolves it: the loader must see one library under one name.
    path = (Path(__file__).parent / name).resolve()
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is missing. Install stepprof with pip, which builds it; the package's "
            "sources alone do not work."
        )
    return str(path)


def library_path() -> str:
    """The absolute path of libstepprof.so, for LD_PRELOAD."""
    return _packaged("lib/libstepprof.so")


def command_path() -> str:
    return _packaged("bin/stepprof")
