"""Random convolutions beside classical ones, on 5,000 MNIST digits: python benchmarks/deep.py"""

import numpy as np
import torch
from learning import split
from timing import best_time, header, row
from torch import nn

from gqsim.torch import RandomConv2d, RandomLinear

EPOCHS, BATCH = 15, 64


def classical() -> nn.Module:
    """Wider by √2, since a random neuron has two weights on each link."""
    convolutions = nn.Conv2d(1, 23, 5, 2, 2), nn.ReLU(), nn.Conv2d(23, 45, 5, 2, 2), nn.ReLU()
    return nn.Sequential(*convolutions, nn.Conv2d(45, 45, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(720, 10))


def random(head: type[nn.Module]) -> nn.Module:
    convolutions = RandomConv2d(1, 16, 5, 2, 2), RandomConv2d(16, 32, 5, 2, 2), RandomConv2d(32, 32, 3, 2, 1)
    return nn.Sequential(*convolutions, nn.Flatten(), head(512, 10))


def accuracy(model: nn.Module, rate: float, gain: float) -> float:
    X, X_test, y, y_test = map(torch.tensor, split("mnist", 0))
    X, X_test = ((part / 255).float().reshape(-1, 1, 28, 28) for part in (X, X_test))
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=EPOCHS * -(-len(X) // BATCH))
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(X)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(gain * model(X[batch]), y[batch], label_smoothing=0.05).backward()
            optimiser.step()
            schedule.step()
    with torch.no_grad():
        return float((model(X_test).argmax(1) == y_test).float().mean())


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    split("mnist", 0)
    print(header("network", "weights", "accuracy, mean of 3 seeds", "seconds a fit"))
    entries = {
        "classical": (classical, 0.01, 1),
        "random convolutions, classical last layer": (lambda: random(nn.Linear), 0.01, 1),
        "random throughout": (lambda: random(RandomLinear), 0.01, 20),
    }
    for name, (make, rate, gain) in entries.items():
        scores = []

        def trial(make=make, rate=rate, gain=gain, scores=scores) -> None:  # noqa: ANN001
            torch.manual_seed(len(scores))
            scores.append(accuracy(make(), rate, gain))

        seconds, weights = best_time(trial), sum(p.numel() for p in make().parameters())
        print(row(name, f"{weights:,}", f"{np.mean(scores):.3f}", f"{seconds:.0f}"), flush=True)
