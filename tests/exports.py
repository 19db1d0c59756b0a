"""Reads what `stepprof export` writes."""

import csv
import io


def rows_of(job):
    """The CSV on its stdout."""
    text = (job.folder / "stdout").read_bytes().decode("utf-8")
    rows = list(csv.DictReader(io.StringIO(text, newline=""), strict=True))
    assert all(None not in row and None not in row.values() for row in rows)
    return rows


def stacks_of(job):
    """From the folded stacks on its stdout: each tuple of frames, to its nanoseconds."""
    lines = [line.rsplit(" ", 1) for line in job.stdout.split("\n")[:-1]]
    stacks = {tuple(frames.split(";")): int(ns) for frames, ns in lines}
    assert len(stacks) == len(lines)
    return stacks
