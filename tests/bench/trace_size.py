"""The size of a trace on disk, for call streams that are replayed on the simulated GPU."""

from __future__ import annotations

import gzip
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from figures import Figure, Plan
from replays import OWN_STREAMS, ROOT, contents, replay

# Those of real jobs are not part of the repository.
RECORDED = ROOT.parent / "shared/streams/recorded"
QUICK_STREAMS = 3
# A replay mostly sleeps.
AT_ONCE = 4
MOST_BYTES = 40


@dataclass(frozen=True)
class Size:
    stream: Path
    bytes: int
    events: int

    @property
    def per_event(self) -> float:
        return self.bytes / self.events


def size_of(build: Path, stream: Path) -> Size:
    with tempfile.TemporaryDirectory() as scratch:
        trace = replay(
            build, stream, Path(scratch), PROFILE_STEP_RANGE="1:", PROFILE_STEP_MARKER="sync"
        ).trace
        found = contents(trace)
        if found.kernels == 0:
            sys.exit(f"the trace of {stream.name} has no kernel")
        return Size(stream, trace.stat().st_size, found.events)


def ten_times(stream: Path, folder: Path) -> Path:
    """Its calls ten times over, each pass at the recorded pace."""
    rows = [row.split("\t") for row in gzip.decompress(stream.read_bytes()).decode().splitlines()]
    calls = [row for row in rows if row[0] in ("C", "G")]
    length = max(int(row[1]) for row in calls if row[0] == "C")
    longer = folder / "longer.tsv"
    with open(longer, "w") as file:
        file.writelines("\t".join(row) + "\n" for row in rows if row[0] == "K")
        for turn in range(10):
            for kind, time, *rest in calls:
                later = time if time == "-" else str(int(time) + turn * length)
                file.write("\t".join([kind, later, *rest]) + "\n")
    return longer


def measure(plan: Plan) -> Iterator[Figure]:
    streams = [] if plan.quick else sorted(RECORDED.glob("*.tsv.gz"))
    source = "recorded streams"
    if not streams:
        streams = sorted(OWN_STREAMS.glob("*.tsv.gz"))[: QUICK_STREAMS if plan.quick else None]
        source = "streams in tests/streams, in place of recorded ones"
    with ThreadPoolExecutor(AT_ONCE) as pool:
        sizes = list(pool.map(lambda stream: size_of(plan.build, stream), streams))
    worst = max(sizes, key=lambda size: size.per_event)
    with tempfile.TemporaryDirectory() as scratch:
        tenfold = (
            None if plan.quick else size_of(plan.build, ten_times(worst.stream, Path(scratch)))
        )
    yield Figure(
        f"Per event, the worst of {len(sizes)} {source}: {worst.stream.name.split('.')[0]}",
        worst.per_event,
        "bytes",
        tenfold.per_event if tenfold else None,
        at_most=MOST_BYTES,
    )
    overall = sum(size.bytes for size in sizes) / sum(size.events for size in sizes)
    yield Figure("Per event, all of them together", overall, "bytes")
