"""
threaded_stalls.py CASE MS: a loop whose step 40 stalls, in a way that needs more than one thread or
more than one kind of step. It goes on until there is a file `stop`. Tests find lines by their tags.
"""

import itertools
import os
import queue
import sys
import threading
import time
from os import system as cuda  # bridge.c makes it so

CASE, SECONDS = sys.argv[1], int(sys.argv[2]) / 1000
AT = 40
orders, done = queue.SimpleQueue(), queue.SimpleQueue()


def worker():
    while True:
        for kernel in orders.get():
            cuda(kernel)
        done.put(None)


def on_worker(*kernels):
    orders.put(kernels)
    done.get()


def after_a_worker(step):
    """As PyTorch's main thread makes no call for as long as a backward pass lasts."""
    if step == 1:
        cuda("fill")
    on_worker("embed", "matmul")
    if step == AT:
        time.sleep(SECONDS)  # after the worker
        cuda("fill")
    return 0.122 if step < AT else 0.005


def after_a_native_thread(step):
    cuda("embed")
    cuda("on matmul_backward")
    while step == AT:
        time.sleep(60)  # after the native thread
    return 0.005


def after_compiling(step):
    cuda("embed")
    if step < 12:
        cuda("eager_forward")
        cuda("eager_loss")
        cuda("eager_backward")
    else:
        cuda("fused_forward")  # before the stall
        if step == AT:
            time.sleep(SECONDS)
        cuda("fused_backward")
    return SECONDS / 10


threading.Thread(target=worker, daemon=True).start()
for step in itertools.count(1):
    time.sleep(globals()[CASE](step))
    if os.path.exists("stop"):
        break
