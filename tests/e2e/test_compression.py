"""How hard a trace is packed."""

import gzip
import random

from harness import script


def test_long_names_that_recur_are_packed_harder_than_by_zlibs_fastest_level(run):
    draw = random.Random(0)
    words = [draw.randbytes(10).hex() for _ in range(40)]
    names = ["k_" + "_".join(draw.choices(words, k=40)) for _ in range(12)]
    step = " ".join(f"launch {name}" for name in draw.choices(names, k=200))
    trace = run(script(f"repeat 20 {{ {step} sync }}"), RANGE="1:", MARKER="sync").trace
    assert len(trace.kernels) == 4000
    assert trace.path.stat().st_size < 0.9 * len(gzip.compress(trace.text, compresslevel=1))
