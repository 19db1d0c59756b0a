"""Added to each launch outside a window, on all threads together. Null driver, no GPU."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from figures import Figure, Plan
from launch_runs import ALREADY_OVER, FAR_AHEAD, Loop, Setup, added, added_instructions

SYNC = Setup(steps=FAR_AHEAD, marker="sync")
KERNEL = Setup(steps=FAR_AHEAD, marker="kernel:embedding*")
AUTO = Setup(steps=FAR_AHEAD, marker="auto")
SLOW = replace(AUTO, slow="1min")
OVER = replace(AUTO, steps=ALREADY_OVER)
USUAL = Loop()
REPEATS = 5

# The label, the loop, the settings and the most instructions.
CASES = [
    ("Unarmed", USUAL, Setup(), 0),
    ("`MARKER=sync`", USUAL, SYNC, 40),
    ("`MARKER=kernel:`", USUAL, KERNEL, 40),
    ("`auto`", USUAL, AUTO, 100),
    ("`SLOW` with `auto`", USUAL, SLOW, 200),
    ("After the last window", USUAL, OVER, 10),
]
VARIANTS = [
    ("Unarmed, through a linked symbol", Loop("symbol"), Setup(), None),
    ("`auto`, through `cuLaunchKernelEx`", Loop("ex"), AUTO, 100),
    ("`auto`, a quarter of the kernels from cuBLAS", Loop(has_products=True), AUTO, 100),
    ("`auto`, steps of 100 launches", Loop(launches=100, steps=1000), AUTO, 100),
    ("`auto` under 30 Python frames", Loop("python"), AUTO, 100),
]


def tenfold(loop: Loop) -> Loop:
    return replace(loop, launches=loop.launches * 10, steps=40, warm_steps=60)


def nanoseconds(plan: Plan, loop: Loop, setup: Setup) -> float:
    return added(plan.build, loop, setup, REPEATS, "cpu_ns") / loop.timed_launches


def measure(plan: Plan) -> Iterator[Figure]:
    for label, loop, setup, most in CASES:
        count = added_instructions(plan.build, loop, setup)
        larger = None if plan.quick else added_instructions(plan.build, tenfold(loop), setup)
        yield Figure(label, count, "instructions", larger, at_most=most, at_any_size=True)
    if plan.quick:
        return
    for label, loop, setup, limit in VARIANTS:
        yield Figure(
            label, added_instructions(plan.build, loop, setup), "instructions", at_most=limit
        )
    for label, loop, setup, _ in CASES[1:5]:
        alone = nanoseconds(plan, loop, setup)
        crowded = replace(loop, threads=8)
        yield Figure(
            f"{label}, CPU time with 8 threads",
            nanoseconds(plan, crowded, setup),
            "ns",
            nanoseconds(plan, tenfold(crowded), setup),
            peer="one thread",
            peer_value=alone,
            at_most=2 * alone,
        )
