"""Lookups on NVIDIA's driver, with no device: wrapped when armed, and untouched when not."""

from __future__ import annotations

import re
from typing import NamedTuple

import pytest
from harness import LIBRARY

from .entry_points import WATCHED, hooked, ignored_by
from .releases import DRIVERS, RUNTIMES, cc, driver, exports, one, wheel_libraries

NO_DEVICE = 100
ESSENTIAL = {
    "cuLaunchKernel",
    "cuLaunchKernel_ptsz",
    "cuLaunchKernelEx",
    "cuLaunchCooperativeKernel",
    "cuGraphLaunch",
    "cuCtxSynchronize",
    "cuStreamSynchronize",
    "cuEventSynchronize",
    "cuMemcpyDtoHAsync_v2",
    "cuStreamBeginCapture_v2",
    "cuStreamEndCapture",
}


class Lookup(NamedTuple):
    route: str
    name: str
    version: str
    flags: str
    result: str
    owner: str
    offset: str


def lookups(job):
    rows = [line.split("\t") for line in job.stdout.splitlines()]
    return [Lookup(*row[1:]) for row in rows if row[0] == "lookup"]


def results(job):
    rows = [line.split("\t") for line in job.stdout.splitlines()]
    return [(row[1], int(row[2])) for row in rows if row[0] == "result"]


@pytest.fixture
def compare(stage, confined):
    """Runs a program without us, unarmed and armed. Gives its results, and what was wrapped."""

    def compare_runs(command, driver_folder, *libraries, **options):
        def run(command, **settings):
            folders = [driver_folder, *libraries]
            return confined(command, folders, CUPTI=driver_folder, **options, **settings)

        plain, unarmed = run(command, profiled=False), run(command)
        assert (unarmed.stdout, unarmed.stderr) == (plain.stdout, plain.stderr)
        assert unarmed.files == []

        armed = run(command, RANGE="3:5")
        assert results(armed) == results(plain)
        assert armed.messages == [f"nothing to profile: cuInit failed with error {NO_DEVICE}"]

        # A wrapper is known by the export that dlsym gives it for.
        offsets = exports(driver_folder / "libcuda.so.1")
        symbols = {str(offset): symbol for symbol, offset in offsets.items()}
        catalogue = lookups(run([stage.programs / "sweep", *sorted(hooked())], RANGE="3:5"))
        wrappers = {row.name: row.offset for row in catalogue if row.route == "dlsym"}

        expected, wrapped = [], set()
        for lookup in lookups(plain):
            symbol = symbols[lookup.offset] if lookup.owner == "libcuda.so.1" else None
            if symbol in hooked():
                wrapped.add(symbol)
                expected.append(lookup._replace(owner=LIBRARY.name, offset=wrappers[symbol]))
            else:
                assert not symbol or not WATCHED.search(symbol) or ignored_by(symbol)
                expected.append(lookup)
        found = lookups(armed)
        assert [pair for pair in zip(found, expected) if pair[0] != pair[1]][:5] == []
        assert len(found) == len(expected)
        return dict(results(plain)), wrapped

    return compare_runs


@pytest.mark.parametrize("release", DRIVERS)
def test_each_route_version_and_flag_gives_the_wrapper_of_the_function_that_the_driver_chose(
    stage, compare, release
):
    folder = driver(stage, release)
    symbols = set(exports(folder / "libcuda.so.1"))
    bases = {re.sub(r"_.*", "", symbol) for symbol in symbols if WATCHED.search(symbol)}
    names = sorted(bases | hooked() | {"cuCtxGetCurrent", "cuNoSuchFunction"})
    answers, wrapped = compare([stage.programs / "sweep", *names], folder)
    assert answers == {"cuInit(0)": NO_DEVICE}
    assert wrapped == hooked() & symbols


@pytest.mark.parametrize("linking", ["static", "shared"])
@pytest.mark.parametrize(
    ("runtime", "release"), [(RUNTIMES[0], DRIVERS[0]), *((r, DRIVERS[-1]) for r in RUNTIMES)]
)
def test_the_runtime_gets_wrappers_and_the_same_results(stage, compare, runtime, release, linking):
    folder = wheel_libraries(stage, f"cudart-{runtime}")
    library = one(folder, "libcudart_static.a" if linking == "static" else "libcudart.so.*")
    program = stage.programs / f"runtime_client-{runtime}-{linking}"
    objects = [stage.programs / "runtime_client.o", stage.programs / "witness.o"]
    cc("-o", program, *objects, library, "-rdynamic", "-ldl", "-lrt", "-pthread")
    program.chmod(0o755)

    answers, wrapped = compare([program], driver(stage, release), folder)
    assert answers["cudaDeviceSynchronize()"] == NO_DEVICE
    assert wrapped >= ESSENTIAL
    assert ("cuCtxSynchronize_v2" in wrapped) == runtime.startswith("13")


def test_cublas_gets_wrappers_and_the_same_results(stage, compare):
    command = [stage.programs / "library_client", "cublas"]
    answers, wrapped = compare(command, driver(stage), wheel_libraries(stage, "cublas"))
    assert answers["cublasCreate_v2(&handle)"] != 0
    assert wrapped >= ESSENTIAL


def test_nccl_gets_wrappers_and_the_same_results(stage, compare):
    command = [stage.programs / "library_client", "nccl"]
    answers, wrapped = compare(command, driver(stage), wheel_libraries(stage, "nccl"), offline=True)
    assert answers["ncclGetVersion(&version)"] == 0
    assert wrapped >= ESSENTIAL


def test_these_jobs_run_unprivileged(confined):
    job = confined(["cat", "/proc/self/status"], [], profiled=False)
    status = dict(line.split(":\t", 1) for line in job.stdout.splitlines() if ":\t" in line)
    assert "0" not in status["Uid"].split()
    assert (int(status["CapEff"], 16), status["NoNewPrivs"]) == (0, "1")
