"""`simulate`: check the options, choose an engine, run it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import Network, QueueKey, check_seed, is_number, require_network, schedule_that_ends, show, whole
from gqsim.progress import Progress
from gqsim.simulation import checks
from gqsim.simulation.budget import Budget
from gqsim.simulation.control import Experiment
from gqsim.simulation.engines.choice import choose_engine
from gqsim.simulation.parallel import Pool
from gqsim.simulation.request import Request
from gqsim.simulation.results.run import Run
from gqsim.simulation.timetable import timetable_for

PRECISION = 0.02


def simulate(
    net: Network,
    horizon: float | None = None,
    *,
    seed: int | np.random.Generator | None = None,
    precision: float | None = None,
    max_events: int | None = None,
    warmup: float | None = None,
    initial: object = None,
    replications: int = 1,
    engine: str = "auto",
    workers: int | None = None,
    executor: object = None,
    progress: bool = True,
    flows: bool = False,
    histogram: bool | int = False,
    pattern: Sequence[QueueKey] | bool | None = None,
    trace: bool = False,
    sojourn: bool = False,
    records: bool = False,
    window: float | None = None,
) -> Run:
    """Simulate a network, and estimate its steady state with 95% confidence intervals.

    You need not choose how long to run. By default the run finds and discards its start-up period, called the
    *warm-up*, and goes on until each main measure is known to within 2%. See docs/guide/simulation.md.

    Parameters
    ----------
    net : Network
        The model.
    horizon : float, optional
        The time to simulate, including the warm-up. Without one, the run goes on until it reaches `precision`.
        Schedules that repeat are measured in whole periods, and one that does not repeat needs a horizon.
    seed : int or numpy.random.Generator, optional
        Fixes the result. Without one a seed is drawn, and kept in the result's `seed`.
    precision : float, optional
        How far an interval may reach from its estimate, as a share of that estimate. It is 0.02 if there is no horizon.
    max_events : int, optional
        The budget of a run with no horizon. The default is 250 million events, or 2 million on the SimPy engine. It
        grows to at most 2 billion where events are cheap and the precision is within reach, and a run for which the
        precision is plainly out of reach stops sooner.
    warmup : float, optional
        The time to leave out at the start. By default it is found from the run.
    initial : int, list or dict, optional
        The lengths of the queues at time 0. It replaces the network's whole `population`, so a queue that a dict leaves
        out starts empty.
    replications : int, default 1
        The number of independent runs. With more than one, the intervals come from their spread, and not from batches
        of one run.
    engine : {"auto", "markov", "event", "simpy"}, default "auto"
        The way of simulating. All follow the model exactly, and "auto" takes the fastest that supports the request.
    workers : int, optional
        The number of threads that share the replications, or -1 for one on each core. It does not change the result.
    executor : concurrent.futures.Executor or Dask client, optional
        Runs the replications, in place of threads. It does not change the result either.
    progress : bool, default True
        Whether a long call shows a bar in a terminal or a notebook. It never writes to a pipe or a file.
    flows : bool, default False
        Whether to count the traffic on each link, for `run.flows`.
    histogram : bool or int, default False
        Whether to estimate the share of time at each length, for `Run.length_distribution`. A number gives the length
        from which all are counted together.
    pattern : list or True, optional
        Up to 16 queues, or True for all. `run.busy_pattern` then says how often they are busy together.
    trace : bool, default False
        Whether to keep everything that happened, up to 10 million steps, in `run.trace`. It needs a horizon and a
        single replication.
    sojourn : bool, default False
        Whether to follow each customer, for the fates, stays and quantiles in `run.sojourns`, `run.waits` and
        `run.end_to_end`.
    records : bool, default False
        Whether to keep every visit, up to 10 million, in `run.records`. It needs a horizon and a single replication.
    window : float, optional
        Also give each measure through time, in windows of this length, as `run.windows`.

    Returns
    -------
    Run
        It has each measure as an `Estimate`. Look at its `converged` and `notes` before you use the numbers.

    Examples
    --------
    >>> import gqsim as gq
    >>> net = gq.Network(arrival=1, negative_arrival=1, service=3)
    >>> run = gq.simulate(net, horizon=1e6)
    >>> run.load.mean.round(2)
    array([0.25])
    """
    require_network(net)
    request = checks.parse_request(
        net, initial, histogram, pattern, flows=flows, trace=trace, sojourn=sojourn, records=records
    )
    replications = whole("replications", replications, 1, checks.MOST_REPLICATIONS)
    seed = check_seed(seed)
    if precision is not None and not (is_number(precision) and 0 < precision < 1):
        raise ModelError(f"precision is {show(precision)}. Give a share between 0 and 1, such as 0.01 for 1%.")
    if horizon is None and warmup is not None:
        warmup = checks.check_time(request, "warmup", warmup, zero=True, replications=replications)
    if horizon is not None:
        horizon, warmup = checks.check_span(request, horizon, warmup, replications)
        if max_events is not None:
            raise ModelError("max_events limits a run with no horizon. Give one or the other.")
    _check_single_path(request, horizon, replications)
    timetable, warmup = timetable_for(request.model, horizon, warmup, window, request.sojourn)
    request = request.with_timetable(timetable)
    choice = choose_engine(engine, request, horizon)

    with Progress("simulating", progress) as bar:
        experiment = Experiment(request, choice, seed, warmup, Pool(workers, executor, bar))
        if horizon is not None:
            most_events, outcome = None, experiment.to_horizon(horizon, replications)
        else:
            budget = Budget.default(choice, request)
            if max_events is not None:
                budget = Budget(whole("max_events", max_events, 1000, checks.MOST_EVENTS))
            if replications > 1 and budget.first < 4000 * replications:
                raise ModelError(
                    f"A budget of {budget.first:,} events is too small for {replications:,} replications. "
                    "Give a horizon, or max_events of at least 4,000 for each."
                )
            precision = precision or PRECISION
            outcome = experiment.to_precision(precision, budget, replications)
            most_events = budget.events
    return Run(*outcome, seed=seed, engine=choice.engine, precision=precision, budget=most_events)


def _check_single_path(request: Request, horizon: float | None, replications: int) -> None:
    model = request.model
    logged_rates = {"trace": model.arrival + model.negative_arrival, "records": model.arrival}
    for option, rates in logged_rates.items():
        if not getattr(request, option):
            continue
        if horizon is None or replications > 1:
            raise ModelError(f"{option}=True keeps one path over a set time. Give a horizon, and no replications.")
        if not (model.laws or schedule_that_ends(model)) and horizon * rates.sum() > checks.MOST_LOGGED:
            raise checks.log_too_long(option)
    ending = [(key, i) for key, by_queue in model.laws.items() for i, law in by_queue.items() if not law.repeat]
    if ending and horizon is None:
        key, i = ending[0]
        raise model.names.error(i, f"its {key} trace runs out. Give a horizon, or Trace(..., repeat=True).")
