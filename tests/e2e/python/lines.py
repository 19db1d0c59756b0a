"""
lines.py SCENE: makes CUDA calls between two kernels named `step`, and prints Python's own stack
for each as a line of JSON.
"""

import json
import os
import sys
import threading
import time

from joining import join_wholly

CALLS_MADE = {"pin": 2, "allocate": 3}


def call(word="kernel"):
    frame, stack = sys._getframe(), []
    status, here = os.system(word), frame.f_lineno
    assert status == 0
    while frame:
        stack.append([frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    stack[0][2] = here
    for _ in range(CALLS_MADE.get(word, 1)):
        sys.stdout.write(json.dumps(stack[::-1]) + "\n")


def define(source, file):
    names = {"call": call, "os": os}
    exec(compile(source, file, "exec"), names)
    return names


class Thing:
    def __init__(self):
        call()

    def __enter__(self):
        call()

    def __exit__(self, *exception):
        call()

    def __del__(self):
        call("allocate")

    @property
    def value(self):
        return call()


def generator():
    yield call()
    # A thread's first upload allocates too.
    yield call("upload" if threading.current_thread() is threading.main_thread() else "kernel")


async def coroutine():
    call("sync")


# Its line table has long steps, forwards and back, and long runs on one line.
FAR = "def 関数(x):\n call()\n" + "\n" * 700 + " max(x,\n" + "\n" * 300 + " call() or 0,\n key="
FAR += "lambda _: call() or 0)\n y = [" + "x + 1, " * 300 + "call()]\n call()"
far = define(FAR, "/home/josé/😀.py")["関数"]


def every_kind():
    with Thing():
        for _ in generator():
            yield [Thing().value for _ in range(2)]
    try:
        raise ValueError
    except ValueError:
        call("pin")
    finally:
        call()
    yield from coroutine().__await__()
    far(1)


def kinds():
    # Often enough for the interpreter to specialise each call.
    for _ in range(40):
        list(every_kind())
    # A free-threaded build gives each thread that is alive its own copy of the instructions.
    for _ in range(2):
        thread = threading.Thread(target=lambda: list(every_kind()))
        thread.start()
        thread.join()


def reused_addresses():
    """Each function is freed before the next is made, which differs in one thing only."""
    for turn in range(300):
        name, file, gap = turn // 3 % 2, (turn + 1) // 3 % 2, (turn + 2) // 3 % 2
        names = define(f"def f{name}():\n" + "\n" * gap + " call()", f"/made/{file:0400}.py")
        names[f"f{name}"]()
        names.clear()


def descend(depth):
    if depth == 0:
        return call()
    if depth % 3 == 0:
        return descend(depth - 1)
    return descend(depth - 1)


def depths():
    sys.setrecursionlimit(5000)
    for depth in (252, 253, 254, 255, 380, 381, 382, 2000, 3):
        descend(depth)


def chain(length):
    return chain(length - 1) if length else os.system("kernel")


def endless_stacks():
    call()
    for line in range(1400):
        names = {"chain": chain}
        exec(compile("\n" * line + "chain(200)", "/made.py", "exec"), names)
    call()


def endless_names():
    call()
    for number in range(9000):
        define("os.system('kernel')", f"/{number:01000}.py")
    call()


AUTOGRAD = """
def _make_grads():
    os.system("fill")

def backward(gradient=None, meanwhile=lambda: None):
    if gradient is None:
        _make_grads()
    meanwhile()
    os.system("on pt_autograd_0")
"""


def backward_passes():
    backward = define(AUTOGRAD, "/site-packages/torch/autograd/__init__.py")["backward"]
    backward()  # first
    backward()  # second
    os.system("forward")
    backward(gradient=1)

    def rival():
        thread = threading.Thread(target=backward)
        thread.start()
        join_wholly(thread)

    backward(meanwhile=rival)
    os.system("on helper")


def stall():
    list(every_kind())
    call("last_words")
    sys.stdout.flush()
    time.sleep(600)


def forks():
    for _ in range(20):
        call()
        sys.stdout.flush()
        if os.fork() == 0:
            os.system("kernel")  # CUDA refuses it
            os._exit(0)
        assert os.wait()[1] == 0


for word in ("upload", "step", "kernel", "step", "kernel"):
    os.system(word)
globals()[sys.argv[1]]()
os.system("step")
os.system("sync")
