"""What we assume of CUPTI's records and names, held against each release that we claim."""

import re
import shutil
from collections import Counter

import pytest
from harness import BUILD, ROOT, SIM, script

from .releases import (
    CUPTIS,
    RUNTIMES,
    cc,
    cupti,
    cupti_version,
    defined,
    driver,
    exports,
    version_key,
    wheel_headers,
)

READER = ROOT / "shim/collect/cupti_records.c"
FAMILY_KINDS = {"Kernel": 10, "Memcpy": 1, "MemcpyPtoP": 22, "Memset": 2, "API": 5, "Memory": 49}
NEWEST_SIMULATED = (13, 2)
SIMULATED = ["libcuda.so.1", "libcudart.so.13", "libcupti.so.13"]

every_release = pytest.mark.parametrize("release", CUPTIS)


def headers_of(release):
    return wheel_headers(f"cupti-{release}")


def compile_with(headers, source, *flags):
    folders = [headers, wheel_headers(f"cudart-{RUNTIMES[-1]}")]
    includes = [f"-I{ROOT / 'shim'}", *(f"-isystem{folder}" for folder in folders)]
    return cc(*flags, *includes, "-xc", "-", stdin=source)


def current_struct(headers, family):
    """The newest that the release declares, which is the one that it writes."""
    text = (headers / "cupti_activity.h").read_text()
    numbers = re.findall(rf"}} CUpti_Activity{family}(\d*);", text)
    return f"CUpti_Activity{family}{max(numbers, key=lambda number: int(number or 1))}"


def reader_code(headers, source):
    return compile_with(headers, source, "-S", "-O1", "-o-").splitlines()


def reader_code_for_current_structs(headers):
    """The same code means that each field read has the same offset, width and sign."""
    source, count = re.subn(
        rf"\bCUpti_Activity({'|'.join(FAMILY_KINDS)})\d*\b",
        lambda match: current_struct(headers, match[1]),
        READER.read_text(),
    )
    assert count >= len(FAMILY_KINDS)
    return reader_code(headers, source)


@pytest.fixture(scope="module")
def reader_as_built():
    (release,) = (release for release in CUPTIS if release.startswith("13.0."))
    return reader_code(headers_of(release), READER.read_text())


def test_the_releases_span_the_versions_that_the_library_accepts():
    api = ROOT / "shim/collect/cupti_api.c"
    assert cupti_version(CUPTIS[0]) == defined(api, "OLDEST_VERSION")
    assert cupti_version(CUPTIS[-1]) < defined(api, "FIRST_UNKNOWN_VERSION")


@every_release
def test_the_fields_that_we_read_have_not_moved(release, reader_as_built):
    assert reader_code_for_current_structs(headers_of(release)) == reader_as_built


@pytest.mark.parametrize("field", ["uint32_t graphId", "uint16_t registersPerThread"])
def test_a_field_that_moved_would_be_noticed(tmp_path, reader_as_built, field):
    headers = shutil.copytree(headers_of(CUPTIS[-1]), tmp_path / "include")
    header = headers / "cupti_activity.h"
    header.write_text(header.read_text().replace(f"{field};", f"uint8_t inserted; {field};"))
    assert reader_code_for_current_structs(headers) != reader_as_built


@every_release
def test_the_library_steps_by_the_structs_of_its_header(stage, confined, release):
    command = [stage.programs / "record_sizes", cupti(stage, release), *FAMILY_KINDS.values()]
    sizes = confined(command, [driver(stage)], profiled=False).stdout.split()
    assert len(sizes) == len(FAMILY_KINDS)
    headers = headers_of(release)
    claims = [
        f'_Static_assert(sizeof({current_struct(headers, family)}) == {size}, "{family}");'
        for family, size in zip(FAMILY_KINDS, sizes)
    ]
    compile_with(headers, "\n".join(["#include <cupti_activity.h>", *claims]), "-fsyntax-only")


@every_release
def test_it_exports_every_function_that_we_bind(stage, release):
    source = """
        #include "collect/cupti_api.h"
        #define BOUND(name) bound: cupti##name
        SP_CUPTI_FUNCTIONS(BOUND)
    """
    bound = set(re.findall(r"bound: (\w+)", compile_with(headers_of(release), source, "-E")))
    assert "cuptiActivityEnable" in bound
    assert bound - set(exports(cupti(stage, release))) == set()


KERNEL_LAUNCHES = (
    r"(cu|cuda|__cuda)Launch(Kernel(Ex|ExC)?|Grid(Async)?|CooperativeKernel(MultiDevice)?)?"
)
CLASSES = {
    KERNEL_LAUNCHES: "kernel",
    r"cu(da)?GraphLaunch": "graph",
    r"cu(da)?Memcpy\w*": "copy",
    r"cu(da)?Memset\w*": "memset",
    r"cuda(GetDevice|GetLastError|PeekAtLastError)|__cuda(Push|Pop)CallConfiguration"
    r"|cu(da)?StreamIsCapturing|cuCtxGet(Current|Device)|cuDeviceGetUuid"
    r"|cu(Func|Kernel)GetName|cuDevicePrimaryCtxGetState": "dropped",
}
# CUPTI names the cu64 forms and the last two, but no driver exports them.
NOT_WORK = (
    r"cu(da)?LaunchHostFunc|cu(da)?Graph\w*Node\w*|cu64\w+"
    r"|cuGraphLaunchWithArguments|cuSubgridScheduleLaunch"
)


@every_release
def test_every_call_that_it_names_is_classified(stage, confined, release):
    command = [stage.programs / "name_calls", cupti(stage, release)]
    lines = confined(command, [driver(stage)], profiled=False).stdout.splitlines()
    found, expected = {}, {}
    for full_name, our_name, our_class in map(str.split, lines):
        name = re.sub(r"(_ptsz|_ptds|_v\d+)+$", "", full_name)
        kind = next((kind for regex, kind in CLASSES.items() if re.fullmatch(regex, name)), "other")
        if kind == "other" and re.search("Launch|Memcpy|Cpy|Memset", name):
            assert re.fullmatch(NOT_WORK, name)
        found[full_name] = our_name, our_class
        expected[full_name] = "-" if kind == "dropped" else name, kind
    assert found["cudaLaunchKernel_v7000"] == ("cudaLaunchKernel", "kernel")
    assert found["cuGraphLaunch_ptsz"] == ("cuGraphLaunch", "graph")
    assert found == expected


WORK = (
    "stream 1 capture launch node_a launch node_b end-capture 1 "
    "repeat 6 { upload memset peer-copy repeat 40 { launch matmul } graph 1 "
    "malloc 1 4096 free 1 download sync }"
)


def shape_of(trace):
    """Each call, and each piece of GPU work with its call, less what changes from run to run."""
    calls = {call["args"]["correlation"]: call["name"] for call in trace.calls}
    shape = Counter()
    for event in trace.calls + trace.slices("kernel", "gpu_memcpy", "gpu_memset", "gpu_memory"):
        arguments = {**event["args"], "memory bandwidth (GB/s)": None, "address": None}
        call = calls[arguments.pop("correlation")]
        shape[event["cat"], event["name"], call, str(arguments)] += 1
    return shape


@pytest.mark.parametrize("release", [r for r in CUPTIS if version_key(r)[:2] <= NEWEST_SIMULATED])
def test_its_own_walker_and_names_give_the_same_trace_as_the_simulators(stage, confined, release):
    libraries = [stage.add_file(SIM / name, f"simulator/{name}") for name in SIMULATED]
    _, *words = script(WORK)
    command = [stage.add_file(BUILD / "e2e/script", "script"), *words]
    graft = {"GRAFT_CUPTI": cupti(stage, release), "GRAFT_DRIVER": driver(stage) / "libcuda.so.1"}

    def trace_with(library):
        version = cupti_version(release)
        settings = {"RANGE": "3:5", "MARKER": "sync:device", "SIM_CUPTI_VERSION": version}
        job = confined(
            command, [libraries[0].parent], env=graft, CUPTI=library, COLLECT="+memory", **settings
        )
        assert job.window["complete"], job.stderr
        return job.trace

    grafted = trace_with(stage.programs / "libgrafted.so")
    assert len(grafted.kernels) == 2 * 42
    assert len(grafted.slices("gpu_memory")) == 2 * 3
    assert shape_of(grafted) == shape_of(trace_with(libraries[-1]))
