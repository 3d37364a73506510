"""A sweep's waits, stays and paired differences, its populations and its replications."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from differences import CASES, closed_classes, measure, priority
from scipy import stats
from support import assert_estimates, mix_and_chain, most_failures

import gqsim as gq


@pytest.mark.parametrize("label", [label for label in CASES if "short" not in label])
def test_figures_and_their_differences_reach_the_exact_ones(label, seed):
    """Longer runs than the benchmark's, so that the figures of rare events are sharp with any seed."""
    case = CASES[label]
    found = (case if label == "set time" else replace(case, horizon=10 * case.horizon)).sweep(seed)
    for name, (read, exact) in case.figures.items():
        is_rare = name in ("waits within 15", "share lost")
        assert_estimates(read(found), [exact(each) for each in case.parameters], within=0.6, floor=0.002)
        if label != "rarely different":
            assert_estimates(read(found.against())[1], case.truth(name), within=1.5, floor=0.002 * is_rare)
        assert read(found.against()).mean[0] == 0


@pytest.mark.parametrize("label", ["one server", "tandem", "priority"])
def test_shared_noise_cancels_in_figures_of_waits_and_stays(label, seed):
    """The ratio of the widths is about 0.1 to 0.3, and varies by a fifth of that."""
    ratios = [ratio for name, (_, ratio) in measure(CASES[label], range(seed, seed + 1)).items() if "15" not in name]
    assert max(ratios) < 0.7


@pytest.mark.slow
def test_paired_intervals_cover(seed):
    case = CASES["one server"]
    names = ("mean stay", "p90 of waits", "waits within 1")
    short = replace(case, horizon=2e4, figures={name: case.figures[name] for name in names})
    for misses, ratio in measure(short, range(seed, seed + 80)).values():
        assert misses <= most_failures(80, 0.06)
        assert ratio < 0.4


@pytest.mark.slow
def test_runs_that_keep_in_step_reach_the_markov_chain(rng, seed):
    for flows in (False, False, True):
        net, chain = mix_and_chain(rng)
        (run,) = gq.sweep([net], 5e4, sojourn=True, flows=flows, seed=seed)
        for name in ("mean_length", "throughput", "kill_rate"):
            assert_estimates(run.estimate(name), chain.measures()[name], within=0.3, floor=0.02)


def waits_in_whole_steps(share_long):
    """P(wait <= k) by Lindley's recursion, for a customer every 2 units of time who takes 1, or else 4."""
    law = np.eye(300)[0]
    for _ in range(1000):
        quick, slow = np.append(law[1:], 0), np.append([0, 0], law[:-2])
        quick[0] += law[0]
        law = (1 - share_long) * quick + share_long * slow
    return law.cumsum()


def test_differences_hold_where_many_wait_exactly_as_long(seed):
    """The intervals have a whole bin to spare. Without it, they miss by over five times their reach."""
    nets = [gq.Network(arrival=gq.Deterministic(2), service=gq.Empirical([1] * (20 - k) + [4] * k)) for k in (4, 5)]
    gaps = gq.sweep(nets, 1e6, sojourn=True, seed=seed).against().waits
    exact = waits_in_whole_steps(0.25) - waits_in_whole_steps(0.2)
    assert all(gaps.within(time)[1, 0].contains(exact[time]) for time in (1, 2, 5))
    assert_estimates(gaps.within(0)[1, 0], exact[0])


def test_a_queue_is_not_compared_with_another_that_has_taken_its_place():
    def pair(*names):
        return gq.Network(names=names, arrival=0.5, service=2)

    with pytest.raises(gq.ModelError, match="Variant 1 has queue 'b' in another position"):
        gq.sweep([pair("a", "b"), pair("b", "a")], 10).difference("load")
    assert gq.sweep([pair("a", "b"), pair("a", "c")], 10).difference("load").mean.shape == (2, 2)


def test_an_overload_for_a_set_time_has_a_finite_length(seed):
    """With 30 present the server is never idle, so the length goes up by the difference of the rates."""
    nets = [gq.Network(arrival=rate, service=1) for rate in (5, 6)]
    found = gq.sweep(nets, 10, initial=30, warmup=0, replications=40, seed=seed)
    assert_estimates(found.mean_length[:, 0], [50, 55], within=0.1)
    assert_estimates(found.difference("mean_length")[1, 0], 5, within=0.6)


def test_a_set_time_that_starts_late_is_paired_by_replication(seed):
    """A Poisson number more come, 100 on average, and stay throughout. So the slices all have the same error."""
    nets = [gq.Network(arrival=gq.Schedule([0, 1], [rate, 0]), service=1e-9, servers=np.inf) for rate in (100, 200)]
    gap = gq.sweep(nets, 10, warmup=2, replications=32, seed=seed).difference("mean_length")[1, 0]
    assert gap.stderr > 0.3 * np.sqrt(100 / 32)


@pytest.mark.slow
def test_variants_that_run_side_by_side_are_probed_for_a_second_basin(seed):
    """The two queues are alike, so their means are equal, though in any one run the winner keeps the other down."""
    rivals = gq.Network(arrival=100, service=[1, 1], p_minus=[[0, 1], [1, 0]], batch=4)
    lengths = gq.sweep([rivals.replace(servers=count) for count in range(114, 130)], 1000, seed=seed).mean_length
    assert (lengths.low.max(1) < lengths.high.min(1)).all()


def test_flows_keep_their_order_in_runs_that_keep_in_step(seed):
    net = gq.Network(arrival=[1, stats.gamma(2, scale=1)], negative_arrival=[0.2, 0], service=[2, 3])
    flows = gq.sweep([net], 5e4, flows=True, seed=seed)[0].flows
    assert_estimates(flows.between(None, 0), 1)
    assert_estimates(flows.between(None, 1), 0.5)
    assert_estimates(flows.between(None, 0, signal=True), 0.2)


def test_variants_may_differ_in_population(seed):
    """In a cycle of two equal servers, each split of n customers is as likely, so a server works n / (n + 1)."""
    ring = gq.Network(service=[1, 1], p_plus=[[0, 1], [1, 0]], population=[1, 0])
    sizes = np.array([1, 2, 5, 9])
    found = gq.sweep({n: ring.replace(population=[n, 0]) for n in sizes}, 4e5, seed=seed)
    assert [run.final_state.sum() for run in found] == sizes.tolist()
    assert_estimates(found.difference("throughput", baseline=2)[:, 0], sizes / (sizes + 1) - 2 / 3, within=0.1)

    nets = [closed_classes(n) for n in (1, 4)]
    first, second = (gq.solve(net).by_class.throughput for net in nets)
    assert_estimates(gq.sweep(nets, 2e5, seed=seed).by_class.difference("throughput")[1], second - first, within=0.2)


def test_tables_have_the_quantiles_and_the_differences(seed):
    found = gq.sweep({rate: priority(rate) for rate in (1.5, 2)}, 5e3, sojourn=True, seed=seed)
    frame, gaps = found.to_frame(), found.against(2).to_frame()
    assert frame.wait_p95.tolist() == found.by_class.waits.quantile(0.95).mean.ravel().tolist()
    assert frame.served_p99_high.tolist() == found.sojourns.by_class.quantile(0.99).high.ravel().tolist()
    assert gaps.served_p50.tolist() == found.by_class.against(2).sojourns.quantile(0.5).mean.ravel().tolist()
    assert gaps.mean_wait.tolist() == found.by_class.difference("mean_wait", 2).mean.ravel().tolist()
    assert gaps[["variant", "queue", "class"]].equals(frame[["variant", "queue", "class"]])
    assert "less those of variant 2" in str(found.against(2).end_to_end)
    assert pickle.loads(pickle.dumps(found)).against(2).to_frame().equals(gaps)
    with pytest.raises(gq.ModelError, match="sojourn=True"):
        gq.sweep([priority(2)], 10).waits.within(1)


def test_unstable_and_deadlocked_variants_have_no_difference(seed):
    ring = {"p_plus": [[0, 0.9], [0.9, 0]], "capacity": 1, "when_full": "block"}
    nets = [gq.Network(arrival=[rate, 0], service=2, **more) for rate, more in ((1, {}), (3, {}), (1, ring))]
    gaps = gq.sweep(nets, 2e4, sojourn=True, seed=seed).against()
    assert np.isnan(gaps.waits.quantile(0.9).mean[1:, 0]).all()
    assert np.isnan(gaps.sojourn_served.mean[1:, 0]).all()
    assert np.isnan(gaps.end_to_end.quantile(0.5).mean[1:]).all()


def test_replications_are_paired_and_the_same_however_they_are_run(seed):
    nets = [gq.Network(arrival=1, service=rate) for rate in (2, 2.1)]
    found = gq.sweep(nets, 1e4, replications=5, sojourn=True, seed=seed)
    gap = found.difference("sojourn_served")[1, 0]
    assert_estimates(gap, 1 / 1.1 - 1, within=0.3)
    assert gap.reach < found.sojourn_served.reach.max()
    with ThreadPoolExecutor(2) as threads:
        again = gq.sweep(nets, 1e4, replications=5, sojourn=True, seed=seed, executor=threads)
    assert again.against().to_frame().equals(found.against().to_frame())
    assert "5 x horizon" in str(found)
