"""Choose the penalty, the bins and the noise by cross-validation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gqsim.rnn.training.calibration import Calibration, calibrate
from gqsim.rnn.training.data import Rows
from gqsim.rnn.training.trainers import VERY_MANY_FEATURES, Method, Trainer, log_prior

SLIGHT_ALPHA = 1e-5
"""Like every alpha here, for rows of weight 1."""
TABLE_ALPHA = 10
"""The most common choice of cross-validation for a small classifier trained by L-BFGS."""

MANY_ROWS, MANY_FEATURES = 1500, 40
"""From these sizes on, the search holds out a smaller part, or fewer parts."""
SHALLOW_ALPHAS = (1000, 200, 40, 8, 2, 0.4, 0.05, 3e-3, 1e-4)
SHALLOW_BINS, FINER_SHALLOW_BINS = 5, 17
SHALLOW_NOISE = 0.08
FEWEST_FEATURES_FOR_NOISE = 12
"""Swapping helps where features stand in for one another, which takes many."""
NOISE_FOR_MANY = 0.15
"""With many features the search starts from this. With very many it pays too late for a short trial to show."""
MOST_SHALLOW_INPUTS = 320
"""Time grows with the inputs, and data with many features gains least from bins."""
WORTHWHILE = 0.02
"""A weaker penalty or more bins cost spikes, so they must lower the held-out loss by this share."""
CLEAR_LEAD = 2
"""Standard errors, which luck gives about one time in forty."""

STACK_ALPHAS = (1000, 100, 10, 1, 0.1, 0.01, 1e-3, 1e-5, 1e-8)
STACK_ALPHAS_AND_NOISE = ((100, 0.15), (2, 0.15), (2, 0.0), (0.03, 0.0))
FINER_STACK_BINS = (4, 16)
MOST_STACK_INPUTS = 128

BUDGET_ALPHAS = (30, 1, 0.03)
"""A few are enough, since the noise of the spikes also keeps weights small."""
BUDGET_BINS, FINER_BUDGET_BINS = 3, 9
ROWS_AN_INPUT = 8
"""Finer bins are tried only with so many rows to each."""


@dataclass
class Trial:
    """A setting, and if it was validated, each held-out row's weighted loss after calibration."""

    alpha: float
    noise: float
    bins: int
    losses: np.ndarray = field(default_factory=lambda: np.zeros(0))
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def loss(self) -> float:
        return float(self.losses.sum())

    def lead(self, rival: Trial) -> float:
        """By how many standard errors this does better on the same rows."""
        gain = rival.losses - self.losses
        return float(gain.sum() / (np.sqrt(len(gain)) * gain.std() + 1e-300))


class Search:
    """`noise` and `bins` are the user's, or None to choose them."""

    def __init__(
        self,
        method: Method,
        rows: Rows,
        trainer_with: Callable[[int], Trainer],
        noise: float | None,
        bins: int | None,
        after_trials: Callable[[], None],
    ) -> None:
        self.method, self.rows, self.trainer_with = method, rows, trainer_with
        self.noise, self.bins, self.after_trials = noise, bins, after_trials
        self.unit = float(rows.weights.mean())

    def best(self) -> Trial:
        rows = self.rows
        if self.method.solver == "gd" or not rows.can_be_validated():
            # Classes that are seen to be uncertain must not be fitted down to probabilities of 0.
            uncertain = self.method.classifies and rows.ambiguous
            alpha = TABLE_ALPHA * float(rows.weights.min()) if uncertain else SLIGHT_ALPHA * self.unit
            return Trial(alpha, self.noise or 0.0, self.bins or 1)
        if self.method.spike_budget is not None:
            self.folds = rows.folds(4, 300, self.method.seed)
            return self._best_for_a_budget()
        if self.method.shallow:
            wide = rows.features.shape[1] >= MANY_FEATURES  # each fold then costs more
            self.folds = rows.folds(3 if len(rows) < MANY_ROWS else 5, 400 if wide else 1000, self.method.seed)
            return self._best_shallow()
        self.folds = rows.folds(5, 300, self.method.seed)
        return self._best_stack()

    def _trials(self, alphas: list[float], noise: float, bins: int) -> list[Trial]:
        held = self.folds.nonzero()[1]
        targets, weights, trials = self.rows.targets[held].T, self.rows.weights[held], []
        prior = log_prior(self.rows)
        if self.method.spike_budget is not None:  # the class that fires most must stay the likeliest
            prior = np.full(len(prior), -np.log(len(prior)))
        found = self.trainer_with(bins).held_out_scores(self.folds, alphas, noise)
        for alpha, scores in zip(alphas, np.nan_to_num(found, nan=1e30, posinf=1e30, neginf=-1e30), strict=True):
            trial = Trial(alpha, noise, bins)
            if self.method.classifies:
                trial.calibration = calibrate(scores, targets, weights, prior)
            trial.losses = self.method.loss(trial.calibration(scores), targets)[0] * weights
            trials.append(trial)
        self.after_trials()
        return trials

    def _best_shallow(self) -> Trial:
        """Try a few penalties at a time: first on coarse bins, then around the best on other bins and with noise."""
        ladder = [alpha * self.unit for alpha in SHALLOW_ALPHAS]
        noise, other_noise = self._shallow_noises()
        coarse, fine = self._shallow_bins()
        first = 2 if len(self.rows) < MANY_ROWS else 3
        trials = self._trials(ladder[first : first + 4], noise, coarse)
        best = _simplest_of_the_best(trials)
        if best is trials[0] and best.lead(trials[1]) > 1:
            best = _simplest_of_the_best(self._trials(ladder[first - 2 : first], noise, coarse) + trials)
        elif best is trials[-1] and best.loss < 0.9 * trials[-2].loss:
            best = _simplest_of_the_best(trials + self._trials(ladder[first + 4 :], noise, coarse))

        def around(trial: Trial) -> list[float]:
            k = ladder.index(trial.alpha)
            return ladder[max(k - 1, 0) : k + 2]

        def onwards(trial: Trial) -> list[float]:
            k = ladder.index(trial.alpha)
            return ladder[k : k + 2]

        on_coarse = best
        if fine > coarse:
            best = _simplest_of_the_best([best, *self._trials(around(best), noise, fine)])
        # A regressor keeps one bin beside the whole range: it could not bend as well with room to extrapolate.
        fewest = 1 if self.method.classifies else 2
        if self.bins is None and best is on_coarse and fewest < coarse:
            best = _simplest_of_the_best([*self._trials(onwards(best), noise, fewest), best])
        if other_noise > noise:
            best = _simplest_of_the_best([best, *self._trials(onwards(best), other_noise, best.bins)])
        elif other_noise < noise:
            # Noise does better in the longer, final fit than in a trial, so it is dropped only on clear evidence.
            quiet = _simplest_of_the_best(self._trials(around(best)[:2], other_noise, best.bins))
            if quiet.lead(best) > CLEAR_LEAD:
                best = quiet
        return best

    def _shallow_noises(self) -> tuple[float, float]:
        """The noise to start with, and another to try."""
        features = self.rows.features.shape[1]
        if self.noise is not None:
            return self.noise, self.noise
        if not self.method.classifies or features < FEWEST_FEATURES_FOR_NOISE:
            return 0.0, 0.0
        if features >= VERY_MANY_FEATURES:
            return NOISE_FOR_MANY, NOISE_FOR_MANY
        return (NOISE_FOR_MANY, 0.0) if features >= MANY_FEATURES else (0.0, SHALLOW_NOISE)

    def _shallow_bins(self) -> tuple[int, int]:
        """Coarse and fine bins: as many as the cost allows, and no finer than the rows can fill."""
        if self.bins is not None:
            return self.bins, self.bins
        features = self.rows.features.shape[1]
        most = max(MOST_SHALLOW_INPUTS // features, 1 if self.method.classifies else 2)
        coarse, fine = min(SHALLOW_BINS, most), min(FINER_SHALLOW_BINS, most, len(self.rows) // (3 * features))
        return coarse, fine if fine >= 1.5 * coarse else coarse

    def _best_for_a_budget(self) -> Trial:
        """Choose the penalty on coarse bins, and then try fewer bins or more."""
        strong, usual, weak = (alpha * self.unit for alpha in BUDGET_ALPHAS)
        features, noise = self.rows.features.shape[1], self._shallow_noises()[0]
        coarse = self.bins or (BUDGET_BINS if BUDGET_BINS * features <= MOST_SHALLOW_INPUTS else 1)
        trials = self._trials([strong, usual], noise, coarse)
        if trials[1].loss < 0.7 * trials[0].loss:
            trials += self._trials([weak], noise, coarse)
        best = _simplest_of_the_best(trials)
        if self.bins is not None or coarse == 1:
            return best
        if FINER_BUDGET_BINS * features <= min(MOST_SHALLOW_INPUTS, len(self.rows) / ROWS_AN_INPUT):
            best = _simplest_of_the_best([best, *self._trials([best.alpha], noise, FINER_BUDGET_BINS)])
        if best.bins == coarse:
            best = _simplest_of_the_best([*self._trials([min(best.alpha, usual)], noise, 1), best])
        return best

    def _best_stack(self) -> Trial:
        pairs = STACK_ALPHAS_AND_NOISE if self.method.solver == "adam" else [(alpha, 0.0) for alpha in STACK_ALPHAS]
        pairs = [(alpha * self.unit, noise if self.noise is None else self.noise) for alpha, noise in pairs]
        settings = list(dict.fromkeys(pairs))
        best = self._best_stack_penalty(settings, self.bins or 1)

        # A layer of these neurons bends only gently. Finer bins are taken where they clearly do better.
        for bins in FINER_STACK_BINS if self.bins is None else ():
            too_many = bins * self.rows.features.shape[1] > min(MOST_STACK_INPUTS, len(self.rows) / 2)
            if too_many or best.losses.mean() < 5e-5 * self.unit:
                break
            finer = self._best_stack_penalty(settings[1:], bins)
            if finer.lead(best) > CLEAR_LEAD and finer.loss < 0.9 * best.loss:
                best = finer
            elif best.lead(finer) > 0:
                break
        return best

    def _best_stack_penalty(self, settings: list[tuple[float, float]], bins: int) -> Trial:
        """`settings` go from strong to weak."""
        by_adam, trials = self.method.solver == "adam", []
        for alpha, noise in settings:
            trials += self._trials([alpha], noise, bins)
            least = min(trials, key=lambda trial: trial.loss)
            if not by_adam and trials[-1].loss > 1.03 * least.loss:
                break
        if by_adam:
            return least
        # The lowest loss is partly luck, so of the penalties that do about as well take the second strongest.
        # The strongest tends to underfit, and weak ones give large weights, which need many spikes to simulate.
        return [trial for trial in trials if least.lead(trial) <= 1][:2][-1]


def _simplest_of_the_best(trials: list[Trial]) -> Trial:
    """`trials` go from simple to complex."""
    least = min(trial.loss for trial in trials)
    return next(trial for trial in trials if trial.loss <= (1 + WORTHWHILE) * least)
