"""`sweep`: many networks to one horizon, on common random numbers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import Network, check_seed, require_network
from gqsim.progress import Progress
from gqsim.simulation import checks
from gqsim.simulation.basins import with_other_basins
from gqsim.simulation.control import replicate, summary_of_one
from gqsim.simulation.engines import lanes
from gqsim.simulation.engines.choice import Choice
from gqsim.simulation.engines.replication import Ending
from gqsim.simulation.growing_run import slice_count
from gqsim.simulation.parallel import Pool, Share
from gqsim.simulation.request import Request
from gqsim.simulation.results.run import Run
from gqsim.simulation.results.sweep import Sweep
from gqsim.simulation.statistics.paired import Paired
from gqsim.simulation.timetable import Slicing, timetable_for
from gqsim.simulation.views import finest


def sweep(
    networks: Iterable[Network] | Mapping[Any, Network],
    horizon: float,
    *,
    seed: int | np.random.Generator | None = None,
    workers: int | None = None,
    executor: object = None,
    warmup: float | None = None,
    initial: object = None,
    progress: bool = True,
    flows: bool = False,
    histogram: bool | int = False,
    sojourn: bool = False,
    window: float | None = None,
) -> Sweep:
    """Simulate a list of networks, or a dict of them by label, such as the value of a parameter.

    Variants of one exponential network in its rates, servers, capacities and batches run side by side in vector
    lanes, many times faster than a loop. Others run one by one. The options are `simulate`'s.

    Examples
    --------
    >>> found = sweep({rate: Network(arrival=1, service=rate) for rate in (2, 4, 5)}, horizon=1e6)
    >>> found.load.mean.round(2).ravel()
    array([0.5 , 0.25, 0.2 ])
    """
    variants: dict[Hashable, Network] = {}
    if isinstance(networks, Iterable):
        variants = dict(networks.items() if isinstance(networks, Mapping) else enumerate(networks))
    if not variants:
        raise ModelError("There is nothing to sweep over. Give a list of networks, or a dict of them by label.")
    requests, warmups = [], []
    for label, net in variants.items():
        require_network(net)
        try:
            request = checks.parse_request(net, initial, histogram, flows=flows, sojourn=sojourn)
            horizon, own_warmup = checks.check_span(request, horizon, warmup)
            timetable, own_warmup = timetable_for(request.model, horizon, own_warmup, window, request.sojourn)
        except ModelError as error:
            raise ModelError(f"Variant {label!r}: {error}") from None
        requests.append(request if timetable == request.timetable else replace(request, timetable=timetable))
        warmups.append(own_warmup)
    seed, count = check_seed(seed), min(slice_count(request, horizon) for request in requests)

    with Progress("sweeping", progress) as bar:
        pool, order, tasks = Pool(workers, executor, bar), [], []
        for members, way in lanes.group(requests, horizon):
            step = lanes.lanes_a_task(len(members), requests[members[0]].width, count, pool.width)
            for first in range(0, len(members), step):
                order += members[first : first + step]
                block = [requests[k] for k in members[first : first + step]]
                slicing = Slicing.of(block[0].timetable, warmups[members[first]], horizon, count)
                tasks.append((block, way, seed, slicing))
        results = [result for part in pool.map(_run_block, tasks) for result in part]

    runs, all_paired = [], []
    for k, (paired, ending, engine) in sorted(zip(order, results, strict=True), key=lambda pair: pair[0]):
        paired.summary = replace(paired.summary, request=finest(requests[k]))  # not the copy that an executor sent back
        runs.append(Run(paired.summary, [ending], seed=seed, engine=engine, precision=None, budget=None))
        all_paired.append(paired)
    return Sweep(list(variants), runs, all_paired)


def _run_block(
    requests: list[Request],
    way: lanes.Envelope | Choice,
    seed: int,
    slicing: Slicing,
    report: Share,
) -> list[tuple[Paired, Ending, str]]:
    if isinstance(way, Choice):
        engine, found = way.engine, replicate(requests[0], way, seed, range(1), slicing, report)
    else:
        engine, found = (
            "markov",
            lanes.run_lanes(requests, way, seed, slicing.start, slicing.end, slicing.count, report),
        )
    results = []
    for request, (slices, ending) in zip(requests, found, strict=True):
        summary = summary_of_one(request, slicing, slices, ending)
        if isinstance(way, Choice) and not ending.deadlock:
            summary = with_other_basins(summary, way, seed, lambda *_: report(1.0))
        results.append((Paired.of(summary, slices, slicing.start), ending, engine))
    return results
