"""The traffic equations of one set of links, and their fixed point for a batch of external rates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gqsim import _engine
from gqsim.model.links import Links
from gqsim.model.transitions import CUSTOMER, SIGNAL
from gqsim.solver.linear import LinearSolver

EXACT = 4e-15
"""A relative residual that is rounding error."""

ACCEPTABLE = 1e-12
"""The most that rounding in long sums may leave, once Newton's method improves no further."""

MOST_NEWTON_STEPS = 400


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

    def solve(self, outside: np.ndarray, start: np.ndarray) -> State:
        """The fixed point. `start` must be 0 at queues that no customer can reach, and is best 1 elsewhere."""
        state = State.starting_at(start, outside)
        if not self._relax(state):
            for member in np.flatnonzero(~(state.residual <= EXACT)):
                one = slice(member, member + 1)
                state.load[:, one] = self._newton(State.starting_at(state.load[:, one], outside[:, :, one]))
        self._sweep(state, update=False)
        return state

    def _sweep(self, state: State, *, update: bool) -> float:
        return self._traffic.sweep(state.outside, state.load, state.inflow, state.residual, update)

    def _relax(self, state: State) -> bool:
        """Sweep for as long as that converges fast, and tell whether it got there."""
        before = np.inf
        while True:
            for _ in range(8):
                residual = self._sweep(state, update=True)
                if residual <= EXACT:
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
