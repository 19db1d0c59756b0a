"""Builds traces as PyTorch's profiler writes them. Times are microseconds."""

import gzip
import json
from pathlib import Path

BASE_NS = 1_760_000_000_000_000_000
PID = 4242
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*, unsigned long, ncclWork*)"


class Trace:
    def __init__(self, rank=0, world_size=1, base_ns=BASE_NS, **members):
        self.events = [
            {"ph": "M", "name": "process_name", "pid": pid, "tid": 0, "args": {"name": name}}
            for pid, name in ((PID, "python"), (0, "GPU 0"))
        ]
        self.members = {"schemaVersion": 1, "baseTimeNanoseconds": base_ns, **members}
        if rank is not None:
            self.members["distributedInfo"] = {"rank": rank, "world_size": world_size}
        self.correlation = 0

    def slice(self, cat, name, ts, dur, pid=PID, tid=PID, **args):
        event = {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts}
        event.update(dur=dur, args=args)
        self.events.append(event)
        return event

    def step(self, number, ts, dur):
        return self.range(f"ProfilerStep#{number}", ts, dur)

    def range(self, name, ts, dur, tid=PID):
        return self.slice("user_annotation", name, ts, dur, tid=tid)

    def operator(self, name, ts, dur, tid=PID):
        return self.slice("cpu_op", name, ts, dur, tid=tid)

    def python(self, file, line, function, ts, dur, tid=PID):
        """What with_stack=True records for a call of a Python function."""
        return self.slice("python_function", f"{file}({line}): {function}", ts, dur, tid=tid)

    def call(self, name, ts, dur, tid=PID):
        self.correlation += 1
        return self.slice("cuda_runtime", name, ts, dur, tid=tid, correlation=self.correlation)

    def launch(self, name, call_ts, gpu_ts, dur, stream=7, device=0, call_dur=5, tid=PID):
        call = self.call("cudaLaunchKernel", call_ts, call_dur, tid)
        return self._work(call, "kernel", name, gpu_ts, dur, stream, device)

    def copy(self, name, call_ts, gpu_ts, dur, size=1024, stream=7, device=0, call_dur=5):
        """`name` is as in "Memcpy HtoD (Pageable -> Device)"."""
        call = self.call("cudaMemcpyAsync", call_ts, call_dur)
        return self._work(call, "gpu_memcpy", name, gpu_ts, dur, stream, device, bytes=size)

    def _work(self, call, cat, name, ts, dur, stream, device, **args):
        args.update(device=device, stream=stream, correlation=self.correlation)
        work = self.slice(cat, name, ts, dur, pid=device, tid=stream, **args)
        for event, ends in ((call, {"ph": "s"}), (work, {"ph": "f", "bp": "e"})):
            place = {key: event[key] for key in ("pid", "tid", "ts")}
            self.events.append(
                {**ends, "id": self.correlation, "cat": "ac2g", "name": "ac2g", **place}
            )
        return work

    def document(self):
        return {**self.members, "traceEvents": self.events}

    def save(self, path):
        """Gzipped if the name ends in .gz. Returns the path."""
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(self.document()).encode()
        path.write_bytes(gzip.compress(text, 1) if path.suffix == ".gz" else text)
        return path


def lockstep(rank, world_size=2, steps=4, skew_us=0, **members):
    """A rank that ends an all-reduce with the others in each step. Its clock is `skew_us` ahead."""
    trace = Trace(rank, world_size, **members)
    for step in range(steps):
        start = 1_000_000 + step * 10_000 + skew_us
        late = 300 * ((rank + step) % 3)
        trace.step(step + 1, start, 10_000)
        trace.launch("matmul", start + 10, start + 20, 4_000 + late)
        trace.launch(ALL_REDUCE, start + 30, start + 4_020 + late, 5_000 - late)
    return trace
