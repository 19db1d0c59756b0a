"""Every hooked call reaches the driver intact, counts once, and costs little outside a window."""

import json
import re
import subprocess

import pytest
from harness import LIBRARY, ROOT, script
from hosts import HOSTS, ON_MOCK, UNOPTIMISED

LOOKUPS = [
    "dlsym",
    "default",
    "linked-v1",
    "linked-v2",
    "v1",
    "v2",
    "v1-through-v2",
    "v2-through-v2",
    "unexported",
]
ROUTES = ["linked", *LOOKUPS]
COUNTING = {"WATCH": 1, "MARKER": "launch"}


def call_every_entry(run, *routes, env=None, **options):
    job = run([HOSTS / "every_entry", *routes], env={**ON_MOCK, **(env or {})}, **options)
    calls = [json.loads(line) for line in job.stdout.splitlines()]
    assert {"cuLaunchKernel_ptsz", "cuCtxSynchronize", "cuCtxSynchronize_v2"} <= {
        call["symbol"] for call in calls
    }
    return job, calls


def width_in_bits(parameter):
    kind = parameter.rsplit(maxsplit=1)[0].strip()
    narrow = {
        "unsigned char": 8,
        "unsigned short": 16,
        "unsigned": 32,
        "int": 32,
        "CUstreamCaptureMode": 32,
    }
    return 64 if "*" in parameter else narrow.get(kind, 64)


def arguments(call, side):
    parameters = [p for p in call["parameters"].strip("()").split(",") if p != "void"]
    assert len(parameters) <= len(call[side])
    return [word % 2 ** width_in_bits(p) for p, word in zip(parameters, call[side])]


def assert_intact(calls):
    for call in calls:
        assert (call["reached"], call["calls"]) == (call["symbol"], 1)
        assert arguments(call, "received") == arguments(call, "sent"), call["symbol"]
        assert call["result_kept"], call["symbol"]
        assert call["errno_kept"], call["symbol"]


def launches_in(calls):
    return sum(bool(re.match("cuLaunch|cuGraphLaunch", call["symbol"])) for call in calls)


def launches_counted(job):
    return sum(step["launches"] for step in job.steps)


@pytest.mark.parametrize("route", [*ROUTES, "dlsym unexported linked"])
def test_every_entry_arrives_intact_and_each_launch_counts_once(run, route):
    job, calls = call_every_entry(run, *route.split(), **COUNTING)
    assert_intact(calls)
    assert {call["owner"] for call in calls} == {LIBRARY.name}
    assert len(job.steps) == launches_counted(job) == launches_in(calls)


@pytest.mark.parametrize("library", [LIBRARY, UNOPTIMISED], ids=["O2", "O0"])
@pytest.mark.parametrize(
    "settings",
    [
        {"WATCH": 1, "MARKER": "sync"},
        {"WATCH": 1, "MARKER": "graph"},
        {"RANGE": "1:", "MARKER": "launch"},
        {"RANGE": "1:2"},
        {"SLOW": "2x"},
        {"SLOW": "1ms", "MARKER": "launch"},
        {"RANGE": "bad"},
        {},
    ],
    ids=str,
)
def test_every_entry_arrives_intact_in_every_state(run, settings, library):
    _, calls = call_every_entry(run, *ROUTES, preload=library, **settings)
    assert_intact(calls)


def test_launches_count_once_when_only_a_counter_is_kept(run):
    job, calls = call_every_entry(run, *ROUTES, WATCH=1, MARKER="sync")
    assert launches_counted(job) == launches_in(calls)


def test_an_unknown_variant_passes_through(run):
    _, calls = call_every_entry(run, "future", **COUNTING)
    assert {(call["owner"], call["reached"]) for call in calls} == {("libcuda.so.1", "future")}


def test_unarmed_lookups_give_the_drivers_own_pointers(run):
    _, calls = call_every_entry(run, *LOOKUPS)
    assert {call["owner"] for call in calls} == {"libcuda.so.1"}


@pytest.mark.parametrize("opens_driver", [None, 1], ids=["next", "handle"])
@pytest.mark.parametrize("route", ["linked", "default", "linked-v2"])
@pytest.mark.parametrize("order", ["{shim} {ours}", "{ours} {shim}"])
def test_with_another_cuda_shim_each_sees_every_call_once(run, order, route, opens_driver):
    preload = order.format(shim=HOSTS / "libcuda_shim.so", ours=LIBRARY)
    job, calls = call_every_entry(
        run, route, preload=preload, env={"SHIM_OPENS_DRIVER": opens_driver}, **COUNTING
    )
    assert_intact(calls)
    assert launches_counted(job) == launches_in(calls)
    assert f"saw {sum(call['symbol'] == 'cuLaunchKernel' for call in calls)} launches" in job.stderr


def test_the_exports_are_exactly_the_hooks(run):
    _, calls = call_every_entry(run, "linked")
    cupti = re.findall(r"X\((cupti\w+),", (ROOT / "shim/hooks/cupti_wrappers.c").read_text())
    others = [
        "cuGetProcAddress",
        "cuGetProcAddress_v2",
        "dlsym",
        "fork",
        "forkpty",
        "prctl",
        "_exit",
        "_Exit",
        "__asan_default_options",
        "InitializeInjectionNvtx2",
        "InitializeInjectionNvtxExtension",
    ]
    listing = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
    exports = {line.split()[-1] for line in listing.splitlines()}
    assert exports == {*(call["symbol"] for call in calls), *cupti, *others}


def test_only_libc_is_needed():
    listing = subprocess.check_output(["readelf", "-dV", LIBRARY], text=True)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", listing))
    # Before glibc 2.34 two of these were separate files of it. The third has Arm's stack guard.
    assert needed - {"libdl.so.2", "libpthread.so.0", "ld-linux-aarch64.so.1"} == {"libc.so.6"}
    assert "GLIBC_PRIVATE" not in listing


def measure_launches(run, **settings):
    words = run([HOSTS / "idle"], env=ON_MOCK, **settings).stdout.split()
    return dict(zip(words[::2], map(int, words[1::2])))


def test_unarmed_launches_cost_nothing(run):
    costs = measure_launches(run)
    assert {name for name, count in costs.items() if count} == {"launches"}


@pytest.mark.parametrize("marker", ["sync", "kernel:first", "graph", "nvtx:step"])
def test_idle_launches_cost_nothing_under_an_explicit_marker(run, marker):
    costs = measure_launches(run, RANGE="100000:100001", MARKER=marker)
    assert {name for name, count in costs.items() if count} == {"launches"}


def test_under_auto_only_a_rare_launch_pays_for_counting_the_steps_so_far(run):
    costs = measure_launches(run, RANGE="100000:100001")
    launches = costs.pop("launches")
    assert costs["driver_calls"] == 0
    assert max(costs.values()) < launches / 100, costs


def test_the_same_measurement_sees_the_cost_of_a_window(run):
    costs = measure_launches(run, RANGE="60:70", MARKER="sync")
    assert all(costs.values()), costs


def test_cuptis_own_driver_calls_are_not_counted(run):
    job = run(script("repeat 6 { repeat 100 { launch work } sync }"), RANGE="2:6", MARKER="sync")
    assert [step["launches"] for step in job.steps] == [100] * 6
    assert job.trace.passes == dict.fromkeys(range(2, 6), 100)
    assert len(job.trace.calls) >= 404
    assert not [call for call in job.trace.calls if "Mem" in call["name"]]
