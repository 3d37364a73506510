"""Fit an ESQN: the linear part, then the reservoir, then the readout. Each stage sets attributes of the model."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from gqsim.progress import Progress
from gqsim.rnn.reservoirs import forecasting, readout, tuning
from gqsim.rnn.reservoirs.linear import with_past
from gqsim.rnn.reservoirs.mixing import Holds
from gqsim.rnn.reservoirs.panel import LAST_VALUE, MOST_OPTIMISM, fit_panels
from gqsim.rnn.reservoirs.predictor import Predictor, encode
from gqsim.rnn.reservoirs.readout import Correction, Ridge
from gqsim.rnn.reservoirs.series import Lead, differences, drifts, spread, without_spikes
from gqsim.rnn.reservoirs.tuning import Example
from gqsim.rnn.scaling import unit_range
from gqsim.rnn.threads import blas_threads

if TYPE_CHECKING:
    from gqsim.rnn.reservoirs.esqn import ESQN

MARGIN = 0.25
"""Inputs may leave the training range by this share of it before the reservoir sees them clipped."""

OUTLIER = 8.0
"""In standard deviations. A series with larger changes than this is spiky, and may well have larger ones yet."""

LARGEST_CORRECTION = 2.0
"""As a multiple of the linear part's largest error in training."""

FREE_RUN_STEPS = 400
FREE_RUN_REACH = 1e4
"""A forecast's states are a little off the training data from the start, and the readout has to steer them back."""

ROUNDING = 1e-24
"""A squared error, over the targets' variance, that is no more than rounding."""


class Training:
    """Series have shape (steps, channels), and there is a list of each."""

    def __init__(self, model: ESQN, inputs: list[np.ndarray], targets: list[np.ndarray], lead: Lead | None) -> None:
        self.model, self.inputs, self.lead = model, inputs, lead
        self.targets = targets if lead is None else list(map(lead.as_future, targets, inputs))

    def run(self, washouts: list[int], seed: int) -> None:
        with blas_threads(0):
            period = self._fit_linear_part()
        self._scale()
        # The linear part needs a season or two behind it before its errors are typical.
        self.starts = [max(w, min(2 * period, len(u) // 3)) for w, u in zip(washouts, self.inputs, strict=True)]
        self.examples = self._examples(self.base)
        self._fit_reservoir(seed)
        self._fit_readout(seed)
        if self.lead is not None:
            self._measure_holds(self.lead)

    def _fit_linear_part(self) -> int:
        """Returns the longest period found."""
        model, panels = self.model, fit_panels(self.inputs, self.targets, self.lead)
        model.lead_ = None if self.lead is None else asdict(self.lead)
        model.predicts_next_ = self.lead is not None and self.lead.is_next_step(model.n_features_in_)
        model.linear_ = [[asdict(linear) for linear in panel.models] for panel in panels]
        self.predictor, self.base = Predictor(model), [panel.base for panel in panels]
        return max(panel.period for panel in panels)

    def _scale(self) -> None:
        model, values = self.model, np.vstack(self.inputs)
        model.value_range_, model.n_steps_ = np.array([values.min(0), values.max(0)]), max(map(len, self.inputs))
        model.n_series_ = len(self.inputs)
        model.differenced_ = np.zeros(model.n_features_in_, bool)
        if self.lead is not None:
            changes = self._changes(self.lead)
            largest = np.array([np.abs(each).max(0) for each in changes])
            model.largest_change_ = largest.min(0, where=largest > 0, initial=np.inf)
            model.spikiness_ = np.maximum(
                np.median(largest / (OUTLIER * np.array(list(map(spread, changes)))), axis=0), 1
            )
            self.inputs = [without_spikes(series) for series in self.inputs]
            self.targets = [without_spikes(series) for series in self.targets]
            model.differenced_ = drifts(np.vstack(self.inputs))
        self.seen = [differences(series, model.differenced_, None) for series in self.inputs]
        model.input_low_, model.input_span_ = unit_range(np.vstack(self.seen), MARGIN)
        targets = np.vstack(self.targets) - self.predictor.level(np.vstack(self.inputs))
        model.target_mean_, model.target_spread_ = targets.mean(0), spread(targets)

    def _changes(self, lead: Lead) -> list[np.ndarray]:
        """Of each series: the targets' distance from the latest values."""
        return [y - u[:, lead.channels] for u, y in zip(self.inputs, self.targets, strict=True)]

    def _examples(self, chosen: list[int] | None) -> list[Example]:
        """For a readout that corrects the chosen linear models; or with None, for one that has no help from them."""
        model, predictor, examples = self.model, self.predictor, []
        for series, seen, targets, start in zip(self.inputs, self.seen, self.targets, self.starts, strict=True):
            drive, centred = encode(model, seen)
            if chosen is None:
                base, inputs = predictor.level(series) + model.target_mean_, centred
            else:
                base = predictor.base(chosen, with_past(series, predictor.window), len(series))
                inputs = predictor.readout_inputs(centred, series, base)
            examples.append(Example(drive, inputs, (targets - base) / model.target_spread_, start))
        return examples

    def _after_washout(self, by_series: list[np.ndarray]) -> np.ndarray:
        kept = [rows[start:] for rows, start in zip(by_series, self.starts, strict=True)]
        return kept[0] if len(kept) == 1 else np.vstack(kept)

    def _fit_reservoir(self, seed: int) -> None:
        model, units = self.model, int(self.model.n_units)
        penalties = tuning.PENALTIES if isinstance(model.alpha, str) else np.array([model.alpha])
        examples = self._examples(None) if hasattr(model.readout, "fit") else self.examples
        with Progress("tuning", model.progress) as bar, blas_threads(0):
            design = tuning.tune(examples, units, int(model.n_trials), penalties, seed, bar)
        circuit = design.build(units, model.n_features_in_, seed)
        model.design_, model.rest_ = asdict(design), tuning.resting_state(circuit, self.examples)
        model.w_plus_, model.w_minus_ = circuit.w_plus, circuit.w_minus
        model.rate_, model.bias_ = circuit.rate, circuit.bias

        self.validation = tuning.Validation(self.examples, max(tuning.MOST_STEPS, 20 * units))
        states = self.validation.states(circuit)
        self.score = self.validation.best_readout(states, penalties)
        model.alpha_, model.n_products_ = self.score.penalty, self.score.products
        self.left_over = self.validation.left_over_elsewhere(states, self.score)
        model.corrected_ = self.validation.helps(self.score) & (self.left_over * np.sqrt(self.validation.luck) < 1)
        errors = np.where(model.corrected_, self.score.errors, self.validation.linear_errors)
        model.validation_error_ = float(errors.mean())
        model.linear_validation_error_ = float(self.validation.linear_errors.mean())

    def _fit_readout(self, seed: int) -> None:
        model, reservoir = self.model, self.model._reservoir()
        self.states = self._after_washout([reservoir.run(series.drive, model.rest_.copy()) for series in self.examples])
        self.features = readout.Features.of(self.states, model.n_products_)
        model.state_centre_, model.state_scale_ = self.features.centre, self.features.scale

        problem = self._problem(self.examples)
        model.gram_factor_, model.alpha_ = readout.firm_factor(problem.gram, model.alpha_, len(self.states))
        model.ridge_ = model.alpha_ * len(self.states)
        # The readout's squared error grows as the leverage, so the more it gains the further it stays ahead.
        gain = (model.linear_validation_error_ + ROUNDING) / (model.validation_error_ + ROUNDING)
        correction = self._correction(problem, self.base, model.gram_factor_, gain, seed)
        model.coef_, model.readout_ = correction.weights, None
        self._measure_errors(problem)
        steadiest = correction
        if hasattr(model.readout, "fit"):
            self._fit_own_readout(problem, correction, seed)
        elif model.predicts_next_ and model.corrected_.any():
            steadiest = self._steadiest(correction, seed)
        model.correction_, model.forecast_correction_ = asdict(correction), asdict(steadiest)

    def _problem(self, examples: list[Example]) -> Ridge:
        inputs = self._after_washout([example.inputs for example in examples])
        residuals = self._after_washout([example.residuals for example in examples])
        return Ridge(self.features, self.states, inputs, residuals)

    def _correction(self, problem: Ridge, base: list[int], factor: np.ndarray, reach: float, seed: int) -> Correction:
        """One that is trusted up to `reach` times the largest leverage in training."""
        probes = readout.draw_probes(factor, seed)
        most_leverage = max(readout.leverage(block, probes).max() for block, _ in problem.blocks())
        largest = LARGEST_CORRECTION * np.abs(problem.targets).max(0) * self.model.target_spread_
        weights = readout.ridge_weights(factor, problem.moment)
        return Correction(base, weights, probes, float(reach * most_leverage), largest)

    def _measure_errors(self, problem: Ridge) -> None:
        model, linear = self.model, np.mean(problem.targets**2, axis=0) + ROUNDING
        # Of the calmest series, since an error well below the usual one earns a model no credit.
        by_series = np.array([np.mean(series.residuals[series.washout :] ** 2, axis=0) for series in self.examples])
        calmest = np.minimum(by_series.min(0, where=by_series > ROUNDING, initial=np.inf), linear)
        model.usual_error_ = np.sqrt(calmest) * model.target_spread_
        if self.lead is not None and model.n_series_ > 1:  # a shared model may miss a small series by far
            by_last_value = np.sqrt([np.mean(each**2, axis=0) for each in self._changes(self.lead)])
            least = by_last_value.min(0, where=by_last_value > 0, initial=np.inf)
            model.usual_error_ = np.minimum(model.usual_error_, least)
        total = sum(((block @ model.coef_.T - targets) ** 2).sum(0) for block, targets in problem.blocks())
        in_training = (total / len(self.states) + ROUNDING) / linear
        base = np.array([panel[k].optimism for panel, k in zip(self.predictor.panels, self.base, strict=True)])
        model.optimism_ = base * np.clip(self.left_over / in_training, 1, MOST_OPTIMISM)

    def _measure_holds(self, lead: Lead) -> None:
        model = self.model
        model.longest_hold_ = np.zeros(len(lead.channels), int)
        for series in self.inputs:
            holds = Holds(series[0, lead.channels], model.usual_error_, model.longest_hold_)
            holds(series[:, lead.channels])
            model.longest_hold_ = holds.longest

    def _fit_own_readout(self, problem: Ridge, correction: Correction, seed: int) -> None:
        model = self.model
        features = np.vstack([self.predictor.own_readout_inputs(block).copy() for block, _ in problem.blocks()])
        targets = self._after_washout(self.targets) - self.predictor.level(self._after_washout(self.inputs))
        model.readout_ = _seeded_clone(model.readout, seed, targets.shape[1])
        model.readout_.fit(features, targets[:, 0] if targets.shape[1] == 1 else targets)
        model.corrected_ = np.ones(targets.shape[1], bool)
        correction.largest = np.maximum(correction.largest, np.ptp(targets, axis=0))

    def _steadiest(self, one_step: Correction, seed: int) -> Correction:
        """The correction whose forecasts from ten points stray least.

        What is best for one step is often unstable in a loop, so the others have stronger penalties, and for a base
        the last value, which amplifies no error.
        """
        model, series = self.model, max(self.inputs, key=len)
        steps = min(FREE_RUN_STEPS, len(series) // 3)
        ages = np.linspace(steps, 2 * len(series) // 3, 10).astype(int)
        history, states = with_past(series, self.predictor.window), model._states(series)[len(series) - 2 - ages]
        run, truth = forecasting.FreeRun(self.predictor, history, ages), forecasting.actual(history, ages, steps)

        def error(correction: Correction) -> float:
            errors = (run.reservoir(states, correction, steps) - truth) / model.target_spread_
            return float(np.log(np.mean(errors**2, axis=(0, 2)) + ROUNDING).mean())

        last_value = [LAST_VALUE] * len(self.base)
        problem = self._problem(self._examples(last_value))
        penalties = model.alpha_ * 100.0 ** np.arange(max(round(-np.log10(model.alpha_) / 2), 1))
        factors = (readout.firm_factor(problem.gram, penalty, len(self.states))[0] for penalty in penalties)
        others = [self._correction(problem, last_value, factor, FREE_RUN_REACH, seed) for factor in factors]
        return min([one_step, *others], key=error)


def _seeded_clone(regressor: object, seed: int, outputs: int) -> BaseEstimator:
    """A fresh readout that copes with the number of outputs, with `seed` in each unseeded part at any depth."""
    fresh = clone(regressor, safe=False)
    if not isinstance(fresh, BaseEstimator):
        return fresh
    parameters = fresh.get_params(deep=True)
    unseeded = [name for name, value in parameters.items() if name.split("__")[-1] == "random_state" and value is None]
    seeds = np.random.default_rng(seed).integers(2**31, size=len(unseeded)).tolist()
    fresh.set_params(**dict(zip(unseeded, seeds, strict=True)))
    if outputs > 1 and not get_tags(fresh).target_tags.multi_output:
        from sklearn.multioutput import MultiOutputRegressor

        return MultiOutputRegressor(fresh)
    return fresh
