"""Customers who are there at time 0, as part of the model."""

import numpy as np
import pytest

import gqsim as gq


def loop(**changes):
    ring = {"service": [1, 2], "p_plus": [[0, 1], [1, 0]], "names": ["up", "down"], "population": {"up": 3}}
    return gq.Network(**ring | changes)


@pytest.mark.parametrize("suffix", ["toml", "json"])
def test_it_is_whole_numbers_and_is_kept_in_files(suffix, tmp_path):
    net = loop(population=[3.0, 0])
    assert net.population.dtype == net.compiled.population.dtype == np.int64
    assert net.to_dict()["queue"]["up"]["population"] == 3
    net.to_file(tmp_path / f"loop.{suffix}")
    assert gq.Network.from_file(tmp_path / f"loop.{suffix}") == loop()


@pytest.mark.parametrize("bad", [-1, 2.5, np.inf, np.nan, "3", True, 1e30])
def test_what_is_no_count_is_refused(bad):
    with pytest.raises(gq.ModelError, match=r"'down'.*population is .*whole number"):
        loop(population={"down": bad})


def test_it_must_fit():
    with pytest.raises(gq.ModelError, match=r"'up'.*population is 3, above its capacity of 2"):
        loop(capacity=2)


@pytest.mark.parametrize("engine", ["markov", "event", "simpy"])
def test_a_run_starts_from_it_unless_initial_is_given(engine):
    assert gq.simulate(loop(), 50, engine=engine).mean_length.mean.sum() == pytest.approx(3)
    run = gq.simulate(loop(), 50, engine=engine, initial={"down": 5})
    assert run.initial_state.tolist() == [0, 5]
    assert run.final_state.sum() == 5
    assert gq.transient(loop(), [0], replications=2, engine=engine).mean_length.mean.tolist() == [[3, 0]]


def test_each_variant_of_a_sweep_has_its_own():
    found = gq.sweep([loop(population=[n, 0]) for n in range(1, 20)], 2000)
    assert found.mean_length.mean.sum(1) == pytest.approx(np.arange(1, 20))


def test_where_customers_leave_it_changes_nothing():
    assert gq.solve(gq.Network(arrival=1, service=4, population=50)).load.tolist() == [0.25]
