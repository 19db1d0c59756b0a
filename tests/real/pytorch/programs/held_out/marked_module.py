"""Marks a LightningModule's steps, from the last hook before each batch is uploaded."""

import lightning
import truth

# One process on one GPU, with nothing logged or saved.
LOCAL = {"accelerator": "cuda", "devices": 1, "logger": False, "enable_checkpointing": False}


class MarkedModule(lightning.LightningModule):
    def on_train_epoch_start(self):
        self.batches_begun = 0

    def on_before_batch_transfer(self, batch, dataloader_idx):
        if self.trainer.training:
            if self.batches_begun % self.trainer.accumulate_grad_batches == 0:
                truth.begin("train")
            self.batches_begun += 1
        else:
            truth.begin("eval")
        return batch

    def on_validation_start(self):
        truth.end()

    def on_validation_epoch_end(self):
        truth.end()

    def on_train_epoch_end(self):
        truth.end()
