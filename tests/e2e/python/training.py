"""
training.py FOLDER KERNELS: trains on a stand-in for a PyTorch installed in FOLDER, and prints each
step's phase and first launch. With KERNELS=1, only its frames tell one launch from another.
"""

import os
import sys
import threading

FOLDER, KERNELS = sys.argv[1], int(sys.argv[2])
launched = 0


def launch(first, count):
    global launched  # noqa: PLW0603
    for kernel in range(first, first + count):
        assert os.system(f"kernel{kernel % KERNELS}") == 0
        launched += 1


def pytorchs(file):
    def move(function):
        function.__code__ = function.__code__.replace(co_filename=f"{FOLDER}/torch/{file}")
        return function

    return move


@pytorchs("nn/modules/module.py")
def _call_impl():
    launch(0, 30)


@pytorchs("autograd/__init__.py")
def backward():
    launch(30, 40)


def hooked(step):
    @pytorchs("optim/optimizer.py")
    def wrapper(*args):
        return step(*args)

    return wrapper


class Lion:
    @hooked
    def step(self):
        # The kernels that a forward pass begins with.
        launch(0, 12)


def main():
    optimizer = Lion()
    launch(80, 7)
    for step in range(1, 31):
        print("train", launched)
        for _ in range(3):
            assert os.system("upload") == 0
            _call_impl()
            backward()
        optimizer.step()
        launch(70, 2 * (step % 4 == 0))
        for _ in range(3 * (step % 10 == 0)):
            print("eval", launched)
            assert os.system("upload") == 0
            _call_impl()


def beneath(frames):
    return beneath(frames - 1) if frames else main()


# As under a launcher, a configuration library and a framework, and then some.
thread = threading.Thread(target=beneath, args=[200])
thread.start()
thread.join()
