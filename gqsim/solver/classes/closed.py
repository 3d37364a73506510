"""Closed parts that share queues with each other or with open classes (Baskett, Chandy, Muntz and Palacios, 1975).

As in `convolution`, each part's traffic is scaled so that open queues would hold about its population. Every number
is then a probability, and nothing is subtracted.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.solver import marginals
from gqsim.solver.classes.lattice import OPEN, Lattice
from gqsim.solver.classes.stations import Station, Stations
from gqsim.solver.convolution import MOST_STORED

STEPS_FOR_A_TAIL = 10
"""A geometric sum over the lattice costs about as much as so many single steps."""
WORKING_COPIES = 8
"""Of the lattice, beside the one that is kept for each queue."""
MOST_NEWTON_STEPS = 500
SMALLEST_CONSTANT = 1e-100
"""Above this, nothing that underflows can matter. Well scaled traffic gives 1e-20 or more."""


def solve_closed(stations: list[Station], population: list[int]) -> tuple[Stations, np.ndarray, np.ndarray]:
    """The law of the lengths, and for each station's cells in turn the busy servers and the mean number queued.

    A closed part's traffic may come on any scale. The `population` of each must be in rising order.
    """
    lattice = Lattice(population)
    if lattice.size * WORKING_COPIES > MOST_STORED:
        raise lattice.too_large()
    stations = _scaled([_without_spare_servers(each, population) for each in stations], lattice)
    finite = [each for each in stations if each.servers < np.inf]
    widths = [min(each.servers, float(marginals.poisson_reach(each.traffic.sum()))) for each in finite]
    lattice.check_work(2 * sum(widths) + 3 * STEPS_FOR_A_TAIL * len(finite))
    if lattice.size * (len(finite) + WORKING_COPIES) > MOST_STORED:
        raise lattice.too_large()

    # A queue's waiting customers need the law of all the other queues: of those before it, and of those after.
    lengths = Stations(stations, lattice)
    after = [lengths.sum_of([])]
    for each in finite[:0:-1]:
        after.append(lattice.with_queue(after[-1], each.length, each.mix(lattice))[0])
    law = lengths.sum_of(each for each in stations if each.servers == np.inf)
    queued = {each: np.zeros(len(each.cells)) for each in stations}
    for each in finite:
        rest, mix, ratio = after.pop(), each.mix(lattice), each.length.ratio
        law, tail = lattice.with_queue(law, each.length, mix)
        # Summing twice weights j waiting customers by j. One of them is set apart, to be of the class in question.
        weighted = ratio * lattice.any_more(tail, ratio * mix)
        by_axis = {axis: lattice.at_population(weighted, rest, axis) for axis in set(each.axes.tolist())}
        queued[each] = each.share * [by_axis[axis] for axis in each.axes.tolist()]

    constant = lengths.constant = float(law.flat[-1])
    if not constant > SMALLEST_CONSTANT:
        raise NoProductFormError("The product form's closed classes have rates too far apart to sum.")
    with_one_less = np.array([lattice.shifted(law, axis, 1).flat[-1] for axis in [*range(len(population)), OPEN]])
    busy = [each.traffic * with_one_less[each.axes] / constant for each in stations]
    return lengths, np.concatenate(busy), np.concatenate(list(queued.values())) / constant


def _without_spare_servers(station: Station, population: list[int]) -> Station:
    """With a server for everyone who can come, they might as well be endless."""
    axes = set(station.axes.tolist())
    has_enough = OPEN not in axes and station.servers >= sum(population[axis] for axis in axes)
    return replace(station, servers=np.inf) if has_enough else station


def _scaled(stations: list[Station], lattice: Lattice) -> list[Station]:
    traffic = np.array([each.traffic.sum() * each.mix(lattice) for each in stations])
    servers = np.array([each.servers for each in stations])
    scale = np.append(_scales(traffic[:, :OPEN], traffic[:, OPEN], servers, np.array(lattice.population, float)), 1.0)
    return [replace(each, traffic=each.traffic * scale[each.axes]) for each in stations]


def _scales(demand: np.ndarray, open_traffic: np.ndarray, servers: np.ndarray, population: np.ndarray) -> np.ndarray:
    """A factor for each part's `demand`, with which the open queues hold the populations to half a standard deviation.

    The excess over the populations is the gradient of a convex function of the factors' logarithms.
    """

    def per_server(busy: np.ndarray) -> np.ndarray:
        return marginals.means(busy, servers)[0] / np.maximum(busy, np.finfo(float).tiny)

    def overshoots(scale: np.ndarray, direction: np.ndarray) -> bool:
        busy = open_traffic + demand @ scale
        return bool((busy >= servers).any() or (per_server(busy) @ demand * scale - population) @ direction > 0)

    scale = population / demand.sum(0)
    scale /= max(1.0, 2 * (demand @ scale / (servers - open_traffic)).max())
    for _ in range(MOST_NEWTON_STEPS):
        traffic = demand * scale
        busy = open_traffic + traffic.sum(1)
        nudge = 1e-3 * np.minimum(busy, servers - busy)
        stretch = per_server(busy)
        slope = np.divide(stretch - per_server(busy - nudge), nudge, out=np.zeros(len(busy)), where=nudge > 0)
        held = stretch @ traffic
        covariance = np.diag(held) + traffic.T @ (np.maximum(slope, 0)[:, None] * traffic)
        direction = np.linalg.solve(covariance, population - held)
        if (population - held) @ direction <= 0.25:
            break
        step = direction / max(1.0, np.abs(direction).max())
        while overshoots(scale * np.exp(step), direction) and np.abs(step).max() > np.finfo(float).eps:
            step /= 2
        scale = scale * np.exp(step)
    return scale
