import copy
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gqsim as gq
from gqsim.model import BatchLaw

needs_random_variables = pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")


def server(law):
    return gq.Network(arrival=0.1, service=law)


def service_times(net, seed, engine="auto"):
    records = gq.simulate(net, 3000, seed=seed, records=True, engine=engine).records
    return records.service[records.fate == "served"]


@pytest.mark.parametrize("engine", ["event", "simpy"])
@pytest.mark.parametrize(
    ("law", "values"),
    [
        (stats.bernoulli(0.5, loc=0.5), [0.5, 1.5]),
        (stats.randint(1.0, 3.0, 0.25), [1.25, 2.25]),
        (stats.binom(2.0, 0.5), [0, 1, 2]),
        (stats.hypergeom(4.0, 2.0, 1.0), [0, 1]),
        (stats.rv_discrete(values=([0.5, 1.5], [0.5, 0.5])), [0.5, 1.5]),
        (stats.rv_discrete(values=([0, 1], [0.5, 0.5]))(loc=0.25), [0.25, 1.25]),
        ({"distribution": "binom", "n": 2.0, "p": 0.5, "loc": 0.5}, [0.5, 1.5, 2.5]),
    ],
)
def test_a_discrete_law_gives_its_own_values(law, values, engine, seed):
    """Some 300 draws miss a value of probability 1/4 less than once in 1e30."""
    assert np.unique(service_times(server(law), seed, engine).round(9)).tolist() == values


def test_a_lower_end_that_is_zero_but_for_rounding(seed):
    law = stats.truncnorm(-0.7 / 0.3, np.inf, 0.7, 0.3)
    assert law.support()[0] < 0
    assert service_times(server(law), seed).min() >= 0
    assert service_times(server(stats.bernoulli(0.9, loc=-1e-16)), seed).min() == 0
    assert gq.Trace([1, -1e-16, 1]).durations.tolist() == [1, 0, 1]
    for negative in (stats.uniform(-1e-6, 1), stats.uniform(-1e-16, 2e-16), stats.norm(1, 1e-9)):
        with pytest.raises(gq.ModelError, match="can be as low as"):
            server(negative)


def random_variables():
    return [
        stats.Uniform(a=1, b=2),
        stats.Binomial(n=3, p=0.5),
        stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=2, b=3)], weights=[0.25, 0.75]),
        stats.truncate(stats.Normal(mu=1, sigma=1), lb=0),
        0.5 * stats.make_distribution(stats.gamma)(a=2),
    ]


@needs_random_variables
def test_scipys_random_variables_are_laws(seed):
    for law, twin in zip(random_variables(), random_variables(), strict=True):
        net = server(law)
        assert net.law("service", 0) is law
        assert net == server(twin) != server(stats.Uniform(a=1, b=2.5))
        times = service_times(net, seed)
        assert abs(times.mean() - law.mean()) < 6 * law.standard_deviation() / len(times) ** 0.5  # fails at 1e-8
        assert_allclose(times, service_times(net, seed))


@needs_random_variables
def test_random_variables_go_into_files_or_are_refused_by_name(tmp_path):
    for net in map(server, random_variables()[:2]):
        net.to_file(tmp_path / "model.toml")
        assert gq.Network.from_file(tmp_path / "model.toml") == net
    with pytest.raises(gq.ModelError, match=r"'q0': service: Mixture.*a file cannot hold it"):
        server(random_variables()[2]).to_file(tmp_path / "model.toml")
    for bad, message in ((stats.Normal(), "as low as -inf"), (stats.Uniform, "no parameters")):
        with pytest.raises(gq.ModelError, match=message):
            server(bad)


class Ramp(stats.rv_continuous):
    def _cdf(self, x):
        return (x / self.b) ** 2

    def _stats(self):
        return 2 * self.b / 3, self.b**2 / 18, None, None


@pytest.mark.parametrize(
    "make",
    [
        lambda x: stats.rv_histogram(([1, x], [0, 1, 2])),
        lambda x: stats.rv_histogram(([1, 1], [0, 1, 2]))(scale=x),
        lambda x: stats.rv_discrete(values=([1, 2, 3], [1 / (2 * x), 1 - 1 / x, 1 / (2 * x)])),  # the same mean
        lambda x: Ramp(a=0, b=x)(),
    ],
)
def test_unnamed_laws_are_equal_if_they_were_made_alike(make, seed):
    net = server(make(2))
    service_times(net, seed)
    assert net == server(make(2)) == copy.deepcopy(net) == pickle.loads(pickle.dumps(net))
    assert net != server(make(4))


def test_a_named_law_is_the_same_with_its_defaults_spelt_out():
    assert server(stats.gamma(2)) == server(stats.gamma(a=2.0, loc=0, scale=1)) != server(stats.gamma(2, 0.1))


@pytest.mark.slow
@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_law_that_many_queues_share_is_handled_once(one_by_one, tmp_path, monkeypatch):
    """A copy of the trace for each queue would take 160 MB, and one of the batch law more."""

    def build():
        laws = {"service": gq.Trace(np.arange(1, 10_001), repeat=True), "batch": dict.fromkeys(range(1, 2001), 5e-4)}
        return gq.Network(arrival=[0.0] * 2000, **{k: [v] * 2000 if one_by_one else v for k, v in laws.items()})

    comparisons, compare = [], BatchLaw.__eq__
    monkeypatch.setattr(BatchLaw, "__eq__", lambda a, b: comparisons.append(type(b)) or compare(a, b))
    tracemalloc.start()
    net = build()
    net.to_file(tmp_path / "model.toml")
    twins = [build(), net.replace(batch={"q0": net.batch[0]}), pickle.loads(pickle.dumps(net))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    for twin in (*twins, gq.Network.from_file(tmp_path / "model.toml")):
        assert twin == net
        assert len(set(map(id, twin.batch))) == len(set(map(id, twin.compiled.laws["service"].values()))) == 1
    assert comparisons.count(BatchLaw) <= 4
    assert peak < 20e6
    assert (tmp_path / "model.toml").stat().st_size < 1e6
    assert len(repr(net)) < 5000


def test_tables_that_hold_one_list_give_one_trace():
    durations = [1.0, 2.0]
    laws = gq.Network(service=[{"distribution": "trace", "durations": durations} for _ in range(3)]).compiled.laws
    assert len(set(map(id, laws["service"].values()))) == 1


@pytest.mark.skipif(not hasattr(stats, "poisson_binom"), reason="needs SciPy 1.15")
def test_a_law_with_a_list_of_parameters_is_read_as_it_was_written(tmp_path):
    net = server(stats.poisson_binom([0.1, 0.5], loc=0.5))
    net.to_file(tmp_path / "model.toml")
    assert gq.Network.from_file(tmp_path / "model.toml") == net


def test_a_file_names_a_shared_law_that_it_lacks():
    with pytest.raises(gq.ModelError, match=r"'a', service: there is no shared law named 'fats'. Did you mean 'fast'"):
        gq.Network.from_dict({"shared": {"fast": 3}, "queue": {"a": {"service": {"shared": "fats"}}}})
    net = gq.Network.from_dict({"queue": {"shared": {"service": 1, "p_plus": {"shared": 0.5}}}})
    assert net.p_exit == 0.5


def test_pickles_of_version_0_1_open_whole():
    stored = pickle.loads((Path(__file__).parent / "pickled-by-0.1.pickle").read_bytes())
    assert stored["mixed"] == gq.Network(
        names=["a", "b", "c"],
        arrival=[gq.Trace([1, 0.25], repeat=True), 0, 0.5],
        service=[gq.Deterministic(0.1), 2, 3],
        p_plus={"a": {"b": 0.5}},
        p_minus={"b": {"c": 0.25}},
        batch=[1, {1: 0.5, "all": 0.5}, 3],
        servers=[2, 1, np.inf],
        trigger_plus={"c": {"a": 0.5}},
        victim="oldest",
    )
    assert stored["gamma"] == gq.Network(arrival=1, service=stats.gamma(2, scale=0.25))
    assert gq.simulate(stored["mixed"], 100).events > 0 < gq.simulate(stored["gamma"], 100).events
    net = stored["solution"].network
    assert stored["solution"].to_frame().equals(gq.solve(net).to_frame())
    assert stored["sensitivity"].to_frame().equals(gq.sensitivity(net, 1).to_frame())
