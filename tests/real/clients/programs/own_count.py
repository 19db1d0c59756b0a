"""What each client's program says about itself. Import it first: it also forbids sockets."""

import json
import os
import sys
import time


def refuse_network(event, _arguments):
    # An exception could be swallowed by a library that tries the network and carries on.
    if event.startswith(("socket.", "urllib.")) and event != "socket.gethostname":
        print(f"the client used the network: {event}", file=sys.stderr, flush=True)
        os._exit(3)


sys.addaudithook(refuse_network)

this_step = {"launches": 0, "kernels": []}


def launched(*kernels):
    """One launch, of a kernel or of a graph of several."""
    this_step["launches"] += 1
    this_step["kernels"] += kernels


def steps():
    """Yields step numbers from 1. Marks each in the simulator's log and reports it on stdout."""
    for step in range(1, int(os.environ["STEPS"]) + 1):
        time.sleep(int(os.environ["PAUSE_NS"]) / 1e9)
        with open(os.environ["SIM_LOG"], "a") as log:
            log.write(f"step\t{step}\t-\n")
        this_step.update(launches=0, kernels=[], start_ns=time.time_ns())
        yield step
        print(json.dumps({**this_step, "end_ns": time.time_ns()}))
