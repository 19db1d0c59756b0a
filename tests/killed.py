"""Jobs that are killed inside a window, and what they leave."""

import json
import signal
import zlib

from harness import TRAIN_STEP, script, wait_for


def stalling(step, extra=""):
    """A training loop that stalls in the middle of that step, until there is a file named go."""
    stall = f"launch loss in {step} {{ launch last_words await go }}"
    return script(f"repeat {step + 9} {{ {TRAIN_STEP.replace('launch loss', stall)} {extra} }}")


def text_of(data):
    return zlib.decompressobj(wbits=31).decompress(data)


def slices_in(text):
    """The slices on the whole lines of an unfinished trace, but for those of steps."""
    lines = [line.rstrip(b",") for line in text.split(b"\n")]
    found = [json.loads(s) for s in lines if s.startswith(b'{"ph":"X"') and s.endswith(b"}}")]
    return [event for event in found if "step" in event["args"]]


def partial_files(folder):
    return sorted(folder.rglob("*.partial"))


def await_stall(job, step=None):
    """Until the last launch is in the partial file, and that step's line in the ledger."""

    def has_last_words():
        try:
            texts = [text_of(path.read_bytes()) for path in partial_files(job.out)]
        except (OSError, zlib.error):
            return False
        return any(b"last_words" in text for text in texts)

    wait_for(has_last_words)
    if step:
        wait_for(lambda: step in [line["step"] for line in job.steps])
    return job


def kill(job):
    job.process.kill()
    return job.wait(status=-signal.SIGKILL)


def actor(name, folder):
    """The variables by which a process is a descendant of a Ray actor of that class."""
    return {
        "STEPPROF_RAY_OUTPUT": folder,
        "STEPPROF_RAY_JOB": "ray-job",
        "STEPPROF_RAY_WORKER": f"1 {name}.__init__",
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
