"""Real Open MPI. It listens on every interface, so it runs where there is only loopback."""

import pytest
from harness import LIBRARY, TRAIN_LAUNCHES, Trace, training
from parts import part
from trace_readers import hta

# Ranks start in different seconds, and each under a shell of its own.
STAGGERED = ["sh", "-c", 'sleep "$OMPI_COMM_WORLD_RANK"; LD_PRELOAD=$0 "$@"; exit', LIBRARY]


@pytest.mark.parametrize("armed", ["launcher", "ranks"])
def test_four_ranks_share_a_folder_that_hta_loads(run, loopback_only, armed):
    mpirun = [part("openmpi") / "bin/mpirun", "--allow-run-as-root", "--host", "localhost:4"]
    rank = training(14) if armed == "launcher" else [*STAGGERED, *training(14)]
    job = run(
        [*loopback_only, *mpirun, "--map-by", ":oversubscribe", "-np", 4, *rank],
        preload=LIBRARY if armed == "launcher" else None,
        env={"HOME": "/nonexistent", "SIM_LOG": None},
        RANGE="10:13",
    )
    (folder,) = job.out.glob("*/train-10-12")
    assert len(job.files) == 8
    for rank in range(4):
        (trace,) = map(Trace, folder.glob(f"rank{rank}.*"))
        assert trace.document["distributedInfo"] == {"rank": rank, "world_size": 4}
        assert trace.passes == dict.fromkeys([10, 11, 12], TRAIN_LAUNCHES)
    found = hta(folder)
    assert sorted(row["rank"] for row in found["temporal"]) == [0, 1, 2, 3]
    assert found["steps"] == [10, 11, 12]
