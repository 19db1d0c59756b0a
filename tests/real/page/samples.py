"""Traces whose every figure is known. Times are microseconds."""

from traces import ALL_REDUCE, Trace

STEP_US = 10_000


def blocked_by_item(steps=3):
    """Each 10 ms step: a copy of 0.5 ms, kernels of 3 and 1 ms, a sync, and then the GPU idles."""
    trace = Trace()
    for index in range(steps):
        at = index * STEP_US
        trace.step(5 + index, at, STEP_US)
        trace.python("/home/me/train.py", 30, "main", at, STEP_US)
        trace.copy("Memcpy HtoD (Pinned -> Device)", at + 10, at + 20, 500, size=5_000_000)
        trace.range("forward", at + 30, 400)
        trace.python("/home/me/model.py", 12, "forward", at + 40, 300)
        trace.python("/lib/site-packages/torch/nn/modules/linear.py", 125, "linear", at + 50, 100)
        trace.launch("matmul", at + 60, at + 520, 3000, call_dur=60)
        trace.launch("softmax", at + 500, at + 3520, 1000, call_dur=60)
        trace.python("/home/me/train.py", 88, "log_loss", at + 600, 4000)
        trace.call("cudaStreamSynchronize", at + 610, 3920)
    return trace


def counter(trace, name, values):
    for ts, value in values:
        event = {"ph": "C", "cat": "gpu_counter", "pid": 5_000_000, "tid": 0, "ts": ts}
        trace.events.append({**event, "name": name, "args": {"value": value}})


def ranks(folder, count, late=None, missing=(), steps=3):
    """The late rank's host starts 4 ms late, and the others wait for it in an all-reduce."""
    for rank in set(range(count)) - set(missing):
        trace = Trace(rank, count)
        delay = 4000 if rank == late else 0
        for index in range(steps):
            at = index * STEP_US
            trace.step(5 + index, at, STEP_US)
            trace.launch(f"work_of_{rank}", at + delay + 10, at + delay + 20, 4980)
            trace.launch(ALL_REDUCE, at + delay + 30, at + delay + 5000, 4990 - delay, stream=9)
            trace.call("cudaDeviceSynchronize", at + delay + 50, STEP_US - delay - 55)
        trace.save(folder / f"rank{rank}.json")
    return folder


def flood(path, steps, launches):
    """So many launches a step that the file is written by hand."""
    step_us = launches * 10
    line = '{"ph":"X","cat":"%s","name":"%s","pid":%d,"tid":7,"ts":%d,"dur":%d,"args":{%s}},\n'
    with open(path, "w") as file:
        file.write('{"traceEvents":[\n')
        for step in range(steps):
            name = f"ProfilerStep#{step + 1}"
            file.write(line % ("user_annotation", name, 9, step * step_us, step_us, ""))
        for number in range(steps * launches):
            ids = f'"correlation":{number + 1},"stream":7,"device":0'
            name = f"kernel_of_step_{number // launches + 1}"
            file.write(line % ("cuda_runtime", "cudaLaunchKernel", 9, number * 10 + 1, 3, ids))
            file.write(line % ("kernel", name, 0, number * 10 + 5, 4, ids))
        file.write('{"ph":"M","name":"process_name","pid":9,"args":{"name":"python"}}]}')
    return path
