"""The commands that a newcomer runs: install, demo and the GPU check."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STEPPROF_BUILD", REPO / "build"))
SIM_KIT = BUILD / "gpu-kit-sim"
KERNELS_PER_STEP = 16


def run(*command, **variables):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PROFILE_STEP_", "MAKE", "MFLAGS", "LD_PRELOAD"))
        and name not in ("PYTHON", "NSYS")
    }
    return subprocess.run(
        [str(word) for word in command],
        cwd=REPO,
        env=inherited | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=290,
    )


def make(*arguments, **variables):
    # Dependency files name their targets as BUILD was spelt, which by default is relative.
    build = BUILD.relative_to(REPO) if BUILD.is_relative_to(REPO) else BUILD
    return run("make", "--silent", f"BUILD={build}", *arguments, **variables)


def check_on_simulator(output, only, kit=SIM_KIT, **variables):
    arguments = ["--simulated", "--output", output, "--only", only]
    return run(kit / "gpu-check", *arguments, LD_LIBRARY_PATH=BUILD / "sim", **variables)


def verdicts(table):
    return {name: verdict for verdict, name in re.findall(r"(?m)^  (pass|FAIL|skip)  (\S+)", table)}


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def check_with_wrapper(tmp_path, row, script):
    """Runs a row with `script` for its profiled job. There, "$0.real" is the true program."""
    kit = shutil.copytree(SIM_KIT, tmp_path / "kit")
    for program in list(kit.glob("programs/train*")):
        program.rename(f"{program}.real")
        write_script(program, f'[ -n "$LD_PRELOAD" ] || exec "$0.real" "$@"\n{script}')
    return check_on_simulator(tmp_path / "results", row, kit)


def assert_fails(result, row, complaint):
    assert (result.returncode, verdicts(result.stdout)) == (1, {row: "FAIL"}), result.stdout
    assert complaint in result.stdout


def test_installed_library_preloads_by_its_bare_name(tmp_path):
    installed = make("install", f"PREFIX={tmp_path}")
    assert installed.returncode == 0, installed.stdout
    advice = re.search(r"export LD_LIBRARY_PATH=.*", installed.stdout).group()

    maps = run("sh", "-c", f"{advice}; LD_PRELOAD=libstepprof.so cat /proc/self/maps")
    assert str(tmp_path / "lib/libstepprof.so") in maps.stdout

    assert make("uninstall", f"PREFIX={tmp_path}").returncode == 0
    assert list((tmp_path / "lib").iterdir()) == []


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.mark.parametrize("libdir", ["lib", "lib64", "lib/x86_64-linux-gnu", "bin"])
def test_the_installed_command_finds_its_library_and_uninstall_leaves_nothing(tmp_path, libdir):
    places = ["PREFIX=/opt/my tools", f"LIBDIR=/opt/my tools/{libdir}", f"DESTDIR={tmp_path}/stage"]
    installed = make("install", *places)
    assert installed.returncode == 0, installed.stdout

    prefix = (tmp_path / "stage/opt/my tools").rename(tmp_path / "moved")
    assert run(prefix / "bin/stepprof", "lib").stdout == f"{prefix}/{libdir}/libstepprof.so\n"
    assert files_in(prefix / "share") == files_in(BUILD / "share")
    assert "man/man1/stepprof.1" in files_in(prefix / "share")

    (prefix / "bin/another-program").touch()
    prefix = prefix.rename(tmp_path / "stage/opt/my tools")
    assert run("make", "uninstall", f"BUILD={tmp_path}/gone", *places).returncode == 0
    assert files_in(prefix) == {"bin/another-program"}


@pytest.mark.parametrize("staged", [False, True])
def test_install_refreshes_the_loader_cache_unless_staged(tmp_path, staged):
    prefix = tmp_path / "prefix"
    ldconfig = tmp_path / "ldconfig"
    ldconfig.write_text(
        f'#!/bin/sh\n[ $# = 0 ] && touch "{tmp_path}/refreshed" || echo "{prefix}/lib: (from)"\n'
    )
    ldconfig.chmod(0o755)
    destdir = f"{tmp_path}/stage" if staged else ""

    result = make(
        "install", f"PREFIX={prefix}", f"DESTDIR={destdir}", PATH=f"{tmp_path}:{os.environ['PATH']}"
    )

    assert result.returncode == 0, result.stdout
    assert Path(f"{destdir}{prefix}/lib/libstepprof.so").is_file()
    assert prefix.exists() != staged
    assert (tmp_path / "refreshed").exists() != staged


def test_clean_leaves_alone_a_folder_that_is_not_a_build(tmp_path):
    (tmp_path / "precious").touch()
    assert run("make", "clean", "distclean", f"BUILD={tmp_path}").returncode == 0
    assert (tmp_path / "precious").exists()


def only_these_tools(folder, *tools):
    """A PATH with the named tools, and an apt-get and a sudo that leave a mark if they run."""
    for tool in tools:
        (folder / tool).symlink_to(shutil.which(tool))
    for tool in ("apt-get", "sudo"):
        write_script(folder / tool, f': >"{folder}/ran"')
    return folder


def test_a_build_that_may_not_fetch_names_what_is_missing(tmp_path):
    path = f"{only_these_tools(tmp_path)}:{os.environ['PATH']}"
    result = run("make", f"BUILD={tmp_path}/build", "FETCH=0", "CC=no-such-cc", PATH=path)
    assert result.returncode != 0
    assert "gcc libc6-dev zlib1g-dev" in result.stdout
    assert not (tmp_path / "ran").exists()


def test_a_release_without_micromamba_says_what_to_do(tmp_path):
    path = only_these_tools(tmp_path, "realpath", "dirname", "mkdir", "flock", "cat")
    result = run("scripts/packaging/fetch-sysroot", tmp_path / "root", "x86_64", "2.28", PATH=path)
    assert result.returncode == 1
    assert "a release needs micromamba" in result.stdout
    assert "'pip install .'" in result.stdout


@pytest.mark.parametrize(
    ("glibc", "flags", "complaint"),
    [
        ("2.99", [], ""),
        ("2.9", [], "which is newer than 2.9"),
        ("2.99", ["-Wl,--no-as-needed", BUILD / "sim/libcuda.so.1"], "needs libcuda.so.1"),
        ("2.99", ["-Wl,-rpath,/opt/lib"], "has a run path"),
        ("2.99", ["-Wl,-u,__libc_alloca_cutoff"], "needs GLIBC_PRIVATE"),
        ("2.99", ["-Wl,-z,execstack"], "asks for an executable stack"),
        ("2.99", ["-shared", "-Wl,-soname,libstepprof.so"], "exports main, which is not in"),
        ("2.99", ["-shared", "-Wl,-soname,libstepprof.so"], "does not export cuLaunchKernel\n"),
    ],
    ids=["portable", "new-glibc", "library", "run-path", "private", "stack", "extra", "missing"],
)
def test_a_release_is_refused_unless_it_is_portable(tmp_path, glibc, flags, complaint):
    (tmp_path / "main.c").write_text("#include <sys/auxv.h>\nint main() { return getauxval(1); }")
    assert run("cc", tmp_path / "main.c", "-o", tmp_path / "main", *flags).returncode == 0
    result = run("scripts/packaging/check-binaries", glibc, tmp_path / "main")
    assert result.returncode == bool(complaint)
    assert complaint in result.stdout


def test_incomplete_headers_are_refused_with_advice(tmp_path):
    (tmp_path / "cuda.h").write_text("#define CUDA_VERSION 12080\n")
    result = run("make", f"BUILD={tmp_path}/build", f"CUDA_INCLUDE={tmp_path}")
    assert result.returncode != 0
    assert f"no complete set of CUDA 13 headers in {tmp_path}" in result.stdout


def test_a_toolkit_may_keep_cupti_headers_apart(tmp_path):
    headers = Path((BUILD / "configured.mk").read_text().split(":= ")[-1].strip())
    for header in (REPO / headers).iterdir():
        folder = tmp_path / ("extras/CUPTI/include" if "cupti" in header.name else "include")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / header.name).symlink_to(header)

    build = tmp_path / "build"
    needs_cupti = build / "obj/shim/collect/cupti_activity.c.o"
    result = run("make", f"BUILD={build}", "FETCH=0", needs_cupti, CUDA_HOME=tmp_path)

    assert result.returncode == 0, result.stdout
    (used,) = re.findall(r"-isystem (\S+)", result.stdout)
    assert Path(used, "cupti.h").readlink() == tmp_path / "extras/CUPTI/include/cupti.h"


def test_a_toolkit_without_nvml_h_builds_and_says_what_it_lacks(tmp_path):
    headers = Path((BUILD / "configured.mk").read_text().split(":= ")[-1].strip())
    (tmp_path / "include").mkdir()
    for header in (REPO / headers).iterdir():
        if header.name != "nvml.h":
            (tmp_path / "include" / header.name).symlink_to(header)

    needs_nvml = tmp_path / "build/obj/shim/collect/nvml.c.o"
    places = [f"BUILD={tmp_path}/build", f"DEPS={tmp_path}/deps"]
    result = run("make", *places, "FETCH=0", needs_nvml, CUDA_HOME=tmp_path)

    assert result.returncode == 0, result.stdout
    assert "there is no nvml.h, so traces will have no GPU counters" in result.stdout


@pytest.mark.parametrize(
    ("part", "header", "allowed"),
    [
        ("window", "steps/plan.h", True),
        ("steps", "steps/plan.h", True),
        ("steps", "window/window.h", False),
        ("steps", "collect/cupti.h", False),
        ("steps", "../window/window.h", False),
    ],
)
def test_includes_may_only_point_down(tmp_path, part, header, allowed):
    (tmp_path / part).mkdir()
    (tmp_path / part / "file.c").write_text(f'#include "{header}"\n')
    assert (run("scripts/check-floors", tmp_path).returncode == 0) == allowed


def test_demo_captures_steps_3_and_4_and_says_where_it_ran():
    has_gpu = run(BUILD / "gpu/find-gpu").returncode == 0
    result = make("demo")

    assert result.returncode == 0, result.stdout
    assert ("SIMULATED GPU" in result.stdout) != has_gpu
    launches = 2 * KERNELS_PER_STEP
    assert f"{launches} of {launches} launches recorded" in result.stdout
    trace = re.search(r"/\S+-3-4/\S+\.pt\.trace\.json\.gz", result.stdout).group()
    events = json.loads(gzip.decompress(Path(trace).read_bytes()))["traceEvents"]
    assert sum(event.get("cat") == "kernel" for event in events) == launches
    assert {"forward", "backward", "optimizer"} <= {event.get("name") for event in events}


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas, from the CUDA toolkit")
def test_ptx_assembles(tmp_path):
    result = run("ptxas", "-arch=sm_80", BUILD / "gpu/kernels.ptx", "-o", tmp_path / "cubin")
    assert (result.returncode, result.stdout) == (0, "")


def test_verification_fails_where_kernels_do_not_run():
    result = run(BUILD / "gpu/train", "--verify", LD_LIBRARY_PATH=BUILD / "sim")
    assert result.returncode == 1
    assert re.search(r"step 1: loss \S+ on the GPU, but \S+ on the CPU", result.stdout)


def test_gpu_check_passes_on_the_simulator_and_says_it_is_simulated(tmp_path):
    result = make("gpu-check-sim", f"GPU_CHECK_ARGS=--output {tmp_path}")

    assert result.returncode == 0, result.stdout
    not_passed = {name: v for name, v in verdicts(result.stdout).items() if v != "pass"}
    torch_costs = [f"cost-torch-{n}" for n in ("window", "watch", "slow", "profiler", "nsys")]
    assert not_passed == dict.fromkeys(["pytorch", "cost-nsys", *torch_costs], "skip")
    costs = re.findall(r"pass  cost-(\w+) +simulated GPU: a [\d.]+ ms step [-+]\d", result.stdout)
    assert costs == ["window", "watch", "slow"]
    assert "nan" not in result.stdout.split("cost-window")[1]
    assert "SIMULATED" in result.stdout
    assert re.search(r"(?m)^simulated: [1-9]\d* passed, 0 failed, 7 skipped$", result.stdout)
    (results,) = tmp_path.iterdir()
    assert verdicts((results / "report.txt").read_text()) == verdicts(result.stdout)
    assert len(list(results.glob("repeat-detach-always/output/*/*.json.gz"))) == 3


def test_gpu_check_uses_cuda_12_on_an_older_driver(tmp_path):
    result = check_on_simulator(tmp_path, "*cudart*", SIM_DRIVER_VERSION=12020)
    assert verdicts(result.stdout) == {
        "static-cudart-13": "skip",
        "static-cudart-12": "pass",
        "kernel-name-cudart": "pass",
    }


@pytest.mark.parametrize("fault", [{"SIM_CUPTI_DROP": 5}, {"SIM_CUPTI_UNTIMED": 5}], ids=str)
def test_gpu_check_fails_when_records_are_missing(tmp_path, fault):
    result = check_on_simulator(tmp_path, "driver-api", **fault)
    assert result.returncode == 1
    assert verdicts(result.stdout) == {"driver-api": "FAIL"}
    assert "kernels, expected" in result.stdout


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ('"$0.real" "$@" --steps=17', "output changed"),
        ('"$0.real" "$@" --exit-status=0', "exited with status 0"),
        ('LD_PRELOAD= "$0.real" "$@"', "0 windows, expected 1"),
        ('PROFILE_STEP_FIRST=2 "$0.real" "$@"', "stamp"),
    ],
    ids=["output", "status", "no-trace", "wrong-steps"],
)
def test_gpu_check_notices_a_profiled_run_that_differs(tmp_path, script, complaint):
    assert_fails(check_with_wrapper(tmp_path, "driver-api", script), "driver-api", complaint)


@pytest.mark.parametrize(
    ("rows", "control"),
    [
        ("attach-in-launch", {"SIM_CUPTI_HALF_CALL": "none"}),
        ("first-launch", {"SIM_CUPTI_HALF_CALL": "none"}),
        ("*-1[23]", {"SIM_CUPTI_NESTED_DRIVER": 1}),
        ("*detach-[at]*", {"SIM_CUPTI_NAMES": "transient"}),
    ],
    ids=str,
)
def test_gpu_check_accepts_either_side_of_what_nvidia_leaves_open(tmp_path, rows, control):
    result = check_on_simulator(tmp_path, rows, **control)
    assert result.returncode == 0, result.stdout


JOB = '"$0.real" "$@"'
SABOTAGED_JOB = f'LD_PRELOAD="{BUILD}/gpu/libsaboteur.so:$LD_PRELOAD" {JOB}'
HARMS = [
    ("lookups", f"LD_PRELOAD= {JOB}", "is in libcuda.so.1, not libstepprof"),
    ("attach-in-launch", f"SIM_CUPTI_FAIL=cuptiActivityEnable {JOB}", "0 scale_input kernels"),
    ("capture-at-attach", f"SABOTAGE=capture {SABOTAGED_JOB}", "CUDA runtime error 901"),
    ("capture-at-stop", f"SABOTAGE=capture {SABOTAGED_JOB}", "CUDA runtime error 901"),
    ("sync-stream-12", f"{JOB} --wait=device", "expected 1"),
    ("sync-device-13", f"{JOB} --wait=stream", "expected 1"),
    ("sync-event-13", f"{JOB} --wait=stream", "expected 1"),
    ("slow-step", f"PROFILE_STEP_FIRST=2 {JOB} </dev/null", "stall was not caught"),
    ("hang", f"{JOB} </dev/null", "the hang was not caught"),
    ("counters", f"SIM_NVML_FAIL=nvmlInit_v2 {JOB}", "does not have a value at both ends"),
    ("counters", f"SIM_NVML_WATTS=200000 {JOB}", "Power (W), expected 2 to 3000"),
    ("allocations-13", f"PROFILE_STEP_COLLECT= {JOB}", "are not there once each"),
    ("fork-in-window", f"SABOTAGE=fork {SABOTAGED_JOB}", "output changed"),
    ("exit-window-open", f"SIM_CUPTI_FAIL=cuptiActivityFlushAll {JOB}", "kernels, expected"),
    ("_exit-window-open", SABOTAGED_JOB, "0 windows, expected 1"),
    ("own-cupti-mapped", f'LD_PRELOAD="$LD_PRELOAD:$PROFILE_STEP_CUPTI" {JOB}', "2 copies of"),
    ("own-cupti-throughout", f"SIM_CUPTI_DROP=50 {JOB}", "the job's own profiler got"),
    ("own-cupti-midway", f"SIM_CUPTI_FOREIGN=1 {JOB}", "CUPTI error 39"),
    ("detach-then-trace-13", f"SIM_CUPTI_NAMES=null {JOB}", "kernels with wrong names"),
    ("detach-busy-thread", f"sleep 3 | SIM_CUPTI_FAIL=cuptiFinalize {JOB}", "not finalised"),
]


@pytest.mark.parametrize(("row", "script", "complaint"), HARMS, ids=[row for row, *_ in HARMS])
def test_gpu_check_row_fails_when_its_assumption_does(tmp_path, row, script, complaint):
    assert_fails(check_with_wrapper(tmp_path, row, script), row, complaint)


FORGER = """
import gzip, json, os, pathlib

(path,) = pathlib.Path(os.environ["PROFILE_STEP_OUTPUT"]).glob("output/*/*.json.gz")
(ledger,) = path.parents[1].glob("*.jsonl")
trace = json.loads(gzip.decompress(path.read_bytes()))
lines = [json.loads(line) for line in ledger.read_text().splitlines()]
(window,) = (line for line in lines if line["type"] == "window")
events = sorted(trace["traceEvents"], key=lambda event: event.get("ts", 0))
kernels = [event for event in events if event.get("cat") == "kernel"]
calls = [event for event in events if "Launch" in event["name"]]
{forgery}
path.write_bytes(gzip.compress(json.dumps(trace).encode()))
ledger.write_text("".join(json.dumps(line) + "\\n" for line in lines))
"""
FORGERIES = [
    ("driver-api", "kernels[3]['args']['correlation'] = 0", "no call launched"),
    ("driver-api", "calls[3]['args']['kernel'] = 'k'", "31 cuLaunchKernel records from CUPTI"),
    ("static-cudart-12", "calls[3]['name'] = 'cuLaunchKernel'", "31 cudaLaunchKernel records"),
    ("static-cudart-13", "kernels[3]['args'] = kernels[2]['args']", "kernel 4 has the correlation"),
    ("cublas", "window['summary'].update(launches=33, launches_recorded=33)", "hooks saw 33"),
    ("own-cupti-throughout", "window['why'] = 'no reason'", "does not put the missing records"),
]


@pytest.mark.parametrize(("row", "forgery", "complaint"), FORGERIES)
def test_gpu_check_notices_wrong_records(tmp_path, row, forgery, complaint):
    forger = tmp_path / "forger.py"
    forger.write_text(FORGER.format(forgery=forgery))
    script = f'{JOB}; status=$?; LD_PRELOAD= "{sys.executable}" "{forger}" && exit $status'
    assert_fails(check_with_wrapper(tmp_path, row, script), row, complaint)


def swap_two(kernels):
    kernels[4]["ts"], kernels[5]["ts"] = kernels[5]["ts"], kernels[4]["ts"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (swap_two, "kernel 5 is 'relu_forward"),
        (lambda kernels: kernels[6].update(name="other"), "torch.profiler has 'other"),
        (lambda kernels: kernels[7]["args"].update(grid=[9, 9, 9]), "kernel 8 is"),
        (lambda kernels: kernels.pop(), "torch.profiler has 'nothing'"),
        (lambda kernels: kernels.append(kernels[-1]), "kernel 33 is 'nothing'"),
        (lambda kernels: kernels.clear(), "torch.profiler recorded no kernel"),
    ],
    ids=["order", "name", "grid", "fewer", "more", "none"],
)
def test_gpu_check_holds_the_pytorch_row_to_its_reference(tmp_path, change, complaint):
    """The C job stands in for PyTorch, and its own trace, changed, for torch.profiler's."""
    assert check_on_simulator(tmp_path, "static-cudart-13").returncode == 0
    (trace,) = tmp_path.glob("*/static-cudart-13/output/*/*.json.gz")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    kernels = sorted((e for e in events if e.get("cat") == "kernel"), key=lambda e: e["ts"])
    change(kernels)
    reference = tmp_path / "reference.json"
    reference.write_text(json.dumps({"traceEvents": kernels}))
    python = write_script(
        tmp_path / "python",
        f'[ "$3" != --reference ] || cp "{reference}" "$6"\n'
        f'exec "{SIM_KIT}/programs/train-cudart13" "$2"',
    )

    assert_fails(check_on_simulator(tmp_path, "pytorch", PYTHON=python), "pytorch", complaint)


def test_gpu_check_gives_no_cost_for_a_window_that_lost_records(tmp_path):
    result = check_on_simulator(tmp_path, "cost-window", SIM_CUPTI_DROP=5)
    assert_fails(result, "cost-window", "records lost")


def test_gpu_check_gives_no_cost_for_a_library_that_did_nothing(tmp_path):
    kit = shutil.copytree(SIM_KIT, tmp_path / "kit")
    (kit / "libstepprof.so").unlink()
    result = check_on_simulator(tmp_path / "results", "cost-watch", kit)
    assert_fails(result, "cost-watch", "counted no step")


@pytest.mark.parametrize(
    ("nsys", "said"),
    [
        (None, "skip  cost-nsys +there is no nsys"),
        ("echo no licence >&2; exit 3", r"skip  cost-nsys .* status 3 \(no licence\)"),
        ('shift 9; exec "$@"', "skip  cost-nsys +nsys wrote no report"),
        (
            'shift 8; touch "${1#*=}.nsys-rep"; shift; sleep 1; exec "$@"',
            r"pass  cost-nsys +simulated GPU, so NVTX only: .* start-up \+\d{3,}",
        ),
    ],
    ids=["absent", "failing", "idle", "slow-to-start"],
)
def test_gpu_check_says_what_became_of_a_peer(tmp_path, nsys, said):
    stand_in = write_script(tmp_path / "nsys", nsys) if nsys else tmp_path / "absent"
    options = ["--simulated", "--unconfined-nsys", "--only=cost-nsys", "--output", tmp_path]
    result = run(SIM_KIT / "gpu-check", *options, LD_LIBRARY_PATH=BUILD / "sim", NSYS=stand_in)
    assert re.search(said, result.stdout), result.stdout


def test_gpu_check_does_not_start_nsys_where_it_cannot_be_confined(tmp_path):
    write_script(tmp_path / "unshare", "exit 1")
    nsys = write_script(tmp_path / "nsys", f'touch "{tmp_path}/started"')
    path = f"{tmp_path}:{os.environ['PATH']}"
    result = check_on_simulator(tmp_path, "cost-nsys", NSYS=nsys, PATH=path)
    assert re.search("skip  cost-nsys +no network namespace .* --unconfined-nsys", result.stdout)
    assert not (tmp_path / "started").exists()


def test_gpu_check_does_not_pass_when_nothing_ran(tmp_path):
    assert check_on_simulator(tmp_path, "pytorch").returncode == 2


def test_gpu_check_does_not_take_the_simulator_for_a_gpu(tmp_path):
    result = run(SIM_KIT / "gpu-check", "--output", tmp_path, LD_LIBRARY_PATH=BUILD / "sim")
    assert result.returncode == 2
    assert "no GPU" in result.stdout
    assert "pass" not in result.stdout


def test_gpu_check_without_a_gpu_says_so(tmp_path):
    result = make("gpu-check", f"GPU_CHECK_ARGS=--output {tmp_path}", CUDA_VISIBLE_DEVICES="")
    assert result.returncode != 0
    assert "no GPU, so nothing was checked" in result.stdout
    assert "pass" not in result.stdout
