"""The real software that the benchmark measures beside stepprof, as tests/real installs it."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path


def fetch(name: str) -> Path:
    """The folder of a part in tests/real/parts, which is installed first if need be."""
    # Imported late, because it needs the tests' Python packages and a quick run has none.
    sys.path.append(str(Path(__file__).parents[1] / "real"))
    folder = importlib.import_module("parts").install(name)
    if not isinstance(folder, Path):
        sys.exit(f"{name} could not be installed: {folder}")
    return folder
