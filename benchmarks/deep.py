"""Random convolutions beside classical ones, on 5,000 MNIST digits: python benchmarks/deep.py"""

import numpy as np
import torch
from learning import split
from timing import best_time, header, row
from torch import nn

from gqsim.torch import RandomConv2d, RandomLinear

EPOCHS, BATCH = 15, 64


def classical(pooled: bool) -> nn.Module:
    """Wider than the random network, which has two weights on each link."""
    stride, pool = (1, nn.MaxPool2d(2)) if pooled else (2, nn.Identity())
    convolutions = nn.Conv2d(1, 12, 5, stride), nn.ReLU(), pool, nn.Conv2d(12, 32, 5, stride), nn.ReLU(), pool
    return nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(512, 10))


def random(pooled: bool) -> nn.Module:
    stride, pool = (1, nn.MaxPool2d(2)) if pooled else (2, nn.Identity())
    convolutions = RandomConv2d(1, 8, 5, stride), pool, RandomConv2d(8, 20, 5, stride), pool
    return nn.Sequential(*convolutions, nn.Flatten(), RandomLinear(320, 10))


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
        "classical, max-pooled": (lambda: classical(True), 0.01, 1),
        "random throughout, max-pooled": (lambda: random(True), 0.03, 20),
        "classical, strided": (lambda: classical(False), 0.01, 1),
        "random throughout, strided (a G-network)": (lambda: random(False), 0.03, 20),
    }
    for name, (make, rate, gain) in entries.items():
        scores = []

        def trial(make=make, rate=rate, gain=gain, scores=scores) -> None:  # noqa: ANN001
            torch.manual_seed(len(scores))
            scores.append(accuracy(make(), rate, gain))

        seconds, weights = best_time(trial), sum(p.numel() for p in make().parameters())
        print(row(name, f"{weights:,}", f"{np.mean(scores):.3f}", f"{seconds:.0f}"), flush=True)
