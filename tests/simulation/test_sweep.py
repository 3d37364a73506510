import numpy as np
import pytest
from chain import Chain
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import MEASURES, assert_estimates, large_network, most_failures, random_network

import gqsim as gq
from gqsim.simulation.checks import parse_request
from gqsim.simulation.engines import lanes

RECURRENT = gq.example("recurrent")


def group_sizes(nets):
    return sorted(len(members) for members, _ in lanes.group([parse_request(net, None) for net in nets], 1e6))


def test_every_lane_is_an_exact_simulation(rng, seed):
    nets = [random_network(rng, 3) for _ in range(20)]  # each lacks some links that others have
    assert min(group_sizes(nets)) > 1
    for net, run in zip(nets, gq.sweep(nets, 3e5, flows=True, seed=seed), strict=True):
        solution = gq.solve(net)
        for measure in MEASURES:
            assert_estimates(getattr(run, measure), getattr(solution, measure))
        assert_estimates(run.flows.between(0, 1), solution.throughput[0] * net.p_plus[0, 1])


def with_random_options(rng, net):
    def each(*choices):
        return [choices[k] for k in rng.integers(len(choices), size=len(net))]

    return net.replace(
        servers=each(1, 2, 3),
        capacity=each(1, 2, 5),
        batch=each(1, 2, "all", {1: 0.5, 2: 0.3, "all": 0.2}),
        signal_hit=each("always", "per_server"),
        protect_service=each(False, False, True),
        discipline=each("fcfs", "fcfs", "ps"),
    )


@pytest.mark.slow
def test_lanes_with_servers_room_and_batches_reach_the_markov_chain(rng, seed):
    basic = random_network(rng, 2, most_load=0.9)
    nets = [with_random_options(rng, basic) for _ in range(19)]
    assert min(group_sizes([*nets, basic])) > 1
    *runs, basic_run = gq.sweep([*nets, basic], 3e5, flows=True, seed=seed)
    assert_estimates(basic_run.load, gq.solve(basic).load)
    for net, run in zip(nets, runs, strict=True):
        for measure, truth in Chain(net, 5).measures().items():
            assert_estimates(getattr(run, measure), truth, floor=3e-3)
        assert run.arrivals == run.exits + run.kills + run.losses + run.final_state.sum()


@pytest.mark.parametrize("n", [2, 40, 1500])
def test_leaving_out_the_steps_of_idle_servers_changes_nothing(n, rng, seed):
    """Beside a variant whose servers are all busy, no step can be left out."""
    net = large_network(rng, n, batch=2)
    nets = [net.replace(servers=1 + k % 6, capacity=[None, 4][k % 2], arrival=0.3 - 0.01 * k) for k in range(18)]
    requests = [parse_request(each, 1, flows=True) for each in nets]
    requests.append(parse_request(net.replace(servers=6), 10**6, flows=True))
    envelope = lanes.Envelope.of([request.model for request in requests])
    sifted, whole = (
        lanes.run_lanes(some, envelope, seed, 0, 2e4 / n, 4, lambda _: None) for some in (requests[:-1], requests)
    )
    for (slices, ending), (expected, expected_ending) in zip(sifted, whole, strict=False):
        assert np.array_equal(slices, expected)
        assert (ending.events, ending.losses) == (expected_ending.events, expected_ending.losses)


def test_a_lane_may_lose_a_long_queue_at_once(seed):
    nets = [gq.Network(negative_arrival=rate, service=1e-9, batch="all") for rate in (1, 1.1)]
    assert group_sizes(nets) == [2]
    for initial in (10**8, 10**12):  # the second is too long for a lane
        for run in gq.sweep(nets, 1e3, initial=initial, warmup=0, seed=seed):
            assert (run.kills + run.exits, run.final_state[0]) == (initial, 0)
            load, length = run._summary.averages.mean[:2]
            assert length == pytest.approx(initial * load)


@given(n=st.integers(1, 5), count=st.integers(2, 40), seed=st.integers(0), initial=st.sampled_from([0, 3, 10**12]))
def test_every_lane_accounts_for_its_customers(n, count, seed, initial):
    net = random_network(np.random.default_rng(seed), n)
    found = gq.sweep(
        [net.replace(arrival=net.arrival * f) for f in np.linspace(0, 2, count)],
        100,
        initial=initial,
        warmup=0,
        flows=True,
    )
    assert found[0].arrivals == 0
    for run in found:
        assert n * initial + run.arrivals == run.exits + run.kills + run.final_state.sum()
        assert run.flows.count.sum() == run.events
        assert np.all(np.abs(run.mean_length.mean - initial) <= 2 * run.events) or not run.stable


def test_sums_do_not_overflow_in_the_fastest_growth(seed):
    nets = [gq.Network(arrival=rate, service=1e-9, capacity=None) for rate in (1, 0.9)]
    run = gq.sweep(nets, 2e7, warmup=0, seed=seed)[0]
    assert_estimates(run.growth_rate, 1, within=0.01)
    assert run._summary.averages.mean[1] == pytest.approx(1e7, rel=0.01)


@pytest.mark.slow
def test_lane_intervals_cover(seed):
    rates = np.linspace(1.3, 3, 16)
    sweeps = [gq.sweep([gq.Network(arrival=1, service=rate) for rate in rates], 2e4, seed=seed + k) for k in range(200)]
    truth = 1 / (rates - 1)
    misses = sum(~found.mean_length[:, 0].contains(truth) for found in sweeps)
    assert misses.max() <= most_failures(200, 0.07)
    misses = sum(~found.difference("mean_length", 5)[:, 0].contains(truth - truth[5]) for found in sweeps)
    assert misses.max() <= most_failures(200, 0.07)


def test_common_random_numbers_sharpen_a_difference(seed):
    nets = [RECURRENT, RECURRENT.replace(service={"web": 2.01}), RECURRENT]
    found = gq.sweep(nets, 2e6, seed=seed)
    difference = found.difference("load")
    assert_estimates(difference[1, 0], gq.solve(nets[1]).load[0] - gq.solve(nets[0]).load[0], within=0.1, floor=0)
    assert difference.stderr[1, 0] < found.load.stderr[1, 0] / 3
    assert not difference.mean[[0, 2]].any()


def test_rates_that_differ_widely_do_not_share_steps(rng):
    net = large_network(rng, 50)
    assert group_sizes([net.replace(arrival=0.3 * f) for f in np.linspace(0.8, 1.2, 50)]) == [50]
    assert group_sizes([net.replace(service=10 ** rng.uniform(0, 6, 50)) for _ in range(8)]) == [1] * 8
    assert max(group_sizes([gq.Network(arrival=f, service=2 * f) for f in 100.0 ** np.arange(8)])) == 1


def test_any_list_gives_the_same_kind_of_result(seed):
    nets = {
        "plain": RECURRENT,
        "gamma": RECURRENT.replace(service=stats.gamma(2, scale=0.2)),
        "lone": gq.Network(arrival=1, service=2, capacity=3),
    }
    found = gq.sweep(nets, 1e3, seed=seed)
    for net, run in zip(nets.values(), found, strict=True):
        assert run.to_frame().equals(gq.sweep([net], 1e3, seed=seed)[0].to_frame())
    assert found.to_frame().variant.tolist() == ["plain", "plain", "gamma", "gamma", "lone"]
    assert "gamma" in str(found)
    for call, message in (
        (lambda: found.load, "different numbers"),
        (lambda: gq.sweep([], 1), "nothing to sweep"),
        (lambda: gq.sweep(nets, 0), "'plain': horizon is 0"),
    ):
        with pytest.raises(gq.ModelError, match=message):
            call()


def test_the_familys_measures_are_compared_by_label(seed):
    found = gq.sweep({room: gq.Network(arrival=1, service=1, capacity=room) for room in (3, 2, 1)}, 2e5, seed=seed)
    assert_estimates(found.difference("loss_rate", baseline=1)[:, 0], [1 / 4 - 1 / 2, 1 / 3 - 1 / 2, 0])
    with pytest.raises(gq.ModelError, match="labelled 0"):
        found.difference(baseline=0)


def test_a_label_in_place_of_a_position_gets_the_remedy():
    nets = {"slow": gq.Network(arrival=1, service=2), "fast": gq.Network(arrival=1, service=5)}
    found = gq.sweep(nets, 10)
    with pytest.raises(TypeError, match=r"sweep\[sweep.labels.index\('fast'\)\]"):
        found["fast"]
    assert found[found.labels.index("fast")] is found[1]
