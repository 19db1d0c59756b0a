"""Jobs that run under WATCH until a test ends them, and requests made without the command."""

import time

from harness import TRAIN_STEP, script, wait_for

FOREVER = 1_000_000_000
QUIET = {"SIM_LOG": None}


def endless_training(pause_ms=10):
    return script(f"repeat {FOREVER} {{ {TRAIN_STEP} sleep {pause_ms} }}")


def watched(start, command, steps=1, **options):
    """Starts it, and waits for its ledger to have that many steps."""
    job = start(command, **{"WATCH": 1, "RUN": "run", **QUIET, **options})
    job.request = job.out / "run/capture.request"
    wait_for(lambda: job.ledger("process") and len(job.steps) >= steps)
    return job


def request_text(number, first, steps=1, phase="loop", limit_ms=0, ranks="all"):
    return (
        f"stepprof capture 1\nid={number}\nranks={ranks}\n"
        f"role=0 phase={phase} first={first} steps={steps} limit_ms={limit_ms}\nend\n"
    )


def place(job, text, mode=0o600):
    draft = job.folder / "draft"
    draft.write_text(text)
    draft.chmod(mode)
    draft.rename(job.request)


def replies(job, number):
    return [line for line in job.ledger("capture") if line["request"] == number]


def reply(job, number, state):
    return wait_for(lambda: [r for r in replies(job, number) if r["state"] == state])[0]


def ask(job, *arguments, **options):
    """Places a request, and returns its id and the first answer."""
    number = time.time_ns()
    place(job, request_text(number, *arguments, **options))
    return number, wait_for(lambda: replies(job, number))[0]


def windows_of(job, number, count=1):
    def written():
        lines = [line for line in job.ledger("window") if line.get("request") == number]
        return lines if len(lines) >= count else None

    return wait_for(written)
