"""
Programs that were written without sight of the step detector, to score it on code that it was not
tuned on. Each records its own steps through programs/truth.py.
"""

from __future__ import annotations

from dataclasses import dataclass

from harness import Job
from parts import part

from .conftest import PROGRAMS, python_command

# Hugging Face's libraries would otherwise be free to ask its hub for files, and to report usage.
OFFLINE = {"HF_HUB_OFFLINE": 1, "HF_HUB_DISABLE_TELEMETRY": 1, "HF_HOME": "huggingface"}


@dataclass(frozen=True)
class Program:
    name: str
    phase: str
    steps: int
    eval_steps: int = 0
    build: str = "cuda13"
    parts: tuple[str, ...] = ()


TRANSFORMERS, LIGHTNING = ("transformers",), ("lightning",)
HELD_OUT = [
    Program("trainer_plain", "train", 20, parts=TRANSFORMERS),
    Program("trainer_accumulate", "train", 18, eval_steps=12, parts=TRANSFORMERS),
    Program("generate_greedy", "loop", 45, parts=TRANSFORMERS),
    Program("generate_sampling", "loop", 36, parts=TRANSFORMERS),
    Program("accelerate_loop", "train", 16, eval_steps=8, parts=TRANSFORMERS),
    Program("lightning_classifier", "train", 18, eval_steps=11, parts=LIGHTNING),
    Program("lightning_accumulate", "train", 16, parts=LIGHTNING),
    Program("lightning_gan", "train", 18, parts=LIGHTNING),
    Program("char_gpt", "train", 20, eval_steps=18),
    Program("shared_epoch", "train", 18, eval_steps=13, build="cuda12"),
    Program("lbfgs_poisson", "train", 16),
    Program("manual_update", "train", 24),
    Program("skipped_update", "train", 20),
    Program("ema_denoiser", "train", 24),
    Program("unrolled_rnn", "train", 20, build="cuda12"),
    Program("timed_benchmark", "train", 20),
    Program("quantised_scoring", "loop", 16),
    Program("autotuned_finetune", "train", 18, build="cuda12"),
    Program("loader_thread", "train", 20),
    Program("recomputed_activations", "train", 16),
    Program("graphed_callables", "train", 20),
    Program("batched_inference", "loop", 19, build="cuda12"),
]


def start_held_out(start, environments, program: Program, env=None, **options) -> Job:
    """As the `start_python` fixture, given the `start` and `environments` fixtures."""
    environment = environments(program.build)
    folders = [environment["PYTHONPATH"], *map(part, program.parts), PROGRAMS]
    variables = {
        **environment,
        **OFFLINE,
        "PYTHONPATH": ":".join(map(str, folders)),
        # With two, the Trainer would wrap its model in DataParallel.
        "SIM_DEVICES": 1,
        **(env or {}),
    }
    return start(python_command(f"held_out/{program.name}.py"), env=variables, **options)
