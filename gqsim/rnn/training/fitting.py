"""Fit a network from scratch or further, and turn the result into a G-network."""

from __future__ import annotations

import copy
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np

from gqsim.progress import Progress
from gqsim.rnn.spiking.export import Block
from gqsim.rnn.threads import blas_threads
from gqsim.rnn.training.adam import BATCH, Adam
from gqsim.rnn.training.budgeted import BudgetTrainer
from gqsim.rnn.training.calibration import Calibration
from gqsim.rnn.training.data import Moments, Rows
from gqsim.rnn.training.encoding import Encoding
from gqsim.rnn.training.search import Search, Trial
from gqsim.rnn.training.trainers import Lesson, Method, ShallowTrainer, StackTrainer, Trainer

ROOM = 0.5
"""How far past each end of a feature's range a regressor extrapolates, as a share of the range. The spikes that
an answer needs grow with the square of the whole span, so this is not free."""
NARROW_ROOM = 0.05
"""For a regressor that would bend less well within the range if it had more room outside it."""
RESUMED_PACE = 0.25
"""A factor on Adam's steps after a finished fit, as they should not undo what was learnt."""


@dataclass(frozen=True)
class Asked:
    """The user's settings. None stands for "auto"."""

    alpha: float | None
    noise: float | None
    bins: int | None
    margin: float | None


@dataclass
class Learnt:
    """All that training needs in order to go on."""

    state: Adam
    encoding: Encoding
    inputs: Moments
    calibration: Calibration
    alpha: float
    noise: float
    bins: int
    margin: np.ndarray
    seen: np.ndarray
    """(2, features): the ends of the rows' ranges, without margins or wild values."""
    pace: float = 1.0

    def as_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Learnt:
        parts = {"state": Adam, "encoding": Encoding, "inputs": Moments, "calibration": Calibration}
        data = copy.deepcopy(data)
        return cls(**(data | {name: kind(**data[name]) for name, kind in parts.items()}))


@dataclass
class Fit:
    """Trained layers. A score is `gain` times a load of the last, plus `offset`."""

    blocks: list[Block]
    gain: float
    offset: np.ndarray
    learnt: Learnt
    curve: list[float]


def trainer_for(method: Method, rows: Rows, encoding: Encoding, moments: Moments | None = None) -> Trainer:
    if method.spike_budget is not None:
        return BudgetTrainer(method, rows, encoding, moments)
    return (ShallowTrainer if method.shallow else StackTrainer)(method, rows, encoding, moments)


def fit_afresh(method: Method, rows: Rows, asked: Asked, bar: Progress, *, streaming: bool = False) -> Fit:
    """Given an alpha, nothing is validated. If `streaming`, make one pass, which more will follow."""

    @cache
    def trainer_with(bins: int) -> Trainer:
        plain = Encoding.plain(rows.features, _margin(method, rows, asked, bins))
        if method.shallow or method.spike_budget is not None:
            return trainer_for(method, rows, plain.with_bins(rows.features, bins - 1))
        return trainer_for(method, rows, plain.divided(rows.features, bins))

    done = 0.0

    def after_trials() -> None:
        nonlocal done
        done += (0.8 - done) / 4  # how many rounds there will be is not known
        bar.update(done)

    with blas_threads(_multiplications(method, rows)):
        if asked.alpha is None:
            chosen = Search(method, rows, trainer_with, asked.noise, asked.bins, after_trials).best()
        else:
            chosen = Trial(asked.alpha, asked.noise or 0.0, asked.bins or 1)
        trainer = trainer_with(chosen.bins)
        trainer_with.cache_clear()
        learnt = Learnt(
            state=Adam.at(trainer.start()),
            encoding=trainer.encoding,
            inputs=trainer.moments,
            calibration=chosen.calibration,
            alpha=chosen.alpha,
            noise=chosen.noise,
            bins=chosen.bins,
            margin=_margin(method, rows, asked, chosen.bins),
            seen=Encoding.plain(rows.features, 0.0).ends,
        )
        lesson = Lesson(chosen.alpha, chosen.noise, 1 if streaming else trainer.iterations(), streaming=streaming)
        fit = _train(trainer, learnt, lesson, bar, done)
    if not streaming:
        learnt.state, learnt.pace = Adam.at(learnt.state.theta), RESUMED_PACE
    return fit


def fit_further(method: Method, rows: Rows, learnt: Learnt, bar: Progress, *, streaming: bool) -> Fit:
    """Go on from `learnt`, whose ranges widen to keep their margins around the new rows."""
    both = np.vstack([learnt.seen, Encoding.plain(rows.features, 0.0).ends])
    learnt.seen = np.array([both.min(0), both.max(0)])
    needed, old = Encoding.plain(learnt.seen, learnt.margin), learnt.encoding
    if old.outside(needed.ends).any():
        learnt.encoding, factor, shift = old.widened(needed)
        seen = learnt.inputs
        learnt.inputs = Moments(seen.weight, factor * seen.mean + shift, factor**2 * seen.variance)
    trainer = trainer_for(method, rows, learnt.encoding, learnt.inputs)
    learnt.inputs = trainer.moments
    if streaming:
        # The penalty stands against all the rows seen, of which these are a share.
        alpha = learnt.alpha * rows.weights.sum() / learnt.inputs.weight
        lesson = Lesson(alpha, learnt.noise, 1, learnt.pace, streaming=True)
    else:
        lesson = Lesson(learnt.alpha, learnt.noise, trainer.iterations(), RESUMED_PACE)
    with blas_threads(_multiplications(method, rows)):
        return _train(trainer, learnt, lesson, bar, 0.0)


def _train(trainer: Trainer, learnt: Learnt, lesson: Lesson, bar: Progress, done: float) -> Fit:
    curve: list[float] = []

    def record(value: float) -> None:
        curve.append(value)
        bar.update(done + (1 - done) * len(curve) / lesson.iterations)

    trainer.train(learnt.state, lesson, record)
    if not np.isfinite(learnt.state.theta).all():
        raise ValueError(f"Training diverged with learning_rate={trainer.method.learning_rate}. Give a smaller one.")
    blocks, gain, offset = trainer.blocks(learnt.state.theta)
    calibration = learnt.calibration
    return Fit(blocks, calibration.sharpness * gain, calibration(offset[:, None])[:, 0], learnt, curve)


def _margin(method: Method, rows: Rows, asked: Asked, bins: int) -> np.ndarray:
    """Each feature's room past its range."""
    features = rows.features
    if asked.margin is not None:
        return np.full(features.shape[1], asked.margin)
    if method.classifies:
        return np.zeros(features.shape[1])
    if not (method.shallow and bins > 1):
        return np.full(features.shape[1], NARROW_ROOM)
    indicator = ((features == features.min(0)) | (features == features.max(0))).all(0)
    return np.where(indicator, 0, ROOM)


def _multiplications(method: Method, rows: Rows) -> float:
    """In the largest matrix product of a step, roughly."""
    at_once = BATCH if method.solver == "adam" else len(rows)
    return 4 * at_once * rows.features.shape[1] * max(method.hidden, default=1)
