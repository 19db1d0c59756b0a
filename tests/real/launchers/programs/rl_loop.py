"""
rl_loop.py ENDING NODES SETTINGS: five iterations of reinforcement learning on Ray, with actors
named as NeMo-RL's are. SETTINGS, in JSON, become the job's env_vars. Prints a report in JSON.

Ray's defaults reach out to other hosts, so this refuses any network but loopback.
"""

import json
import os
import socket
import subprocess
import sys
import time

import device
import ray
from ray.cluster_utils import Cluster

ITERATIONS = 5
ENGINE = "import device\nfor step in range(1, 6): device.run(step, 'engine', 'sample')"


class Worker:
    def __init__(self, rank):
        # As frameworks do it: after the process has started.
        os.environ.update(RANK=str(rank), WORLD_SIZE="2")
        device.run(999, "load_weights")

    def describe(self):
        node = ray.get_runtime_context().get_node_id()
        return {"pid": os.getpid(), "has_cupti": device.has_cupti(), "node": node}


@ray.remote
class MegatronPolicyWorker(Worker):
    def get_logprobs(self, iteration):
        device.run(iteration, "logprobs")

    def train(self, iteration):
        for _ in range(2):
            device.run(iteration, "forward", "backward", "adam")


@ray.remote
class VllmGenerationWorker(Worker):
    async def generate(self, iteration):
        device.run(iteration, "prefill", "decode", "decode")

    def start_engine(self, copies_environment):
        variables = {"env": dict(os.environ)} if copies_environment else {}
        subprocess.run([sys.executable, "-c", ENGINE], check=True, **variables)


@ray.remote
class RewardWorker(Worker):
    def score(self, iteration):
        device.run(iteration, "reward")


def add_node():
    """By Ray's test cluster: `ray start` joins no node while Ray is kept to loopback."""
    cluster = Cluster()
    cluster.head_node = ray._private.worker.global_worker.node
    cluster.add_node(node_ip_address="127.0.0.1", resources={"TPU": 0, "node1": 8})


def has_ended(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def main(ending, nodes, settings):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    cluster = ray.init(
        address="local",
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        resources={"TPU": 0, "node0": 8},
        num_cpus=1,
        object_store_memory=100_000_000,
        runtime_env={"env_vars": settings},
    )
    if nodes == 2:
        add_node()

    def group(kind, name, size):
        return {
            f"{name}-0-{rank}": kind.options(
                name=f"{name}-0-{rank}", num_cpus=0, resources={f"node{rank % nodes}": 1}
            ).remote(rank)
            for rank in range(size)
        }

    policy = group(MegatronPolicyWorker, "lm_policy", 2)
    generation = group(VllmGenerationWorker, "vllm_policy", 2)
    reward = group(RewardWorker, "reward", 1)
    for iteration in range(1, ITERATIONS + 1):
        ray.get([actor.generate.remote(iteration) for actor in generation.values()])
        ray.get([actor.score.remote(iteration) for actor in reward.values()])
        ray.get([actor.get_logprobs.remote(iteration) for actor in policy.values()])
        ray.get([actor.train.remote(iteration) for actor in policy.values()])
    # As a job that saves a checkpoint does, it outlasts the writing of windows that have closed.
    time.sleep(2)
    if ending == "engines":
        ray.get([actor.start_engine.remote(i) for i, actor in enumerate(generation.values())])

    actors = {**policy, **generation, **reward}
    report = {name: ray.get(actor.describe.remote()) for name, actor in actors.items()}
    logs = f"{cluster.address_info['session_dir']}/logs"
    print(json.dumps({"logs": logs, "actors": report}), flush=True)
    if ending == "kill":
        for actor in actors.values():
            ray.kill(actor)
    else:
        ray.shutdown()
    # This is the first process of its namespace, and takes the rest with it.
    while not all(has_ended(actor["pid"]) for actor in report.values()):
        time.sleep(0.1)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3]))
