"""Every per-queue measure, declared once. Results, tables, the verdict and the plots all read this list."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from gqsim.errors import ModelError, suggest


@dataclass(frozen=True)
class Measure:
    name: str
    label: str
    """For the axis of a plot."""
    unit: Literal["share", "customers", "rate", "time"]
    total: str | None = None
    """The engines' sum of which this is the average over time. None for a ratio."""
    ratio_of: str | None = None
    """For a ratio to a rate of customers, which `little.RATIOS` works out: the measure that it is like."""
    share_of_like: float = 1.0
    """It need be no more exact than if it were this share of that measure."""
    shown_with: tuple[str, ...] = ()
    """Tables leave it out unless the model has one of these features."""
    needs_sojourn: bool = False
    """Whether a simulation has it only with `sojourn=True`."""
    tabulated: bool = True
    adds_over_classes: bool = True
    """For a sum: whether a queue's is the total of its classes', rather than the same for all."""
    negligible: float = 0.01
    """A value below this share of the network's largest need only be as exact as one of that size."""


BREAKDOWNS = ("failure", "signal_breaks")
DELAYS = ("classes", "service=law", "patience", "when_full=block", *BREAKDOWNS)
"""The features under which a table shows both the response and the wait."""

MEASURES = {
    measure.name: measure
    for measure in (
        Measure("load", "load", "share", "busy_time"),
        Measure("mean_length", "mean length", "customers", "length_time"),
        Measure("throughput", "throughput", "rate", "services"),
        Measure("kill_rate", "kill rate", "rate", "kills"),
        # Losses come in bursts of ten or so, which makes them that much slower to estimate than other counts.
        Measure("loss_rate", "loss rate", "rate", "losses", shown_with=("capacity",), negligible=0.1),
        Measure("prob_lost", "share lost", "share", ratio_of="loss_rate", shown_with=("capacity",)),
        # So do those who give up, and spells of blocking. Breakdowns are fewer still.
        Measure("abandon_rate", "rate of giving up", "rate", "abandons", shown_with=("patience",), negligible=0.1),
        Measure("prob_abandon", "share who give up", "share", ratio_of="abandon_rate", shown_with=("patience",)),
        Measure("blocked", "share blocked", "share", "blocked_time", shown_with=("when_full=block",), negligible=0.1),
        Measure(
            "downtime",
            "share of time down",
            "share",
            "down_time",
            shown_with=BREAKDOWNS,
            adds_over_classes=False,
            negligible=0.1,
        ),
        Measure("mean_response", "mean response", "time", ratio_of="mean_length", shown_with=("population", *DELAYS)),
        Measure(
            "mean_wait", "mean wait", "time", ratio_of="mean_length", share_of_like=0.5, shown_with=("servers", *DELAYS)
        ),
        Measure("miss_rate", "miss rate", "rate", "misses", needs_sojourn=True, tabulated=False),
        Measure("prob_served", "share served", "share", needs_sojourn=True),
        Measure("sojourn_served", "mean stay if served", "time", needs_sojourn=True),
        Measure("sojourn_killed", "mean stay if killed", "time", needs_sojourn=True),
        Measure("sojourn_abandoned", "mean stay if given up", "time", shown_with=("patience",), needs_sojourn=True),
    )
}


SMALLEST = float(np.finfo(float).tiny ** 0.5)
"""Of a magnitude, so that it can be divided by."""


def measure_named(name: str) -> Measure:
    if name not in MEASURES:
        raise ModelError(f"There is no measure {name!r}. {suggest(name, MEASURES)}")
    return MEASURES[name]


def shown_measures(features: Collection[str] = (), *, sojourn: bool = False) -> list[str]:
    """The measures that a table shows for a model with these features."""
    return [
        measure.name
        for measure in MEASURES.values()
        if measure.tabulated
        and (not measure.shown_with or any(feature in features for feature in measure.shown_with))
        and (sojourn or not measure.needs_sojourn)
    ]


def magnitudes(values: Mapping[str, np.ndarray], classes: int = 1) -> dict[str, np.ndarray]:
    """What to judge the error of each value against: the value itself, unless it is negligible in its network.

    Rates are held against the largest rate. Loads and lengths are held against the largest load, which for a
    rarely busy queue is about its length, or against the largest length if all queues have endless servers.
    A ratio is as negligible as the measure that it is like. Values by cell, for so many `classes`, are held against
    the largest of their own class, so that a rare class is never negligible.
    """

    def peak(value: np.ndarray) -> np.ndarray:
        return value.max() if classes == 1 else np.tile(value.reshape(-1, classes).max(0), len(value) // classes)

    finite = {name: np.where(np.isfinite(value), value, 0.0) for name, value in values.items()}
    largest_rate = reduce(np.maximum, (peak(value) for name, value in finite.items() if MEASURES[name].unit == "rate"))
    largest_load = peak(finite["load"])
    largest_load = largest_load + (largest_load == 0) * peak(finite["mean_length"])
    found = dict(finite)
    for name, value in finite.items():
        if MEASURES[name].total is not None:
            largest = largest_rate if MEASURES[name].unit == "rate" else largest_load
            found[name] = np.maximum(value, MEASURES[name].negligible * largest + SMALLEST)
    for name, value in finite.items():
        measure = MEASURES[name]
        if measure.ratio_of is not None:
            customers = finite["throughput"] + finite["kill_rate"] + finite.get("abandon_rate", 0.0)
            if measure.unit == "share":
                customers = customers + finite["loss_rate"]
            like = np.divide(found[measure.ratio_of], customers, out=np.zeros(len(value)), where=customers > 0)
            found[name] = np.maximum(value, measure.share_of_like * like)
    return found
