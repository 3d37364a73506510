"""`sweep`: many networks to one horizon, on common random numbers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import Network, check_seed, require_network, whole
from gqsim.progress import Part, Progress
from gqsim.simulation import checks
from gqsim.simulation.basins import contested_queues, with_other_basins
from gqsim.simulation.control import Experiment, replicate, summary_of_one, whole_slices
from gqsim.simulation.engines import lanes
from gqsim.simulation.engines.choice import Choice, choose_engine
from gqsim.simulation.engines.replication import Ending
from gqsim.simulation.engines.streams import can_keep_in_step
from gqsim.simulation.growing_run import slice_count
from gqsim.simulation.parallel import Pool, Share
from gqsim.simulation.request import Request
from gqsim.simulation.results.run import Run
from gqsim.simulation.results.sweep import Sweep
from gqsim.simulation.statistics.paired import Paired, ReplicationRows
from gqsim.simulation.timetable import Slicing, timetable_for
from gqsim.simulation.views import finest

Result = tuple[Paired, list[Ending], str]
"""Of one variant: its statistics, how each replication ended, and its engine."""


def sweep(
    networks: Iterable[Network] | Mapping[Any, Network],
    horizon: float,
    *,
    seed: int | np.random.Generator | None = None,
    workers: int | None = None,
    executor: object = None,
    warmup: float | None = None,
    initial: object = None,
    replications: int = 1,
    progress: bool = True,
    flows: bool = False,
    histogram: bool | int = False,
    sojourn: bool = False,
    window: float | None = None,
) -> Sweep:
    """Simulate many variants of a network to one horizon, on shared random numbers.

    The noise that the runs share cancels in their differences, which `Sweep.against` gives. Variants of one exponential
    network in its rates, servers, capacities and batches run side by side, many times faster than a loop. Others run
    one by one. See docs/guide/sweeps.md.

    Parameters
    ----------
    networks : list or dict of Network
        The variants. The keys of a dict are their labels, such as the values of a parameter.
    horizon : float
        The time to simulate for each, including the warm-up.
    seed : int or numpy.random.Generator, optional
        Fixes the result. Without one a seed is drawn, and kept in the result's `seed`.
    workers : int, optional
        The number of threads that share the runs, or -1 for one on each core. It does not change the result.
    executor : concurrent.futures.Executor or Dask client, optional
        Runs them, in place of threads. It does not change the result either.
    warmup : float, optional
        The time to leave out at the start. By default it is found from the runs.
    initial : int, list or dict, optional
        The lengths of the queues at time 0, in place of each network's whole `population`.
    replications : int, default 1
        The number of independent runs of each variant.
    progress : bool, default True
        Whether a long call shows a bar in a terminal or a notebook.
    flows, histogram, sojourn, window : optional
        Further measurements of each run, as in `simulate`.

    Returns
    -------
    Sweep
        It has a `Run` for each variant, and each measure with the shape (variants, queues).

    Examples
    --------
    >>> import gqsim as gq
    >>> found = gq.sweep({rate: gq.Network(arrival=1, service=rate) for rate in (2, 4, 5)}, horizon=1e6)
    >>> found.load.mean.round(2).ravel()
    array([0.5 , 0.25, 0.2 ])
    """
    variants: dict[Hashable, Network] = {}
    if isinstance(networks, Iterable):
        variants = dict(networks.items() if isinstance(networks, Mapping) else enumerate(networks))
    if not variants:
        raise ModelError("There is nothing to sweep over. Give a list of networks, or a dict of them by label.")
    requests, warmups = [], []
    replications = whole("replications", replications, 1, checks.MOST_REPLICATIONS)
    for label, net in variants.items():
        require_network(net)
        try:
            request = checks.parse_request(net, initial, histogram, flows=flows, sojourn=sojourn)
            horizon, own_warmup = checks.check_span(request, horizon, warmup, replications)
            timetable, own_warmup = timetable_for(request.model, horizon, own_warmup, window, request.sojourn)
        except ModelError as error:
            raise ModelError(f"Variant {label!r}: {error}") from None
        requests.append(request.with_timetable(timetable))
        warmups.append(own_warmup)
    seed, count = check_seed(seed), min(slice_count(request, horizon * replications) for request in requests)
    slicings = [
        Slicing.of(request.timetable, own, horizon, count) for request, own in zip(requests, warmups, strict=True)
    ]

    with Progress("sweeping", progress) as bar:
        pool = Pool(workers, executor, bar)
        if replications == 1:
            results = _run_each_once(requests, slicings, seed, pool)
        else:
            results = _replicate_each(requests, slicings, seed, replications, pool)

    runs = []
    for request, (paired, endings, engine) in zip(requests, results, strict=True):
        paired.summary = replace(paired.summary, request=finest(request))  # not the copy that an executor sent back
        runs.append(Run(paired.summary, endings, seed=seed, engine=engine, precision=None, budget=None))
    return Sweep(list(variants), runs, [paired for paired, _, _ in results])


def _in_step(choice: Choice, request: Request) -> Choice:
    """For a variant that runs by itself. The Markov kernels are left as they are, for their speed."""
    follows_customers = choice.engine == "event" or request.sojourn
    return Choice("event", in_step=True) if follows_customers and can_keep_in_step(request.model) else choice


def _run_each_once(requests: list[Request], slicings: list[Slicing], seed: int, pool: Pool) -> list[Result]:
    order, tasks = [], []
    for members, way in lanes.group(requests, slicings[0].horizon):
        slicing = slicings[members[0]]
        if isinstance(way, Choice):
            way = _in_step(way, requests[members[0]])
        step = lanes.lanes_a_task(len(members), requests[members[0]].width, slicing.count, pool.width)
        for first in range(0, len(members), step):
            order += members[first : first + step]
            tasks.append(([requests[k] for k in members[first : first + step]], way, seed, slicing))
    results = dict(zip(order, (result for part in pool.map(_run_block, tasks) for result in part), strict=True))
    return [results[k] for k in range(len(requests))]


def _replicate_each(
    requests: list[Request], slicings: list[Slicing], seed: int, replications: int, pool: Pool
) -> list[Result]:
    """The k-th replication of every variant has the same random numbers."""
    results = []
    for k, (request, slicing) in enumerate(zip(requests, slicings, strict=True)):
        choice = _in_step(choose_engine("auto", request, slicing.horizon), request)
        rows = ReplicationRows(replications, is_terminating=slicing.warmup == 0 or request.timetable.is_set_time)
        own_pool = copy(pool)
        own_pool.progress = Part(pool.progress, k, len(requests))
        experiment = Experiment(request, choice, seed, slicing.warmup, own_pool)
        summary, endings = experiment.in_slices(slicing, replications, rows.add)
        results.append((Paired.of(summary, rows.rows(), slicing.start), endings, choice.engine))
    return results


def _run_block(
    requests: list[Request],
    way: lanes.Envelope | Choice,
    seed: int,
    slicing: Slicing,
    report: Share,
) -> list[Result]:
    if isinstance(way, Choice):
        engine, found = way.engine, replicate(requests[0], way, seed, range(1), slicing, report)
    else:
        engine, found = (
            "markov",
            lanes.run_lanes(requests, way, seed, slicing.start, slicing.end, slicing.count, report),
        )
    results = []
    for request, (slices, ending) in zip(requests, found, strict=True):
        rows = whole_slices(slicing, slices, ending)
        summary = summary_of_one(request, slicing, slices, ending)
        if not ending.deadlock and (isinstance(way, Choice) or contested_queues(summary.request).any()):
            alone = way if isinstance(way, Choice) else choose_engine("auto", request, slicing.horizon)
            summary = with_other_basins(summary, alone, seed, lambda *_: report(1.0))
        results.append((Paired.of(summary, rows, slicing.start), [ending], engine))
    return results
