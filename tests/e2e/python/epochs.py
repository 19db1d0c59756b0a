"""
epochs.py FOLDER KERNELS 0 EPOCHS STEPS: training.py with the least work, for as long as is wanted.
After a quarter of the epochs, and after all, it waits for a file called "early" or "late".
"""

import os
import sys
import time

from training import hooked, launch, pytorchs

EPOCHS, STEPS = map(int, sys.argv[4:])


@pytorchs("nn/modules/module.py")
def _call_impl():
    launch(0, 1)


@pytorchs("autograd/__init__.py")
def backward():
    launch(1, 1)


class Sgd:
    @hooked
    def step(self):
        launch(2, 1)


optimizer = Sgd()
for epoch in range(1, EPOCHS + 1):
    for _ in range(STEPS):
        _call_impl()
        backward()
        optimizer.step()
    assert os.system("on helper") == 0
    gate = {EPOCHS // 4: "early", EPOCHS: "late"}.get(epoch)
    if gate:
        print(gate, flush=True)
    while gate and not os.path.exists(gate):
        time.sleep(0.01)
