"""
One thread is peeked at by another: see bridge.c. Prints, as JSON, what the scene has seen. A stack
is [function, file, line] for each frame, innermost first.
"""

import _thread
import contextlib
import json
import os
import queue
import runpy
import sys
import tempfile
import threading
import time

from joining import join_wholly

PEEKS = tempfile.TemporaryFile()  # noqa: SIM115
os.environ["PEEKS"] = str(PEEKS.fileno())
MOST_SIGHTS = 64


def peeks(command="peek"):
    PEEKS.seek(0)
    PEEKS.truncate()
    assert os.system(command) == 0
    PEEKS.seek(0)
    lines = PEEKS.read().decode().splitlines()
    stacks = [[frame.split("|") for frame in line.split(";")[:-1]] for line in lines]
    return [[[name, file, int(line)] for name, file, line in stack] for stack in stacks]


def start(work, *arguments):
    """Returns once the new thread is the one that is watched."""
    is_watched = threading.Event()

    def watched():
        assert os.system("watch") == 0
        is_watched.set()
        work(*arguments)

    thread = threading.Thread(target=watched, daemon=True)
    thread.start()
    is_watched.wait()
    return thread


def true_stack(thread_id):
    frame, stack = sys._current_frames()[thread_id], []
    while frame:
        stack.append([frame.f_code.co_name, frame.f_code.co_filename[-1023:], frame.f_lineno])
        frame = frame.f_back
    half = MOST_SIGHTS // 2
    return stack if len(stack) <= MOST_SIGHTS else stack[:half] + stack[-half:]


# A thread that waits, in each kind of frame.

arrived, released = queue.SimpleQueue(), queue.SimpleQueue()


def wait():
    # One line, so that the stack is the same from the moment of arrival.
    arrived.put(True), released.get()


class Thing:
    def __init__(self):
        wait()

    @property
    def value(self):
        return wait()


def generator():
    yield wait()


async def coroutine():
    wait()


def descend(depth):
    return descend(depth - 1) if depth else wait()


def every_kind():
    yield Thing().value
    yield from generator()
    sorted([1], key=lambda _: wait())
    yield from coroutine().__await__()
    for path in ("/home/josé/😀.py", "/long" * 300):
        exec(compile("\n" * 300 + "def 関数(): wait()\n関数()", path, "exec"), {"wait": wait})
    with open("module.py", "w") as module:
        module.write("x = 1\n" * 200 + "wait()")
    # From 3.11 runpy is frozen: its code lies in the interpreter's own file.
    runpy.run_path("module.py", {"wait": wait})
    for depth in (55, 56, 57, 58, 700):
        descend(depth)


def waiting():
    def work():
        # Often enough for the interpreter to specialise each call.
        for _ in range(20):
            list(every_kind())
        arrived.put(False)

    thread, pairs = start(work), []
    while arrived.get():
        pairs.append([peeks()[0], true_stack(thread.ident)])
        released.put(None)
    return pairs


def bare_generator():
    """C runs it with no Python frame outside it, which is also how a torn reading looks."""

    def outermost():
        assert os.system("watch") == 0
        yield wait()

    thread_id = _thread.start_new_thread(next, (outermost(),))
    arrived.get()
    pair = [peeks()[0], true_stack(thread_id)]
    released.put(None)
    return pair


# Threads that run. A comment names what its line calls.

is_over = []


def left(number):
    return number + 1


def right(number):
    return number - 1


def numbers():
    for number in range(3):
        yield left(number)  # calls left


def recurse(depth):
    if depth:
        return recurse(depth - 1)  # calls recurse
    return right(depth)  # calls right


def churn(rounds):
    while rounds and not is_over:
        left(rounds)  # calls left
        right(rounds)  # calls right
        recurse(rounds % 20)  # calls recurse
        for _ in numbers():  # calls numbers
            pass
        sorted((1, 2), key=right)  # calls right
        rounds -= 1


@contextlib.contextmanager
def meanwhile(thread):
    yield
    is_over.append(True)
    thread.join()


def running():
    is_running = threading.Event()

    def work():
        is_running.set(), churn(-1)  # calls churn set

    with meanwhile(start(work)):
        is_running.wait()
        while not any(frame[0] == "churn" for frame in peeks()[0]):
            time.sleep(0.001)
        return [stack for _ in range(4) for stack in peeks("peek often")]


def exiting():
    exits, stacks = [], []

    def work():
        while not is_over:
            exits.append(start(churn, 5000).join())

    thread = threading.Thread(target=work)
    thread.start()
    with meanwhile(thread):
        while len(exits) < 10 or sum(map(bool, stacks)) < 200:
            stacks += peeks("peek often")
    return stacks


def replaced():
    """New threads take the place in memory of the one that was watched."""
    stacks = []
    for _ in range(20):
        join_wholly(start(int))
        thread = threading.Thread(target=wait)
        thread.start()
        arrived.get()
        stacks += peeks()
        released.put(None)
        thread.join()
    return stacks


def forged():
    start(wait)
    arrived.get()
    return peeks("peek at garbage")


def ending():
    start(churn, -1)
    return os.system("peek to the end")


print(json.dumps(globals()[sys.argv[1]]()))
