"""Ranks, workers and the run's folder, under the variables and titles that launchers set."""

import re
import sys

import pytest
from harness import LIBRARY, TRAIN_LAUNCHES, script, training
from interpreters import BRIDGE, SCRIPTS

SESSION = "session_2026-01-02_03-04-05_678_9"
RAY_RUN = "ray-2026-01-02_03-04-05_678_9-01000000"
TORCHRUN = {"RANK": 9, "WORLD_SIZE": 16, "LOCAL_WORLD_SIZE": 8}
OPEN_MPI = {"OMPI_COMM_WORLD_RANK": 5, "OMPI_COMM_WORLD_SIZE": 8, "OMPI_COMM_WORLD_LOCAL_SIZE": 4}
SLURM = {"SLURM_PROCID": 3, "SLURM_NTASKS": 4, "SLURM_JOB_ID": 41, "SLURM_STEP_ID": 2}
A_DATE = r"\d{8}-\d{6}"


def has_loaded_cupti(job):
    return bool(job.sim_log("cupti"))


@pytest.mark.parametrize(
    ("env", "rank", "world_size", "folder"),
    [
        ({}, 0, None, A_DATE),
        (SLURM, 3, 4, "slurm-41.2"),
        ({**SLURM, **TORCHRUN, "TORCHELASTIC_RUN_ID": "job"}, 9, 16, "slurm-41.2"),
        ({**TORCHRUN, "TORCHELASTIC_RUN_ID": "../a job"}, 9, 16, r"torchrun-\.\._a_job"),
        ({**TORCHRUN, "WORLD_SIZE": 8, "TORCHELASTIC_RUN_ID": "job"}, 9, 8, A_DATE),
        ({**SLURM, **OPEN_MPI, "PMIX_NAMESPACE": "prterun-a-7@1"}, 5, 8, "mpi-prterun-a-7@1"),
        ({"PMI_RANK": 2, "PMI_SIZE": 6, "MPI_LOCALNRANKS": 6}, 2, 6, A_DATE),
        ({"PMIX_RANK": 4}, 4, None, A_DATE),
        ({"RANK": "first"}, 0, None, A_DATE),
    ],
)
def test_a_launcher_gives_the_rank_and_the_run(run, env, rank, world_size, folder):
    job = run(training(5), RANGE="3", env=env)
    (process,) = job.ledger("process")
    assert (process["rank"], process.get("world_size")) == (rank, world_size)
    assert job.trace.path.name.startswith(f"rank{rank}.")
    assert re.fullmatch(folder, str(job.trace.path.parents[1].relative_to(job.out)))
    assert "PROFILE_STEP_RUN" not in job.stderr


@pytest.mark.parametrize(
    "env",
    [
        {**TORCHRUN, "TORCHELASTIC_RUN_ID": "none"},
        {"PMI_RANK": 2, "PMI_SIZE": 6, "MPI_LOCALNRANKS": 3},
    ],
    ids=["torchrun", "mpich"],
)
def test_nodes_with_no_common_id_are_told_to_set_run(run, env):
    assert run(training(5), RANGE="3", env=env).stderr.count("Set PROFILE_STEP_RUN") == 1
    assert "PROFILE_STEP_RUN" not in run(training(5), RANGE="3", RUN="job", env=env).stderr


@pytest.mark.parametrize(
    ("ranks", "chosen"),
    [("all", [0, 7, 8, 15, 16]), ("0", [0]), ("0,8-15", [0, 8, 15]), (" 16 , 7 - 7,", [7, 16])],
)
@pytest.mark.parametrize("steps", ["1:2", "10"])
def test_only_the_chosen_ranks_load_cupti(run, ranks, chosen, steps):
    for rank in (0, 7, 8, 15, 16):
        job = run(training(11), RANGE=steps, RANKS=ranks, env={"RANK": rank})
        assert has_loaded_cupti(job) == (rank in chosen)
        if rank in chosen:
            assert job.window["complete"]
            assert list(job.trace.passes.values()) == [TRAIN_LAUNCHES]
        else:
            assert (job.stderr, len(job.files)) == ("", 1)
            assert job.ledger("end")[0]["why"].endswith(f"does not select rank {rank}")


@pytest.mark.parametrize(("ranks", "chosen"), [("0", False), ("3", True)])
def test_the_rank_may_be_set_after_the_first_upload(run, ranks, chosen):
    program = script("upload sleep 100 setenv RANK=3 repeat 3 { launch a sync }")
    job = run(program, RANGE="1:3", MARKER="sync", RANKS=ranks)
    assert has_loaded_cupti(job) == chosen
    assert [trace.passes for trace in job.traces.values()] == [{1: 1, 2: 1}] * chosen


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("RANKS", "first", "whole number"),
        ("RANKS", "8-2", "upwards"),
        ("RANKS", "0:8", "FIRST-LAST"),
        ("RANKS", "0 1", "commas"),
        ("RANKS", "-1", "negative"),
        ("WORKERS", ",", "no pattern"),
        ("WORKERS", "[policy, vllm]", "only * and ?"),
        ("MARKER", "ray:", "ray:GLOB"),
    ],
)
def test_a_bad_value_is_named(run, setting, value, cause):
    job = run(training(5), RANGE="3", **{setting: value})
    (message,) = job.messages
    assert message.startswith(f"PROFILE_STEP_{setting}={value} is not valid")
    assert cause in message
    assert not job.files


@pytest.mark.parametrize(("workers", "chosen"), [("*/script *", True), ("*train.py*", False)])
def test_outside_ray_workers_go_by_the_command(run, workers, chosen):
    job = run(training(5), RANGE="3", WORKERS=workers)
    assert (bool(job.traces), has_loaded_cupti(job)) == (chosen, chosen)


@pytest.mark.parametrize("choice", [{"RANKS": 1}, {"WORKERS": "*policy*"}], ids=["rank", "worker"])
@pytest.mark.parametrize("steps", ["4", "9"])
def test_a_process_that_never_launches_is_still_left_out(run, choice, steps):
    program = script("repeat 4 { mark step upload }")
    job = run(program, RANGE=steps, MARKER="nvtx:step", **choice)
    assert (job.traces, job.stderr) == ({}, "")
    assert "does not select" in job.ledger("end")[0]["why"]


def calls(actor, *methods):
    """Each method launches a kernel of its own name."""
    role = actor.rpartition(":")[2]
    orders = ["ray::IDLE", f"ray::{actor}.__init__", "setenv:RANK=1", f"ray::{role}"]
    for method in methods:
        orders += [f"ray::{role}.{method}", f"launch:{method}", f"ray::{role}"]
    return orders


@pytest.fixture
def worker(run, tmp_path):
    def run_worker(orders, **settings):
        options = [f"--temp-dir={tmp_path}", f"--session-name={SESSION}", "--node-manager-port=1"]
        job = run(
            [sys.executable, SCRIPTS / "ray_worker.py", *orders, *options],
            preload=f"{LIBRARY} {BRIDGE}",
            env={"RAY_RAYLET_PID": 1, "RAY_JOB_ID": "01000000", **SLURM},
            **settings,
        )
        if "OUTPUT" not in settings:
            assert not job.out.exists()
            job.out = tmp_path / SESSION / "logs/stepprof"
        return job

    return run_worker


def kernels(trace):
    return [kernel["name"] for kernel in trace.kernels]


@pytest.mark.parametrize("marker", ["Policy.prepare", "*.prepare", "prepare", "Other.x, prepare"])
def test_a_method_starts_each_step_and_calls_are_ranges(worker, marker):
    job = worker(calls("Policy", *["prepare", "train"] * 5), RANGE="3", MARKER=f"ray:{marker}")
    assert job.trace.path.relative_to(job.out).parts[:3] == (RAY_RUN, "Policy", "loop-3-3")
    assert job.trace.path.name.startswith("rank1.")
    assert kernels(job.trace) == ["prepare", "train"]
    assert [call["name"] for call in job.trace.ranges] == ["Policy.prepare", "Policy.train"]
    for call, launch in zip(job.trace.ranges, job.trace.slices("cuda_runtime")[1::2]):
        assert call["ts"] <= launch["ts"] <= call["ts"] + call["dur"]


def test_overlapping_calls_each_start_a_step(worker):
    overlap = ["ray::Engine.generate", "launch:a"] * 3 + ["ray::Engine"] * 3
    job = worker(calls("Engine") + overlap * 2, WATCH=1, MARKER="ray:generate")
    assert [line["launches"] for line in job.steps] == [1] * 6


def test_a_class_may_have_colons_as_ray_serves_do(worker):
    role = "ServeReplica:default:Engine"
    call = [f"ray::{role}.handle_request", "launch:a", f"ray::{role}"]
    orders = [f"ray::replica:{role}.__init__", f"ray::{role}", *call * 3]
    job = worker(orders, RANGE="3", MARKER="ray:*Engine*")
    assert [line["launches"] for line in job.steps] == [0, 1, 1, 1]
    assert [call["name"] for call in job.trace.ranges] == [f"{role}.handle_request"]


def test_methods_can_name_phases(worker):
    orders = calls("Policy", "train", "train", "validate", "train", "validate")
    job = worker(orders, RANGE="train=3,eval=1", MARKER="train=ray:train;eval=ray:validate")
    assert {name: kernels(trace) for name, trace in job.traces.items()} == {
        "train-3-3": ["train"],
        "eval-1-1": ["validate"],
    }


def test_a_marker_that_never_matches_lists_the_calls(worker):
    job = worker(calls("Policy", "train"), RANGE="1", MARKER="ray:fit")
    assert re.search(r"Names seen: .*Policy\.train", job.stderr)


@pytest.mark.parametrize(
    ("workers", "actor", "chosen"),
    [
        ("*policy*,*vllm*", "lm_policy-0-0:MegatronPolicyWorker", True),
        ("*policy*,*vllm*", "vllm_policy-0-0:VllmGenerationWorker", True),
        ("*policy*", "vllm_policy-0-0:VllmGenerationWorker", False),
        ("*policy*", "policy_3:Worker", True),
        ("megatron_policy_worker", "MegatronPolicyWorker", True),
        ("dtensor_policy_worker", "DTensorPolicyWorkerV2", False),
        ("*_0:1", "abcWorkerDict_0:1:WorkerDict", True),
        ("*_0:1", "abcWorkerDict_0:2:WorkerDict", False),
        ("*python*", "Reward", False),
    ],
)
def test_workers_picks_actors(worker, workers, actor, chosen):
    job = worker(calls(actor, "train", "train"), RANGE="1", MARKER="ray:train", WORKERS=workers)
    assert (bool(job.traces), has_loaded_cupti(job)) == (chosen, chosen)
    assert ("does not select the actor" in job.ledger("end")[0]["why"]) != chosen


def test_an_unselected_actor_without_cuda_writes_no_trace(worker):
    orders = [order for order in calls("Judge", "train", "train") if "launch" not in order]
    job = worker(orders, RANGE="1", MARKER="ray:train", WORKERS="*policy*")
    assert (job.traces, job.stderr) == ({}, "")


def test_a_worker_that_uses_no_cuda_leaves_nothing(worker):
    job = worker(calls("Buffer"), RANGE="1")
    assert (job.files, job.stderr) == ([], "")


def test_a_child_takes_its_actors_name_and_folder(worker):
    child = "child:import os; os.system('engine')"
    job = worker([*calls("llm-0:Server"), child], RANGE="1", MARKER="launch", WORKERS="llm-0")
    (process,) = job.ledger("process")
    assert (process["role"], process["actor"], process["rank"]) == ("Server", "llm-0", 1)
    assert process["pid"] != job.process.pid
    assert job.trace.path.relative_to(job.out).parts[:2] == (RAY_RUN, "Server")


def test_output_and_run_override_rays_and_a_role_stays_inside_them(worker, tmp_path):
    out = tmp_path / "mine"
    job = worker(calls("up/x", "train"), RANGE="1", MARKER="launch", OUTPUT=out, RUN="job")
    assert job.trace.path.relative_to(out).parts[:3] == ("job", "up_x", "loop-1-1")
