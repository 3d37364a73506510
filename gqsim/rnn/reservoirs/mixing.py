"""Average several predictions, each weighted by how well it has done lately.

Every class here takes a series in pieces, along the first axis, and gives exactly what it would for the whole.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import signal

if TYPE_CHECKING:
    from gqsim.rnn.reservoirs.esqn import ESQN

SHORT_MEMORY, LONG_MEMORY = 8, 60
SHORT_POWER, LONG_POWER = 2.0, 5.0
"""A weight goes as these inverse powers of the mean squared error over about so many steps. They were chosen on the
development series of the benchmark, where halving or doubling any of them matters little."""

QUIET = 0.1
"""A squared error below this share of the usual one earns no lasting credit, or every calm night would."""

TINY = 1e-24
"""A squared error, as a share of the usual one, that is rounding alone."""

ROUT_STEPS, ROUT_RATIO = 4, 50
"""A mix whose squared errors over so many steps are so many times the last value's has met a new regime."""

NEW_JUMP = (1.5, 3.5)
"""Between these multiples of the largest change in training, a surprise comes to count as a jump of a new kind."""

KEPT_OF_JUMP = 2 / 3
"""Nothing yet tells whether such a jump is a shift or a spike. Expecting this much of it to stay costs a shift
at most 6% more error than the last value makes."""

AFTER_SHIFT = (0.5, 1.0)
"""Between these multiples of it, an error that the last value did not make comes to show that the level has shifted."""

LARGE_CHANGE = 4
"""In a series that grows, the largest change is taken to be at least this many recent mean changes."""

STILL, SHORTEST_HOLD = 0.02, 3
"""A series holds its value while its changes are below this share of the usual error, and of its recent changes.
Gaussian noise of the usual size makes so many such steps running about once in 250,000."""

LONGER_HOLD = 1.5
"""A series is stuck once a hold is this many times its longest before. A calm night that runs a little long is not."""

DISCORD = 1.0
"""Far ahead, a move from the last value is halved if it is this many times the models' mean distance from it.
It was chosen on the development series of the benchmark, and on short stretches of them."""


class Smoother:
    """A running mean that forgets exponentially, over about `memory` steps."""

    def __init__(self, memory: float, start: np.ndarray) -> None:
        self._kept = 1 - 1 / memory
        self.value = start

    def __call__(self, values: np.ndarray) -> np.ndarray:
        carried = self._kept * self.value[None]
        means = signal.lfilter([1 - self._kept], [1, -self._kept], values, axis=0, zi=carried)[0]
        self.value = means[-1]
        return means


class Delay:
    """Gives back what it was given `steps` earlier, and `start` until then."""

    def __init__(self, steps: int, start: np.ndarray) -> None:
        self._waiting = np.repeat(start[None], steps, axis=0)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        line = np.concatenate([self._waiting, values])
        self._waiting = line[len(values) :]
        return line[: len(values)]


class Holds:
    """Tells at which steps a (steps, targets) series is stuck: it has held its value far longer than ever before."""

    def __init__(self, first: np.ndarray, usual_error: np.ndarray, longest: np.ndarray) -> None:
        self._usual_error, self._before = usual_error, Delay(1, first)
        self._mean_change = Smoother(LONG_MEMORY, np.zeros(len(first)))
        self._held = np.zeros(len(first), int)
        self.longest = longest
        """The steps of the longest hold that has ended."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        change = np.abs(values - self._before(values))
        moved = change > STILL * np.minimum(self._usual_error, self._mean_change(change))
        step = np.arange(1, len(values) + 1)[:, None]
        held = step - np.maximum.accumulate(np.where(moved, step, -self._held))
        ended = np.where(moved, np.vstack([self._held, held[:-1]]), 0)
        longest = np.maximum(np.maximum.accumulate(ended), self.longest)
        self._held, self.longest = held[-1], longest[-1]
        return (held >= SHORTEST_HOLD) & (held > LONGER_HOLD * longest)


def shares(scores: np.ndarray) -> np.ndarray:
    """Weights along the last axis that sum to 1, and go as exp(-score)."""
    weights = np.exp(scores.min(-1, keepdims=True) - scores)
    return weights / weights.sum(-1, keepdims=True)


def blend(predictions: np.ndarray, weights: np.ndarray, ahead: np.ndarray | int) -> np.ndarray:
    """The weighted mean along the last axis, drawn back to the first, the last value, where the models disagree.

    A prediction many steps `ahead` is judged only that many steps later, so the weights are slow to drop a model
    that has gone astray. Its distance from the others shows at once.
    """
    moves = predictions - predictions[..., :1]
    move = (weights * moves).sum(-1)
    spread = DISCORD * np.sqrt(1 - 1 / ahead) * (weights * np.abs(moves - move[..., None])).sum(-1)
    agreement = np.divide(move, np.hypot(move, spread), out=np.ones_like(move), where=spread > 0) ** 2
    return predictions[..., 0] + agreement * move


class Weigher:
    """Turns squared errors (steps, targets, models), as shares of the usual one, into weights after each step."""

    def __init__(self, shape: tuple[int, ...], prior: np.ndarray | float = 1.0, lead: int = 1) -> None:
        # Predictions many steps ahead share their errors with their neighbours, so each says less.
        self._evidence = 1 / np.cbrt(lead)
        self._handicap = -np.log(prior)
        self._short = Smoother(SHORT_MEMORY * np.sqrt(lead), np.zeros(shape))
        self._long = Smoother(LONG_MEMORY, np.zeros(shape))

    def __call__(self, losses: np.ndarray) -> np.ndarray:
        lately = self._short(losses)
        # The long mean is of logarithms, so that one spike does not decide the weights for hundreds of steps.
        record = self._long(np.log(lately + QUIET))
        return shares(self._handicap + self._evidence * (SHORT_POWER * np.log(lately + TINY) + LONG_POWER * record))


class Mixer:
    """Mixes predictions of a series' own future, the first of which is its last value, as the truth comes in."""

    def __init__(self, model: ESQN, first: np.ndarray, lead: int, optimism: np.ndarray) -> None:
        self._lead, self._usual_error = lead, model.usual_error_
        # A model looks better on the steps that it was trained on than it is. Some of the steps seen may be those,
        # and the further ahead it predicts, the longer they are all that it is judged by.
        self._flattery = optimism ** (1 - 0.5 / np.cbrt(lead))
        self._largest_change, self._spikiness = model.largest_change_, model.spikiness_
        self._weigher = Weigher(optimism.shape, lead=lead)
        self._due = Delay(lead, np.broadcast_to(first[:, None], optimism.shape))
        self._mix_due, self._before = Delay(lead, first), Delay(lead, first)
        self._earlier = np.zeros((ROUT_STEPS - 1, len(first), 2))
        self._mean_change = Smoother(LONG_MEMORY, np.zeros(len(first)))
        self._earlier_change = Delay(LONG_MEMORY, np.zeros(len(first))) if model.n_series_ > 1 else None
        self._holds = Holds(first, model.usual_error_, model.longest_hold_)
        self.stuck = np.zeros((1, len(first)), bool)
        self.weights = np.full(optimism.shape, 1 / optimism.shape[1])
        self.alarm = self.rout = self.surprise = np.zeros((1, len(first)))
        """For each step of the latest piece: the share by which a jump, or a rout, moved the output from the weighted
        mix towards the last value; and that mix's error."""

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        """(steps, targets, models) to (steps, targets)."""
        latest = predictions[..., 0]
        losses = ((self._due(predictions) - latest[..., None]) / self._usual_error[:, None]) ** 2
        weights = self._weigher(losses * self._flattery)
        self.weights = weights[-1]
        mix = blend(predictions, weights, self._lead)
        surprise = np.abs(self._mix_due(mix) - latest)
        change = latest - self._before(latest)
        largest = np.maximum(self._largest_so_far(np.abs(change)), LARGE_CHANGE * self._mean_change(np.abs(change)))

        jumped = np.interp(np.minimum(np.abs(change), surprise) / (largest * self._spikiness), NEW_JUMP, (0, 1))
        part_way = latest - (1 - KEPT_OF_JUMP) * change
        mix = mix + jumped * (np.clip(mix, np.minimum(part_way, latest), np.maximum(part_way, latest)) - mix)

        shifted = np.interp((surprise - 2 * np.abs(change)) / largest, AFTER_SHIFT, (0, 1))
        self.rout, self.surprise = self._after_rout(losses[..., 0], surprise), surprise
        self.alarm = np.maximum(shifted, jumped)
        self.stuck = self._holds(latest)
        return np.where(self.stuck, latest, mix + np.maximum(shifted, self.rout) * (latest - mix))

    def _largest_so_far(self, changes: np.ndarray) -> np.ndarray:
        """The largest change in training. That of several series is the calmest one's, and this one may be wilder."""
        if self._earlier_change is None:
            return self._largest_change
        largest = np.maximum(np.maximum.accumulate(self._earlier_change(changes)), self._largest_change)
        self._largest_change = largest[-1]
        return largest

    def _after_rout(self, last_value_losses: np.ndarray, surprise: np.ndarray) -> np.ndarray:
        """The last value's share when it has just beaten the mix by far, as when a season has stopped."""
        losses = np.stack([(surprise / self._usual_error) ** 2, last_value_losses], axis=-1)
        line = np.concatenate([self._earlier, losses])
        self._earlier = line[len(losses) :]
        totals = np.add.reduce([line[k : k + len(losses)] for k in range(ROUT_STEPS)])
        mix, last_value = totals[..., 0], ROUT_RATIO * totals[..., 1] + 1  # and by a usual error at least
        return (mix / np.hypot(mix, last_value)) ** 2
