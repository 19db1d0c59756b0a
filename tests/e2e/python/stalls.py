"""
stalls.py STEPS [STEP FAULT MS]: a data-parallel training loop, with a fault in one step. Tests
find the lines that end in a tag. After the fault it goes slowly until there is a file `hurry`, so
that a capture can follow. With STEPS=0 it goes on until there is a file `stop`.
"""

import itertools
import os
import sys
import time
from os import system as cuda  # bridge.c makes it so

STEPS = int(sys.argv[1])
WHEN, FAULT, MS = sys.argv[2:] or (0, "", 0)
SECONDS = int(MS) / 1000
SYNCS = "NEVER_SYNC" not in os.environ


def sleep():
    time.sleep(SECONDS)  # sleep


def spin():
    end = time.thread_time() + SECONDS
    all(time.thread_time() < end for _ in itertools.count())  # spin


def long_kernel():
    cuda(f"long_{MS}000us")


def allocate():
    cuda("allocate")  # allocate


def wait():
    """On one line, and calling only C, so that its stack is the same at any moment."""
    # fmt: off
    while not os.access("go", os.F_OK): time.sleep(0.02)  # noqa: E701  # wait
    # fmt: on


def train(step):
    if SYNCS:
        cuda("upload")
    cuda("embed")
    cuda("matmul")
    cuda("loss")  # before the fault
    if step == int(WHEN):
        globals()[FAULT]()  # fault
    cuda("matmul_backward")  # after the fault
    cuda("ncclDevKernel_AllReduce_Sum_f32_RING_LL")  # collective
    cuda("sgd_update")
    if SYNCS:
        cuda("sync")  # sync


def main():
    for step in range(1, STEPS + 1) if STEPS else itertools.count(1):
        train(step)  # loop
        if not STEPS and os.path.exists("stop"):
            break
        if not STEPS or (0 < int(WHEN) <= step and not os.path.exists("hurry")):
            time.sleep(0.005)
    print("done")


main()
