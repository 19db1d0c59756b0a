"""Labels 300 images in batches of 16, in half precision, and writes the best three classes."""

import csv

import models
import torch
import truth


class Classifier:
    def __init__(self):
        self.network = models.resnet().eval().cuda().half()

    @torch.no_grad()
    def __call__(self, images):
        images = images.cuda().half() / 255
        confidence, classes = self.network(images).float().softmax(1).topk(3)
        return zip(classes.cpu().tolist(), confidence.cpu().tolist())


def predictions(classifier, images, batch_size=16):
    for batch in truth.steps("loop", images.split(batch_size)):
        yield from classifier(batch)


if __name__ == "__main__":
    photos = torch.randint(256, (300, 3, 32, 32), dtype=torch.uint8)
    with open("predictions.csv", "w", newline="") as file:
        table = csv.writer(file)
        for number, (classes, confidence) in enumerate(predictions(Classifier(), photos)):
            table.writerow([number, *classes, *confidence])
