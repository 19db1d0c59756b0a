"""A thread uploads and normalises up to three batches ahead, on a stream of its own."""

import queue
import threading
import time

import models
import torch
import torch.nn.functional as F
import truth


class BackgroundLoader:
    def __init__(self, batches):
        self.batches = batches
        self.stream = torch.cuda.Stream()
        self.mean = torch.tensor([125.0, 123.0, 114.0]).view(3, 1, 1).cuda()
        self.deviation = torch.tensor([63.0, 62.0, 67.0]).view(3, 1, 1).cuda()

    def __len__(self):
        return self.batches

    def read(self):
        time.sleep(0.004)
        pixels = torch.randint(256, (16, 32, 32, 3), dtype=torch.uint8)
        return pixels.pin_memory(), torch.randint(10, (16,)).pin_memory()

    def produce(self, ready):
        with torch.cuda.stream(self.stream):
            for _ in range(self.batches):
                pixels, labels = (part.cuda(non_blocking=True) for part in self.read())
                images = pixels.permute(0, 3, 1, 2).float().sub_(self.mean).div_(self.deviation)
                ready.put((images.contiguous(), labels, self.stream.record_event()))
        ready.put(None)

    def __iter__(self):
        ready = queue.Queue(maxsize=2)
        threading.Thread(target=self.produce, args=(ready,), daemon=True).start()
        for images, labels, uploaded in iter(ready.get, None):
            consumer = torch.cuda.current_stream()
            consumer.wait_event(uploaded)
            images.record_stream(consumer)
            labels.record_stream(consumer)
            yield images, labels


def main():
    model = models.resnet().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, nesterov=True)
    loader = BackgroundLoader(10)
    for epoch in range(2):
        running = torch.zeros((), device="cuda")
        for images, labels in truth.steps("train", loader):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            running += loss.detach()
        print(f"epoch {epoch}: {running.item() / len(loader):.3f}")


if __name__ == "__main__":
    main()
