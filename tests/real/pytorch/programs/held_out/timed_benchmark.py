"""A throughput benchmark on one resident batch: 5 warm-up steps, which count, then 15 timed."""

import statistics

import models
import torch
import torch.nn.functional as F
import truth


def measure(function, warm_up=5, repeats=15):
    for _ in truth.steps("train", range(warm_up)):
        function()
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()

    laps = []
    for _ in truth.steps("train", range(repeats)):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        function()
        stop.record()
        laps.append((start, stop))
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(stop) for start, stop in laps)


def main(batch=32):
    model = models.resnet().to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images = torch.rand(batch, 3, 32, 32, device="cuda").to(memory_format=torch.channels_last)
    labels = torch.randint(10, (batch,), device="cuda")

    def iteration():
        optimizer.zero_grad(set_to_none=False)
        with torch.autocast("cuda", torch.float16):
            loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()

    milliseconds = measure(iteration)
    peak = torch.cuda.max_memory_allocated() >> 20
    print(f"{1000 * batch / milliseconds:.0f} images/s, {peak} MiB")


if __name__ == "__main__":
    main()
