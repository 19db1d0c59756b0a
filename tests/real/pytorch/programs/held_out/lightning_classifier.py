"""Automatic optimization: 2 sanity batches, then 3 epochs of 6 steps and 3 validation batches."""

import lightning
import models
import torch
import torch.nn.functional as F
from marked_module import LOCAL, MarkedModule


class Classifier(MarkedModule):
    def __init__(self):
        super().__init__()
        self.network = models.resnet()

    def training_step(self, batch, batch_idx):
        images, labels = batch
        loss = F.cross_entropy(self.network(images), labels)
        self.log("train_loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch, batch_idx):
        images, labels = batch
        logits = self.network(images)
        accuracy = (logits.argmax(1) == labels).float().mean()
        self.log_dict({"val_loss": F.cross_entropy(logits, labels), "val_accuracy": accuracy})

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=1e-3)
        return [optimizer], [torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=3)]


if __name__ == "__main__":
    trainer = lightning.Trainer(max_epochs=3, **LOCAL)
    trainer.fit(Classifier(), models.images(6, shuffle=True), models.images(3))
    assert trainer.global_step == 18
