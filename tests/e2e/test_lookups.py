"""Our dlsym hook changes no answer but those for functions that we hook and the driver has."""

import pytest
from harness import LIBRARY, training
from hosts import HOSTS, ON_MOCK, ON_OLD_DRIVER, UNOPTIMISED, WINDOW

OTHER_NAMES = [
    "cudnnCreate",
    "curl_easy_init",
    "malloc",
    "cuserid",
    "cuCtxGetCurrent",
    "cuLaunchKernel_v9",
    "cuLaunchKerne",
    "cu",
    "c",
    "",
    "missing",
]

every_build = pytest.mark.parametrize("library", [LIBRARY, UNOPTIMISED], ids=["O2", "O0"])
armed_or_not = pytest.mark.parametrize("settings", [WINDOW, {}], ids=["armed", "unarmed"])


def look_up(run, driver, names, **options):
    """(caller, handle, name) to (owner, offset, errno, dlerror)."""
    rows = [
        line.split("\t")
        for line in run([HOSTS / "lookups", driver, *names], **options).stdout.splitlines()
    ]
    assert len(rows) == 10 * len(names)
    return {tuple(row[:3]): tuple(row[3:]) for row in rows}


@every_build
@armed_or_not
@pytest.mark.parametrize("driver", ["none", "local", "global"])
def test_other_names_get_the_same_pointer_errno_and_dlerror(run, driver, settings, library):
    expected = look_up(run, driver, OTHER_NAMES, env=ON_MOCK, preload=None)
    assert expected["plugin", "next", "cudnnCreate"][0] == "libneighbour.so"
    assert expected["plugin", "default", "cudnnCreate"][0] == "libplugin.so"
    assert look_up(run, driver, OTHER_NAMES, env=ON_MOCK, preload=library, **settings) == expected


@every_build
@armed_or_not
@pytest.mark.parametrize("driver", ["none", "local", "global"])
def test_a_function_that_the_driver_lacks_stays_absent(run, driver, settings, library):
    names = ["cuCtxSynchronize_v2", "cuLaunchKernelEx", "cuGetProcAddress_v2", "cuptiSubscribe_v2"]
    answers = look_up(run, driver, names, env=ON_OLD_DRIVER, preload=library, **settings)
    for (_, _, name), (owner, _, _, error) in answers.items():
        assert owner == "nothing"
        assert error.endswith(f"undefined symbol: {name}")


@every_build
def test_a_local_driver_is_hooked_through_its_handle_and_stays_local(run, library):
    answers = look_up(run, "local", ["cuLaunchKernel"], env=ON_MOCK, preload=library, **WINDOW)
    for caller in ("program", "plugin"):
        owner, _, _, error = answers[caller, "library", "cuLaunchKernel"]
        assert (owner, error) == (LIBRARY.name, "-")
        for handle in ("default", "program", "plugin"):
            assert answers[caller, handle, "cuLaunchKernel"][0] == "nothing"


@every_build
@armed_or_not
def test_a_library_linked_to_a_local_driver_can_be_unloaded_and_loaded_again(
    run, settings, library
):
    job = run([HOSTS / "reload"], env=ON_OLD_DRIVER, preload=library, **settings)
    assert job.stdout.split() == ["43", "43"]


@every_build
@pytest.mark.parametrize("order", ["{allocator} {ours}", "{ours} {allocator}"])
def test_an_allocator_may_call_dlsym_while_it_starts(run, order, library):
    preload = order.format(allocator=HOSTS / "liballocator.so", ours=library)
    job = run(training(6), preload=preload, RANGE="3:5")
    assert job.stdout == "the allocator started\n"
    assert set(job.trace.passes) == {3, 4}


@armed_or_not
def test_loaded_late_it_does_no_harm(run, settings):
    job = run(
        [HOSTS / "habits", "late-load"], preload=None, env={"LATE_LIBRARY": LIBRARY}, **settings
    )
    assert len(job.sim_log("kernel")) == 24
    assert (job.stderr, job.files) == ("", [])


def test_a_handle_that_is_handed_out_again_stands_for_its_new_kernel(run):
    job = run([HOSTS / "renamed"], env=ON_MOCK, RANGE="100:102", MARKER="kernel:first")
    assert [step["launches"] for step in job.steps] == [4] * 6
