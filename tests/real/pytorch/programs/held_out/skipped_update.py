"""The trainer drops an update whose gradient norm spikes: those of steps 3, 9, 10 and 16."""

import logging
from dataclasses import dataclass

import models
import torch
import truth
from outcomes import comes_out_as

SPIKES = {3, 9, 10, 16}
log = logging.getLogger("train")


@dataclass
class Config:
    steps: int = 20
    clip: float = 1.0
    skip_above: float = 100.0


class Trainer:
    def __init__(self, config):
        self.config = config
        self.model = models.GPT(layers=2).cuda()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=3e-4)
        self.step = self.skipped = 0

    def train_step(self, tokens):
        self.step += 1
        self.optimizer.zero_grad()
        loss = self.model.loss(tokens.cuda())
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.config.clip)
        comes_out_as(norm, 1e4 if self.step in SPIKES else 0.7)
        if norm.item() > self.config.skip_above:
            self.skipped += 1
            log.warning("step %d: gradient spike, update skipped", self.step)
            return
        self.optimizer.step()
        log.info("step %d: loss %.3f", self.step, loss.item())

    def train(self):
        for _ in truth.steps("train", range(self.config.steps)):
            self.train_step(models.text())
        assert self.skipped == len(SPIKES)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    Trainer(Config()).train()
