"""workers.py METHOD COUNT: a parent with no CUDA starts workers, and prints their pids."""

import multiprocessing
import os
import sys


def train():
    for kernel in ["step", "other"] * 8:
        assert os.system(kernel) == 0


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    workers = [context.Process(target=train) for _ in range(int(sys.argv[2]))]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0
        print(worker.pid)
