"""Trains a small classifier in tinygrad. With the argument `jit`, steps become CUDA graphs."""

import sys

import own_count

# isort: split
from tinygrad import Context, GlobalCounters, Tensor, TinyJit, nn

BATCH, FEATURES, CLASSES = 8, 16, 4

hidden, head = nn.Linear(FEATURES, 32), nn.Linear(32, CLASSES)
weights = nn.state.get_parameters([hidden, head])
optimizer = nn.optim.SGD(weights, lr=0.1, momentum=0.9)
Tensor.realize(*weights, *nn.state.get_parameters(optimizer))


def train(inputs, labels):
    optimizer.zero_grad()
    loss = head(hidden(inputs).relu()).sparse_categorical_crossentropy(labels).backward()
    return loss.realize(*optimizer.schedule_step())


if sys.argv[1:] == ["jit"]:
    train = TinyJit(train)

with Context(TRAINING=1):
    for step in own_count.steps():
        inputs = Tensor([[float(step)] * FEATURES] * BATCH).realize()
        labels = Tensor([step % CLASSES] * BATCH).realize()
        GlobalCounters.reset()
        train(inputs, labels).item()
        own_count.this_step["launches"] = GlobalCounters.kernel_count
