"""`sweep`: many networks to one horizon, on common random numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.estimate import Estimate, PlusMinus, t_quantile
from gqsim.model.network import Network, require_network
from gqsim.model.values import check_seed
from gqsim.progress import Progress
from gqsim.simulation import request as checks
from gqsim.simulation.control import replicate, slice_count
from gqsim.simulation.engines import lanes
from gqsim.simulation.engines.choice import Choice
from gqsim.simulation.engines.replication import Ending
from gqsim.simulation.parallel import Pool, Share
from gqsim.simulation.request import MEASURES, Request
from gqsim.simulation.results.run import Run
from gqsim.simulation.statistics.averages import batch_means
from gqsim.simulation.statistics.summary import Summary
from gqsim.tables import Columns, Table

ALL_MEASURES = (*MEASURES, "loss_rate", "miss_rate", "prob_served", "sojourn_served", "sojourn_killed")

PAIRED_SLICES = 32
"""Kept of each run, for the differences between runs."""


def sweep(
    networks: Iterable[Network] | Mapping[Any, Network],
    horizon: float,
    *,
    seed: int | np.random.Generator | None = None,
    workers: int | None = None,
    executor: Any = None,
    warmup: float | None = None,
    initial: Any = None,
    progress: bool = True,
    flows: bool = False,
    histogram: bool | int = False,
    sojourn: bool = False,
) -> Sweep:
    """Simulate a list of networks, or a dict of them by label, such as the value of a parameter.

    Variants of one basic network run side by side in vector lanes, many times faster than a loop. Others run
    one by one. The options are `simulate`'s.

    Examples
    --------
    >>> found = sweep({rate: Network(arrival=1, service=rate) for rate in (2, 4, 5)}, horizon=1e6)
    >>> found.load.mean.round(2).ravel()
    array([0.5 , 0.25, 0.2 ])
    """
    nets = list(
        networks.values() if isinstance(networks, Mapping) else networks if isinstance(networks, Iterable) else ()
    )
    if not nets:
        raise ModelError("There is nothing to sweep over. Give a list of networks, or a dict of them by label.")
    labels = list(networks) if isinstance(networks, Mapping) else list(range(len(nets)))
    requests = []
    for label, net in zip(labels, nets, strict=True):
        require_network(net)
        try:
            requests.append(checks.parse_request(net, initial, histogram, flows=flows, sojourn=sojourn))
            horizon, warmup = checks.check_span(requests[-1], horizon, warmup)
        except ModelError as error:
            raise ModelError(f"Variant {label!r}: {error}") from None
    seed, count = check_seed(seed), min(slice_count(request, horizon) for request in requests)

    with Progress("sweeping", progress) as bar:
        pool, order, tasks = Pool(workers, executor, bar), [], []
        for members, way in lanes.group(requests, horizon):
            step = lanes.lanes_a_task(len(members), requests[members[0]].width, count, pool.width)
            for first in range(0, len(members), step):
                order += members[first : first + step]
                block = [requests[k] for k in members[first : first + step]]
                tasks.append((block, way, seed, warmup, horizon, count))
        results = [result for part in pool.map(_run_block, tasks) for result in part]

    runs, paired = [], []
    for k, (summary, ending, engine, slices) in sorted(zip(order, results, strict=True), key=lambda pair: pair[0]):
        summary.request = requests[k]  # not the copy that an executor sent back
        runs.append(Run(summary, [ending], seed=seed, engine=engine, precision=None, budget=None))
        paired.append(slices)
    return Sweep(labels, runs, paired, warmup or 0.0)


def _run_block(
    requests: list[Request],
    way: lanes.Envelope | Choice,
    seed: int,
    warmup: float | None,
    horizon: float,
    count: int,
    report: Share,
) -> list[tuple[Summary, Ending, str, np.ndarray]]:
    if isinstance(way, Choice):
        engine, found = way.engine, replicate(requests[0], way, seed, range(1), warmup or 0.0, horizon, count, report)
    else:
        engine, found = "markov", lanes.run_lanes(requests, way, seed, warmup or 0.0, horizon, count, report)
    results = []
    for request, (slices, ending) in zip(requests, found, strict=True):
        measures = slices[:, request.layout["measures"]]
        coarse = measures.reshape(min(count, PAIRED_SLICES), -1, measures.shape[1]).mean(1)
        results.append((Summary.of_one(request, slices, warmup, horizon), ending, engine, coarse))
    return results


class Sweep(Table, Sequence[Run]):
    """A `Run` for each network, in order. `labels` are the dict's keys, or 0, 1, 2, ...

    If all have as many queues, `load`, `mean_length`, `throughput` and `kill_rate` are estimates of shape
    (variants, queues).
    """

    def __init__(self, labels: list[Any], runs: list[Run], slices: list[np.ndarray], start: float) -> None:
        self.labels, self.seed, self.events = labels, runs[0].seed, sum(run.events for run in runs)
        self._runs, self._slices, self._start = runs, slices, start

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, position: Any) -> Any:
        return self._runs[position]

    load, mean_length, throughput, kill_rate = (property(lambda self, m=m: self.estimate(m)) for m in MEASURES)  # type: ignore[misc]

    def estimate(self, measure: str) -> Estimate:
        """Any per-queue estimate of a `Run`, such as "loss_rate" or "sojourn_served": (variants, queues)."""
        if measure not in ALL_MEASURES:
            raise ModelError(f"There is no measure {measure!r}. {suggest(measure, ALL_MEASURES)}")
        if len({len(run.network) for run in self}) > 1:
            raise ModelError("The networks have different numbers of queues. Read each run, or use to_frame().")
        return Estimate.stacked([getattr(run, measure) for run in self])

    def difference(self, measure: str = "mean_length", baseline: Any = None) -> Estimate:
        """Each variant's measure less that of the one labelled `baseline`, by default the first: (variants, queues).

        The four basic measures are compared over the same stretches of time, so the noise that the runs share
        cancels. For the others the two runs' errors add.
        """
        if baseline is not None and baseline not in self.labels:
            raise ModelError(f"No variant is labelled {baseline!r}. {suggest(baseline, map(str, self.labels))}")
        every, baseline = self.estimate(measure), 0 if baseline is None else self.labels.index(baseline)
        if measure not in MEASURES:
            others = (np.arange(len(self)) != baseline)[:, None]
            gap, reach = every.mean - every.mean[baseline], every.high - every.mean
            stderr, reach = (np.hypot(part, part[baseline]) * others for part in (every.stderr, reach))
            return Estimate(gap, stderr, gap - reach, gap + reach)
        means, base = every.mean, self._slices[baseline]
        columns, span = self[0]._summary.request.columns_of(measure), (self[0].horizon - self._start) / len(base)
        differences = []
        for run, slices, mean in zip(self, self._slices, means, strict=True):
            cut = int(np.ceil((max(run.warmup, self[baseline].warmup) - self._start) / span - 1e-9))
            found = batch_means(slices[cut:, columns] - base[cut:, columns])
            finite = np.isfinite(mean) & np.isfinite(means[baseline])
            with np.errstate(invalid="ignore"):
                gap = np.where(finite, found.mean, mean - means[baseline])
            # Like runs may differ only rarely, so allow for one more customer's worth, as for any rare event.
            grain = (slices is not base) * run._summary.visit[MEASURES.index(measure)] / run._summary.observed
            reach = t_quantile(found.dof) * np.hypot(found.stderr, grain) + grain
            differences.append(Estimate(gap, found.stderr, gap - reach, gap + reach))
        return Estimate.stacked(differences)

    def title(self) -> str:
        return (
            f"Sweep of {len(self):,} networks, with 95% intervals: {self.events:,} events, "
            f"horizon {self[0].horizon:.4g}, seed {self.seed}"
        )

    def _joined(self, parts: list[Columns]) -> Columns:
        variants = [label for label, run in zip(self.labels, self, strict=True) for _ in range(len(run.network))]
        names = dict.fromkeys(name for part in parts for name in part)
        # Only a variant with a capacity has columns for its losses.
        filled = ([part.get(name, np.zeros(len(part["queue"]))) for part in parts] for name in names)
        return {"variant": variants, **dict(zip(names, map(np.concatenate, filled), strict=True))}

    def columns(self) -> Columns:
        return self._joined([run.columns() for run in self])

    def shown_columns(self) -> Columns:
        columns = self.columns()
        parts = ("", "_stderr", "_low", "_high")
        estimates = {
            name: Estimate(*(columns[name + part] for part in parts)) for name in columns if name + "_low" in columns
        }
        return {
            "variant": columns["variant"],
            "queue": columns["queue"],
            **{name: PlusMinus(e) for name, e in estimates.items()},
        }

    @property
    def notes(self) -> list[str]:
        notes = [
            f"Variant {label!r}: {note}" for label, run in zip(self.labels, self, strict=True) for note in run.notes
        ]
        return notes if len(notes) <= 5 else [*notes[:4], f"And {len(notes) - 4:,} more: see each run's notes."]
