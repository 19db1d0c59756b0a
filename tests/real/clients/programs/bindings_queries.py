"""Checks, through cuda-bindings, those answers of the simulated driver that no loop relies on."""

from bindings_driver import call, driver, library_kernel, module_function, open_device

Pointer, Result = driver.CUpointer_attribute, driver.CUresult


def check_context():
    stack = driver.CUlimit.CU_LIMIT_STACK_SIZE
    assert call(driver.cuCtxGetLimit, stack) == 1024
    call(driver.cuCtxSetLimit, stack, 4096)
    assert call(driver.cuCtxGetLimit, stack) == 4096
    second = call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, 1))
    call(driver.cuCtxPushCurrent, second)
    assert call(driver.cuCtxGetLimit, stack) == 1024
    stream = call(driver.cuStreamCreate, 0)
    call(driver.cuCtxPopCurrent)
    assert int(call(driver.cuStreamGetDevice, stream)) == 1


def check_functions():
    threads = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
    assert call(driver.cuKernelGetAttribute, threads, library_kernel("k"), 0) == 1024
    best = driver.cuOccupancyMaxPotentialBlockSize(module_function("f"), 0, 0, 256)
    assert best == (Result.CUDA_SUCCESS, 8 * 108, 256)


def check_pointers():
    base = int(call(driver.cuMemAlloc, 1000))
    _, found, size = driver.cuMemGetAddressRange(base + 999)
    assert (int(found), size) == (base, 1000)
    assert driver.cuMemGetAddressRange(base + 1000)[0] == Result.CUDA_ERROR_NOT_FOUND

    wanted = [Pointer.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, Pointer.CU_POINTER_ATTRIBUTE_RANGE_SIZE]
    assert call(driver.cuPointerGetAttributes, 2, wanted, base + 1) == [2, 1000]
    assert call(driver.cuPointerGetAttributes, 2, wanted, base + 1000) == [0, 0]

    pinned = call(driver.cuMemHostAlloc, 64, driver.CU_MEMHOSTALLOC_DEVICEMAP)
    assert int(call(driver.cuMemHostGetDevicePointer, pinned, 0)) == pinned
    assert driver.cuMemHostGetDevicePointer(base, 0)[0] == Result.CUDA_ERROR_INVALID_VALUE


def kernel_node(name, grid):
    node = driver.CUDA_KERNEL_NODE_PARAMS()
    node.func = module_function(name)
    node.gridDimX, node.gridDimY, node.gridDimZ = grid, 1, 1
    node.blockDimX, node.blockDimY, node.blockDimZ = 32, 1, 1
    return node


def launch_updated_graphs():
    graph, other = call(driver.cuGraphCreate, 0), call(driver.cuGraphCreate, 0)
    node = call(driver.cuGraphAddKernelNode, graph, None, 0, kernel_node("before", 1))
    stranger = call(driver.cuGraphAddKernelNode, other, None, 0, kernel_node("stranger", 1))
    executable = call(driver.cuGraphInstantiate, graph, 0)
    call(driver.cuGraphLaunch, executable, 0)
    call(driver.cuGraphExecKernelNodeSetParams, executable, node, kernel_node("after", 2))
    refusal = driver.cuGraphExecKernelNodeSetParams(executable, stranger, kernel_node("wrong", 3))
    assert refusal == (Result.CUDA_ERROR_INVALID_VALUE,)
    call(driver.cuGraphLaunch, executable, 0)
    call(driver.cuGraphLaunch, call(driver.cuGraphInstantiate, graph, 0), 0)


open_device()
check_context()
check_functions()
check_pointers()
launch_updated_graphs()
