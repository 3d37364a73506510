"""Random mixes with classes: whatever the product form or a formula accepts, the Markov chain must confirm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import MEASURES, SIGNALS, small_mix

import gqsim as gq

MOST_STATES = 30_000


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def unaimed(net):
    """The same, with every signal free to take any class."""
    changes = {"negative_arrival": net.negative_arrival.sum(1)}
    for key in ("p_minus", "trigger_minus"):
        rows = getattr(net, key).items()
        changes[key] = {
            cell: {to[0] if isinstance(to, tuple) else to: p for to, p in row.items()} for cell, row in rows
        }
    return net.replace(**dict.fromkeys(changes, None) | {"negative_arrival": 0}).replace(**changes)


def services(rng, net):
    laws = [[pick(rng, rate, stats.gamma(2, scale=0.5 / rate)) for rate in row] for row in net.service]
    return pick(rng, net.service, net.service[:, 0], laws)


def open_network(rng):
    """Lightly loaded, since the chain follows the order of the classes in each queue."""
    net = small_mix(rng, pick(rng, 1, 1, 2), using=("signals", *pick(rng, (), SIGNALS)), capacities=(np.inf,))
    net = net.replace(arrival=net.arrival * 0.02, service=services(rng, net), protect_service=False)
    return pick(rng, net, unaimed(net))


def mixed_network(rng):
    """Class c0 is closed, and signals only move it."""
    net = small_mix(rng, 2, using=("signals",), capacities=(np.inf,))
    users = {(queue, "c0"): {pick(rng, 0, 1, 1 - queue): 1} for queue in range(2)}
    return gq.Network(
        classes=net.classes,
        arrival={(0, "c1"): 0.03},
        population={(0, "c0"): 2},
        p_plus=users | {(0, "c1"): {pick(rng, 0, 1): 0.4}},
        p_minus={(0, "c1"): {pick(rng, 1, (0, "c1")): pick(rng, 0, 0.5)}},
        trigger_plus=users,
        negative_arrival=pick(rng, 0, 0.5),
        service=services(rng, net),
        signal_hit="per_server",
        **{key: getattr(net, key) for key in ("discipline", "victim", "servers")},
    )


def lone_queue(rng):
    using = pick(rng, ("arrival_batch",), ("signals",), ("signals", "batch"), ("signals", "arrival_batch"))
    net = small_mix(rng, 1, using=using, capacities=(np.inf, np.inf, 2, 4))
    load = 1 if net.capacity[0] < np.inf else 0.002 if "arrival_batch" in using else 0.02
    return net.replace(arrival=net.arrival * load, service=services(rng, net), p_plus=None, p_minus=None)


def solved_twice(draw, method, rng):
    while True:
        try:
            found = gq.solve(net := draw(rng), method)
            return found, gq.solve(net, "chain", max_states=MOST_STATES, progress=False)
        except gq.NoProductFormError:
            continue


def assert_alike(found, chain):
    for measure in (*MEASURES, "loss_rate", "mean_wait", "positive_rate_in", "signal_rate_in"):
        ours, theirs = getattr(found.by_class, measure), getattr(chain.by_class, measure)
        assert_allclose(ours, theirs, rtol=1e-8, atol=1e-13, err_msg=measure)
    assert found.probability({0: 0}) == pytest.approx(chain.probability({0: 0}), rel=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "method"), [(open_network, "product_form"), (mixed_network, "product_form"), (lone_queue, "formula")]
)
def test_the_chain_agrees(draw, method, rng):
    for _ in range(6):
        assert_alike(*solved_twice(draw, method, rng))
