"""A run against another run."""

from __future__ import annotations

import numpy as np

from gqsim.measures import shown_measures
from gqsim.simulation import Run
from gqsim.validation.comparison import Comparison
from gqsim.validation.judge import BASE_MEASURES, RESOLUTION, Judge, by_their_sums, distance
from gqsim.validation.places import RunByPlace, count_rows
from gqsim.verdict import ROUNDING, Evidence, tail_probability


def against_a_run(run: Run, other: Run) -> Comparison:
    """The runs are taken as independent. Random numbers that they share bring them closer than that allows for."""
    features = run.network.compiled.features | other.network.compiled.features
    measures = shown_measures(features, sojourn=run.has_sojourns and other.has_sojourns)
    with_classes = bool(run.network.classes and other.network.classes)
    first, second = RunByPlace(run, with_classes), RunByPlace(other, with_classes)
    rows = first.rows(measures, other.network)
    tail = tail_probability(count_rows(rows))
    ours, theirs = Judge(first, tail), Judge(second, tail)
    expected = {measure: second.estimate(measure).mean for measure in (*BASE_MEASURES, *measures)}
    sizes = first.magnitudes({name: np.fmax(first.estimate(name).mean, mean) for name, mean in expected.items()})

    found = {measure: _averages(ours, theirs, measure, sizes[measure]) for measure in measures}
    both_grow = first.growing & second.growing
    if both_grow.any():
        found["mean_length"] = found["mean_length"].where(~both_grow, _growth(ours, theirs, sizes["throughput"]))
    undefined = {measure: ~np.isfinite(expected[measure] + first.estimate(measure).mean) for measure in measures}
    return Comparison.of(first, other, expected, by_their_sums(found, undefined), rows)


def _averages(ours: Judge, theirs: Judge, measure: str, size: np.ndarray) -> Evidence:
    first, second = ours.seen.estimate(measure), theirs.seen.estimate(measure)
    tolerance = np.hypot(ours.tolerance(first, second.mean), theirs.tolerance(second, first.mean))
    evidence = Evidence.of(distance(first.mean, second.mean), tolerance, RESOLUTION * size)

    # An infinite mean differs from a finite one only if each run is sure of its own side.
    one_way = ours.with_infinities(evidence, measure, second.mean)
    other_way = theirs.with_infinities(evidence, measure, first.mean)
    infinite = np.isinf(first.mean) | np.isinf(second.mean)
    sure = Evidence.decided(agrees=one_way.agrees, disagrees=one_way.disagrees & other_way.disagrees)
    evidence = theirs.unless_too_early(ours.unless_too_early(evidence.where(~infinite, sure)))

    cannot_happen = np.isnan(first.high) & np.isnan(second.high)  # as the stay of those killed, with no signals
    return evidence.where(~cannot_happen, Evidence.decided(agrees=cannot_happen, disagrees=~cannot_happen))


def _growth(ours: Judge, theirs: Judge, rate_size: np.ndarray) -> Evidence:
    first, second = ours.seen.growth_rate, theirs.seen.growth_rate
    tolerance = np.hypot(ours.stretched(first), theirs.stretched(second)) + ROUNDING * rate_size
    resolution = RESOLUTION * np.maximum(second.mean, RESOLUTION * rate_size)
    return Evidence.of(np.abs(first.mean - second.mean), tolerance, resolution)
