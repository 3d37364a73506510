"""The traffic equations of one set of links: their fixed point for a batch of outside rates, and its derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gqsim import _engine
from gqsim.linear import LinearSolver
from gqsim.model import Links, Matrix
from gqsim.solver.family import Family

EXACT = 4e-15
"""A relative residual that is rounding error."""

ACCEPTABLE = 1e-12
"""The most that rounding in long sums may leave, once Newton's method improves no further."""

MOST_NEWTON_STEPS = 400
FULL_NEWTON_STEPS = 30
"""After so many, full steps are going round in circles, and steps of ever different lengths are taken."""

TINY = 1e-290
"""A load below this has too few digits for a relative change."""

BLOCK = 256
"""Members of a batch that are solved together, which keeps their loads in cache."""


@dataclass
class State:
    """The unknowns for each member of a batch, and what they imply."""

    outside: np.ndarray
    """Rates of customers and of signals from outside: (2, queues, batch)."""
    load: np.ndarray
    """The unknowns, (unknowns, batch): each queue's mean number of busy servers, and then, if there are
    triggers, the rate at which signals hit each."""
    inflow: np.ndarray
    """Total rates of customers and of signals, λ+ and λ-: (2, queues, batch)."""
    residual: np.ndarray
    """The largest relative gap between the two sides of an equation, for each member."""

    @classmethod
    def starting_at(cls, load: np.ndarray, outside: np.ndarray) -> State:
        outside = np.ascontiguousarray(outside, float)
        return cls(outside, np.array(load, float, order="C"), np.empty(outside.shape), np.empty(load.shape[1]))


class Equations:
    """The equations that the compiled `Traffic` sets out. `weights` are by kind: 0 for λ+ and 1 for λ-."""

    def __init__(self, weights: Sequence[tuple[int, Links]], service: np.ndarray, family: Family | None = None) -> None:
        self.service, self.family = service, family
        n = self.size = len(service)
        triggers = family.triggers if family else []
        self.unknowns = 2 * n if triggers else n
        inward = [(w.target, w.source, kind, w.value) for kind, w in weights]
        inward += [(t.target, t.source + np.int32(n), kind, t.value) for kind, t in triggers]
        first, self.target, self.source, self.kind, self.weight = _engine.merge_by_source(n, inward)
        rules = (family.servers, family.moved, *family.batches) if family else None
        self._traffic = _engine.Traffic(first, self.source, self.kind, self.weight, service, rules)
        self._sorted = False

    def solve(self, outside: np.ndarray, start: np.ndarray, tolerance: float = EXACT) -> State:
        """The fixed point. `start` must be 0 at queues that no customer can reach, and is best 1 elsewhere."""
        if start.shape[1] > BLOCK:
            blocks = [slice(k, k + BLOCK) for k in range(0, start.shape[1], BLOCK)]
            parts = [vars(self.solve(outside[:, :, block], start[:, block], tolerance)).values() for block in blocks]
            return State(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
        state = State.starting_at(start if self.unknowns == self.size else np.vstack([start, 0 * start]), outside)
        if not self._relax(state, tolerance):
            for member in np.flatnonzero(~(state.residual <= tolerance)):
                one = slice(member, member + 1)
                state.load[:, one] = self._newton(State.starting_at(state.load[:, one], outside[:, :, one]))
        self._sweep(state, update=False)
        return state

    def removal(self, state: State) -> tuple[np.ndarray, np.ndarray | float]:
        """The mean number of customers that one signal takes from each queue, and its slope by the load."""
        return self._traffic.removal(state.load) if self.family else (state.load, 1.0)

    def gradient(self, state: State, by_load: np.ndarray) -> np.ndarray:
        """Implicit differentiation: turn a function's gradient by the loads into that by the outside rates of
        customers, by those of signals, and by the service rates at fixed weights: (3, queues, batch).

        That by w±_ji is ρ_j times that by outside±_i. A saturated queue's load does not respond.
        """
        batch, slopes = by_load.shape[1], self._slopes(state, state.load[: self.size] < self._servers)
        direct = np.zeros((self.unknowns, batch))
        direct[: self.size] = by_load

        def by_inputs(total: np.ndarray) -> np.ndarray:
            return (slopes * total).reshape(3, -1, self.size, batch).sum(1) if self.family else slopes * total

        # The effect of an unknown in all is its direct effect, plus its effect through each queue that it feeds.
        total, change = direct.copy(), np.full(batch, np.inf)
        enough = 1e-13 * np.abs(by_load).max(0)
        for _ in range(60 if batch > 1 else 0):
            before, total = total, direct + self._outward @ by_inputs(total)[:2].reshape(2 * self.size, batch)
            change = np.abs(total - before).max(0)
            if (change <= enough).all() or change.max() > 1e100:
                break
        for member in np.flatnonzero(~(change <= enough)):
            row, column, kind, weight = self._couplings
            backwards = LinearSolver(self.unknowns, column, row)
            exact = backwards.solve(np.ones(self.unknowns), weight * slopes[kind, row, member], direct[:, member])
            total[:, member] = np.nan if exact is None else exact
        return by_inputs(total)

    @property
    def _servers(self) -> np.ndarray | float:
        return self.family.servers[:, None] if self.family else 1.0

    def _slopes(self, state: State, free: np.ndarray) -> np.ndarray:
        """Of each unknown by its own queue's λ+, λ- and service rate: (3, unknowns, batch)."""
        load, minus, (removed, steepness) = state.load[: self.size], state.inflow[1], self.removal(state)
        drain = self.service[:, None] + minus * steepness
        by_plus = np.divide(free, drain, out=np.zeros(drain.shape), where=drain > 0)
        slopes = np.array([by_plus, -by_plus * removed, -by_plus * load])
        if self.unknowns == self.size:
            return slopes
        of_hits = slopes * minus / self._servers
        of_hits[1] += load / self._servers
        return np.hstack([slopes, of_hits])

    @cached_property
    def _couplings(self) -> tuple[np.ndarray, ...]:
        """(row, column, kind, weight) of each way in which one unknown enters the equation of another."""
        if self.unknowns == self.size:
            return self.target, self.source, self.kind, self.weight
        twice = (np.tile(part, 2) for part in (self.source, self.kind, self.weight))
        return np.append(self.target, self.target + self.size), *twice

    @cached_property
    def _outward(self) -> Matrix:
        """The matrix [w+, w-], with a row for each unknown."""
        from scipy.sparse import csr_array

        ports = self.kind * np.int64(self.size) + self.target
        matrix = csr_array((self.weight, (self.source, ports)), (self.unknowns, 2 * self.size))
        return matrix.toarray() if matrix.nnz > self.size**2 / 8 else matrix

    def _sweep(self, state: State, *, update: bool) -> float:
        return self._traffic.sweep(state.outside, state.load, state.inflow, state.residual, update)

    def _relax(self, state: State, tolerance: float) -> bool:
        """Sweep for as long as that converges fast, and tell whether it got there."""
        before = 0.1
        while True:
            for _ in range(8):
                residual = self._sweep(state, update=True)
                if residual <= tolerance:
                    return True
            if not residual < before / 4:
                if self._sorted:
                    return False
                self._traffic.sort_upstream_first()
                self._sorted, residual = True, np.inf
            before = residual

    def _newton(self, state: State) -> np.ndarray:
        """Damped Newton steps, each followed by a sweep. Only a small residual ends them, never a small step."""
        (row, column, kind, weight), n = self._couplings, self.size
        unknown, load, (plus, minus) = state.load[:, 0], state.load[:n], state.inflow
        linear, before, shrink = LinearSolver(self.unknowns, row, column), np.inf, 1.0
        for step in range(MOST_NEWTON_STEPS):
            residual = self._sweep(state, update=False)
            if residual <= EXACT / 8 or before / 2 < residual <= ACCEPTABLE:
                return state.load
            before = residual

            surplus = plus - self.service[:, None] * load - minus * self.removal(state)[0]
            slopes = self._slopes(state, (load < self._servers) | (surplus < 0))[:, :, 0]
            wanted = slopes[0] * np.resize(surplus, self.unknowns)
            if self.unknowns > n:
                wanted[n:] += (minus * load / self._servers)[:, 0] - unknown[n:]
            # Solve for relative changes, so that loads of 1e-18 and of 1 are treated alike.
            size = np.where(unknown > TINY, np.maximum(unknown, wanted), 0)
            scale = np.divide(1, size, out=np.zeros(self.unknowns), where=size > 0)
            coupling = weight * slopes[kind, row] * size[column] * scale[row]
            change = linear.solve(np.ones(self.unknowns), coupling, wanted * scale)
            if step > FULL_NEWTON_STEPS:
                shrink = 1.0 if residual < 1e-4 else (step * 0.618) % 1
            if change is not None:
                unknown[:] = np.maximum(unknown + shrink * size * change, 0.1 * unknown)
                np.minimum(load, self._servers, out=load)
            self._sweep(state, update=True)
        raise ArithmeticError(
            f"The traffic equations did not converge: the residual is {residual:.1e} after "
            f"{MOST_NEWTON_STEPS} Newton steps. Use simulate() for this network, and please report it."
        )
