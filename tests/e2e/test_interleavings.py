"""Rare orders of events between threads, each forced; see races/interleavings.c."""

import sys

import pytest
from harness import BUILD, LIBRARY
from hosts import WINDOW, WINDOW_KERNELS

RACES = BUILD / "races"

DAEMON_AT_EXIT = """
import ctypes, sys, threading

host = ctypes.CDLL(None)
host.prepare()

def descend(depth):
    return descend(depth - 1) if depth else host.launch_until_exit()

threading.Thread(target=descend, args=(300,), daemon=True).start()
host.await_hold()
"""


def test_a_launch_that_straddles_a_sync_costs_no_step(run):
    job = run([RACES / "interleavings", "launch-across-sync"], MARKER="sync", WATCH=1)
    assert [step["launches"] for step in job.steps] == [3] * 8


@pytest.mark.parametrize("call", ["fork", "forkpty"])
def test_a_child_forked_while_cupti_is_sought_can_load_libraries(run, call):
    job = run([RACES / "interleavings", f"{call}-beside-loader"], **WINDOW)
    assert job.trace.passes == WINDOW_KERNELS


@pytest.mark.parametrize(
    "settings",
    [{"WATCH": 1}, {"MARKER": "launch", "RANGE": "1:99"}],
    ids=["for a site", "for a call's stack"],
)
def test_python_may_free_a_daemon_threads_frames_while_they_are_read(run, settings):
    job = run(
        [sys.executable, "-c", DAEMON_AT_EXIT],
        preload=f"{LIBRARY} {RACES / 'liboutlive_python.so'}",
        env={"PYTHONMALLOC": "malloc_debug"},  # it overwrites what it frees
        **settings,
    )
    assert job.stdout == "the launch returned\n"
