"""`Linear`: one linear prediction of one target from the latest inputs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

UNSTABLE = 1e6
"""A model that magnifies an error by this much is of no use so far ahead."""


@dataclass(frozen=True)
class Scale:
    """What a linear model is linear in: the values, their square roots or their logarithms, after clipping."""

    curve: str = "none"
    low: float = -np.inf
    high: float = np.inf

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.low > -np.inf:
            values = np.clip(values, self.low, self.high)
        return self.bend(values)

    def bend(self, values: np.ndarray) -> np.ndarray:
        if self.curve == "none":
            return values
        values = np.maximum(values, self.low)
        return np.log(values) if self.curve == "log" else np.sqrt(values)

    def unbend(self, values: np.ndarray) -> np.ndarray:
        if self.curve == "none":
            return values
        if self.curve == "log":
            return np.exp(np.minimum(values, np.log(self.low) + 100))  # far short of overflow, even when squared
        return np.maximum(values, 0) ** 2


@dataclass
class Linear:
    """`gain` times the unbent sum of `intercept` and the weighted latest values of some channels."""

    channels: np.ndarray
    weights: np.ndarray
    """(channels, window), the oldest step first."""
    intercept: float = 0.0
    scale: Scale = Scale()
    gain: float = 1.0
    """Makes up for the mean of a logarithm or root being below that of the values."""
    optimism: float = 1.0
    """The squared error on rows left out of training, over that on rows in it."""

    @classmethod
    def restore(cls, stored: dict) -> Linear:
        """From what `dataclasses.asdict` gave."""
        return cls(**{**stored, "scale": Scale(**stored["scale"])})

    @classmethod
    def smoothed(cls, channel: int, share: float) -> Linear:
        """A running mean in which the latest value has about `share`. At 1, it is the last value."""
        weights = (1 - share) ** np.arange(1 if share == 1 else int(5 / share))[::-1]
        return cls(np.array([channel]), weights[None] / weights.sum())

    @property
    def window(self) -> int:
        return self.weights.shape[1]

    @property
    def reverts(self) -> bool:
        """Whether it draws a series back to the level of its training data."""
        return abs(self.weights.sum() - 1) > 1e-6

    def predict(self, history: np.ndarray, steps: int) -> np.ndarray:
        """The outputs after each of the last `steps` of `history`, which has shape (..., channels, time)."""
        values = self.scale.apply(history[..., self.channels, history.shape[-1] - steps - self.window + 1 :])
        values = np.ascontiguousarray(values)
        windows = values[..., None, :] if steps == 1 else sliding_window_view(values, self.window, axis=-1)
        total = self.intercept
        for k, weights in enumerate(self.weights):  # a dot product a step, so that pieces give what one pass gives
            total = total + np.vecdot(windows[..., k, :, :], weights)
        return self.gain * self.scale.unbend(np.asarray(total))

    def iterated(self, steps: int) -> Linear:
        """From a model of one channel's next step, the model `steps` ahead that feeding it its outputs makes."""
        latest_first = self.weights[0, ::-1]
        with np.errstate(over="ignore", invalid="ignore"):
            response = signal.lfilter([1.0], np.append(1, -latest_first[:steps]), np.eye(1, steps)[0])
        if not np.abs(response).max() < UNSTABLE:
            return Linear.smoothed(self.channels[0], 1)
        weights = np.convolve(latest_first, response)[steps - 1 :]
        return replace(self, weights=weights[None, ::-1].copy(), intercept=float(self.intercept * response.sum()))

    def run_free(self, histories: np.ndarray, steps: int) -> np.ndarray:
        """Continue each of (origins, channels, time) by a model of one channel's next step: (origins, steps).

        An unstable model may give infinities or NaN.
        """
        past = self.scale.apply(histories[:, self.channels[0], -self.window :])
        latest_first = self.weights[0, ::-1]
        # What the known values contribute to each coming step; the coming steps then feed back through a filter.
        known = np.full((len(past), steps), self.intercept)
        for step in range(min(steps, self.window)):
            known[:, step] += past[:, step:] @ self.weights[0, : self.window - step]
        with np.errstate(over="ignore", invalid="ignore"):
            path = signal.lfilter([1.0], np.append(1, -latest_first[:steps]), known)
            return self.gain * self.scale.unbend(path)


def with_past(series: np.ndarray, steps: int) -> np.ndarray:
    """A (time, channels) series as a (channels, time) history, in which its first value has held for `steps`."""
    return np.hstack([np.repeat(series[:1].T, steps, axis=1), series.T])
