"""The simulated GPU is only worth trusting if it is as strict as docs/simulator.md says."""

from __future__ import annotations

import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import ROOT, SIM
from simulator import output_of, read_log, run

SOURCES = ROOT / "tests/sim"
NVCC = shutil.which("nvcc")


def cases_in(program):
    return re.findall(r"^CASE\((\w+)\)", (SOURCES / f"selftest/{program}.c").read_text(), re.M)


def python(code, **controls):
    prelude = f"from ctypes import *\nsim = {str(SIM)!r}\n"
    return run(sys.executable, "-c", prelude + code, **controls)


@pytest.mark.parametrize(
    ("program", "case"),
    [(program, case) for program in ("driver_cases", "cupti_cases") for case in cases_in(program)],
)
def test_case(program, case):
    output_of(SIM / "selftest" / program, case)


# The driver's resolver


def resolve(name, version, flags=0, **controls):
    """The result, and the export that the pointer equals."""
    exports = output_of("nm", "-D", "--defined-only", SIM / "libcuda.so.1").split()[2::3]
    result = python(
        f"""
cuda, found = CDLL(sim + "/libcuda.so.1"), c_void_p()
print(cuda.cuGetProcAddress_v2(b"{name}", byref(found), {version}, c_uint64({flags}), None))
print(*(name for name in {exports} if cast(cuda[name], c_void_p).value == found.value))
""",
        **controls,
    )
    return " ".join(result.stdout.split())


@pytest.mark.parametrize(
    ("query", "controls", "expected"),
    [
        (("cuLaunchKernel", 4000), {}, "0 cuLaunchKernel"),
        (("cuLaunchKernel", 13000, 2), {}, "0 cuLaunchKernel_ptsz"),
        (("cuMemcpyDtoH", 7000, 2), {}, "0 cuMemcpyDtoH_v2_ptds"),
        (("cuEventSynchronize", 13000, 2), {}, "0 cuEventSynchronize"),
        (("cuCtxSynchronize", 12090), {}, "0 cuCtxSynchronize"),
        (("cuCtxSynchronize", 13000), {}, "0 cuCtxSynchronize_v2"),
        (("cuStreamBeginCapture", 10000), {}, "0 cuStreamBeginCapture"),
        (("cuStreamBeginCapture", 10010, 2), {}, "0 cuStreamBeginCapture_v2_ptsz"),
        (("cuGetProcAddress", 11030), {}, "0 cuGetProcAddress"),
        (("cuGetProcAddress", 12000), {}, "0 cuGetProcAddress_v2"),
        (("cuNothing", 13000), {}, "0"),
        (("cuLaunchKernel", 99000), {}, "1"),
        (("cuFuncGetName", 12030), {"SIM_DRIVER_VERSION": 12020}, "0"),
        (("cuCtxSynchronize", 13000), {"SIM_DRIVER_VERSION": 12020}, "0 cuCtxSynchronize"),
        (("cuCtxSynchronize", 13000), {"SIM_DRIVER_VERSION": 12020, "SIM_RESOLVER": "strict"}, "1"),
    ],
)
def test_resolver(query, controls, expected):
    assert resolve(*query, **controls) == expected


def test_the_first_resolver_reports_an_unknown_name():
    code = """
cuda = CDLL(sim + "/libcuda.so.1")
print(cuda.cuGetProcAddress(b"cuNothing", byref(c_void_p()), 12000, c_uint64(0)))"""
    assert python(code).stdout == "500\n"


@pytest.mark.parametrize("library", ["libcudart.so.13", "libcupti.so.12", "libcupti.so.13"])
def test_the_driver_is_found_at_run_time(library):
    dynamic = output_of("readelf", "-d", SIM / library)
    assert f"[{library}]" in dynamic
    assert "libcuda.so" not in dynamic


@pytest.mark.skipif(not NVCC, reason="nvcc is not installed")
@pytest.mark.parametrize(
    ("flags", "entry_point"),
    [
        (["--cudart=static"], "cuLaunchKernel"),
        (["--cudart=shared", "--default-stream=per-thread"], "cuLaunchKernel_ptsz"),
    ],
)
def test_a_program_from_nvcc_runs(tmp_path, flags, entry_point):
    program, log = tmp_path / "compiled", tmp_path / "log"
    output_of(NVCC, *flags, f"-L{SIM}", SOURCES / "selftest/compiled.cu", "-o", program)
    assert output_of(program, LD_LIBRARY_PATH=SIM, SIM_LOG=log) == "cudaSuccess cudaSuccess\n"
    assert read_log(log) == [
        ("launch", entry_point, "_Z5countILi1EEvv"),
        ("kernel", "_Z5countILi1EEvv", "2,3,1"),
        ("launch", entry_point, "_Z5countILi2EEvv"),
        ("kernel", "_Z5countILi2EEvv", "4,1,1"),
        ("sync", "cuCtxSynchronize_v2", "-"),
    ]


# What CUPTI forbids

MISUSES = {
    "attach_during_capture": ("RegisterCallbacks during an open stream capture", {}),
    "enable_during_capture": ("Enable during an open stream capture", {}),
    "disable_during_capture": ("Disable during an open stream capture", {}),
    "finalise_during_capture": ("Finalize during an open stream capture", {}),
    "enable_in_host_function": ("host function", {}),
    "enable_without_callbacks": ("no buffer callbacks", {}),
    "enable_with_finalised_callbacks": ("no buffer callbacks", {}),
    "flush_in_completion": ("FlushAll from a buffer completion", {}),
    "lock_in_request": ("DroppedRecords from a buffer request", {}),
    "cuda_in_completion": ("cudaStreamQuery from a buffer completion", {}),
    "refuse_buffer": ("refused", {"SIM_CUPTI_VERSION": 26}),
    "misaligned_buffer": ("not aligned", {}),
    "finalise_unflushed": ("unflushed", {}),
    "finalise_busy_gpu": ("GPU is busy", {}),
    "finalise_at_enter": ("from an API enter callback", {}),
    "finalise_beside_cuda_call": ("other threads are in CUDA", {}),
    "finalise_after_graph": ("before CUPTI 12.6", {"SIM_CUPTI_VERSION": 22}),
    "finalise_idle": ("another tool owns", {"SIM_CUPTI_FOREIGN": 1}),
    "call_in_forked_child": ("forked child", {}),
    "change_buffer_mode": ("buffer mode", {}),
    "change_thread_ids": ("while kinds are enabled", {}),
    "change_clock": ("while kinds are enabled", {}),
}


@pytest.mark.parametrize("case", cases_in("cupti_misuse"))
def test_misuse_aborts(case):
    reason, controls = MISUSES[case]
    result = run(SIM / "selftest/cupti_misuse", case, **controls)
    assert result.returncode == -signal.SIGABRT
    assert result.stderr.startswith("sim-cupti: ")
    assert reason in result.stderr
    if controls:
        output_of(SIM / "selftest/cupti_misuse", case)


def test_unloading_after_use_aborts():
    result = python("""
import _ctypes
cupti = CDLL(sim + "/libcupti.so.13")
cupti.cuptiSubscribe(byref(c_void_p()), None, None)
_ctypes.dlclose(cupti._handle)""")
    assert result.returncode == -signal.SIGABRT
    assert "unloaded" in result.stderr


def test_two_copies_contend_and_report_their_versions():
    result = python("""
for major in 12, 13:
    cupti, version = CDLL(f"{sim}/libcupti.so.{major}"), c_uint32()
    cupti.cuptiGetVersion(byref(version))
    print(version.value, cupti.cuptiSubscribe(byref(c_void_p()), None, None))""")
    assert result.stdout == "26 0\n130001 39\n"


# CUPTI's controls


class Record(NamedTuple):
    name: str
    correlation: int
    start: int
    end: int


class Report(NamedTuple):
    kernels: list[Record]
    launches: list[Record]
    dropped: int


def report_text(case, **controls):
    return output_of(SIM / "selftest/cupti_report", case, **controls)


def report(case="ten_kernels", **controls):
    *rows, (_, dropped) = (line.split() for line in report_text(case, **controls).splitlines())
    kernels, launches = [], []
    for kind, name, *numbers in sorted(rows, key=lambda row: int(row[2])):
        if kind == "kernel" or "Launch" in name:
            (kernels if kind == "kernel" else launches).append(Record(name, *map(int, numbers)))
    return Report(kernels, launches, int(dropped))


def test_dropped_records_are_counted():
    kernels, launches, dropped = report(SIM_CUPTI_DROP=3)
    assert (len(kernels), len(launches), dropped) == (7, 10, 3)


def test_untimed_and_reversed_records():
    kernels = report(SIM_CUPTI_UNTIMED=5, SIM_CUPTI_REVERSED=3).kernels
    assert [n for n, kernel in enumerate(kernels, 1) if kernel.start == kernel.end == 0] == [5, 10]
    assert [n for n, kernel in enumerate(kernels, 1) if kernel.end < kernel.start] == [3, 6, 9]


def test_skew_moves_only_the_gpu():
    kernels, launches, _ = report(SIM_CUPTI_GPU_SKEW_NS=-(10**11))
    assert kernels[-1].end < launches[0].start


def test_a_left_over_clock_has_another_rate():
    kernel = report(SIM_CUPTI_CLOCK="tsc").kernels[0]
    assert kernel.end - kernel.start == 25_000_000


@pytest.mark.parametrize("overlap", [0, 1])
def test_overlap(overlap):
    kernels = report(SIM_CUPTI_OVERLAP=overlap).kernels
    pairs = list(zip(kernels, kernels[1:]))
    assert all(a.start < b.start and a.end < b.end for a, b in pairs)
    assert any(b.start < a.end for a, b in pairs) == overlap


def test_nested_driver_records_share_the_id():
    kernels, launches, _ = report(SIM_CUPTI_NESTED_DRIVER=1)
    names = {call.name for call in launches if call.correlation == kernels[0].correlation}
    assert names == {"cudaLaunchKernel_v7000", "cuLaunchKernel"}


@pytest.mark.parametrize(("mode", "names"), [("driver", ["cuLaunchKernel"]), ("none", [])])
def test_a_call_in_progress_loses_its_record(mode, names):
    (kernel,), launches, _ = report("half_call", SIM_CUPTI_HALF_CALL=mode)
    assert kernel.correlation
    assert [(call.name, call.correlation) for call in launches] == [
        (name, kernel.correlation) for name in names
    ]


@pytest.mark.parametrize(("mode", "name"), [("transient", "#" * 12), ("null", "NULL")])
def test_names(mode, name):
    assert {kernel.name for kernel in report(SIM_CUPTI_NAMES=mode).kernels} == {name}


@pytest.mark.parametrize("bugs", [0, 1])
def test_an_old_graphs_memset_can_look_like_a_kernel(bugs):
    assert len(report("old_graph_with_memset", SIM_CUPTI_KNOWN_BUGS=bugs).kernels) == bugs


@pytest.mark.parametrize(("control", "names"), [(0, []), (1, ["memcpy_post"])])
def test_an_old_graphs_device_copy_alone_can_look_like_a_kernel(control, names):
    kernels = report("old_graph_with_copies", SIM_CUPTI_COPY_KERNELS=control).kernels
    assert [kernel.name for kernel in kernels] == names


def test_empty_transfers_have_only_their_calls():
    calls = re.findall(r"^call (cudaMem[a-zA-Z]+)", report_text("empty_transfers"), re.M)
    assert sorted(calls) == ["cudaMemcpyAsync", "cudaMemsetAsync"]


@pytest.mark.parametrize(
    ("mode", "kernel", "state"),
    [("prompt", "work_600000000us", "busy"), ("waits", "work_300000us", "idle")],
)
def test_attaching_can_wait_for_the_gpu(mode, kernel, state):
    assert report_text("attach_while_busy", SIM_CUPTI_ATTACH=mode, KERNEL=kernel).strip() == state


def test_a_name_call_takes_the_id_before_each_launch():
    text = report_text("ten_kernels", SIM_CUPTI_NAME_CALLS=1)

    def ids(name):
        return sorted(map(int, re.findall(rf"^call {name} (\d+)", text, re.M)))

    assert len(ids("cuKernelGetName")) == 10
    assert [number + 1 for number in ids("cuKernelGetName")] == ids("cudaLaunchKernel_v7000")
    assert ids("cuLaunchKernel") == []


@pytest.mark.parametrize(
    ("version", "buffers_and_size"), [(26, "1 208\n"), (130001, "2 216\n"), (130101, "2 224\n")]
)
def test_the_version_sets_buffer_mode_and_record_size(version, buffers_and_size):
    assert report_text("buffers_for_two_threads", SIM_CUPTI_VERSION=version) == buffers_and_size


@pytest.mark.parametrize(
    ("controls", "results"),
    [
        ({}, "0 0 0"),
        ({"SIM_CUPTI_FOREIGN": 1}, "39 39 39"),
        ({"SIM_CUPTI_FAIL": "cuptiActivityEnable"}, "0 999 999"),
        ({"SIM_CUPTI_FAIL": "cuptiActivityEnable:2:8,cuptiSubscribe"}, "999 0 8"),
        ({"SIM_DEVICES": 0}, "999 999 999"),
        ({"SIM_DEVICES": 0, "SIM_CUPTI_VERSION": 26}, "15 15 15"),
    ],
)
def test_results(controls, results):
    assert report_text("results", **controls).strip() == results


def test_delays():
    started = time.monotonic()
    report_text("results", SIM_CUPTI_DELAY="cuptiActivityEnable:100")
    assert time.monotonic() - started >= 0.2
    with pytest.raises(subprocess.TimeoutExpired):
        report_text("results", SIM_CUPTI_DELAY="cuptiSubscribe:forever", timeout=0.5)


def test_a_fatal_error_finalises():
    assert report_text("fatal_error", SIM_CUPTI_FATAL=2) == "fatal\n7\n"


def test_only_exit_handlers_registered_after_attach_can_flush():
    assert report_text("exit_handlers_before_and_after_attach") == "0\n15\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [("SIM_CUPTI_DROP", "x"), ("SIM_CUPTI_CLOCK", "sundial"), ("SIM_CUPTI_DELAY", "cuptiFinalize")],
)
def test_a_bad_control_ends_the_process(name, value):
    result = run(SIM / "selftest/cupti_report", "results", **{name: value})
    assert result.returncode == 2
    assert result.stderr.startswith(f"sim: {name}={value}: expected ")


def test_every_control_is_documented():
    controls = set(re.findall(r'"(SIM_\w+)"', (SOURCES / "common/controls.h").read_text()))
    manual = (ROOT / "docs/simulator.md").read_text()
    assert set(re.findall(r"^\| `(SIM_\w+)`", manual, re.M)) == controls


def test_the_log_is_in_order_and_omits_cuptis_own_calls(tmp_path):
    report_text("buffers_for_two_threads", SIM_LOG=tmp_path / "log")
    assert read_log(tmp_path / "log") == [
        ("cupti", "load", "-"),
        ("cupti", "cuptiActivityRegisterCallbacks", "-"),
        ("cupti", "cuptiActivityEnable", "CONCURRENT_KERNEL"),
        *[("launch", "cuLaunchKernel", "work"), ("kernel", "work", "2,3,4")] * 2,
        ("sync", "cuCtxSynchronize_v2", "-"),
        ("cupti", "cuptiActivityFlushAll", "0"),
        ("cupti", "exit", "CONCURRENT_KERNEL"),
    ]


def test_nvidias_parser_reads_the_records():
    real = Path(NVCC or "/usr/local/cuda/bin/nvcc").parents[1] / "lib64/libcupti.so.13"
    if not real.exists():
        pytest.skip("NVIDIA's CUPTI 13 is not installed")
    version = python(f"v = c_uint32(); CDLL('{real}').cuptiGetVersion(byref(v)); print(v.value)")
    if version.returncode:
        pytest.skip("NVIDIA's CUPTI does not run without a driver")
    report_text("parsed_by_nvidia", NVIDIA_CUPTI=real, SIM_CUPTI_VERSION=int(version.stdout))
