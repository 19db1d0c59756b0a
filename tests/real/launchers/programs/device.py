"""Just enough of the driver API. A kernel's grid.x is the iteration that launched it."""

import ctypes
import functools
from pathlib import Path


@functools.cache
def open_device():
    cuda, context, module = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuModuleLoadData(ctypes.byref(module), b"image") == 0
    return cuda, context, module


def run(iteration, *kernels):
    cuda, context, module = open_device()
    assert cuda.cuCtxSetCurrent(context) == 0
    for name in kernels:
        kernel = ctypes.c_void_p()
        assert cuda.cuModuleGetFunction(ctypes.byref(kernel), module, name.encode()) == 0
        assert cuda.cuLaunchKernel(kernel, iteration, 1, 1, 1, 1, 1, 0, None, None, None) == 0
    assert cuda.cuCtxSynchronize() == 0


def has_cupti():
    return "libcupti" in Path("/proc/self/maps").read_text()
