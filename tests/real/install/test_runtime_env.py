"""The wheel's stepprof.runtime_env(), with Ray's own RuntimeEnv and real workers."""

import tempfile

from harness import SIM, training
from parts import part

from .installed import assert_has_steps_10_to_12

DRIVER = """
import os, subprocess, sys
import ray, stepprof
from ray.runtime_env import RuntimeEnv

simulator, *job = sys.argv[1:]
base = RuntimeEnv(env_vars={"LD_PRELOAD": "libm.so.6", "LD_LIBRARY_PATH": simulator})
before = base.serialize()
merged = stepprof.runtime_env(base, range="10:13", workers="*policy*", output="stepprof-out")
assert type(merged) is RuntimeEnv and base.serialize() == before

class Worker:
    def work(self):
        subprocess.run(job, check=True)
        return os.environ["LD_PRELOAD"]

class Policy(Worker): pass
class Reward(Worker): pass

ray.init(address="local", include_dashboard=False, _node_ip_address="127.0.0.1",
         resources={"TPU": 0}, num_cpus=2, object_store_memory=100_000_000, runtime_env=merged)
for role in (Policy, Reward):
    actor = ray.remote(role).remote()
    assert ray.get(actor.work.remote()) == stepprof.library_path() + ":libm.so.6"
ray.shutdown()
"""


def test_only_the_chosen_actors_job_is_profiled(machine, release, run, loopback_only):
    venv = machine.venv()
    machine.run(*machine.pip(venv), "install", release.wheel)
    # With this file, Ray does not ask cloud metadata services where it is.
    (machine.folder / "ray_bootstrap_config.yaml").write_text("{}")

    # Not the test's folder, which is too long for the names of Ray's sockets.
    with tempfile.TemporaryDirectory(prefix="ray") as temporary:
        env = {
            "PYTHONPATH": part("ray"),
            "HOME": machine.folder,
            "RAY_TMPDIR": temporary,
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
            "SIM_LOG": None,
        }
        driver = [venv / "bin/python", "-c", DRIVER, SIM, *training(15)]
        job = run([*loopback_only, *driver], preload=None, env=env, timeout=180)

    assert_has_steps_10_to_12(job)
    assert job.trace.path.parents[1].name == "Policy"
