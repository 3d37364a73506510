"""A run against figures from a book or a formula."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from gqsim.errors import ModelError
from gqsim.measures import measure_named
from gqsim.model import Names, Places, as_float, entries_by_place, is_number, per_queue, rounding_error, show
from gqsim.simulation import Run
from gqsim.validation.comparison import Comparison
from gqsim.validation.judge import BASE_MEASURES, RESOLUTION, Judge, distance
from gqsim.validation.places import RunByPlace, count_rows
from gqsim.verdict import Evidence, tail_probability

USUAL_DIGITS = 3
"""A number forgets its trailing zeros, so 0.5 and 20 are read as 0.500 and 20.0."""


def against_figures(run: Run, figures: Mapping[str, object]) -> Comparison:
    names = run.network.compiled.names
    expected = {measure_named(measure).name: _read(measure, values, names) for measure, values in figures.items()}
    given = {measure: ~np.isnan(values) for measure, values in expected.items()}
    rows = count_rows(given)
    if not rows:
        raise ModelError('There is no figure to compare with. Give some, as in {"load": [0.5, 0.25]}.')

    seen = RunByPlace(run, with_classes=bool(run.network.classes))
    judge, found = Judge(seen, tail_probability(rows)), {}
    negligible = seen.magnitudes({name: seen.estimate(name).mean for name in (*BASE_MEASURES, *expected)})
    for measure, values in expected.items():
        simulated = seen.estimate(measure)
        beyond_rounding = np.maximum(distance(simulated.mean, values) - _rounding(values), 0)
        # A figure that was asked for is tested at its own size, however small. Only zero has none.
        size = np.where(values > 0, values, negligible[measure])
        evidence = Evidence.of(beyond_rounding, judge.tolerance(simulated, values), RESOLUTION * size)
        found[measure] = judge.unless_too_early(judge.with_infinities(evidence, measure, values))
    return Comparison.of(seen, figures, expected, found, given)


def _read(measure: str, given: object, names: Names) -> np.ndarray:
    """A figure for each place, and NaN where there is none."""
    values = np.full(names.size, np.nan)
    if given is None:
        return values
    if isinstance(names, Places):
        entries = entries_by_place(measure, given, names)
    else:
        entries = dict(enumerate(per_queue(measure, given, names, np.nan)))
    for i, entry in entries.items():
        if entry is None:
            continue
        if not is_number(entry) or entry < 0:
            raise names.error(i, f"the expected {measure} is {show(entry)}. Give a number, zero or more, or None.")
        values[i] = as_float(entry)
    return values


def _rounding(values: np.ndarray) -> np.ndarray:
    """Half a unit of each figure's last digit, and nothing for one that has too many digits to have been typed."""
    finite = np.where(np.isfinite(values), values, 0.0)
    has_size = finite > 0
    leading = 10.0 ** np.floor(np.log10(np.where(has_size, finite, 1.0)))
    of_usual_digits = np.minimum(leading * 10.0 ** (1 - USUAL_DIGITS) / 2, 0.5)
    has_no_decimals = finite == np.rint(finite)
    has_one_digit = np.isclose(finite / leading, np.rint(finite / leading), rtol=1e-14, atol=0)
    error = np.where(has_no_decimals | has_one_digit, of_usual_digits, rounding_error(finite, fewest_digits=2))
    return np.where(has_size, error, 0.0)
