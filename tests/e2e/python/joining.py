import os
import time


def join_wholly(thread):
    """join() returns before the thread has freed its state or run its native destructors."""
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0.001)
