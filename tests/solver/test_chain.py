"""The Markov chain, against the tests' own chain, closed forms, the product form and the SimPy twin."""

import pickle

import numpy as np
import pytest
from chain import Chain
from scipy import stats
from support import DISCIPLINES, MEASURES, VICTIMS, assert_estimates, random_mix

import gqsim as gq
from gqsim import Network, NoProductFormError


def by_chain(net, **options):
    return gq.solve(net, "chain", **options)


def erlang(phases, mean):
    return stats.gamma(phases, scale=mean / phases)


def disguised_exponential(rate):
    """Two phases that both end at `rate`, whichever the duration starts in or moves to."""
    return gq.PhaseType([0.3, 0.7], [[-3 * rate, 2 * rate], [rate, -2 * rate]])


def assert_same(ours, theirs, rtol=1e-9, measures=MEASURES):
    for measure in measures:
        expected = theirs[measure] if isinstance(theirs, dict) else getattr(theirs, measure)
        assert getattr(ours, measure) == pytest.approx(expected, rel=rtol, abs=1e-200), measure


@pytest.mark.parametrize("case", range(12))
def test_any_mix_of_rules_gives_the_independent_chain(case, rng):
    net = random_mix(rng, 3, product_form=False)
    ours, theirs = by_chain(net), Chain(net, cap=7)
    assert_same(ours, theirs.measures())
    state = rng.integers(2, size=3)
    assert ours.probability(state) == pytest.approx(theirs.stationary()[theirs.index[tuple(state)]], rel=1e-9)
    assert ours.positive_rate_in == pytest.approx(ours.throughput + ours.kill_rate + ours.loss_rate, rel=1e-9)


@pytest.mark.parametrize("case", range(8))
def test_a_cut_chain_gives_the_product_form(case, rng):
    net = random_mix(rng, 2, product_form=True)
    exact = gq.solve(net, "product_form")
    if not exact.stable or exact.load.max() > 0.8:
        net = net.replace(arrival=net.arrival / 4, reset_arrival=0, p_reset=None)
        exact = gq.solve(net, "product_form")
    ours = by_chain(net)
    assert_same(ours, exact, measures=(*MEASURES, "mean_response", "mean_wait", "signal_rate_in"))
    assert ours.busy_probability([True, False]) == pytest.approx(exact.busy_probability([True, False]), rel=1e-9)
    assert set(ours.cut) == {"q0", "q1"}
    assert "Cut where" in str(ours)


@pytest.mark.parametrize("case", range(12))
def test_phases_that_change_nothing_change_nothing(case, rng):
    net = random_mix(rng, 2, product_form=False).replace(capacity=[3, 4])
    laws = {key: [disguised_exponential(rate) for rate in getattr(net, key)] for key in ("arrival", "service")}
    assert_same(by_chain(net.replace(**laws)), by_chain(net), measures=(*MEASURES, "loss_rate"))


@pytest.mark.parametrize("victim", VICTIMS)
@pytest.mark.parametrize("discipline", DISCIPLINES)
@pytest.mark.slow
def test_each_rule_of_order_against_the_simpy_twin(discipline, victim, seed):
    # With so uneven a law, the rules differ from each other by some 5 to 30%.
    law = gq.PhaseType([0.9, 0.1], [[-5, 0], [0, -0.1]])
    net = Network(
        arrival=erlang(2, 0.4),
        negative_arrival=0.6,
        service=law,
        servers=2,
        capacity=5,
        batch={1: 0.8, 2: 0.2},
        discipline=discipline,
        victim=victim,
    )
    exact = by_chain(net)
    for engine, horizon, within in (("event", 3e5, 0.05), ("simpy", 5e3, 0.4)):
        run = gq.simulate(net, horizon, engine=engine, seed=seed)
        for measure in (*MEASURES, "loss_rate"):
            assert_estimates(run.estimate(measure), getattr(exact, measure), within=within, floor=within / 5)


@pytest.mark.parametrize("case", range(6))
def test_networks_with_phases_against_simulation(case, rng, seed):
    net = random_mix(rng, 3, product_form=False).replace(capacity=[2, 3, 2])
    net = net.replace(service=[erlang(2, 1 / rate) for rate in net.service], negative_arrival={0: erlang(3, 2)})
    exact, run = by_chain(net), gq.simulate(net, 1e5, seed=seed)
    for measure in (*MEASURES, "loss_rate"):
        assert_estimates(run.estimate(measure), getattr(exact, measure))


def test_closed_forms_with_phases():
    assert by_chain(Network(arrival=0.7, service=erlang(3, 1))).mean_length == pytest.approx(0.7 + 0.49 * 4 / 3 / 0.6)
    # At E2/M/1 the length is load / (1 - s), where s = (2 / (2 + 2 (1 - s)))² for a load of one half.
    assert by_chain(Network(arrival=erlang(2, 1), service=2)).mean_length == pytest.approx(1 / (5**0.5 - 1), rel=1e-10)


def test_tiny_probabilities_keep_their_digits():
    lost = stats.poisson.pmf(30, 3) / stats.poisson.cdf(30, 3)
    assert by_chain(Network(arrival=3, service=1, servers=30, capacity=30)).prob_lost == pytest.approx(lost, rel=1e-10)
    assert by_chain(Network(arrival=0.1, service=1, capacity=200)).prob_lost == pytest.approx(9e-201, rel=1e-10, abs=0)
    many = Network(arrival=3, service=1, servers=30)
    assert by_chain(many).mean_wait == pytest.approx(gq.solve(many).mean_wait, rel=1e-9, abs=0)
    rare = Network(arrival=[0.5, 0], service=1, p_plus=[[0, 1e-30], [0, 0]])
    assert by_chain(rare).mean_length == pytest.approx([1, 5e-31], rel=1e-9, abs=0)


def test_lengths_beyond_the_cut_are_worked_out_too():
    solution = pickle.loads(pickle.dumps(by_chain(Network(arrival=0.5, service=1))))
    assert solution.cut["q0"] < 100
    assert solution.length_distribution(0, 300) == pytest.approx(0.5 ** np.arange(1, 302), rel=1e-9, abs=0)
    assert solution.probability([500]) == pytest.approx(0.5**501, rel=1e-9, abs=0)


def test_a_long_queue_costs_no_more_a_state_than_a_short_one():
    # Each would take minutes if every event had to put every customer in place.
    heavy = Network(arrival=0.9995, service=erlang(2, 1))
    assert_same(by_chain(heavy), gq.solve(heavy, "formula"))
    shop = Network(service=[1e-4, erlang(2, 1)], servers=[np.inf, 1], p_plus=[[0, 1], [1, 0]], population={0: 50_000})
    assert by_chain(shop).mean_length == pytest.approx([10_000, 40_000])


def test_a_closed_network_with_phases_gives_the_product_form(rng):
    net = Network(
        service=[1, erlang(2, 1), 2, erlang(3, 4)],
        servers=[1, 1, 2, np.inf],
        discipline={1: "ps"},
        p_plus=rng.dirichlet(np.ones(4), 4),
        population={0: 8},
    )
    assert_same(by_chain(net), gq.solve(net, "product_form"))


def test_many_small_changes_do_not_pass_for_none():
    # No one further cut changes the mean length by 1e-10, yet the rare long services add 5e-8 to it.
    net = Network(arrival=0.5, service=gq.PhaseType([1 - 1e-15, 1e-15], [[-1, 0], [0, -1e-4]]))
    assert by_chain(net).mean_length == pytest.approx(gq.solve(net, "formula").mean_length, rel=1e-10)


def test_a_stable_queue_is_not_called_unstable_for_want_of_its_neighbours_signals():
    net = Network(arrival=[0.9, 0.999], service=[1, 0.1], p_minus=[[0, 1], [0, 0]])
    assert gq.solve(net).stable
    with pytest.raises(NoProductFormError, match="too large"):
        by_chain(net, max_states=20_000)


def test_closed_parts_are_weighted_from_the_start():
    fork = Network(service=[1, 1, 1], p_plus=[[0, 3 / 8, 5 / 8], [0, 1, 0], [0, 0, 1]], population=[2, 0, 1])
    assert by_chain(fork).mean_length == pytest.approx([0, 3 / 4, 9 / 4])
    assert by_chain(fork).probability([0, 2, 1]) == pytest.approx(9 / 64)


def test_a_long_chain_of_signals_is_not_spelt_out_path_by_path():
    net = Network(arrival=[2, 2], negative_arrival=0.05, service=1, trigger_minus=np.full((2, 2), 0.49), capacity=40)
    solution = by_chain(net)
    assert solution.states == 41**2
    assert solution.throughput + solution.kill_rate + solution.loss_rate == pytest.approx(2, rel=1e-10)


def test_both_basins_count():
    rivals = Network(arrival=[30, 30], service=1, servers=np.inf, p_minus=[[0, 1], [1, 0]], batch=3)
    solution = gq.solve(rivals)
    assert solution.mean_length[0] == pytest.approx(solution.mean_length[1], rel=1e-9)
    shares = solution.length_distribution(0, 40)
    assert shares[0] > 10 * shares[12] < shares[27] * 10


@pytest.mark.parametrize(
    ("net", "queue"),
    [
        (Network(arrival=1, service=1), "'q0'"),
        (Network(arrival=[1, 0], service=[2, 0.9], p_plus=[[0, 1], [0, 0]], capacity=[50, np.inf]), "'q1'"),
        (Network(arrival=1.1, service=erlang(2, 1), negative_arrival=0.05), "'q0'"),
        (Network(arrival=1.2, service=erlang(2, 1), discipline="ps"), "'q0'"),
        (Network(arrival=[0.1, 1e-9], service=[1, 0]), "'q1'"),
        # While q0 is short, q1's signals keep it so. Once it is long it holds q1 down, and then it grows for ever.
        (
            Network(
                arrival=[200, 395],
                service=[100, 1],
                servers=[1, np.inf],
                capacity=[np.inf, 300],
                p_minus=[[0, 1], [1, 0]],
                batch=[1, 3],
            ),
            "'q0'",
        ),
    ],
)
@pytest.mark.slow
def test_an_unstable_queue_is_named_and_gets_no_length(net, queue):
    with pytest.raises(NoProductFormError, match=f"no steady state, because of queue {queue}"):
        by_chain(net)


@pytest.mark.parametrize(
    ("net", "options", "message"),
    [
        (Network(arrival=[1] * 9, service=1, capacity=9), {}, "about 1,000,000,000 states"),
        (Network(arrival=[1] * 3, service=1, capacity=9), {"max_states": 500}, "about 1,000 states"),
        (Network(arrival=[1] * 3, service=1, capacity=9), {"max_states": 999}, "about 1,000 states"),
        (Network(arrival=[0.9] * 5, service=1), {}, "too large"),
        (Network(arrival=[0.5] * 500, service=1, capacity=2), {}, "over 1e\\+30 states"),
        (Network(service=1, p_plus=np.roll(np.eye(10), 1, 1), population={0: 10**12}), {}, "too large"),
        (Network(arrival=1, service=erlang(3, 1), capacity=40, discipline="lcfs_preemptive"), {}, "too large"),
        (Network(arrival=1, service=stats.uniform(0, 1), capacity=3), {}, "service times of queue 'q0' are uniform"),
    ],
)
def test_what_is_out_of_reach_is_refused(net, options, message):
    with pytest.raises(NoProductFormError, match=message) as refusal:
        by_chain(net, **options)
    assert "simulate" in str(refusal.value)
