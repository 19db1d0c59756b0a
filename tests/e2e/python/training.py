"""
training.py FOLDER KERNELS [ROWS]: trains on a stand-in for a PyTorch installed in FOLDER, and
prints each step's phase and first launch. With KERNELS=1, only its frames tell one launch from
another. A step begins with an inner loop of ROWS turns.
"""

import _imp
import os
import sys
import threading

FOLDER, KERNELS = sys.argv[1], int(sys.argv[2])
ROWS = int(sys.argv[3]) if sys.argv[3:] else 0
launched = 0


def launch(first, count):
    global launched  # noqa: PLW0603
    for kernel in range(first, first + count):
        assert os.system(f"kernel{kernel % KERNELS}") == 0
        launched += 1


def pytorchs(file):
    def move(function):
        # As the importer does for a moved file; CPython 3.7 has no code.replace().
        _imp._fix_co_filename(function.__code__, f"{FOLDER}/torch/{file}")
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
        for _ in range(ROWS):
            launch(90, 3)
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


if __name__ == "__main__":
    # As under a launcher, a configuration library and a framework, and then some.
    thread = threading.Thread(target=beneath, args=[200])
    thread.start()
    thread.join()
