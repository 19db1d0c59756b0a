import functools
import sys
from pathlib import Path

import pytest
from harness import SIM
from parts import part

from . import absent_libraries

PROGRAMS = Path(__file__).parent / "programs"


def python_command(*words):
    arguments = [PROGRAMS / word if word.endswith(".py") else word for word in words]
    return [SIM / "run", sys.executable, *arguments]


@pytest.fixture(scope="session")
def environments(tmp_path_factory):
    @functools.cache
    def environment(build):
        torch = part(f"pytorch-{build}")
        absent = tmp_path_factory.mktemp(f"absent-{build}")
        absent_libraries.build(torch / "torch/lib", absent)
        return {
            "PYTHONPATH": f"{torch}:{part('pytorch-imports')}",
            "PYTHONDONTWRITEBYTECODE": 1,
            "LD_LIBRARY_PATH": absent,
            "OMP_NUM_THREADS": 1,
        }

    return environment


@pytest.fixture(params=["cuda12", "cuda13"])
def build(request):
    """Which PyTorch. A test that needs only one overrides this by parametrizing."""
    return request.param


@pytest.fixture
def environment(environments, build):
    return environments(build)


@pytest.fixture
def start_python(start, environment):
    """Starts `build/sim/run python WORDS...`, in which NAME.py is a file in programs/."""

    def start_job(*words, within=(), env=None, **options):
        command = [*within, *python_command(*words)]
        return start(command, env={**environment, **(env or {})}, **options)

    return start_job
