"""`simulate`: check the options, choose an engine, run it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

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

    Parameters
    ----------
    horizon
        Time to simulate, warm-up included. Without one, the run goes on until it reaches `precision`.
        Schedules that repeat are measured in whole periods, and one that does not repeat needs a horizon.
    seed
        Fixes the result. Without one a seed is drawn, and kept in `Run.seed`.
    precision
        How far an interval may reach, as a share of its estimate; 0.02 if there is no horizon.
    max_events
        The budget of a run with no horizon: 250 million events, or 2 million on the SimPy engine. That default
        grows to at most 2 billion where events are cheap and the precision is within reach, and a run for which the
        precision is plainly out of reach stops sooner.
    warmup
        Time to leave out at the start. By default it is found from the run.
    initial
        Queue lengths at time 0, as a list or a dict by name, in place of the network's whole `population`.
    replications
        Independent runs. With more than one, intervals come from their spread instead of batch means.
    engine
        "markov", "event", "simpy", or "auto" for the fastest that is exact for this request.
    workers, executor
        Spread replications over so many threads (-1 for one a core), or over a `concurrent.futures.Executor`
        or Dask client. The result is the same to the bit.
    progress
        Whether a long run shows a bar in a terminal or notebook. It never writes to a pipe or file.
    flows
        Count each link's traffic, for `Run.flows`.
    histogram
        Estimate `Run.length_distribution`; a number gives the length from which all are counted together.
    pattern
        Up to 16 queues whose joint busy pattern to estimate, for `Run.busy_pattern`; True for all.
    trace
        Keep the sample path, of up to 10 million steps, in `Run.trace`.
    sojourn
        Estimate the chance of being served and the sojourn by fate, for `Run.sojourns` and `Run.end_to_end`.
    records
        Keep every visit, up to 10 million, in `Run.records`.
    window
        Also give each measure through time, in windows of this length, for `Run.windows`.

    Examples
    --------
    >>> run = simulate(Network(arrival=1, negative_arrival=1, service=3), horizon=1e6)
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
    request = replace(request, timetable=timetable)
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
