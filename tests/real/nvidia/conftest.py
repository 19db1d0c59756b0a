import functools
import tempfile
from pathlib import Path

import pytest

from .stage import Stage


@pytest.fixture(scope="session")
def stage():
    # Not under tmp_path, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="stepprof-") as folder:
        yield Stage(Path(folder))


@pytest.fixture
def confined(stage, run):
    """Runs a Job unprivileged and with no device; see Stage.run."""
    return functools.partial(stage.run, run)
