"""Runs launch-loop with each stage of a step under 30 Python frames that end in PyTorch's."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable

DEPTH = 30
MODULE = ("_call_impl", "torch/nn/modules/module.py")
# In the order of launch_loop.c's stages.
FUNCTIONS = [
    MODULE,
    MODULE,
    ("backward", "torch/autograd/__init__.py"),
    ("wrapper", "torch/optim/optimizer.py"),
]
loop = ctypes.CDLL(sys.argv[1])


def pytorch_frame(name: str, file: str) -> Callable[[object, int], None]:
    def function(*args: object) -> None:
        loop.launch_stage(args[1])

    function.__code__ = function.__code__.replace(co_name=name, co_filename=file)
    return function


embed, forward, backward, update = (pytorch_frame(*function) for function in FUNCTIONS)


def step(depth: int = DEPTH) -> None:
    if depth > 2:
        step(depth - 1)
        return
    embed(loop, 0)
    forward(loop, 1)
    backward(loop, 2)
    update(loop, 3)
    loop.end_step()


loop.measure(ctypes.CFUNCTYPE(None)(step), (ctypes.c_int * 5)(*map(int, sys.argv[3:])))
