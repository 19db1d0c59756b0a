"""Other preloads, other copies of CUPTI, and the processes around a profiled one."""

import subprocess
import sys

import pytest
from commands import compile_c, compile_library
from harness import LIBRARY, PROGRAMS, ROOT, SIM, Trace, script, wait_for
from hosts import HOSTS, WINDOW, WINDOW_KERNELS

# With no runtime, beside which CUPTI would be looked for first.
ON_DRIVER = [HOSTS / "habits", "train"]

both_orders = pytest.mark.parametrize("order", ["{other} {ours}", "{ours} {other}"])


@both_orders
@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_real_allocators(run, allocator, order):
    preload = order.format(other=allocator, ours=LIBRARY)
    job = run([HOSTS / "habits", "forks"], preload=preload, **WINDOW)
    assert "cannot be preloaded" not in job.stderr
    assert job.trace.passes == WINDOW_KERNELS
    assert job.window["complete"]


BUGGY = """
#include <stdlib.h>
int cuInit(), cuDevicePrimaryCtxRetain(), cuCtxSetCurrent(), cuModuleLoadData();
int cuModuleGetFunction(), cuLaunchKernel();
int main(int count, char **arguments) {
    void *context, *module, *kernel, *other;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    cuModuleLoadData(&module, "image"), cuModuleGetFunction(&kernel, module, "step");
    cuModuleGetFunction(&other, module, "other");
    for (int i = 3; i < 27; i++)
        cuLaunchKernel(i % 3 ? other : kernel, i / 3, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    char *freed = malloc(1);
    free(freed);
    return count > 1 ? *freed : 0;
}
"""


@pytest.mark.parametrize("order", ["{ours}", "{ours} {other}", "{other} {ours}"])
def test_an_asan_host_starts_is_profiled_and_still_catches_its_bug(run, tmp_path, order):
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    if not runtime.startswith("/"):
        pytest.skip("the compiler has no libasan")
    flags = ["-fsanitize=address", f"-L{SIM}", "-l:libcuda.so.1"]
    program = compile_c(tmp_path / "buggy", BUGGY, *flags)
    # Older runtimes fail at random under the address randomisation of newer kernels.
    fixed = ["setarch", "-R"]
    command = [*fixed, program] if subprocess.run([*fixed, "true"]).returncode == 0 else [program]
    options = {
        "preload": order.format(other=runtime, ours=LIBRARY),
        "env": {"ASAN_OPTIONS": "exitcode=9:detect_leaks=0"},
    }
    assert run(command, **options, **WINDOW).trace.passes == WINDOW_KERNELS
    assert "heap-use-after-free" in run([*command, "bug"], status=9, **options, **WINDOW).stderr


@pytest.fixture
def wrong_cupti_first(tmp_path):
    """A search path on which CUPTI is one from CUDA 11."""
    header = (ROOT / "shim/collect/cupti_api.h").read_text()
    source = "int cuptiGetVersion(unsigned *version) { *version = 17; return 0; }"
    for word in set(header.replace("(", " ").replace(")", " ").split()) - {"GetVersion"}:
        source += f"int cupti{word}() {{ abort(); }}" if word.isalpha() else ""
    compile_library(tmp_path / "old/libcupti.so.13", source)
    return {"LD_LIBRARY_PATH": f"{tmp_path / 'old'}:{SIM}"}


def test_the_mapped_cupti_is_used_though_a_wrong_one_is_first_on_the_path(run, wrong_cupti_first):
    preload = f"{LIBRARY} {SIM / 'libcupti.so.12'}"
    job = run(ON_DRIVER, preload=preload, env=wrong_cupti_first, LOG="debug", **WINDOW)
    assert f"from {SIM / 'libcupti.so.12'}" in job.stderr
    assert job.trace.passes == WINDOW_KERNELS


def test_with_only_a_wrong_cupti_the_trace_is_host_only_and_says_why(run, wrong_cupti_first):
    job = run(ON_DRIVER, env=wrong_cupti_first, **WINDOW)
    assert "old/libcupti.so.13 is CUPTI version 17" in job.stderr
    assert "CUPTI version 17" in job.trace.document["stepprof"]["why"]
    assert job.window["summary"]["host_only"]
    assert sum(call["name"] == "cuLaunchKernel" for call in job.trace.calls) == 6


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_eight_python_workers_leave_eight_traces_and_their_parent_none(run, method):
    command = [sys.executable, ROOT / "tests/e2e/python/workers.py", method, 8]
    job = run(command, preload=f"{LIBRARY} {PROGRAMS / 'libpython_bridge.so'}", **WINDOW)
    workers = sorted(map(int, job.stdout.split()))
    (folder,) = job.out.iterdir()
    traces = list(folder.glob("loop-4-5/*"))
    assert sorted(int(path.name.split(".")[-5]) for path in traces) == workers
    assert [len(Trace(path).kernels) for path in traces] == [4] * 8
    assert sorted(line["pid"] for line in job.ledger("process")) == workers


def test_an_unwritable_folder_is_reported_at_the_first_cuda_call(start):
    job = start(script("launch a await never"), RANGE="1000", OUTPUT="/dev/null/out")
    assert "cannot write to /dev/null/out" in wait_for(lambda: job.messages)[0]
    assert job.process.poll() is None


def test_a_value_of_a_megabyte_gets_one_short_message(run):
    # execve() carries no value this long, so the program sets it and then loads the library.
    program = (
        "import ctypes, os, sys\n"
        "os.environ['PROFILE_STEP_RANGE'] = '1,' * 500_000\n"
        "ctypes.CDLL('libcuda.so.1', os.RTLD_GLOBAL)\n"
        "print(ctypes.CDLL(sys.argv[1]).cuInit(0))"
    )
    job = run([sys.executable, "-c", program, LIBRARY], preload=None)
    (message,) = job.messages
    assert message.startswith("PROFILE_STEP_RANGE=1,1,")
    assert "too long" in message
    assert len(message) < 400
    assert job.stdout == "0\n"
