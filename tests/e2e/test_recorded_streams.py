"""Call streams of real programs, replayed. They are not part of the repository."""

import gzip
import subprocess
import sys
from collections import Counter

import pytest
from harness import BUILD, SIM, STREAMS

pytestmark = pytest.mark.skipif(not STREAMS.exists(), reason="the recorded streams are not here")


def rows_of(path):
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def has_five_steps(path):
    return gzip.decompress(path.read_bytes()).count(b"\nS\t") >= 5


JUDGED = [path for path in sorted(STREAMS.glob("recorded/*.gz")) if has_five_steps(path)]


def kernels_by_launch(path):
    """For each launch in order, the (name, grid) of each kernel that it ran."""
    rows = rows_of(path)
    names = {row[1]: row[2] for row in rows if row[0] == "K"}
    launches = []
    for row in rows:
        if row[0] not in "CG" or "Launch" not in row[4]:
            continue
        if row[0] == "C":
            launches.append([])
        if row[6] != "-" and (row[0] == "G" or "Graph" not in row[4]):
            launches[-1].append((names[row[6]], row[7]))
    return launches


def test_the_scorer_finds_no_wrong_count(tmp_path):
    (tmp_path / "build").symlink_to(BUILD)
    command = [sys.executable, STREAMS / "score.py", *JUDGED]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert len(JUDGED) == 18
    assert result.stdout.splitlines()[-1] == "18 exact, 0 counted, 0 wrong"


@pytest.mark.parametrize(("first", "end"), [(1, 2), (3, 5)])
@pytest.mark.parametrize("path", JUDGED, ids=lambda path: path.name.split(".")[0])
def test_a_range_holds_exactly_the_kernels_that_its_steps_launched(run, path, first, end):
    job = run([SIM / "replay", "--speed", "0", path], RANGE=f"{first}:{end}", env={"SIM_LOG": None})
    window = job.window
    launches = kernels_by_launch(path)
    steps = [s for s in job.steps if s["phase"] == window["phase"] and first <= s["step"] < end]
    assert len(steps) == end - first
    for step in steps:
        launched = launches[step["first_launch"] :][: step["launches"]]
        traced = Counter(
            (kernel["name"], ",".join(map(str, kernel["args"]["grid"])))
            for kernel in job.trace.kernels
            if kernel["args"]["step"] == step["step"]
        )
        assert traced == Counter(kernel for launch in launched for kernel in launch)
    assert list(job.trace.steps) == list(range(first, end))
    assert window["summary"]["launches_recorded"] == sum(step["launches"] for step in steps)
    assert window["complete"]
    assert job.trace.partial_overlaps() == []
