"""A solver through cuda-bindings, with each kind of launch and a captured graph."""

import own_count
from bindings_driver import Kernel, call, driver, library_kernel, open_device


def capture(kernels):
    stream = call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
    mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
    call(driver.cuStreamBeginCapture, stream, mode)
    for kernel in kernels:
        kernel.launch(1, stream)
    return call(driver.cuGraphInstantiate, call(driver.cuStreamEndCapture, stream), 0)


open_device()
advect, project = Kernel("advect"), Kernel("project")
diffuse = Kernel("diffuse", library_kernel)
graph = capture([Kernel("smooth"), Kernel("restrict")])
field = call(driver.cuMemAlloc, 256)

for step in own_count.steps():
    call(driver.cuMemcpyHtoD, field, bytes(256), 256)
    advect.launch(step)
    diffuse.launch_configured(step)
    project.launch_cooperative(step)
    call(driver.cuGraphLaunch, graph, 0)
    own_count.launched("smooth", "restrict")
    call(driver.cuCtxSynchronize)
