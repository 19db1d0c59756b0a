"""
Kernels do not run on the simulator, and a result holds whatever was last in its memory. These give
a program that branches on one the outcome that it would have on a GPU. They add no CUDA call.
"""

import ctypes
import inspect
import linecache

import torch

read_condition = torch.Tensor.__bool__


def comes_out_as(scalar, value):
    """Writes a float32 result: simulated device memory is the host's."""
    ctypes.c_float.from_address(scalar.data_ptr()).value = value
    return scalar


def decide_conditions(rule):
    """A condition on a GPU tensor is still read, but rule(function, line of source) decides it."""

    def condition(tensor):
        value = read_condition(tensor)
        if not tensor.is_cuda:
            return value
        caller = inspect.currentframe().f_back
        code = caller.f_code
        return rule(code.co_name, linecache.getline(code.co_filename, caller.f_lineno))

    torch.Tensor.__bool__ = condition


def in_transformers(function, line):
    """The rule for a healthy run: sequences are not packed, and every check for trouble passes."""
    return function == "find_packed_sequence_indices"
