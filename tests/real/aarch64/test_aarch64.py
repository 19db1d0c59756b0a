"""The aarch64 release, under qemu-user and on glibc 2.28."""

import re
import sys
import time

import pytest
from harness import script, training
from install.installed import assert_has_steps_10_to_12
from install.machine import need

from .conftest import COMPILER, SYSROOT, attempt, succeed

# End-to-end tests that start no program of this machine's, and need neither speed nor libstdc++.
END_TO_END = {
    "hooks": [
        "every_entry_arrives_intact_and_each_launch_counts_once",
        "every_entry_arrives_intact_in_every_state",
        "launches_count_once_when_only_a_counter_is_kept",
        "an_unknown_variant_passes_through",
        "unarmed_lookups_give_the_drivers_own_pointers",
        "with_another_cuda_shim_each_sees_every_call_once",
        "cuptis_own_driver_calls_are_not_counted",
    ],
    "lookups": [
        "other_names_get_the_same_pointer_errno_and_dlerror",
        "a_function_that_the_driver_lacks_stays_absent",
        "a_local_driver_is_hooked_through_its_handle_and_stays_local",
        "a_library_linked_to_a_local_driver_can_be_unloaded_and_loaded_again",
        "an_allocator_may_call_dlsym_while_it_starts",
        "loaded_late_it_does_no_harm",
    ],
    "host_safety": [
        "unarmed_it_changes_nothing_even_in_a_cuda_program",
        "signal_handlers_and_masks_are_unchanged_and_our_threads_take_no_signal",
        "the_host_may_close_every_descriptor",
        "forked_children_never_wait_for_us_nor_touch_our_files",
        "a_thread_with_the_smallest_stack_can_start_count_and_exit",
        "launches_of_threads_that_are_exiting_or_gone_still_count",
    ],
    "endings": [
        "every_way_to_exit_finishes_the_window",
        "a_vfork_childs_exit_leaves_its_parents_window_open",
    ],
    "recover": ["a_killed_window_becomes_a_trace_that_says_it_is_incomplete"],
    "windows": [
        "a_range_holds_exactly_its_steps",
        "the_last_step_is_whole_although_its_work_outlives_the_program",
        "a_graph_captured_earlier_is_traced_node_by_node",
        "several_devices_and_threads",
    ],
    "markers": [
        "auto_needs_no_setting_on_a_plain_solver",
        "auto_back_dates_the_steps_before_it_knew_the_loop",
    ],
    "timeline": [
        "nvtx_ranges_of_every_form_appear",
        "any_name_gives_valid_json_and_a_safe_terminal",
        "the_cupti_that_suits_the_driver_is_loaded",
    ],
    "nvtx_chain": ["both_get_every_call"],
    "sharing": [
        "captured_launches_never_count_however_the_capture_goes",
        "the_hosts_profile_and_ours_are_both_whole_if_they_take_turns",
    ],
    "bad_input": ["a_bad_setting_is_named_with_its_value_and_an_example"],
    "cli": ["bad_arguments_are_refused_with_their_cause"],
    "cli_plan": ["the_plan_is_what_a_job_leaves"],
}
PAUSE_MS = 50


@pytest.fixture
def emulate(emulated_build, run):
    """Runs the script host's command."""

    def run_emulated(command, before=(), env=None, **options):
        variables = {"LD_LIBRARY_PATH": emulated_build / "sim", **(env or {})}
        options.setdefault("preload", emulated_build / "libstepprof.so")
        return run([*before, emulated_build / "e2e/script", *command[1:]], env=variables, **options)

    return run_emulated


@pytest.mark.parametrize("topic", END_TO_END)
def test_the_end_to_end_tests_pass(emulated_build, tmp_path, topic):
    tests = [f"tests/e2e/test_{topic}.py::test_{name}" for name in END_TO_END[topic]]
    options = ["--quiet", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/tests"]
    report = succeed(
        sys.executable, "-m", "pytest", *options, *tests, STEPPROF_BUILD=emulated_build
    )
    assert re.fullmatch(r"\d+ passed in .*", report.splitlines()[-1]), report


def test_the_loader_is_that_of_glibc_2_28_for_aarch64(emulate):
    job = emulate(script("sync"), env={"QEMU_SET_ENV": "LD_SHOW_AUXV=1"})
    assert re.search(r"AT_PLATFORM: +aarch64", job.stdout)
    assert "version 2.28" in succeed(
        "qemu-aarch64", "-L", SYSROOT / "glibc", SYSROOT / "glibc/lib64/libc.so.6"
    )


@pytest.mark.parametrize("cpu", ["max", "cortex-a57"], ids=["with-lse-atomics", "without"])
def test_the_main_job_is_profiled(emulate, cpu):
    assert_has_steps_10_to_12(emulate(training(15), env={"QEMU_CPU": cpu}, RANGE="10:13"))


def test_the_command_profiles_the_main_job(emulate, emulated_build):
    command = [emulated_build / "stepprof", "run", "--range", "10:13", "--"]
    assert_has_steps_10_to_12(emulate(training(15), before=command, preload=None))


def test_the_cpus_counter_gives_the_steps_their_real_times(emulate):
    """Under auto, an idle launch reads only the counter, whose rate is nothing like x86's."""
    before = time.time_ns()
    job = emulate(script(f"repeat 12 {{ launch a launch b sleep {PAUSE_MS} }}"), WATCH=1)
    after = time.time_ns()
    starts = [step["start_ns"] for step in job.steps]
    assert len(starts) == 12
    assert before < starts[0] and starts[-1] < after
    assert all(b - a > 0.8 * PAUSE_MS * 1e6 for a, b in zip(starts, starts[1:]))


@pytest.mark.parametrize(
    ("compiler", "flag", "mark"),
    [
        (COMPILER, "-mbranch-protection=standard", "feature: BTI"),
        ("x86_64-linux-gnu-gcc", "-fcf-protection=full", "feature: IBT, SHSTK"),
    ],
    ids=["aarch64", "x86-64"],
)
@pytest.mark.usefixtures("cross_compiler")
def test_dlsym_keeps_the_librarys_branch_protection(tmp_path, compiler, flag, mark):
    need(compiler)
    succeed(compiler, flag, "-c", "shim/hooks/dlsym.S", "-o", tmp_path / "dlsym.o")
    assert mark in succeed("readelf", "--notes", tmp_path / "dlsym.o")


def test_a_release_for_small_pages_only_is_refused(cross_compiler, tmp_path):
    flags = ["-shared", "-nostdlib", "-Wl,-z,max-page-size=4096", "-x", "c", "/dev/null"]
    succeed(cross_compiler, *flags, "-o", tmp_path / "small.so")
    result = attempt("scripts/packaging/check-binaries", "2.28", tmp_path / "small.so")
    assert result.returncode == 1
    assert "would not load with 64 KB pages" in result.stdout
