"""
ray_worker.py ORDER... --OPTION...: sets titles as a Ray worker does. An order is a title, or
`launch:NAME`, `setenv:NAME=VALUE`, or `child:CODE` to run Python.
"""

import ctypes
import os
import subprocess
import sys

PR_SET_NAME = 15
libc = ctypes.CDLL(None)

for order in sys.argv[1:]:
    verb, _, rest = order.partition(":")
    if verb == "launch":
        assert os.system(rest) == 0
    elif verb == "setenv":
        os.environ.update([rest.split("=")])
    elif verb == "child":
        subprocess.run([sys.executable, "-c", rest], check=True)
    elif verb == "ray":
        assert libc.prctl(PR_SET_NAME, order.encode(), 0, 0, 0) == 0
        with open("/proc/self/comm") as name:
            assert name.read() == f"{order[:15]}\n"
