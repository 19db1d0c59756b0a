"""Real PyTorch on the simulated GPU: a trace holds the steps that the program itself counts."""

import pytest
from harness import Trace
from trace_readers import hta

from .evidence import assert_holds_steps, finish, gpu_work, kineto_events, true_steps

STEPS = range(10, 13)
BOTH, NEWEST = ("cuda12", "cuda13"), ("cuda13",)
# Each run imports PyTorch, so the older build runs only enough to reach every simulated library.
PROGRAMS = [
    ("plain.py", "train", BOTH),
    ("accum_foreach_adamw.py", "train", NEWEST),
    ("accum_fused_adamw.py", "train", NEWEST),
    ("accum_single_sgd.py", "train", NEWEST),
    ("amp_clip.py", "train", NEWEST),
    ("amp_clip_overflow.py", "train", BOTH),
    ("eval_periodic.py", "train", NEWEST),
    ("gan.py", "train", NEWEST),
    ("generate.py", "loop", NEWEST),
    ("graph_replay.py", "train", BOTH),
    ("log_every_5.py", "train", NEWEST),
    ("variable_length.py", "train", NEWEST),
    # Not forked: there torch.profiler goes on calling CUPTI, which the simulated one forbids.
    ("loader_workers.py spawn", "train", NEWEST),
]


def summarise(events):
    shared = ("grid", "block", "registers per thread", "shared memory", "bytes", "device", "stream")
    return [
        (event["cat"], event["name"], *map(event["args"].get, shared)) for event in gpu_work(events)
    ]


@pytest.mark.parametrize(
    ("program", "phase", "build"),
    [(program, phase, build) for program, phase, builds in PROGRAMS for build in builds],
)
def test_trace_agrees_with_the_program_and_with_torch_profiler(start_python, program, phase):
    job = start_python(*program.split(), RANGE="10:13")
    oracle = start_python(*program.split(), preload=None, env={"TORCH_PROFILER": f"{phase}:10:13"})
    truth = true_steps(finish(job), phase)

    assert list(job.traces) == [f"{phase}-10-12"]
    assert_holds_steps(job.trace, truth, STEPS)
    counted = {line["step"]: line for line in job.steps if line["phase"] == phase}
    for step in range(1, STEPS.stop):
        assert counted[step]["first_launch"] == truth[step].first_launch
    for step in STEPS:
        assert counted[step]["launches"] == truth[step].launches
    assert summarise(job.trace.events) == summarise(kineto_events(finish(oracle), 10))


@pytest.mark.parametrize("build", NEWEST)
def test_first_steps_and_a_skipped_update(start_python):
    job = finish(start_python("amp_clip_overflow.py", RANGE="1:4,11"))
    truth = true_steps(job, "train")
    assert truth[11].launches < truth[10].launches
    assert_holds_steps(job.traces["train-1-3"], truth, range(1, 4))
    assert_holds_steps(job.traces["train-11-11"], truth, range(11, 12))


@pytest.mark.parametrize("build", NEWEST)
def test_evaluation_has_its_own_count(start_python):
    job = finish(start_python("eval_periodic.py", RANGE="train=10:13,eval=9:11"))
    assert_holds_steps(job.traces["train-10-12"], true_steps(job, "train"), STEPS)
    assert_holds_steps(job.traces["eval-9-10"], true_steps(job, "eval"), range(9, 11))


@pytest.mark.parametrize("build", NEWEST)
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_loader_workers_leave_nothing(start_python, method):
    """Workers start before the window, during it and after it."""
    job = finish(start_python("loader_workers.py", method, RANGE="5:8"))
    assert_holds_steps(job.trace, true_steps(job, "train"), range(5, 8))
    assert [line["pid"] for line in job.ledger("process")] == [job.process.pid]
    assert len(job.files) == 2


def test_torchrun_gives_a_trace_for_each_rank(start_python, loopback_only):
    """torchrun listens on every interface and looks up the host's name."""
    torchrun = (
        "-m torch.distributed.run --nproc-per-node 4 --master-addr 127.0.0.1 --master-port 29500"
    )
    job = start_python(
        *torchrun.split(),
        "data_parallel.py",
        within=loopback_only,
        env={"GLOO_SOCKET_IFNAME": "lo"},
        SIM_DEVICES=4,
        RANGE="10:13",
    )
    finish(job)

    assert sorted(line["rank"] for line in job.ledger("process")) == [0, 1, 2, 3]
    (folder,) = job.out.glob("*/train-10-12")
    assert len(job.files) == 8
    assert sorted(row["rank"] for row in hta(folder)["temporal"]) == [0, 1, 2, 3]
    for rank in range(4):
        (trace,) = map(Trace, folder.glob(f"rank{rank}.*"))
        assert trace.document["distributedInfo"]["rank"] == rank
        assert {kernel["args"]["device"] for kernel in trace.kernels} == {rank}
        assert_holds_steps(trace, true_steps(job, "train", rank), STEPS)
