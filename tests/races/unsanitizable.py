"""The tests that can mean nothing under a sanitizer, by globs on the start of file::name."""

BOTH = ("asan", "tsan")

LEFT_OUT = [
    (BOTH, "it measures memory and time, to which the sanitizer adds", ["test_bounds.py"]),
    (
        BOTH,
        "it tests the build, or builds on the library without a sanitizer",
        [
            "test_setup.py",
            "test_cli.py::test_the_builds_libdir_is_relative_too",
            "test_simulator.py::test_a_program_from_nvcc_runs",
        ],
    ),
    (
        BOTH,
        "it lists what a binary needs or exports, to which the sanitizer adds",
        [
            "test_cli.py::test_the_command_needs_only_libc",
            "test_hooks.py::test_only_libc_is_needed",
        ],
    ),
    (
        BOTH,
        "it counts allocations and locks, by replacing the functions that the sanitizer replaces",
        [
            "test_hooks.py::test_*_launches_cost_nothing",
            "test_hooks.py::test_under_auto_only_a_rare_launch_pays",
            "test_hooks.py::test_the_same_measurement_sees_the_cost",
        ],
    ),
    (
        BOTH,
        "it brings another allocator or sanitizer",
        [
            "test_lookups.py::test_an_allocator_may_call_dlsym",
            "test_cli_run.py::test_an_asan_job_starts",
            "test_surroundings.py::test_real_allocators",
            "test_surroundings.py::test_an_asan_host_starts",
        ],
    ),
    (
        BOTH,
        "a sanitizer needs a larger stack",
        ["test_host_safety.py::test_a_thread_with_the_smallest_stack"],
    ),
    (
        BOTH,
        "it forbids system calls that the sanitizer needs",
        ["test_host_quirks.py::test_the_trace_is_whole*sandboxed"],
    ),
    (
        BOTH,
        "it loads the library late or a second time, and a sanitizer cannot be loaded so",
        [
            "test_host_quirks.py::test_the_trace_is_whole*second-namespace",
            "test_surroundings.py::test_a_value_of_a_megabyte",
        ],
    ),
    (
        BOTH,
        "a sanitizer refuses RTLD_DEEPBIND",
        ["test_simulator.py::test_nvidias_parser_reads_the_records"],
    ),
    (
        BOTH,
        "it raises SIGSEGV on purpose, which the sanitizer takes",
        [
            "test_cli_doctor.py::test_a_broken_driver*Segmentation fault",
            "test_endings.py::test_a_fatal_signal_kills*11",
        ],
    ),
    (
        BOTH,
        "it lists the environment, which holds the sanitizer's options",
        ["test_cli_env.py::test_srun_carries_commas*inherited2"],
    ),
]
