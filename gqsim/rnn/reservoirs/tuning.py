"""Choose an ESQN's reservoir and ridge penalty by their error on the end of the training series."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from gqsim.progress import Progress
from gqsim.rnn.reservoirs.readout import Features, firm_factor, ridge_factor, ridge_weights
from gqsim.rnn.reservoirs.reservoir import Design, Reservoir
from gqsim.rnn.spiking.circuit import Circuit

PENALTIES = 10.0 ** np.arange(0, -15, -1)
"""Per row, on standardised features."""

MOST_UNITS = 100
MOST_STEPS = 6000
"""Tuning uses a reservoir and a stretch of series no larger than these."""

SHORTEST_END = 300
"""Of many series, tuning takes the ends of a few rather than ends shorter than this."""

RANDOM_SHARE = 0.25
"""Of the trials."""

MOST_FEATURES = 1500
LEAST_PRODUCTS_GAIN = 1.1
"""Products of states slow every prediction, so they must divide the error by this much, beyond luck."""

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
class Example:
    """One training series, as the reservoir and its readout see it. Each array has a row for each step."""

    drive: np.ndarray
    """The input neurons' loads."""
    inputs: np.ndarray
    """Standardised inputs, then the linear part's predictions."""
    residuals: np.ndarray
    """What the linear part leaves of the standardised targets."""
    washout: int

    def __len__(self) -> int:
        return len(self.drive) - self.washout

    def last(self, steps: int) -> Example:
        kept = slice(-steps - self.washout, None)
        return Example(self.drive[kept], self.inputs[kept], self.residuals[kept], self.washout)


@dataclass
class Score:
    """A readout's mean squared errors, by target, on the rows held out."""

    errors: np.ndarray
    penalty: float
    products: int

    @property
    def error(self) -> float:
        return float(self.errors.mean())


class Validation:
    """The ends of the training series, about `steps` steps in all, with the last fifth of each held out."""

    def __init__(self, examples: list[Example], steps: int) -> None:
        total = sum(map(len, examples))
        ends = [example.last(max(len(example) * steps // total, SHORTEST_END)) for example in examples]
        self.examples = ends[:: max(sum(map(len, ends)) // steps, 1)]
        held_out = np.concatenate([np.arange(len(end)) >= len(end) * 4 // 5 for end in self.examples])
        self.split, self._order = int((~held_out).sum()), np.argsort(held_out, kind="stable")
        self.inputs = self._rows([end.inputs for end in self.examples])
        self.residuals = self._rows([end.residuals for end in self.examples])
        self.linear_errors = np.mean(self.residuals[self.split :] ** 2, axis=0)
        self.luck = 1 + 2 / np.sqrt(held_out.sum())
        """One error must be this many times smaller than another to be better by more than luck."""

    def _rows(self, by_series: list[np.ndarray]) -> np.ndarray:
        """The rows after the washouts, those held out last."""
        kept = [rows[end.washout :] for rows, end in zip(by_series, self.examples, strict=True)]
        return kept[0] if len(kept) == 1 else np.vstack(kept)[self._order]

    def states(self, circuit: Circuit) -> np.ndarray:
        channels = self.examples[0].drive.shape[1]
        reservoir, rest = Reservoir(circuit, channels), resting_state(circuit, self.examples)
        return self._rows([reservoir.run(end.drive, rest.copy()) for end in self.examples])

    def score(self, states: np.ndarray, penalties: np.ndarray, products: int = 0) -> Score:
        """Of the best penalty. A weaker one must win by more than luck."""
        features = Features.of(states[: self.split], products)(states, self.inputs)
        trained, held_out = features[: self.split], features[self.split :]
        gram, moment = trained.T @ trained, trained.T @ self.residuals[: self.split]
        best = Score(np.full(len(self.linear_errors), np.inf), float(penalties[0]), products)
        for penalty in penalties:
            try:
                weights = ridge_weights(ridge_factor(gram, penalty * self.split), moment)
            except linalg.LinAlgError:
                break
            errors = np.mean((held_out @ weights.T - self.residuals[self.split :]) ** 2, axis=0)
            if errors.mean() * self.luck < best.error:
                best = Score(errors, float(penalty), products)
        return best

    def best_readout(self, states: np.ndarray, penalties: np.ndarray) -> Score:
        """Add products of states to the features for as long as that helps by more than luck."""
        best = self.score(states, penalties)
        for products in (1, 3):
            if (2 + products) * states.shape[1] > MOST_FEATURES or not self.helps(best).any():
                break
            richer = self.score(states, penalties, products)
            if richer.error * self.luck * LEAST_PRODUCTS_GAIN >= best.error:
                break
            best = richer
        return best

    def left_over_elsewhere(self, states: np.ndarray, score: Score) -> np.ndarray:
        """By target, the share of the linear part's error that is left when each of the other fifths is held out.

        The best of many designs wins on the last fifth partly by luck, and on a short series by luck alone.
        """
        features = Features.of(states, score.products)(states, self.inputs)
        gram, moment = features.T @ features, features.T @ self.residuals
        errors = np.zeros(len(self.linear_errors))
        for rows in np.array_split(np.arange(self.split), 4):
            held_out, wanted = features[rows], self.residuals[rows]
            factor = firm_factor(gram - held_out.T @ held_out, score.penalty, len(features))[0]
            errors += ((held_out @ ridge_weights(factor, moment - held_out.T @ wanted).T - wanted) ** 2).sum(0)
        return errors / np.maximum((self.residuals[: self.split] ** 2).sum(0), np.finfo(float).eps ** 2)

    def helps(self, score: Score) -> np.ndarray:
        """For which targets the reservoir beats the linear part alone by more than luck."""
        return score.errors * self.luck < self.linear_errors


def resting_state(circuit: Circuit, examples: list[Example]) -> np.ndarray:
    """The units' steady loads under the mean input."""
    drive = np.vstack([example.drive for example in examples])
    return circuit.loads(drive.mean(0, keepdims=True), first=drive.shape[1])[0]


def tune(
    examples: list[Example], units: int, trials: int, penalties: np.ndarray, seed: int, progress: Progress
) -> Design:
    """Try the starts and some random designs; then, if any helps, ever smaller changes to the best so far."""
    rng, validation = np.random.default_rng(seed), Validation(examples, MOST_STEPS)
    units, channels, size = min(units, MOST_UNITS), examples[0].drive.shape[1] // 2, len(STARTS[0])
    tried: list[tuple[Score, np.ndarray]] = []
    for trial in range(trials):
        share = trial / trials
        if trial < len(STARTS):
            point = np.array(STARTS[trial])
        elif share < RANDOM_SHARE:
            point = rng.random(size)
        elif not validation.helps(tried[0][0]).any():
            break
        else:
            parent = tried[rng.integers(3) if share < 0.6 else 0][1]
            point = np.clip(parent + rng.normal(0, 0.3 - 0.25 * share, size) * (rng.random(size) < 0.45), 0, 1)
        states = validation.states(design_at(point).build(units, channels, seed))
        tried.append((validation.score(states, penalties[::2]), point))
        tried.sort(key=lambda entry: entry[0].error)
        progress.update(share)
    return design_at(tried[0][1])
