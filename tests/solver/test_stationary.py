"""The long-run distribution of a Markov chain, against closed forms and exact rational arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from gqsim.solver.stationary import NotConvergedError, chain, irreducible, long_run_probabilities, multilevel


def use(method, monkeypatch):
    if method == "elimination":
        monkeypatch.setattr(irreducible, "ITERATION_SETUP", np.inf)
    else:
        monkeypatch.setattr(irreducible, "MOST_WEIGHTS", -1)


@pytest.fixture(params=["elimination", "iteration"])
def each_method(request, monkeypatch):
    use(request.param, monkeypatch)


@pytest.fixture
def every_level(monkeypatch):
    """Even a small chain is aggregated, all the way down."""
    monkeypatch.setattr(multilevel, "COARSEST_STATES", 2)


def assert_accurate(found, exact):
    assert np.all(np.isfinite(found))
    np.testing.assert_allclose(found, exact, rtol=1e-11, atol=1e-291)


def normalized(weights):
    total = sum(weights)
    return np.array(
        [weight.numerator * total.denominator / (weight.denominator * total.numerator) for weight in weights]
    )


def in_breadth_first_order(rates, exact):
    rates = sparse.csr_array(rates)
    order = breadth_first_order(rates, 0, return_predecessors=False)
    return rates[order][:, order], exact[order]


def birth_death(up, down):
    """The rates, and the exact distribution."""
    weights = [Fraction(1)]
    for birth, death in zip(up, down, strict=True):
        weights.append(weights[-1] * Fraction(birth) / Fraction(death))
    return sparse.diags_array([up, down], offsets=[1, -1], format="csr", dtype=float), normalized(weights)


def queue(room, arrival, service):
    return birth_death([arrival] * room, [service] * room)


def two_basins(depth, ratio):
    return birth_death([1] * depth + [ratio] * depth, [ratio] * depth + [1] * depth)


def ring(rates):
    """Phases that follow each other in one direction."""
    following = np.roll(np.diag(rates), 1, axis=1)
    return sparse.csr_array(following), normalized([1 / Fraction(rate) for rate in rates])


def side_by_side(*parts):
    """Independent chains as one."""
    rates, exact = parts[0]
    for other_rates, other_exact in parts[1:]:
        rates, exact = sparse.kronsum(other_rates, rates), np.kron(exact, other_exact)
    return in_breadth_first_order(rates, exact)


def closed_cycle(customers, services):
    """Queues in a loop, whose states fill a simplex. Gordon and Newell's product form is the exact distribution."""
    queues = len(services)
    places = itertools.combinations_with_replacement(range(queues), customers)
    number = {tuple(map(place.count, range(queues))): k for k, place in enumerate(places)}
    moves = []
    for state, at in itertools.product(number, range(queues)):
        if state[at]:
            after = list(state)
            after[at] -= 1
            after[(at + 1) % queues] += 1
            moves.append((services[at], number[state], number[tuple(after)]))
    rates, sources, targets = zip(*moves, strict=True)
    weights = np.prod((min(services) / np.array(services)) ** np.array(list(number)), axis=1)
    return in_breadth_first_order(sparse.coo_array((rates, (sources, targets)), dtype=float), weights / weights.sum())


def catastrophes(room):
    """Arrivals at rate 1, and the loss of everyone at rate 1."""
    rates = sparse.lil_array(sparse.eye_array(room + 1, k=1))
    rates[1:, 0] = 1
    return rates.tocsr(), 0.5 ** np.minimum(np.arange(room + 1) + 1, room)


def solve_exactly(rows):
    """Gauss-Jordan elimination in fractions, on rows that end with their right-hand side."""
    for k in range(len(rows)):
        pivot = next(i for i in range(k, len(rows)) if rows[i][k])
        rows[k], rows[pivot] = rows[pivot], rows[k]
        rows[k] = [entry / rows[k][k] for entry in rows[k]]
        for i, row in enumerate(rows):
            if i != k and row[k]:
                rows[i] = [entry - row[k] * other for entry, other in zip(row, rows[k], strict=True)]
    return [row[-1] for row in rows]


def exact_long_run(rates, start=0):
    """The distribution at an exponential time whose mean is so long that no double can tell it from the limit."""
    stopping = Fraction(1, 2**1500)
    rows = [[-Fraction(rate) for rate in column] + [Fraction(0)] for column in rates.T.tolist()]
    for state, row in enumerate(rows):
        row[state] += sum(map(Fraction, rates[state].tolist())) + stopping
    rows[start][-1] = stopping
    return np.array([float(probability) for probability in solve_exactly(rows)])


def random_rates(rng, states, decades, links=2):
    """A ring with further links, and rates over twice so many decades."""
    linked = np.roll(np.eye(states, dtype=bool), 1, axis=1) | (rng.random((states, states)) < links / states)
    return np.where(linked, 10 ** rng.uniform(-decades, decades, (states, states)), 0)


CLOSED_FORMS = {
    "light load": lambda: queue(1500, 1, 8),
    "overload": lambda: queue(1500, 8, 1),
    "load of one": lambda: side_by_side(queue(1000, 1, 1), queue(3, 1, 2)),
    "three queues": lambda: side_by_side(queue(9, 1, 2), queue(9, 3, 1), queue(9, 1, 1000)),
    "stiff": lambda: side_by_side(queue(12, 1e6, 2e6), queue(12, 3, 2), queue(12, 1e-6, 3e-6)),
    "saddle of 1e-30": lambda: side_by_side(two_basins(30, 10), queue(20, 1, 2)),
    "saddle beyond a double": lambda: side_by_side(two_basins(60, 2**20), queue(9, 1, 2)),
    "phases": lambda: side_by_side(ring(np.arange(1.0, 41)), ring(np.arange(1.0, 8)), queue(9, 1, 2)),
    "catastrophes": lambda: side_by_side(catastrophes(300), queue(5, 1, 2)),
    "loop of three": lambda: closed_cycle(60, [1, 0.5, 1.25]),
    "stiff loop": lambda: closed_cycle(60, [1e6, 1, 1e-6]),
    "loop of nine": lambda: closed_cycle(5, np.linspace(1, 3, 9).tolist()),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_forms(name, each_method):
    rates, exact = CLOSED_FORMS[name]()
    assert_accurate(long_run_probabilities(rates), exact)


@pytest.mark.parametrize("unit", [2.0**-1000, 1e-60, 1e60, 2.0**1000])
def test_the_unit_of_time_does_not_matter(unit, each_method):
    rates, exact = closed_cycle(30, [1, 4, 2])
    assert_accurate(long_run_probabilities(rates * unit), exact)


@pytest.mark.parametrize("decades", [0, 6, 15])
def test_random_chains_against_fractions(decades, rng, each_method, every_level):
    rates = random_rates(rng, 10, decades)
    assert_accurate(long_run_probabilities(sparse.csr_array(rates)), exact_long_run(rates))


def test_random_reducible_chains_against_fractions(rng, each_method, every_level):
    rates = random_rates(rng, 10, 6)
    rates[5:] = 0
    rates[:5, 5:] = 10 ** rng.uniform(-20, 0, (5, 5))
    rates[6, 7], rates[7, 8], rates[8, 6] = 10 ** rng.uniform(-6, 6, 3)
    order = rng.permutation(10)
    rates, start = rates[order][:, order], int(np.argmin(order))
    assert_accurate(long_run_probabilities(sparse.csr_array(rates), start), exact_long_run(rates, start))


@pytest.mark.parametrize("coupling", [1e-3, 1e-14, 1e-100])
def test_the_methods_agree_on_nearly_decomposable_chains(coupling, rng, monkeypatch):
    blocks = sparse.block_diag([random_rates(rng, size, 2) for size in rng.integers(2, 12, 100)]).toarray()
    rates = sparse.csr_array(blocks + coupling * random_rates(rng, len(blocks), 2, links=0.2))
    use("elimination", monkeypatch)
    exact = long_run_probabilities(rates)
    use("iteration", monkeypatch)
    assert_accurate(long_run_probabilities(rates), exact)


def test_a_loop_that_zigzags_through_the_order_of_the_sweeps(each_method, every_level):
    # Undamped sweeps pass errors round this loop in step with the cycles, which then change nothing.
    rates, exact = ring([1, 1e12, 1e12, 1, 1e6, 1e-12])
    order = np.argsort([2, 5, 3, 1, 4, 0])
    assert_accurate(long_run_probabilities(rates[order][:, order]), exact[order])


def test_one_closed_class_takes_everything():
    rates = sparse.csr_array([[0, 1, 0], [0, 0, 1], [0, 3, 0]])
    assert_accurate(long_run_probabilities(rates), [0, 3 / 4, 1 / 4])


def test_escapes_too_rare_for_a_double_are_still_weighed():
    # From the middle, either end is 400 steps against a drift of ten to one. The last step down is three times as fast.
    rates = sparse.diags_array(
        [[0] + [10] * 399 + [1] * 400, [1] * 400 + [10] * 399 + [0]], offsets=[1, -1], dtype=float
    )
    rates = rates.tolil()
    rates[1, 0] = 3
    # The ends are reached in inverse proportion to the resistances of the paths to them.
    resistances = [Fraction(10) ** k for k in range(400)]
    up, down = sum(resistances), sum(resistances[:-1]) + resistances[-1] / 3
    found = long_run_probabilities(rates.tocsr(), start=400)
    assert_accurate(found[[0, -1]], normalized([up, down]))
    assert not found[1:-1].any()


def test_one_state():
    assert_accurate(long_run_probabilities(sparse.csr_array((1, 1))), [1])


def test_duplicates_add_up_and_loops_and_zeros_mean_nothing():
    rates = sparse.csr_array(([1.0, 9.0, 2.0, 1.0], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    assert_accurate(long_run_probabilities(rates), [1 / 4, 3 / 4])
    assert rates.data.tolist() == [1, 9, 2, 1]
    no_way_back = sparse.csr_array(([1.0, 0.0], [1, 0], [0, 1, 2]), shape=(2, 2))
    assert_accurate(long_run_probabilities(no_way_back), [0, 1])


@pytest.mark.parametrize("rate", [-1, np.inf, np.nan])
def test_bad_rates_are_refused(rate):
    with pytest.raises(ValueError, match="finite and not negative"):
        long_run_probabilities(sparse.csr_array([[0, 1], [rate, 0]]))


def test_progress_is_reported(each_method, monkeypatch):
    monkeypatch.setattr(chain, "UPDATES_A_CALL", 10_000)
    shares = []
    long_run_probabilities(closed_cycle(40, [1, 2, 3])[0], report=shares.append)
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
    assert len(set(shares)) > 5


def test_an_unsettled_answer_is_never_returned(monkeypatch):
    use("iteration", monkeypatch)
    monkeypatch.setattr(irreducible, "CYCLES", 3)
    with pytest.raises(NotConvergedError, match="861 states did not settle"):
        long_run_probabilities(closed_cycle(40, [1, 2, 3])[0])


def test_elimination_takes_over_from_an_iteration_that_does_not_settle(monkeypatch):
    monkeypatch.setattr(irreducible, "ITERATION_SETUP", -np.inf)
    monkeypatch.setattr(irreducible, "CYCLES_BEFORE_LAST_RESORT", 3)
    rates, exact = closed_cycle(40, [1, 2, 3])
    assert_accurate(long_run_probabilities(rates), exact)


@pytest.mark.slow
def test_a_chain_too_large_to_eliminate():
    rates, exact = side_by_side(two_basins(30, 10), queue(40, 1, 1), queue(40, 1e-3, 1e-2))
    assert_accurate(long_run_probabilities(rates), exact)
