"""Real Ray, configured only by its runtime environment, with actors on the simulated GPU."""

import json
import sys
import tempfile
from pathlib import Path

import pytest
from harness import LIBRARY, SIM, Trace, strict_json
from parts import part
from trace_readers import hta

PROGRAMS = Path(__file__).parent / "programs"
POLICY, GENERATION = "MegatronPolicyWorker", "VllmGenerationWorker"
ITERATION = "ray:*.get_logprobs,*.generate"
KERNELS = {
    POLICY: ["logprobs", *["forward", "backward", "adam"] * 2],
    GENERATION: ["prefill", "decode", "decode"],
}


class Cluster:
    """What a run of rl_loop.py left in Ray's logs."""

    def __init__(self, job):
        report = json.loads(job.stdout.splitlines()[-1])
        self.actors = report["actors"]
        (self.run,) = Path(report["logs"], "stepprof").iterdir()
        assert not job.out.exists()

    @property
    def partial_files(self):
        return list(self.run.rglob("*.partial"))

    def ledger(self, actor):
        (path,) = self.run.glob(f"*.{self.actors[actor]['pid']}.jsonl")
        return [strict_json(line) for line in path.read_bytes().splitlines()]

    @property
    def traces(self):
        assert not self.partial_files
        paths = self.run.glob("*/*/*")
        return {(p.parts[-3], p.parts[-2], p.name.partition(".")[0]): Trace(p) for p in paths}


@pytest.fixture
def rl_loop(run, loopback_only, tmp_path):
    # With this file, Ray does not ask cloud metadata services where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")

    def run_loop(ending, nodes=1, **settings):
        variables = {f"PROFILE_STEP_{name}": value for name, value in settings.items()}
        variables.update(LD_PRELOAD=str(LIBRARY), LD_LIBRARY_PATH=str(SIM))
        env = {
            "PYTHONPATH": f"{part('ray')}:{PROGRAMS}",
            "PYTHONDONTWRITEBYTECODE": 1,
            "HOME": tmp_path,
            "RAY_TMPDIR": temporary,
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
            "SIM_LOG": None,
            # As when Slurm has started the Ray node.
            "SLURM_PROCID": 7,
        }
        loop = [sys.executable, PROGRAMS / "rl_loop.py", ending, nodes, json.dumps(variables)]
        return Cluster(run([*loopback_only, *loop], preload=None, env=env, timeout=180))

    # Not tmp_path, which is too long for the names of Ray's sockets.
    with tempfile.TemporaryDirectory(prefix="ray") as temporary:
        yield run_loop


def assert_holds(trace, role, steps, complete=True):
    assert trace.document["stepprof"]["complete"] == complete
    found = [(k["args"]["step"], k["args"]["grid"][0], k["name"]) for k in trace.kernels]
    assert found == [(step, step, name) for step in steps for name in KERNELS[role]]


def test_two_nodes_give_the_chosen_workers_steps_though_they_are_killed(rl_loop):
    """Step 5 is the last, so only the worker's end closes that window."""
    cluster = rl_loop("kill", 2, RANGE="2,4:6", WORKERS="*policy*,*vllm*", MARKER=ITERATION)
    assert len({actor["node"] for actor in cluster.actors.values()}) == 2
    windows = {"loop-2-2": [2], "loop-4-5": [4, 5]}
    traces = cluster.traces
    assert set(traces) == {(r, w, f"rank{n}") for r in KERNELS for w in windows for n in (0, 1)}
    for (role, window, _), trace in traces.items():
        assert_holds(trace, role, windows[window])
    calls = [call["name"] for call in traces[POLICY, "loop-2-2", "rank1"].ranges]
    assert calls == [f"{POLICY}.get_logprobs", f"{POLICY}.train"]
    assert [row["rank"] for row in hta(cluster.run / POLICY / "loop-4-5")["temporal"]] == [0, 1]

    assert [name for name, actor in cluster.actors.items() if not actor["has_cupti"]] == [
        "reward-0-0"
    ]
    assert "does not select the actor RewardWorker" in cluster.ledger("reward-0-0")[-1]["why"]


@pytest.mark.parametrize("workers", ["megatron_policy_worker", "*policy*"])
def test_one_rank_of_one_role_is_whole_after_shutdown(rl_loop, workers):
    cluster = rl_loop("shutdown", RANGE="3:5", WORKERS=workers, RANKS="1", MARKER=ITERATION)
    assert list(cluster.traces) == [(POLICY, "loop-3-4", "rank1")]
    assert_holds(cluster.traces[POLICY, "loop-3-4", "rank1"], POLICY, [3, 4])
    assert [name for name, a in cluster.actors.items() if a["has_cupti"]] == ["lm_policy-0-1"]
    assert "does not select rank 0" in cluster.ledger("lm_policy-0-0")[-1]["why"]
    process = cluster.ledger("lm_policy-0-1")[0]
    assert (process["role"], process["actor"], process["rank"]) == (POLICY, "lm_policy-0-1", 1)


def test_a_window_that_is_still_open_at_shutdown_keeps_all_its_kernels(rl_loop, stepprof):
    """Workers run at a low priority, so on a busy machine Ray's SIGKILL can beat their exit."""
    cluster = rl_loop("shutdown", RANGE="4:6", WORKERS="*policy*", RANKS="1", MARKER=ITERATION)
    was_killed = bool(cluster.partial_files)
    if was_killed:
        stepprof("recover", cluster.run)
    ((place, trace),) = cluster.traces.items()
    assert place == (POLICY, "loop-4-5", "rank1")
    was_rebuilt = was_killed and "recovered" in trace.document["stepprof"]
    assert_holds(trace, POLICY, [4, 5], complete=not was_rebuilt)


def test_discrete_captures_one_method_from_entry_to_exit(rl_loop):
    cluster = rl_loop("kill", RANGE="3", RANKS="0", MARKER="ray:train", DISCRETE="1")
    ((place, trace),) = cluster.traces.items()
    assert place == (POLICY, "loop-3-3", "rank0")
    assert [(k["args"]["grid"][0], k["name"]) for k in trace.kernels] == [
        (3, name) for name in KERNELS[POLICY][1:]
    ]


def test_a_child_process_is_its_actors(rl_loop):
    """One child is given a copy of os.environ, and the other inherits."""
    cluster = rl_loop("engines", RANGE="3", WORKERS="*vllm*", MARKER="kernel:engine")
    assert set(cluster.traces) == {(GENERATION, "loop-3-3", f"rank{n}") for n in (0, 1)}
    for trace in cluster.traces.values():
        assert trace.passes == {3: 2}
