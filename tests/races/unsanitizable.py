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
    (
        BOTH,
        "it bounds memory, which a sanitizer multiplies, or needs a flood to outrun the writer",
        ["test_bounds.py", "test_recover.py::test_memory_stays_flat"],
    ),
    (
        ["tsan"],
        "TSan's own thread, or the file that it writes as it starts, spoils the scene",
        [
            "test_host_quirks.py::test_*pthread_exit_in_main",
            "test_host_quirks.py::test_a_worker_that_has_inherited_a_name",
            "test_host_quirks.py::test_our_threads_take_over_neither",
            "test_files.py::test_nor_does_a_message_to_a_stderr_that_is_at_the_limit",
        ],
    ),
    (
        ["tsan"],
        "TSan supports little but exec in the child of a process with threads",
        ["test_interleavings.py::test_a_child_forked_while_cupti_is_sought"],
    ),
    (
        ["tsan"],
        "exit removes TSan's own fork handlers, which is fatal with nothing preloaded",
        ["test_host_quirks.py::test_a_thread_may_be_inside_fork"],
    ),
    (
        ["tsan"],
        "it needs a flood to outrun the writer, and TSan makes each launch too slow",
        ["test_windows.py::test_records_that_outrun_the_writer"],
    ),
    (
        ["tsan"],
        "it spends long in code that has one thread at a time",
        [
            "test_recover_damage.py::test_a_cut_anywhere",
            "test_recorded_streams.py::test_the_scorer",
            "test_sim_replay.py::test_replay_plays_every_stream",
        ],
    ),
]
