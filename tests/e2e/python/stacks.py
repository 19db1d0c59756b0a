"""In each kind of frame, prints the stack that the library reads, then Python's own."""

import os
import sys
import threading


def show():
    os.system("stack")
    frame, texts = sys._getframe(), []
    while frame:
        texts += [frame.f_code.co_name, frame.f_code.co_filename]
        frame = frame.f_back
    print("".join("".join(f"{ord(c)} " for c in text) + ";" for text in texts), flush=True)


class Thing:
    def __init__(self):
        show()

    def __getitem__(self, index):
        show()

    @property
    def value(self):
        return show()


def generator():
    yield show()


async def coroutine():
    show()


def every_kind():
    thing = Thing()
    for _ in generator():
        yield thing[0], thing.value
    sorted([1], key=lambda _: show())
    yield from coroutine().__await__()
    foreign["関数"]()


foreign = {"show": show}
exec(compile("def 関数(): show()", "/home/josé/😀.py", "exec"), foreign)
# Often enough for the interpreter to specialise each call.
for _ in range(80):
    list(every_kind())
thread = threading.Thread(target=show)
thread.start()
thread.join()
