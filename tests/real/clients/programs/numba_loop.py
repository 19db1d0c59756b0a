"""Heat diffusion in Numba. Each kernel is compiled at its first launch, inside step 1."""

import own_count

# isort: split
import numpy as np
from numba import cuda


@cuda.jit
def add_source(field, source):
    i = cuda.grid(1)
    if i < field.size:
        field[i] += source[i]


@cuda.jit
def diffuse(out, field):
    i = cuda.grid(1)
    if 0 < i < field.size - 1:
        out[i] = (field[i - 1] + field[i] + field[i + 1]) / 3


@cuda.jit
def residual(total, field):
    i = cuda.grid(1)
    if i < field.size:
        cuda.atomic.add(total, 0, abs(field[i]))


def launch(kernel, *arguments):
    kernel[32, 32, stream](*arguments)
    own_count.launched(kernel.__name__)


stream = cuda.stream()
field, scratch, source = (cuda.to_device(np.zeros(1024, np.float32)) for _ in range(3))
total = cuda.to_device(np.zeros(1, np.float32))

for step in own_count.steps():
    source.copy_to_device(np.full(1024, step, np.float32), stream=stream)
    launch(add_source, field, source)
    launch(diffuse, scratch, field)
    launch(diffuse, field, scratch)
    launch(residual, total, field)
    total.copy_to_host(stream=stream)
    stream.synchronize()
