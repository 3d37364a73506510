"""The kernels that run the basic model alone: the packed one against its parent, and the race against the solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import MEASURES, assert_estimates, random_network

import gqsim as gq
from gqsim import _engine
from gqsim.simulation.checks import parse_request
from gqsim.simulation.engines.choice import Choice, make_kernel
from gqsim.simulation.engines.replication import Replication


def counts(kernel):
    return kernel.events, kernel.arrivals, kernel.exits, kernel.kills


def row_until(kernel, until):
    row = np.zeros(len(_engine.SUMS) * len(kernel.lengths()))
    while kernel.now < until:
        kernel.advance(until, row)
    return row


@pytest.mark.parametrize("n", [1, 2, 5, 8])
def test_packed_lengths_take_the_same_steps(n, rng, seed):
    net = random_network(rng, n)
    net = net.replace(arrival=net.arrival * rng.choice([1, 1, 30], n))
    wiring, initial = net.compiled.transitions.wiring, rng.choice([0, 1, 126, 127, 128, 10**9], n)
    packed = _engine.PackedKernel(wiring, initial, np.random.SFC64(seed))
    parent = _engine.UniformizedKernel(wiring, None, initial, np.random.SFC64(seed), None)
    for until in (1e-9, 0.5, 3, 100, 2000):
        assert_allclose(row_until(packed, until), row_until(parent, until), rtol=1e-12)
        assert_array_equal(packed.lengths(), parent.lengths())
        assert counts(packed) == counts(parent)


def test_the_inline_generator_is_numpys(seed):
    """With one link, each two steps draw once after the span's Poisson number."""
    bits, twin = np.random.SFC64(seed), np.random.SFC64(seed)
    kernel = _engine.PackedKernel(
        gq.Network(arrival=1, service=0).compiled.transitions.wiring, np.zeros(1, np.int64), bits
    )
    row_until(kernel, 1000)
    assert kernel.events == np.random.Generator(twin).poisson(1000)
    twin.random_raw((kernel.events + 1) // 2)
    assert bits.random_raw() == twin.random_raw()


def racing(net, seed, initial=None):
    kernel = make_kernel(Choice("markov"), parse_request(net, initial), np.random.SeedSequence(seed), None)
    assert isinstance(kernel, _engine.RaceKernel)
    return kernel


@pytest.mark.parametrize("n", [1, 3, 6])
def test_the_race_reaches_the_product_form(n, rng, seed):
    net = random_network(rng, n)
    net = net.replace(service=net.service * np.geomspace(1e4, 1, n))
    racing(net, seed)
    run, solution = gq.simulate(net, 3e5, initial=2, seed=seed), gq.solve(net)
    assert run.engine == "markov"
    for measure in MEASURES:
        assert_estimates(getattr(run, measure), getattr(solution, measure))
    assert 2 * n + run.arrivals == run.exits + run.kills + run.final_state.sum()


def test_the_race_keeps_time_over_many_spans_of_ticks(seed):
    """The idle queue makes the ticks short, so a span of them lasts about a thousand units of time."""
    kernel = racing(gq.Network(arrival=[0.5, 0], service=[1, 1e6]), seed)
    rows = np.array([row_until(kernel, until) for until in np.arange(1, 65) * 1e4]) / 1e4
    error = rows.std(0, ddof=1) / 8
    assert (abs(rows.mean(0) - [0.5, 0, 1, 0, 0.5, 0, 0, 0]) <= 7 * error).all()  # fails once in 1e8


def test_the_race_comes_to_rest(seed):
    request = parse_request(gq.Network(service=1), 1000)
    run = Replication(Choice("markov"), request, np.random.SeedSequence(seed), lambda *_: None)
    start, middle, end = run.lengths_at([0, 500, 1e100])[:, 0]
    low, high = stats.poisson(500).interval(1 - 1e-8)
    assert (start, end) == (1000, 0)
    assert low <= start - middle <= high
