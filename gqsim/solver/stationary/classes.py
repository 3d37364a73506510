"""From any finite chain to irreducible ones: its closed classes, and the probability of falling into each."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gqsim import _engine
from gqsim.solver.stationary.chain import Chain, Report, report_nothing
from gqsim.solver.stationary.irreducible import solve_irreducible

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array


def long_run_probabilities(rates: csr_array, start: int = 0, report: Report = report_nothing) -> np.ndarray:
    """The share of time that a chain spends in each state in the long run, on average over its paths from `start`.

    `rates[i, j]` is the rate from state i to state j. Duplicate entries add up, and the diagonal is ignored. Every
    state must be reachable from `start`, and breadth-first order is the quickest. `report` is called often, with the
    share of the work that is done.

    Each probability above 1e-280 is right to about twelve digits, or else `NotConvergedError` is raised.
    """
    from scipy.sparse.csgraph import connected_components

    report(0.0)
    moves = _moves(rates)
    report(0.0)
    count, component = connected_components(moves.T, connection="strong")
    report(0.0)
    if count == 1:
        chain = Chain.from_matrix(moves)
        del moves  # its rates would take as much memory again
        probabilities = _engine.shares(solve_irreducible(chain, report))
    else:
        probabilities = _solve_reducible(moves, component, start, report)
    report(1.0)
    return probabilities


def _moves(rates: csr_array) -> csc_array:
    """A copy with one entry for each pair of different states that has a positive rate."""
    moves = rates.tocsc(copy=True).astype(np.float64, copy=False)
    moves.data[moves.indices == _targets(moves)] = 0
    moves.sum_duplicates()
    moves.eliminate_zeros()
    if moves.nnz and not 0 < moves.data.min() <= moves.data.max() < np.inf:
        raise ValueError("the rates of a Markov chain must be finite and not negative")
    return moves


def _targets(moves: csc_array) -> np.ndarray:
    return np.repeat(np.arange(moves.shape[1], dtype=np.int32), np.diff(moves.indptr))


def _part(report: Report, done: float, share: float) -> Report:
    """The report of a step that is `share` of the work, and begins when `done` is done."""
    return lambda step_done: report(done + share * step_done)


def _solve_reducible(moves: csc_array, component: np.ndarray, start: int, report: Report) -> np.ndarray:
    states = len(component)
    origins = component[moves.indices]
    is_closed = np.ones(component.max() + 1, bool)
    is_closed[origins[origins != component[_targets(moves)]]] = False
    del origins
    recurrent = np.flatnonzero(is_closed[component])
    _, closed_class, sizes = np.unique(component[recurrent], return_inverse=True, return_counts=True)

    done = 0.0
    weights = np.ones(1)
    if len(sizes) > 1:
        done = 1 - len(recurrent) / states
        weights = _absorption_probabilities(moves, recurrent, closed_class, start, _part(report, 0, done))

    probabilities = np.zeros(states)
    probabilities[recurrent] = weights[closed_class]
    by_class = recurrent[np.argsort(closed_class, kind="stable")]
    blocks = moves[:, by_class][by_class]
    ends = np.cumsum(sizes)
    for size, end in zip(sizes[sizes > 1], ends[sizes > 1], strict=True):
        members = slice(end - size, end)
        chain = Chain.from_matrix(blocks[members, members])
        share = (1 - done) / len(recurrent)
        solution = solve_irreducible(chain, _part(report, done + share * members.start, share * size))
        probabilities[by_class[members]] *= _engine.shares(solution)
    return probabilities


def _absorption_probabilities(
    moves: csc_array, recurrent: np.ndarray, closed_class: np.ndarray, start: int, report: Report
) -> np.ndarray:
    """The probability of falling into each closed class.

    Let each class be one state, which returns to `start` at a rate that all share. That chain is irreducible, and
    spends time in each class in proportion to the probability of falling into it.
    """
    from scipy.sparse import csc_array

    is_transient = np.ones(moves.shape[0], bool)
    is_transient[recurrent] = False
    classes = closed_class.max() + 1
    merged = np.cumsum(is_transient, dtype=np.int32) - 1
    merged[recurrent] = is_transient.sum() + closed_class

    # Each class is numbered by its first state, so that the order stays breadth-first.
    _, first_member = np.unique(merged, return_index=True)
    number = np.argsort(np.argsort(first_member)).astype(np.int32)
    merged = number[merged]
    class_states = number[-classes:]

    kept = is_transient[moves.indices]
    sources = np.concatenate([merged[moves.indices[kept]], class_states])
    targets = np.concatenate([merged[_targets(moves)[kept]], np.full(classes, merged[start])])
    rates = np.concatenate([moves.data[kept], np.full(classes, moves.data.max())])
    chain = Chain.from_matrix(csc_array((rates, (sources, targets)), shape=(len(number), len(number))))
    del sources, targets, rates
    return _engine.shares(solve_irreducible(chain, report)[class_states])
