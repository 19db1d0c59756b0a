"""The run that the tests of stepprof recover start from: see the fixture `left`."""

import os
import shutil
import socket
import zlib

from harness import TRAIN_LAUNCHES, Trace
from killed import partial_files, text_of

STEPS = {"RANGE": "3:9", "MARKER": "sync", "RUN": "trial"}
PASSES = {3: TRAIN_LAUNCHES, 4: TRAIN_LAUNCHES, 5: 9}
HOST = f'"host":"{socket.gethostname()}"'.encode()


class Run:
    """A copy of a killed job's run."""

    def __init__(self, killed_job, folder):
        self.folder = shutil.copytree(killed_job.out / "trial", folder)
        (self.partial,) = partial_files(folder)
        (self.ledger,) = folder.glob("*.jsonl")
        self.text = text_of(self.partial.read_bytes())
        self.trace_path = folder / f"loop-3-5/{self.ledger.stem}.pt.trace.json.gz"

    def rewrite(self, text):
        packer = zlib.compressobj(wbits=31)
        self.partial.write_bytes(packer.compress(text) + packer.flush(zlib.Z_SYNC_FLUSH))
        os.utime(self.partial, (0, 0))

    @property
    def trace(self):
        return Trace(self.trace_path)

    @property
    def closing(self):
        return self.trace.document["stepprof"]


def work_in(trace):
    return [event for event in trace.events if "step" in event["args"]]
