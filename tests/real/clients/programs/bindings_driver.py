"""A thin layer over cuda-bindings. Kernels are empty PTX, and step N's have a grid of N."""

import own_count
from cuda.bindings import driver

PTX_HEADER = ".version 7.0\n.target sm_80\n.address_size 64\n"


def call(function, *arguments):
    status, *results = function(*arguments)
    assert status == driver.CUresult.CUDA_SUCCESS, (function.__name__, status)
    return results[0] if results else None


def open_device():
    call(driver.cuInit, 0)
    device = call(driver.cuDeviceGet, 0)
    call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, device))


def image(name):
    return f"{PTX_HEADER}.visible .entry {name}() {{ ret; }}\n\0".encode()


def module_function(name):
    module = call(driver.cuModuleLoadData, image(name))
    return call(driver.cuModuleGetFunction, module, name.encode())


def library_kernel(name):
    library = call(driver.cuLibraryLoadData, image(name), [], [], 0, [], [], 0)
    return call(driver.cuLibraryGetKernel, library, name.encode())


class Kernel:
    def __init__(self, name, load=module_function):
        self.name, self.handle = name, load(name)

    def launch(self, grid, stream=0):
        call(driver.cuLaunchKernel, self.handle, grid, 1, 1, 32, 1, 1, 0, stream, 0, 0)
        own_count.launched(self.name)

    def launch_cooperative(self, grid):
        call(driver.cuLaunchCooperativeKernel, self.handle, grid, 1, 1, 32, 1, 1, 0, 0, 0)
        own_count.launched(self.name)

    def launch_configured(self, grid):
        config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = grid, 1, 1
        config.blockDimX, config.blockDimY, config.blockDimZ = 32, 1, 1
        call(driver.cuLaunchKernelEx, config, self.handle, 0, 0)
        own_count.launched(self.name)
