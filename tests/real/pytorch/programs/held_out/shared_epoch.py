"""One function trains and validates. Each epoch's last batch is short, and a test pass ends it."""

import copy

import models
import torch
import truth
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def make_loader(samples, shuffle=False):
    data = TensorDataset(torch.randn(samples, 3, 32, 32), torch.randint(10, (samples,)))
    return DataLoader(data, batch_size=16, shuffle=shuffle)


def run_epoch(net, loader, criterion, optimizer=None):
    training = optimizer is not None
    net.train(training)
    loss_sum = hits = 0
    for batch in truth.steps("train" if training else "eval", loader):
        inputs, targets = (part.to("cuda") for part in batch)
        with torch.set_grad_enabled(training):
            scores = net(inputs)
            loss = criterion(scores, targets)
        if training:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss_sum += loss.item() * len(inputs)
        hits += scores.max(1).indices.eq(targets).sum().item()
    return loss_sum / len(loader.dataset), hits / len(loader.dataset)


def main():
    train_loader, val_loader, test_loader = make_loader(90, True), make_loader(40), make_loader(56)
    net = models.resnet().to("cuda")
    criterion = nn.CrossEntropyLoss(label_smoothing=0.1)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=2)
    best_accuracy, best_weights = -1.0, None
    for epoch in range(1, 4):
        train_loss, _ = run_epoch(net, train_loader, criterion, optimizer)
        val_loss, accuracy = run_epoch(net, val_loader, criterion)
        scheduler.step()
        print(f"epoch {epoch}: train {train_loss:.3f}, val {val_loss:.3f}")
        if best_weights is None or accuracy > best_accuracy:
            best_accuracy, best_weights = accuracy, copy.deepcopy(net.state_dict())
    net.load_state_dict(best_weights)
    print("test", run_epoch(net, test_loader, criterion))


if __name__ == "__main__":
    main()
