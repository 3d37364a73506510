"""`verify` raises few false alarms, concludes on deep models, and never agrees with a damaged one."""

import copy
import re
from functools import cache

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.datasets import load_iris
from support import most_failures

import gqsim as gq
from gqsim.rnn import RNNClassifier
from gqsim.rnn.spiking import checks, stages, verification
from gqsim.rnn.spiking.circuit import Circuit

X, Y = load_iris(return_X_y=True)
SHAPES = {"one layer": ((4,), False), "three layers": ((6, 5, 4), False), "recurrent": ((4,), True)}
EXACT = ["rate constraint", "exact load", "exact answer"]


@cache
def fitted(shape):
    sizes, recurrent = SHAPES[shape]
    return RNNClassifier(sizes, alpha=0.1, recurrent=recurrent, max_iter=150, random_state=0).fit(X, Y)


@pytest.fixture(params=SHAPES)
def model(request):
    return fitted(request.param)


def verify(circuit, drive, seed, events=None, actual=None, answers=None):
    return verification.verify(circuit, np.array(drive, float), seed, events, actual, False, answers)


def assert_concludes(check, seed):
    """A sound network is never inconclusive. Four false alarms running have a probability under 1e-8."""
    for attempt in range(4):
        report = check(seed + attempt)
        assert report.conclusive, report
        if report:
            return report
    raise AssertionError(report)


def chain(rates):
    """Each neuron excites and inhibits the next. If the first has load 0.5, so have all."""
    rates = np.array(rates, float)
    w_plus, w_minus = np.diag(2 * rates[1:], 1), np.diag(2 * rates[1:], 1)
    return Circuit(w_plus, w_minus, rates, np.zeros(len(rates)), [f"n{k}" for k in range(len(rates))])


def random_circuit(rng, size, *, loops):
    """Rates over six decades, weights over twelve, and loads from next to nothing to saturation."""
    weights = 10 ** rng.uniform(-12, 0, (2, size, size)) * (rng.random((2, size, size)) < 0.7)
    weights[rng.random(weights.shape) < 0.3] = 1
    weights[:, :, 0] = 0
    if not loops:
        weights = np.triu(weights, 1)
    rate = 10 ** rng.uniform(-3, 3, size)
    weights *= np.minimum(rate[:, None], rate) / np.maximum(weights.sum((0, 2)), 1)[:, None] * 0.9
    bias = rate * rng.choice([0, 1e-4, 0.3, 1, 1.5], size)
    return Circuit(weights[0], weights[1], rate, bias, [f"n{k}" for k in range(size)])


@given(st.floats(-30, 9), st.floats(-12, -2))
def test_a_poisson_count_seldom_passes_its_tolerance(log_mean, log_tail):
    mean, tail = 10**log_mean, 10**log_tail
    (tolerance,) = checks.count_tolerance(np.array([mean]), tail)
    assert stats.poisson.sf(mean + tolerance, mean) <= tail
    assert stats.poisson.cdf(mean - tolerance, mean) <= tail
    assert stats.poisson.sf(mean + tolerance / 2 - 1, mean) > tail  # and it is not twice as wide as it need be


@pytest.mark.parametrize(("load", "drain_times"), [(1e-3, 30), (0.02, 100), (0.3, 20), (0.5, 2000)])
def test_the_busy_tolerance_holds_for_a_neuron_that_is_seldom_excited(load, drain_times, rng):
    trials, tail = 400_000, 1e-3
    work = rng.gamma(rng.poisson(load * drain_times, trials)) / drain_times
    tolerance = checks.busy_tolerance(np.array(load), np.array(drain_times), tail)
    assert np.sum(np.abs(work - load) > tolerance) <= most_failures(trials, tail)
    assert np.sum(np.abs(work - load) > tolerance / 4) > trials * tail


@given(st.integers(0), st.integers(2, 7), st.booleans())
def test_retiring_neurons_leaves_the_others_loads_alone(seed, size, loops):
    rng = np.random.default_rng(seed)
    circuit = random_circuit(rng, size, loops=loops)
    net, wiring = circuit.networks(np.zeros((1, 1)))[0], stages.Wiring.of(circuit)
    state = stages.SteadyState(wiring, wiring.weights(circuit), net.service, net.arrival, gq.solve(net).load)
    needed = 10 ** rng.uniform(0, 9, size)
    watched_for = np.zeros(size)
    plan = stages.plan(state, needed)
    for stage in plan:
        net = state.retire_all_but(stage.watched).network()
        loads = gq.solve(net.replace(service=np.where(net.service > 0, net.service, 1))).load  # some are left unused
        assert_allclose(loads[stage.watched], state.load[stage.watched], atol=1e-9)
        watched_for[stage.watched] += stage.horizon
    assert plan[0].watched.all()
    assert np.all(watched_for >= needed * (1 - 1e-12))


@pytest.mark.slow
@pytest.mark.parametrize("events", [1e3, 1e5])
def test_false_alarms_are_rare_on_trained_models(model, events, seed):
    outcomes = [model.verify(X[k], seed + k, events=events).outcome for k in range(60)]
    assert outcomes.count("disagrees") <= most_failures(60, 0.01)


@pytest.mark.slow
@pytest.mark.parametrize("loops", [False, True])
def test_false_alarms_are_rare_with_rare_links_and_idle_or_saturated_neurons(loops, rng):
    reports = [verify(random_circuit(rng, 6, loops=loops), [[0.5]], rng, 10 ** rng.integers(3, 6)) for _ in range(200)]
    assert sum(report.outcome == "disagrees" for report in reports) <= most_failures(200, 0.01)


def test_a_single_spike_on_a_rare_link_is_no_alarm(rng):
    """Each of 2,000 links expects 0.005 spikes, so about ten of them carry one: 14 standard deviations."""
    w_minus = np.zeros((2001, 2001))
    w_minus[0, 1:] = 1e-3
    circuit = Circuit(0 * w_minus, w_minus, np.append(100, np.ones(2000)), np.zeros(2001), list(map(str, range(2001))))
    outcomes = [verify(circuit, [[0.5]], rng, 1000).outcome for _ in range(4)]
    assert "inconclusive" in outcomes


def test_the_default_run_concludes(model, seed):
    report = assert_concludes(lambda seed: model.verify(X[::75], seed), seed)
    assert (report.outcome, report.agrees, bool(report)) == ("agrees", True, True)
    assert "would have shown a load off by 10%" in str(report)


@pytest.mark.slow
@given(st.integers(0), st.integers(2, 7))
def test_without_loops_the_planned_run_tests_everything(seed, size):
    """So no events are lost on a rerun, and the length that an inconclusive report advises is enough."""
    circuit = random_circuit(np.random.default_rng(seed), size, loops=False)
    advice = re.search(r"events=(\S+) or more", str(verify(circuit, [[0.5]], seed, 1000)))
    assume(advice)  # there is none after a false alarm
    assert not verify(circuit, [[0.5]], seed, float(advice[1])).evidence.untested.any()


def test_rates_twelve_decades_apart_cost_few_events(seed):
    report = assert_concludes(lambda seed: verify(chain([1e12, 1e9, 1e6, 1e3, 1]), [[0.5]], seed), seed)
    assert report.events < 1e7


def echoing(again):
    """A neuron at load 0.3 that sends each spike back to itself with probability `again`."""
    w_plus = np.array([[0, (1 - again) / 3], [0, again]])
    return Circuit(w_plus, np.zeros((2, 2)), np.ones(2), np.zeros(2), ["in", "loop"])


@pytest.mark.slow
@pytest.mark.parametrize("again", [0.97, 0.995])
def test_false_alarms_are_rare_when_a_short_run_sees_few_bursts(again, rng):
    outcomes = [verify(echoing(again), [[0.9]], rng, 1000).outcome for _ in range(100)]
    assert outcomes.count("disagrees") <= most_failures(100, 0.01)


def test_a_run_that_falls_short_is_repeated_for_longer(seed, monkeypatch):
    monkeypatch.setattr(verification, "MARGIN_WITH_LOOPS", 0.01)
    assert_concludes(lambda seed: verify(echoing(0.9), [[0.9]], seed), seed)


def test_a_budget_that_cannot_be_enough_is_not_spent(seed, monkeypatch):
    monkeypatch.setattr(verification, "BUDGET", 1e6)
    report = verify(echoing(0.99), [[0.9]], seed)
    assert not report.agrees
    assert report.events < 2e5
    assert report.conclusive or "Give events=" in str(report)


def test_a_short_run_is_inconclusive_and_false(model, seed):
    reports = [model.verify(X[0], seed + k, events=1e4) for k in range(4)]
    report = next(report for report in reports if not report.conclusive)
    assert (report.outcome, report.agrees, bool(report)) == ("inconclusive", False, False)
    assert "Inconclusive" in str(report)
    assert 5e3 < report.events < 2e4
    frame = report.to_frame()
    assert not frame.agrees[frame.check == "busy fraction"].any()


def test_a_seed_repeats_a_report(model):
    first = model.verify(X[0], events=1e4)
    assert model.verify(X[0], first.seed, events=1e4).to_frame().equals(first.to_frame())


def test_every_neuron_and_link_is_reported(model, seed):
    frame = model.verify(X[:2], seed).to_frame()
    neurons, loads = len(model.rate_), model.loads(X[:2])
    assert frame.check[frame.check != "exact answer"].value_counts().to_dict() == {
        "rate constraint": neurons,
        "exact load": 2 * neurons,
        "busy fraction": 2 * neurons,
        "firing rate": 2 * neurons,
        "excitatory link": 2 * np.count_nonzero(model.w_plus_),
        "inhibitory link": 2 * np.count_nonzero(model.w_minus_),
    }
    links = frame[(frame.check == "inhibitory link") & (frame.row == 1)]
    assert_allclose(links.expected, (loads[1, :, None] * model.w_minus_)[model.w_minus_ > 0], atol=1e-12)
    measured = frame[~frame.check.isin(EXACT)].dropna()
    reach = measured.measured_high - measured.measured
    assert np.all(np.abs(measured.measured - measured.expected) <= 5 * reach)  # ten standard errors


@pytest.mark.parametrize(("attribute", "factor"), [("w_plus_", 0.9), ("w_minus_", 0.85), ("rate_", 1.1)])
def test_the_spikes_show_other_weights(model, attribute, factor, seed):
    other = copy.copy(model)
    setattr(other, attribute, getattr(model, attribute) * factor)
    report = model.verify(X[::50], seed, simulated=other)
    assert (report.outcome, report.conclusive, report.broken) == ("disagrees", True, [])
    assert "Simulation DISAGREES" in str(report)


def test_damage_that_no_simulation_could_see_still_disagrees(model, seed):
    other = copy.deepcopy(model)
    other.w_plus_[:, -1] *= 1 - 1e-4
    assert not np.array_equal(other.predict_log_proba(X[::50]), model.predict_log_proba(X[::50]))
    frame = model.verify(X[::50], seed, events=1e3, simulated=other).to_frame()
    assert set(frame.neuron[(frame.check == "exact load") & (frame.outcome == "disagrees")]) == {"out2"}


def test_another_readout_disagrees(seed):
    circuit, drive = chain([10, 1]), np.array([[0.5]])
    expected = 100 * circuit.loads(drive)[:, -1:] - 50
    for gain, outcome in ((100, "agrees"), (100.001, "disagrees")):
        frame = verify(circuit, drive, seed, 1000, answers=verification.Answers(expected, gain, -50)).to_frame()
        assert frame.outcome[frame.check == "exact answer"].tolist() == [outcome]


@pytest.mark.parametrize("neuron", range(4))
@pytest.mark.parametrize("fault", ["service", "p_plus", "p_minus"])
def test_an_engine_that_is_wrong_at_one_neuron_is_caught_at_any_depth(neuron, fault, seed, monkeypatch):
    """The equations are right here, so only spikes can tell. Each fault moves a load by a tenth or more."""

    def faulty(net, *arguments, **options):
        values = np.array(net.service) if fault == "service" else sparse.csr_array(getattr(net, fault)).toarray()
        values[neuron] *= 1.25 if fault == "service" else 0.75
        return gq.simulate(net.replace(**{fault: values}), *arguments, **options)

    monkeypatch.setattr(stages, "simulate", faulty)
    frame = verify(chain([1e8, 1e6, 1e4, 1e2, 1]), [[0.5]], seed).to_frame()
    assert frame.agrees[frame.check.isin(EXACT)].all()
    assert "disagrees" in set(frame.outcome[frame.neuron == f"n{neuron}"])


def test_a_link_that_should_not_be_there_is_named(seed):
    circuit, other = chain([100, 10, 1]), chain([100, 10, 1])
    other.w_minus[0, 2] = 0.01
    frame = verify(circuit, [[0.5]], seed, actual=other).to_frame()
    link = frame[(frame.neuron == "n0") & (frame.target == "n2")]
    assert (link.expected.tolist(), link.outcome.tolist()) == ([0], ["disagrees"])


@pytest.mark.parametrize("weight", [1e9, -1, np.nan])
def test_a_broken_constraint_is_named_by_neuron(model, weight):
    broken = copy.deepcopy(model)
    broken.w_plus_[model.layer_sizes_[0] + 1, -1] = weight
    for report in (broken.verify(X[0]), model.verify(X[0], simulated=broken)):
        assert (report.outcome, report.broken, report.events) == ("disagrees", ["h1.1"], 0)
        assert "'h1.1'" in str(report)
    with pytest.raises(gq.ModelError, match=r"'h1\.1'"):
        broken.to_network(X[0])


def test_what_cannot_be_verified_is_refused(monkeypatch):
    with pytest.raises(gq.ModelError, match="other layers"):
        fitted("one layer").verify(X[0], simulated=fitted("three layers"))
    with pytest.raises(gq.ModelError, match="events"):
        fitted("one layer").verify(X[0], events=5)
    monkeypatch.setattr(verification, "MOST_CHECKS", 20)
    with pytest.raises(gq.ModelError, match="at most 3 rows"):
        verify(chain([10, 1]), [[0.5]] * 4, 0)


@pytest.mark.parametrize("attribute", ["output_gain_", "output_offset_"])
def test_a_damaged_readout_disagrees(attribute, seed):
    model = fitted("one layer")
    other = copy.deepcopy(model)
    setattr(other, attribute, getattr(model, attribute) * 1.001)
    assert model.verify(X[0], seed, events=1e3, simulated=other).outcome == "disagrees"
