"""Choose an ESQN's reservoir and ridge penalty by their error on the end of the training series."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from gqsim import _engine
from gqsim.progress import Progress
from gqsim.rnn.reservoirs.reservoir import Design, Reservoir

PENALTIES = 10.0 ** np.arange(0, -15, -1)
"""Per row, on standardised features."""

MOST_UNITS = 100
MOST_STEPS = 6000
"""Tuning uses a reservoir and a stretch of series no larger than these."""

STARTS = [
    [0.2, 0.25, 0.0, 0.3, 0.3, 0.35, 0.25, 0.5, 0.0, 1.0, 0.0],  # a long, nearly linear memory
    [0.8, 0.85, 0.0, 0.0, 0.6, 0.15, 0.05, 0.6, 0.05, 1.0, 0.3],  # a shorter one, fed at a few units
    [0.2, 0.6, 0.75, 0.05, 0.8, 0.65, 0.2, 0.55, 0.25, 0.7, 0.3],  # slow units, strongly driven
    [0.2, 0.45, 0.25, 0.1, 0.85, 0.85, 0.95, 0.25, 0.5, 0.7, 0.3],  # fast units, strongly driven
    [0.8, 0.95, 0.0, 0.8, 0.6, 0.85, 0.2, 0.8, 0.3, 1.0, 0.5],  # a short memory, far from linear
]


def design_at(point: np.ndarray) -> Design:
    """The design for a point of the unit cube."""
    ring, lost, self_loop, inhibitory, excitation, inhibition, density, bias, spread, slowness, mirrored = (
        point.tolist()
    )
    return Design(
        ring=ring < 0.5,
        lost=0.5 * 10 ** (-2.6 * (1 - lost)),
        self_loop=1 - 10 ** (-2 * self_loop**1.5),
        inhibitory=0.8 * inhibitory,
        excitation=10 ** (-4 + 4.5 * excitation),
        inhibition=10 ** (-2.5 + 4 * inhibition),
        density=0.05 + 0.95 * density,
        bias=10 ** (-3.5 + 3.5 * bias),
        spread=3 * spread,
        slowness=slowness,
        mirrored=mirrored,
    )


@dataclass
class Features:
    """Standardises states, and puts the inputs, the states' squares and a constant beside them."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, states: np.ndarray) -> Features:
        centre, deviation = states.mean(0), states.std(0)
        # A unit that hardly moved in training, stuck at 0 or 1 say, would turn any later movement into a huge value.
        return cls(centre, 1 / np.maximum(deviation, 1e-4 * centre + 1e-3 * deviation.mean() + 1e-12))

    def __call__(self, states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        features = np.empty((len(states), 2 * states.shape[1] + inputs.shape[1] + 1))
        _engine.expand(states, np.ascontiguousarray(inputs), self.centre, self.scale, features)
        return features


def ridge_factor(gram: np.ndarray, ridge: float) -> np.ndarray:
    """The upper triangular R with R'R = gram + ridge I."""
    return linalg.cholesky(gram + ridge * np.eye(len(gram)), check_finite=False)


@dataclass
class Series:
    """Training data: the input neurons' loads, and standardised inputs and targets."""

    drive: np.ndarray
    inputs: np.ndarray
    targets: np.ndarray
    washout: int

    def last(self, steps: int) -> Series:
        kept = slice(-steps - self.washout, None)
        return Series(self.drive[kept], self.inputs[kept], self.targets[kept], self.washout)

    def validate(self, design: Design, units: int, seed: int, penalties: np.ndarray) -> tuple[float, float]:
        """The least mean squared error on the last fifth, and the penalty that gives it."""
        circuit = design.build(units, self.inputs.shape[1], seed)
        rest = circuit.loads(self.drive.mean(0, keepdims=True), first=self.drive.shape[1])[0]
        states = Reservoir(circuit, self.drive.shape[1]).run(self.drive, rest)[self.washout :]
        split = len(states) - max(len(states) // 5, 1)
        features = Features.of(states[:split])(states, self.inputs[self.washout :])
        targets = self.targets[self.washout :]
        gram, moment = features[:split].T @ features[:split], features[:split].T @ targets[:split]
        best = np.inf, penalties[0]
        for penalty in penalties:
            try:
                weights = linalg.cho_solve((ridge_factor(gram, penalty * split), False), moment, check_finite=False)
            except linalg.LinAlgError:
                break
            error = float(np.mean((features[split:] @ weights - targets[split:]) ** 2))
            if error * (1 + 2 / np.sqrt(len(states) - split)) < best[0]:  # a weaker penalty must win by more than luck
                best = error, float(penalty)
        return best


def tune(series: Series, units: int, trials: int, penalties: np.ndarray, seed: int, progress: Progress) -> Design:
    """Try the starts and some random designs, then ever smaller changes to the best so far."""
    rng, series, units = np.random.default_rng(seed), series.last(MOST_STEPS), min(units, MOST_UNITS)
    size = len(STARTS[0])
    tried: list[tuple[float, np.ndarray]] = []
    for trial in range(trials):
        share = trial / trials
        if trial < len(STARTS):
            point = np.array(STARTS[trial])
        elif share < 0.25:
            point = rng.random(size)
        else:
            parent = tried[rng.integers(3) if share < 0.6 else 0][1]
            point = np.clip(parent + rng.normal(0, 0.3 - 0.25 * share, size) * (rng.random(size) < 0.45), 0, 1)
        tried.append((series.validate(design_at(point), units, seed, penalties[::2])[0], point))
        tried.sort(key=lambda entry: entry[0])
        progress.update(share)
    return design_at(tried[0][1])
