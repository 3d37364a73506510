"""Fit the linear part of an ESQN: for each target, a panel of linear models that suit different kinds of series."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import linalg, ndimage, signal

from gqsim.rnn.reservoirs import lags
from gqsim.rnn.reservoirs.linear import Linear, Scale
from gqsim.rnn.reservoirs.series import Lead, likely_periods, spread, without_spikes

PENALTIES = 10.0 ** np.arange(2, -9, -0.5)
"""Per row. Each model takes the one with the least leave-one-out error."""

MOST_STEPS = 20_000
"""Of each series. A few dozen weights gain nothing from more."""

MOST_LAGS = 50
ROWS_PER_LAG = 8

LAST_VALUE, PLAIN_AUTOREGRESSION = 0, 2
"""Where these stand in the panel of a series that predicts itself."""

SEASON_GAINS = (0.002, 0.01)
"""The shares of the absolute leave-one-out error that a first and a second period must save."""

MOST_OPTIMISM = 4.0
"""A model that fits its training rows almost exactly is not taken to be worse by more than this on others."""

LEVELS_GAIN = 1.02
"""The factor by which the inputs' levels must lower the squared error, if the target is not an input's future."""

CLIPPED_SHARE = 0.02
"""The model for spiky series ignores how far a value lies in this outer share of the training values."""


@dataclass
class Recipe:
    """What one linear model is made of."""

    features: list[np.ndarray]
    scale: Scale = field(default_factory=Scale)
    period: int = 0
    level: float = 0.0
    """The size of the feature for the distance from the training mean. At 0 the model is blind to a level shift."""
    drift: float = 1.0
    """The size of the constant feature."""
    robust: bool = False
    """Whether turbulent stretches and outliers count for less."""


@dataclass
class Fitted:
    model: Linear
    left_out_errors: np.ndarray


@dataclass
class Panel:
    """The models of one target. If the target is an input's future, the first is the last value."""

    models: list[Linear]
    base: int
    """The model that the reservoir corrects."""
    period: int = 0


def fit_panels(inputs: list[np.ndarray], targets: list[np.ndarray], lead: Lead | None) -> list[Panel]:
    """Series have shape (steps, channels). With a `lead`, the targets are in the inputs' units."""
    inputs, panels = [series[-MOST_STEPS:] for series in inputs], []
    for j in range(targets[0].shape[1]):
        target = [series[-MOST_STEPS:, j] for series in targets]
        if lead is None:
            panels.append(Panel([_on_all_channels(inputs, target, None).model], 0))
        else:
            panels.append(_own_future(inputs, target, int(lead.channels[j]), lead.steps))
    return panels


def _on_all_channels(inputs: list[np.ndarray], target: list[np.ndarray], own: int | None) -> Fitted:
    rows, channels = sum(map(len, inputs)), inputs[0].shape[1]
    count = int(np.clip(rows // (ROWS_PER_LAG * channels), 2, min(MOST_LAGS, 2 + 400 // channels)))
    features = lags.recent(count, min(4 * count, max(map(len, inputs)) // 3))
    if own is not None:
        return _fit(inputs, target, np.arange(channels), own, Recipe(features, level=1))
    # A model of the changes alone is safe from level shifts, so the levels must earn their place.
    without, with_levels = (
        _fit(inputs, target, np.arange(channels), None, Recipe(features, level=level, drift=100)) for level in (0, 10)
    )
    needed = np.mean(without.left_out_errors**2) > LEVELS_GAIN * np.mean(with_levels.left_out_errors**2)
    return with_levels if needed else without


def _own_future(raw: list[np.ndarray], raw_target: list[np.ndarray], channel: int, lead: int) -> Panel:
    inputs = [without_spikes(series) for series in raw]
    target = [without_spikes(series[:, None])[:, 0] for series in raw_target]
    values = np.concatenate([series[:, channel] for series in inputs])
    steps, own = max(map(len, inputs)), np.array([channel])
    recent = lags.recent(int(np.clip(len(values) // ROWS_PER_LAG, 2, 24)), steps // 3)
    curved = _curved_scale(min(values.min(), *(series.min() for series in target)))
    periods = _choose_periods(inputs, target, channel, lead, Recipe(recent, curved))
    period = max(periods, default=0)

    def fit(recipe: Recipe) -> Fitted:
        return _fit(inputs, target, own, channel, recipe)

    def seasons(fading: float) -> list[np.ndarray]:
        return recent + lags.seasonal(periods, fading, lead, steps)

    plain_lags = list(np.eye(min(MOST_LAGS, steps // 2)))
    straight = [
        _fit(raw, raw_target, own, channel, Recipe(plain_lags, drift=100)),
        fit(Recipe(recent, robust=True)),
        fit(Recipe(seasons(0.4), period=period, robust=True)),
        fit(Recipe(seasons(0.8), period=period, robust=True)),
        fit(Recipe(seasons(0.8), period=period, level=2)),
    ]
    if raw[0].shape[1] > 1:
        straight.append(_on_all_channels(inputs, target, channel))
    clipped = Scale("none", *np.quantile(values, [CLIPPED_SHARE, 1 - CLIPPED_SHARE]).tolist())
    others = [
        fit(Recipe(list(np.eye(2)), drift=0.3, robust=True)),
        fit(Recipe(recent, curved, level=2)),
        fit(Recipe(seasons(0), curved, period, robust=True)),
        fit(Recipe(seasons(0.6), curved, period, robust=True)),
        fit(Recipe(seasons(0.8), clipped, period, level=2)),
    ]
    shared_rows = min(len(fitted.left_out_errors) for fitted in straight)
    best = int(np.argmin([np.mean(fitted.left_out_errors[-shared_rows:] ** 2) for fitted in straight]))
    fixed = [Linear.smoothed(channel, 1), Linear.smoothed(channel, 0.2)]
    models = [fitted.model for fitted in straight + others]
    if lead > 1:
        for model in models:  # neighbouring rows share their errors, so leaving one out hides little
            model.optimism = min(1 + lead * (model.optimism - 1), MOST_OPTIMISM)
        seasonal = recent + lags.seasonal(periods, 0.6, 1, steps)
        recipes = [Recipe(plain_lags, drift=100), Recipe(seasonal, curved, period, robust=True)]
        models += [_next_step(inputs, channel, recipe).iterated(lead) for recipe in recipes]
    return Panel(fixed + models, len(fixed) + best, period)


def fit_autoregressions(raw: np.ndarray, channel: int, lead: int) -> list[Linear]:
    """Three models of one channel's future that are quick to fit. None reaches back more than MOST_LAGS changes."""
    series, steps = without_spikes(raw), len(raw)
    plain_lags = list(np.eye(min(MOST_LAGS, steps // 2)))
    recent = lags.recent(int(np.clip(steps // ROWS_PER_LAG, 2, 24)), min(steps // 3, MOST_LAGS))
    models = [
        _next_step([raw], channel, Recipe(plain_lags, drift=100)),
        _next_step([series], channel, Recipe(recent, level=2)),
        _next_step([series], channel, Recipe(plain_lags, _curved_scale(series[:, channel].min()))),
    ]
    return [model.iterated(lead) for model in models]


def _next_step(inputs: list[np.ndarray], channel: int, recipe: Recipe) -> Linear:
    earlier, later = [series[:-1] for series in inputs], [series[1:, channel] for series in inputs]
    return _fit(earlier, later, np.array([channel]), channel, recipe).model


def _curved_scale(lowest: float) -> Scale:
    """Logarithms suit a season that grows with the level, and roots suit counts."""
    if lowest > 0:
        return Scale("log", float(lowest) / 10)
    return Scale("root", 0.0) if lowest == 0 else Scale()


def _choose_periods(
    inputs: list[np.ndarray], target: list[np.ndarray], channel: int, lead: int, plain: Recipe
) -> list[int]:
    """Up to two, each the likely period that helps most."""
    longest = int(np.argmax([len(series) for series in inputs]))
    series, wanted = inputs[longest], target[longest]

    def errors(periods: list[int]) -> np.ndarray:
        features = plain.features + lags.seasonal(periods, 0.7, lead, len(series))
        recipe = Recipe(features, plain.scale, max(periods, default=0))
        return np.abs(_fit([series], [wanted], np.array([channel]), channel, recipe).left_out_errors)

    def saved(new: np.ndarray, old: np.ndarray) -> float:
        """As a share of all the old error, so that a long period pays for the rows that it cannot predict."""
        rows = min(len(new), len(old))
        before = old[-rows:].mean()
        return float((1 - new[-rows:].mean() / before) * rows / len(series)) if before > 0 else 0.0

    chosen: list[int] = []
    candidates, current = likely_periods(plain.scale.apply(series[:, channel])), errors([])
    for least_gain in SEASON_GAINS:
        tried = {period: errors([*chosen, period]) for period in candidates if period not in chosen}
        gains = {period: saved(found, current) for period, found in tried.items()}
        best = max(gains, key=gains.__getitem__, default=0)
        if not best or gains[best] < least_gain + len(chosen) * 2 / len(series):
            break
        chosen.append(best)
        current = tried[best]
    return chosen


def _fit(
    inputs: list[np.ndarray], target: list[np.ndarray], channels: np.ndarray, own: int | None, recipe: Recipe
) -> Fitted:
    """Ridge regression of the target's distance from the latest value of channel `own`, or else from its mean."""
    basis, scale = lags.stacked(recipe.features), recipe.scale
    scaled = [scale.apply(series[:, channels]) for series in inputs]
    values = np.vstack(scaled)
    centre, level_size = values.mean(0), recipe.level / spread(values)
    change_spread = spread(np.vstack([np.diff(series, axis=0) for series in scaled]))
    changes = np.vstack([_features(series / change_spread, basis, recipe.period) for series in scaled])
    table = np.column_stack([changes, (values - centre) * level_size, np.full(len(values), recipe.drift)])

    truth = np.concatenate(target)
    mean = truth.mean() if own is None else 0.0
    anchor = np.full(len(truth), mean) if own is None else values[:, channels.tolist().index(own)]
    kept = np.concatenate([np.arange(len(series)) >= _warm_up(len(series), basis, recipe) for series in scaled])
    table, anchor, truth = table[kept], anchor[kept], truth[kept]
    wanted = scale.bend(truth) - anchor

    # Series of different sizes count alike, if each predicts itself.
    sizes = [np.full(len(series), _relative_size(series, change_spread, own)) for series in scaled]
    size = np.concatenate(sizes)[kept]
    coefficients, errors, left_out = _ridge(table / size[:, None], wanted / size, np.ones(len(wanted)))
    if recipe.robust and errors.any():
        coefficients, errors, left_out = _ridge(table / size[:, None], wanted / size, _robust_weights(errors))

    # The same model, written as weights on the latest values.
    on_features, on_level, on_drift = np.split(coefficients, [changes.shape[1], -1])
    on_changes = on_features.reshape(len(channels), -1) @ basis / change_spread[:, None]
    weights = np.diff(on_changes, prepend=0, append=0)
    weights[:, 0] += on_level * level_size + np.where(channels == own, 1, 0)
    intercept = mean + on_drift[0] * recipe.drift - on_level * level_size @ centre
    model = Linear(channels, np.ascontiguousarray(weights[:, ::-1]), float(intercept), scale)
    if errors.any():
        model.optimism = float(np.clip(np.mean(left_out**2) / np.mean(errors**2), 1, MOST_OPTIMISM))
    predicted = scale.unbend(anchor + wanted - errors * size).sum()
    if scale.curve != "none" and predicted > 0:
        model.gain = float(truth.sum() / predicted)
    return Fitted(model, left_out)


def _relative_size(series: np.ndarray, change_spread: np.ndarray, own: int | None) -> float:
    """How large a series' changes are beside those of all the series. A constant one counts as ordinary."""
    size = float(np.mean(np.diff(series, axis=0).std(0) / change_spread))
    return size if own is not None and size > 1e-6 else 1.0


def _warm_up(steps: int, basis: np.ndarray, recipe: Recipe) -> int:
    """The first rows, whose features would rest on a made-up past. The first season would even predict itself."""
    return recipe.period or min(basis.shape[1], steps // 10)


def _features(series: np.ndarray, basis: np.ndarray, period: int) -> np.ndarray:
    """(steps, channels * features). Before the series, its first season is taken to have repeated, if it has one."""
    changes, reach = np.diff(series, axis=0).T, basis.shape[1]
    before = np.zeros((len(changes), reach))
    if 0 < period <= changes.shape[1]:
        before = changes[:, np.arange(-reach, 0) % period]
    features = signal.fftconvolve(np.hstack([before, changes])[:, None], basis[None], axes=2)
    return features[:, :, reach - 1 : reach - 1 + len(series)].reshape(-1, len(series)).T


def _robust_weights(errors: np.ndarray) -> np.ndarray:
    """One over the size of the errors nearby, and less for an error of over three times that (as Huber's loss does)."""
    size = np.abs(errors)
    nearby = ndimage.gaussian_filter1d(size, 10) + 0.3 * size.mean()
    return 1 / np.maximum(nearby, size / 3)


def _ridge(table: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The coefficients, each row's error, and its error had it been left out."""
    root = np.sqrt(weights / weights.mean())
    table, wanted = table * root[:, None], wanted * root
    variances, axes = linalg.eigh(table.T @ table)
    rotated = table @ axes
    inverse = 1 / (np.abs(variances)[:, None] + PENALTIES * len(wanted))
    coefficients = (rotated.T @ wanted)[:, None] * inverse
    errors = wanted[:, None] - rotated @ coefficients
    left_out = errors / np.maximum(1 - rotated**2 @ inverse, 1e-6)
    best = np.argmin((left_out**2).mean(0))
    return axes @ coefficients[:, best], errors[:, best] / root, left_out[:, best] / root
