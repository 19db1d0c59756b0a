"""A GAN with manual optimization. A step is a batch, though global_step counts both optimizers."""

import lightning
import models
import torch
import torch.nn.functional as F
from marked_module import LOCAL, MarkedModule
from torch import nn

LATENT = 32


class GAN(MarkedModule):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False
        self.generator = nn.Sequential(
            nn.Linear(LATENT, 32 * 8 * 8),
            nn.Unflatten(1, (32, 8, 8)),
            nn.ConvTranspose2d(32, 16, 4, 2, 1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.ConvTranspose2d(16, 3, 4, 2, 1),
            nn.Tanh(),
        )
        self.critic = nn.Sequential(
            nn.Conv2d(3, 16, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(16, 32, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Flatten(),
            nn.Linear(32 * 8 * 8, 1),
        )

    def descend(self, optimizer, loss):
        optimizer.zero_grad()
        self.manual_backward(loss)
        optimizer.step()

    def training_step(self, batch, batch_idx):
        real, _ = batch
        generator_optimizer, critic_optimizer = self.optimizers()
        fake = self.generator(torch.randn(len(real), LATENT, device=self.device))

        critic_loss = (
            F.softplus(-self.critic(real)).mean() + F.softplus(self.critic(fake.detach())).mean()
        )
        self.descend(critic_optimizer, critic_loss)

        generator_loss = F.softplus(-self.critic(fake)).mean()
        self.descend(generator_optimizer, generator_loss)
        self.log_dict({"critic": critic_loss, "generator": generator_loss}, prog_bar=True)

    def configure_optimizers(self):
        return [
            torch.optim.Adam(network.parameters(), lr=2e-4, betas=(0.5, 0.999))
            for network in (self.generator, self.critic)
        ]


if __name__ == "__main__":
    lightning.Trainer(max_epochs=2, **LOCAL).fit(GAN(), models.images(9))
