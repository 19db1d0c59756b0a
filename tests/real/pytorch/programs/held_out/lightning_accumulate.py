"""accumulate_grad_batches=3 with clipping and bf16. Each epoch's last step has 2 micro-batches."""

import lightning
import models
import torch
from marked_module import LOCAL, MarkedModule
from torch.utils.data import DataLoader


class Tokens(lightning.LightningDataModule):
    def setup(self, stage):
        self.sequences = models.text(batch=23 * 4, length=49)

    def train_dataloader(self):
        return DataLoader(self.sequences, batch_size=4, shuffle=True, pin_memory=True)


class LanguageModel(MarkedModule):
    def __init__(self):
        super().__init__()
        self.gpt = models.GPT(layers=2)

    def training_step(self, tokens):
        loss = self.gpt.loss(tokens)
        self.log("loss", loss, on_step=True, on_epoch=True)
        return loss

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), lr=3e-4)
        warm_up = torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=0.1, total_iters=5)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": warm_up, "interval": "step"}}


if __name__ == "__main__":
    trainer = lightning.Trainer(
        max_epochs=2,
        accumulate_grad_batches=3,
        gradient_clip_val=1.0,
        precision="bf16-mixed",
        enable_progress_bar=False,
        **LOCAL,
    )
    trainer.fit(LanguageModel(), datamodule=Tokens())
    assert trainer.global_step == 16
