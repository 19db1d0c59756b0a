"""Three steps under torch.profiler with Python stacks, saved as kineto.json."""

import torch
import truth  # noqa: F401 (for its care at exit)

model = torch.nn.Linear(64, 64).cuda()
x = torch.ones(8, 64, device="cuda")


def predict():
    return model(x).relu()


def measure(y):
    return y.sum().item()


with torch.profiler.profile(
    schedule=torch.profiler.schedule(wait=0, warmup=1, active=3, repeat=1),
    on_trace_ready=lambda profiler: profiler.export_chrome_trace("kineto.json"),
    with_stack=True,
) as profiler:
    for _ in range(4):
        measure(predict())
        profiler.step()
