"""The answers in docs/guide/examples.md, each against a calculation that shares no code with gqsim."""

import doctest
import itertools
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import expm
from scipy.sparse.linalg import expm_multiply
from support import assert_estimates

import gqsim as gq

PAGE = (Path(__file__).parent.parent / "docs" / "guide" / "examples.md").read_text(encoding="utf-8")
JOBS = [doctest.DocTestParser().get_examples(block) for block in re.findall(r"```pycon\n(.*?)```", PAGE, re.DOTALL)]


@pytest.mark.parametrize(
    ("job", "name", "model"),
    [
        (0, "call_centre", "centre"),
        (1, "retry_storm", "service(20)"),
        (2, "production_line", "line"),
        (3, "hospital", "hospital(4)"),
    ],
)
def test_each_job_is_short_and_builds_the_model_of_its_file(job, name, model):
    assert sum(example.source.count("\n") for example in JOBS[job]) < 25
    names = {}
    for example in JOBS[job]:
        exec(example.source, names)
        if "gq.Network(" in example.source:
            break
    assert eval(model, names) == gq.example(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["priority", "production_line", "hospital"])
def test_simulation_agrees_with_the_exact_answer(name, seed):
    assert any(gq.validate(gq.example(name), seed=seed + k).agrees for k in range(3))  # fails at 1e-6


def matrix(index, moves):
    """`moves(state)` gives pairs of a weight and a state. Those to states outside `index` are left out."""
    entries = [(w, i, index[to]) for state, i in index.items() for w, to in moves(state) if w and to in index]
    weights, rows, columns = zip(*entries, strict=True)
    return sparse.csr_array((weights, (rows, columns)), (len(index),) * 2, dtype=float)


def generator(index, moves):
    rates = matrix(index, moves)
    return rates - sparse.diags_array(rates.sum(1))


def steady_state(start, moves):
    """The states that `start` leads to, and their probabilities by power iteration."""
    moves, states, index = cache(lambda state, moves=moves: list(moves(state))), [start], {start: 0}
    for state in states:
        for rate, to in moves(state):
            if rate and to not in index:
                index[to] = len(states)
                states.append(to)
    rates = generator(index, moves)
    step, law = (rates.T / (-1.1 * rates.diagonal().min())).tocsr(), np.full(len(states), 1 / len(states))
    while np.abs(change := step @ law).sum() > 1e-12:
        law += change
    return np.array(states), law


def test_priority():
    def moves(state):
        web, batch = state
        yield 3 * (web < 25), (web + 1, batch)
        yield 10 * (web > 0), (web - 1, batch)
        yield 0.4 * (batch < 50), (web, batch + 1)
        yield (0.1 + (web == 0)) * (batch > 0), (web, batch - 1)

    states, law = steady_state((0, 0), moves)
    lengths = gq.solve(gq.example("priority")).by_class.mean_length[0]
    assert_allclose(lengths, law @ states, rtol=1e-6)
    assert lengths[0] == pytest.approx(0.3 / 0.7)  # web requests have an M/M/1 queue to themselves


CALLS = np.array([1.2, 1.6, 2.2, 2.6, 2.6, 2.4, 2.2, 2, 1.8, 1.8, 2, 2.2, 2, 1.6, 1.2, 1])
AGENTS = np.repeat([8, 12, 8, 10, 6], [2, 4, 4, 4, 2])
TALK, HANG_UP, PREMIUM = 1 / 4, 1 / 2, 0.25
STEPS = 180
"""In a half hour, so that two are 20 s. Callers come at the odd ones: the midpoint rule."""
CENTRE = {state: i for i, state in enumerate(itertools.product(range(13), range(7), range(14)))}
"""Agents busy, and the premium and standard callers who wait. More are too rare to matter."""
CALLER = {state: i for i, state in enumerate([*itertools.product(range(13), range(20)), "answered", "lost"])}
"""For one who waits: the agents busy, and the callers ahead."""


def centre_through_the_day():
    """The law of the centre at each step at which callers come: the forward equations."""
    law, found = np.eye(1, len(CENTRE))[0], []
    for calls, agents in zip(CALLS, AGENTS, strict=True):

        def seated(busy, first, second, agents=agents):
            free = max(agents - busy, 0)
            premium, both = min(first, free), min(first + second, free)
            return busy + both, first - premium, second - (both - premium)

        def moves(state, calls=calls, seated=seated):
            busy, first, second = state
            yield PREMIUM * calls, seated(busy, first + 1, second)
            yield (1 - PREMIUM) * calls, seated(busy, first, second + 1)
            yield TALK * busy, seated(busy - 1, first, second)
            yield HANG_UP * first, (busy, first - 1, second)
            yield HANG_UP * second, (busy, first, second - 1)

        law = law @ matrix(CENTRE, lambda state, seated=seated: [(1, seated(*state))])
        laws = expm_multiply(generator(CENTRE, moves).T, law, start=0, stop=30, num=STEPS + 1)
        law = laws[-1]
        found.extend(laws[1::2])
    return np.array(found)


def fates_of_a_caller(overtaking):
    """By step of coming and by state found: the chance to be answered in 20 s, and to be lost. Backward equations."""
    steps = []
    for calls, agents in zip(CALLS, AGENTS, strict=True):

        def seated(busy, ahead, agents=agents):
            free = max(agents - busy, 0)
            return "answered" if ahead < free else (busy + free, ahead - free)

        def moves(state, calls=calls, seated=seated):
            if isinstance(state, str):
                return []
            busy, ahead = state
            others = [(HANG_UP * ahead, (busy, ahead - 1)), (overtaking * calls, (busy, ahead + 1))]
            return [(HANG_UP, "lost"), (TALK * busy, seated(busy - 1, ahead)), *others]

        seat = matrix(CALLER, lambda state, seated=seated: [(1, state if isinstance(state, str) else seated(*state))])
        steps += [seat @ expm(generator(CALLER, moves).toarray() * 30 / STEPS)] * STEPS
    is_answered = np.eye(len(CALLER))[CALLER["answered"]]
    steps.append(np.eye(len(CALLER)))  # after closing, nobody is answered
    soon = [steps[k] @ (steps[k + 1] @ is_answered) for k in range(1, len(steps) - 1, 2)]
    ever = list(itertools.accumulate(steps[::-1], lambda later, step: step @ later, initial=is_answered))[::-1]
    return np.array(soon), 1 - np.array(ever[1:-2:2])


@pytest.mark.slow
def test_call_centre(seed):
    windows = gq.simulate(gq.example("call_centre"), 3000 * 1440, window=30, sojourn=True, seed=seed).windows.by_class
    simulated = windows.waits.within(20 / 60, fate="served"), windows.prob_abandon
    laws = centre_through_the_day()
    for k, overtaking in enumerate([0, PREMIUM]):
        found = [CALLER[busy, first + k * second] for busy, first, second in CENTRE]
        for estimate, chance in zip(simulated, fates_of_a_caller(overtaking), strict=True):
            by_half_hour = (laws * chance[:, found]).sum(1).reshape(len(CALLS), -1).mean(1)
            assert_estimates(estimate[: len(CALLS), 0, k], by_half_hour, within=0.03, floor=0.006)


def after_a_burst(net, seed):
    """The mean lengths after five minutes."""
    return gq.transient(net, [300], replications=16, initial={"backoff": 1000}, seed=seed).mean_length[0]


def calm_length(rate):
    """Four cores that are shared have the lengths of a birth-death chain, whatever the law of the work."""
    weights = np.cumprod([1, *(rate / (10 * np.minimum(np.arange(1, 101), 4)))])
    return np.arange(101) @ weights / weights.sum()


@pytest.mark.slow
def test_a_retry_storm_lasts_above_the_fluid_threshold_and_not_below(seed):
    """Four tries of 5 s each, with three back-offs of 2 s between. The threshold is 10 requests a second."""
    net = gq.example("retry_storm")
    assert_estimates(after_a_burst(net.replace(arrival={"web": 16}), seed), [16 * 4 * 5, 16 * 3 * 2], within=0.15)
    calm = gq.simulate(net.replace(arrival={"web": 8}), 5000, warmup=300, initial={"backoff": 1000}, seed=seed)
    assert calm.abandon_rate.mean[0] == 0
    assert calm.mean_length.mean[0] == pytest.approx(calm_length(8), rel=0.05)  # over 8 standard errors


@pytest.mark.slow
def test_a_limit_ends_the_storm(seed):
    limited = gq.example("retry_storm").replace(capacity={"web": 100}, p_overflow={"web": {"backoff": 0.75}})
    run = gq.simulate(limited, 5000, warmup=300, initial={"backoff": 1000}, seed=seed)
    assert_estimates(run.mean_length[0], calm_length(20))
    assert_estimates(run.throughput[0], 20)


def parts_a_minute(speed):
    """A state has, for each machine, the parts at it, whether it is blocked, and whether it is down."""
    failure = [0, 1 / 200, 1 / 100, 1 / 20, 0]

    def pushed_on(parts, blocked, down):
        for i in reversed(range(5)):
            if blocked[i] and (i == 4 or parts[i + 1] < 3):
                blocked[i] = 0
                parts[i] -= i > 0  # the first machine always has one
                parts[i + 1 : i + 2] = [count + 1 for count in parts[i + 1 : i + 2]]
        return (*parts, *blocked, *down)

    def moves(state):
        parts, blocked, down = state[:5], state[5:10], state[10:]
        for i in range(5):
            if parts[i] and not blocked[i] and not down[i]:
                yield speed[i], pushed_on(list(parts), [*blocked[:i], 1, *blocked[i + 1 :]], down)
            yield 1 / 5 if down[i] else failure[i], (*parts, *blocked, *down[:i], 1 - down[i], *down[i + 1 :])

    states, law = steady_state((1, *[0] * 14), moves)
    return speed[4] * law @ (states[:, 4] > 0)


@pytest.mark.slow
@pytest.mark.parametrize("faster", [None, "lathe", "paint"])
def test_production_line(faster):
    line = gq.example("production_line")
    speed = np.array([1.2, 1.0, 1.4, 1.1, 1.3]) * [1.1 if machine == faster else 1 for machine in line.names]
    solution = gq.solve(line.replace(service=speed) if faster else line)
    assert_allclose(solution.throughput, parts_a_minute(speed), rtol=1e-7)


def erlang_b(work, beds):
    terms = np.cumprod([1, *(work / np.arange(1, beds + 1))])
    return terms[-1] / terms.sum()


@pytest.mark.slow
def test_hospital():
    beds, arrival, discharge = np.array([20, 12]), np.array([3.5, 4]), np.array([1 / 5, 1 / 2.5])

    def moves(state):
        """Patients in the two wards, and then those of each kind in the annex."""
        for i, count in enumerate(state):
            yield count * discharge[i % 2], (*state[:i], count - 1, *state[i + 1 :])
            has_bed = count < beds[i] if i < 2 else state[i - 2] == beds[i - 2] and sum(state[2:]) < 4
            yield has_bed * arrival[i % 2], (*state[:i], count + 1, *state[i + 1 :])

    states, law = steady_state((0, 0, 0, 0), moves)
    no_bed = (law * (states[:, 2:].sum(1) == 4)) @ (states[:, :2] == beds)
    solution = gq.solve(gq.example("hospital"))
    assert_allclose(solution.by_class.loss_rate[-1] / arrival, no_bed, rtol=1e-7)
    ward_is_full = np.array([erlang_b(*ward) for ward in zip(arrival / discharge, beds, strict=True)])
    assert_allclose(solution.prob_lost[:2], ward_is_full)
    if_overflow_were_poisson = erlang_b(ward_is_full @ (arrival / discharge), 4)
    assert if_overflow_were_poisson < 0.6 * solution.prob_lost[-1]
