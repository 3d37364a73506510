"""The traffic equations of one set of links, and their fixed point for a batch of external rates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gqsim import _engine
from gqsim.linear import LinearSolver
from gqsim.model.links import Links
from gqsim.model.transitions import CUSTOMER, SIGNAL

EXACT = 4e-15
"""A relative residual that is rounding error."""

ACCEPTABLE = 1e-12
"""The most that rounding in long sums may leave, once Newton's method improves no further."""

MOST_NEWTON_STEPS = 400

BLOCK = 256
"""Members of a batch that are solved together, which keeps their loads in cache."""


@dataclass
class State:
    """Loads of shape (queues, batch), and what they imply."""

    outside: np.ndarray
    """Rates of customers and of signals from outside: (2, queues, batch)."""
    load: np.ndarray
    inflow: np.ndarray
    """Total rates of customers and of signals, λ+ and λ-: (2, queues, batch)."""
    residual: np.ndarray
    """The largest relative gap between the two sides of an equation, for each member of the batch."""

    @classmethod
    def starting_at(cls, load: np.ndarray, outside: np.ndarray) -> State:
        outside = np.ascontiguousarray(outside, float)
        return cls(outside, np.array(load, float, order="C"), np.empty(outside.shape), np.empty(load.shape[1]))


class Equations:
    """ρ_i = min(1, λ+_i / (μ_i + λ-_i)), where λ±_i = outside±_i + Σ_j ρ_j w±_ji."""

    def __init__(self, w_plus: Links, w_minus: Links, service: np.ndarray) -> None:
        self.service = service
        self.size = len(service)
        inward = [(w.target, w.source, kind, w.value) for kind, w in ((CUSTOMER, w_plus), (SIGNAL, w_minus))]
        first, self.target, self.source, self.kind, self.weight = _engine.merge_by_source(self.size, inward)
        self._traffic = _engine.Traffic(first, self.source, self.kind, self.weight, service)

    def solve(self, outside: np.ndarray, start: np.ndarray, tolerance: float = EXACT) -> State:
        """The fixed point. `start` must be 0 at queues that no customer can reach, and is best 1 elsewhere."""
        if start.shape[1] > BLOCK:
            blocks = [slice(k, k + BLOCK) for k in range(0, start.shape[1], BLOCK)]
            parts = [vars(self.solve(outside[:, :, block], start[:, block], tolerance)).values() for block in blocks]
            return State(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
        state = State.starting_at(start, outside)
        if not self._relax(state, tolerance):
            for member in np.flatnonzero(~(state.residual <= tolerance)):
                one = slice(member, member + 1)
                state.load[:, one] = self._newton(State.starting_at(state.load[:, one], outside[:, :, one]))
        self._sweep(state, update=False)
        return state

    def gradient(self, state: State, by_load: np.ndarray) -> np.ndarray:
        """Implicit differentiation: turn a function's gradient by the loads into that by `outside`.

        The others follow. By the service rates it equals that by the outside signals, and by w±_ji it is
        ρ_j times that by outside±_i. A saturated queue's load does not respond.
        """
        drain = self.service[:, None] + state.inflow[1]
        by_plus = np.divide(state.load < 1, drain, out=np.zeros(drain.shape), where=drain > 0)
        slopes = np.array([by_plus, -by_plus * state.load])  # of a queue's load by its own λ+ and λ-

        # The effect of load j in all is its direct effect, plus its effect through each queue that it feeds.
        total, change = by_load, np.full(by_load.shape[1], np.inf)
        scale = 1e-13 * np.abs(by_load).max(0)
        for _ in range(60 if by_load.shape[1] > 1 else 0):
            before, total = total, by_load + self._outward @ (slopes * total).reshape(2 * self.size, -1)
            change = np.abs(total - before).max(0)
            if (change <= scale).all() or change.max() > 1e100:
                break
        total = np.array(total, float)
        backwards = LinearSolver(self.size, self.source, self.target)
        for member in np.flatnonzero(~(change <= scale)):
            coupling = self.weight * slopes[self.kind, self.target, member]
            exact = backwards.solve(np.ones(self.size), coupling, by_load[:, member])
            total[:, member] = np.nan if exact is None else exact
        return slopes * total

    @cached_property
    def _outward(self) -> Any:
        """The matrix [w+, w-], with a row for each source."""
        from scipy.sparse import csr_array

        ports = self.kind * np.int64(self.size) + self.target
        matrix = csr_array((self.weight, (self.source, ports)), (self.size, 2 * self.size))
        return matrix.toarray() if matrix.nnz > self.size**2 / 8 else matrix

    def _sweep(self, state: State, *, update: bool) -> float:
        return self._traffic.sweep(state.outside, state.load, state.inflow, state.residual, update)

    def _relax(self, state: State, tolerance: float) -> bool:
        """Sweep for as long as that converges fast, and tell whether it got there."""
        before = np.inf
        while True:
            for _ in range(8):
                residual = self._sweep(state, update=True)
                if residual <= tolerance:
                    return True
            if not residual < before / 4:
                return False
            before = residual

    def _newton(self, state: State) -> np.ndarray:
        """Damped Newton steps, each followed by a sweep. Only a small residual ends them, never a small step."""
        load, before = state.load[:, 0], np.inf
        for _ in range(MOST_NEWTON_STEPS):
            residual = self._sweep(state, update=False)
            if residual <= EXACT / 8 or before / 2 < residual <= ACCEPTABLE:
                return state.load
            before = residual

            plus, minus = state.inflow[:, :, 0]
            drain = self.service + minus
            free = (load > 1e-290) & ((load < 1) | (plus < drain)) & (drain > 0)
            # Solve for relative changes, so that loads of 1e-18 and of 1 are treated alike.
            scale = np.divide(1, np.maximum(load * drain, plus), out=np.zeros(self.size), where=free)
            slope = np.where(self.kind == SIGNAL, -load[self.target], 1) * self.weight
            coupling = slope * (load * free)[self.source] * scale[self.target]
            diagonal = np.where(free, load * drain * scale, 1)
            change = self.linear.solve(diagonal, coupling, (plus - load * drain) * scale)
            if change is not None:
                load[:] = np.minimum(load * np.maximum(1 + change, 0.1), 1)
            self._sweep(state, update=True)
        raise ArithmeticError(
            f"The traffic equations did not converge: the residual is {residual:.1e} after "
            f"{MOST_NEWTON_STEPS} Newton steps. Use simulate() for this network, and please report it."
        )

    @cached_property
    def linear(self) -> LinearSolver:
        """Solves systems that have a row for each target and an entry for each link."""
        return LinearSolver(self.size, self.target, self.source)
