"""The default budget, at a hundredth of its size: load 0.9 needs a hundredth of the events that load 0.99 does."""

import pytest
from support import most_failures

import gqsim as gq
from gqsim.simulation import budget

FIRST, MOST = 2_400_000, 19_000_000


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(budget, "BUDGET", FIRST)
    monkeypatch.setattr(budget, "MOST_STEPS", MOST)


def queue(load):
    return gq.Network(arrival=1.5 * load, negative_arrival=0.5, service=1)


@pytest.mark.slow
def test_it_grows_where_steps_are_cheap_and_the_precision_is_within_reach(seed):
    runs = [gq.simulate(queue(0.9), seed=seed + k) for k in range(30)]
    assert all(run.events <= 1.02 * MOST for run in runs)
    assert sum(not run.converged for run in runs) <= most_failures(30, 0.1)
    assert sum(not run.mean_length.contains(9) for run in runs) <= most_failures(30, 0.06)


@pytest.mark.parametrize(
    ("load", "options"),
    [(0.9, {"max_events": FIRST}), (0.9, {"engine": "event"}), (1, {})],
    ids=["given", "costly", "critical"],
)
def test_it_does_not_grow_otherwise(load, options, seed):
    run = gq.simulate(queue(load), seed=seed, **options)
    assert not run.converged or not run.stable
    assert run.events <= 1.1 * FIRST


def test_a_run_stops_early_if_the_precision_is_plainly_out_of_reach(seed):
    run = gq.simulate(queue(0.5), precision=1e-5, seed=seed)
    assert not run.converged
    assert run.events < FIRST / 2
    assert "stopped, since its budget of 2,400,000 events would have ended far short of the precision" in str(run)
    assert gq.simulate(queue(0.5), precision=1e-5, max_events=FIRST, seed=seed).events > 0.9 * FIRST
