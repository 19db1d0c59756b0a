"""Triton kernels through Triton's own compiler and launcher, with no PyTorch."""

import ctypes

import own_count

# isort: split
import triton
import triton.language as tl

SIZE = 1024
cuda = ctypes.CDLL("libcuda.so.1")


class Tensor:
    """All that Triton asks of an argument."""

    dtype = tl.float32

    def __init__(self):
        self.address = ctypes.c_void_p()
        assert cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(4 * SIZE)) == 0

    def data_ptr(self):
        return self.address.value

    def upload(self, data):
        assert cuda.cuMemcpyHtoD_v2(self.address, data, ctypes.c_size_t(len(data))) == 0


@triton.jit
def scale(out, x, factor, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at) * factor)


@triton.jit
def softmax(out, x, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + at)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0))


def launch(kernel, *arguments, block):
    own_count.launched(kernel[(SIZE // block,)](*arguments, BLOCK=block).name)


triton.runtime.driver.active.set_current_device(0)
x, y = Tensor(), Tensor()

for _ in own_count.steps():
    x.upload(bytes(4 * SIZE))
    launch(scale, y, x, 0.5, block=128)
    launch(softmax, x, y, block=128)
    launch(scale, y, x, 2.0, block=256)
    assert cuda.cuCtxSynchronize() == 0
