"""Makes up the ledgers of a job that is still running, and reads what `stepprof top` shows."""

import json
import os
import re
import time

MS = 10**6
SECOND = 10**9
LONG_AGO = 1_700_000_000 * SECOND  # the writers' clocks are not to matter


def place(line):
    return {"file": "/src/train.py", "line": line, "function": "main"}


def job_of(run, ranks, steps=9, **process):
    """The hosts' clocks are an hour apart."""
    return [
        Ledger(
            run,
            rank,
            f"node{rank}",
            clock=LONG_AGO + rank * 3600 * SECOND,
            world_size=ranks,
            **process,
        ).steps(steps)
        for rank in range(ranks)
    ]


class Ledger:
    def __init__(self, run, rank, host=None, pid=100, clock=LONG_AGO, watch="1", **process):
        host = host or f"node{rank // 8}"
        self.path = run / f"rank{rank}.{host}.{pid}.jsonl"
        self.clock = clock
        self.counts = {}
        settings = {"WATCH": watch} if watch else {"RANGE": "3:5"}
        self.process = {"host": host, "pid": pid, "rank": rank, "started_ns": clock}
        self.process.update(format=1, settings=settings, **process)
        run.mkdir(parents=True, exist_ok=True)
        self.line("process", **self.process)

    def write(self, text):
        with open(self.path, "a") as file:
            file.write(text)
        return self

    def line(self, kind, **members):
        return self.write(json.dumps({"type": kind, **members}) + "\n")

    def step_lines(self, lengths, sync=30, phase="train"):
        """In milliseconds. `sync` may be a function of the step's number."""
        lines = []
        for length in lengths:
            number = self.counts[phase] = self.counts.get(phase, 0) + 1
            waited = sync(number) if callable(sync) else sync
            lines.append(
                f'{{"type":"step","phase":"{phase}","step":{number},"first_launch":0,"launches":9,'
                f'"start_ns":{self.clock},"dur_ns":{int(length * MS)},'
                f'"sync_ns":{int(waited * MS)}}}\n'
            )
            self.clock += int(length * MS)
        return "".join(lines)

    def steps(self, count, length=100, **options):
        return self.write(self.step_lines([length] * count, **options))

    def gpu(self, utilisation=90, memory_mib=2048, device=0, after=0):
        self.clock += after * SECOND
        figures = {"utilisation": utilisation, "memory_mib": memory_mib}
        return self.line("gpu", time_ns=self.clock, device=device, **figures)

    def waits(self, kind, collectives, line, kernel="ncclAllReduce", **members):
        """A `hang` or `quiet` line, 30 s into the step after the last."""
        step = self.counts.get("train", 0) + 1
        figures = {"phase": "train", "step": step, "launches": 9 * step, "collectives": collectives}
        figures.update(since_ns=self.clock, waited_ns=30 * SECOND, at=place(line))
        if collectives:
            figures["last_collective"] = {"kernel": kernel, "time_ns": self.clock, "at": place(48)}
        return self.line(kind, **{**figures, **members})

    def hang(self, collectives=20, line=50, **members):
        members = {"call": "cuStreamSynchronize", "trace": "hang-1/a.json.gz", **members}
        return self.waits("hang", collectives, line, **members)

    def quiet(self, collectives=19, line=42, **members):
        return self.waits("quiet", collectives, line, after=place(40), cpu="idle", **members)

    def resumed(self, seconds=45):
        self.clock += seconds * SECOND
        return self.line("resumed", waited_ns=seconds * SECOND)

    def slow(self, step, cause="host_gap", line=42, ms=2100, **members):
        """As if every step before it had taken 100 ms."""
        figures = {"phase": "train", "step": step, "dur_ns": ms * MS, "usual_ns": 100 * MS}
        figures.update(start_ns=self.process["started_ns"] + step * 100 * MS, usual_launches=9)
        figures.update(cause=cause, at=place(line), text=f"{cause} at train.py:{line}")
        return self.line("slow", **{**figures, **members})

    def end(self, why="the program exited"):
        return self.line("end", steps=sum(self.counts.values()), why=why)

    def dated(self, seconds_ago):
        os.utime(self.path, (time.time() - seconds_ago,) * 2)
        return self

    def rotate(self):
        self.path.rename(f"{self.path}.1")
        self.line("process", **self.process)
        for phase, count in self.counts.items():
            self.line("rollup", phase=phase, first_step=1, last_step=count, steps=count)
        return self


def rows(text):
    """Each row of the table, by the columns' titles; MARK is the sign before it."""
    lines = text.splitlines()
    start = next((at for at, line in enumerate(lines) if re.match(r" .*RANK .*STATE", line)), None)
    if start is None:
        return []
    titles = list(re.finditer(r"\w+", lines[start]))
    on_the_right = {"RANK", "STEP", "TIME", "SYNC", "GPU", "MEM"}
    found = []
    for line in lines[start + 1 :]:
        if not line.strip() or "q quit" in line:
            continue
        row, left = {"MARK": line[0].strip()}, 1
        for title, following in zip(titles, [*titles[1:], None]):
            if following is None:
                right = None
            elif title[0] in on_the_right:
                right = title.end()
            elif following[0] in on_the_right:
                # A figure may begin before its title.
                figure = re.search(r"(\S+( [num]?s)?)$", line[: following.end()])
                right = figure.start()
            else:
                right = following.start()
            row[title[0]], left = line[left:right].strip(), right
        found.append(row)
    return found


def column(text, title):
    return [row[title] for row in rows(text)]


def marks(text):
    return {int(row["RANK"]): row["MARK"] for row in rows(text) if row["MARK"]}
