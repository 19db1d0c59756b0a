"""An encoder and a decoder, unrolled token by token over 3 to 14 tokens, with an optimizer each."""

import random

import torch
import truth
from torch import nn

WORDS, HIDDEN, BATCH, START = 200, 64, 8, 0


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.cell = nn.Embedding(WORDS, HIDDEN), nn.GRUCell(HIDDEN, HIDDEN)

    def forward(self, word, state):
        return self.cell(self.embed(word), state)


class Decoder(Encoder):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(HIDDEN, WORDS)

    def forward(self, word, state):
        state = super().forward(word, state)
        return self.project(state).log_softmax(-1), state


def sentence():
    return torch.randint(1, WORDS, (random.randint(3, 14), BATCH))


def train_pair(source, target):
    encoder_optimizer.zero_grad()
    decoder_optimizer.zero_grad()

    state = torch.zeros(BATCH, HIDDEN, device="cuda")
    for word in source:
        state = encoder(word, state)

    teacher_forcing = random.random() < 0.5
    word, loss = torch.full((BATCH,), START, device="cuda"), 0
    for expected in target:
        scores, state = decoder(word, state)
        loss = loss + criterion(scores, expected)
        word = expected if teacher_forcing else scores.argmax(-1)

    loss.backward()
    encoder_optimizer.step()
    decoder_optimizer.step()
    return loss.item() / len(target)


random.seed(1)
pairs = [(sentence(), sentence()) for _ in range(20)]
encoder, decoder, criterion = Encoder().cuda(), Decoder().cuda(), nn.NLLLoss()
encoder_optimizer = torch.optim.RMSprop(encoder.parameters(), lr=1e-3)
decoder_optimizer = torch.optim.RMSprop(decoder.parameters(), lr=5e-3)
for number, (source, target) in enumerate(truth.steps("train", pairs), 1):
    print(number, train_pair(source.cuda(), target.cuda()))
