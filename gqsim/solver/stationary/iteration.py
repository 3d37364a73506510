"""Cycles of multilevel aggregation, accelerated, until every probability has settled.

Changes and errors are measured in the logarithms of the probabilities, so each state counts alike however rare it is.
"""

import math

import numpy as np

from gqsim import _engine
from gqsim.solver.stationary.chain import Chain, Report
from gqsim.solver.stationary.multilevel import Effort, Level, imbalance

TOLERANCE = 1e-12
"""The estimated relative error, of the worst probability, at which the cycles stop."""
LOOSEST_TOLERANCE = 5e-12
"""What will do if rounding keeps the changes from halving in `ROUNDING_PATIENCE` cycles."""
ROUNDING_PATIENCE = 5
LEAST_AMPLIFICATION = 5.0
"""An error is taken to be at least this many times the change that a cycle makes, which is typical."""
DIVERGED = 1e9
"""A change beyond any chain's range, and well short of overflowing a wide number."""
NEAR = 0.01
"""A change below which the estimate is near the answer."""
LONGEST_JUMP = 5.0
"""Extrapolation assumes that a cycle is linear, which it is not over longer distances."""

REGROUP_AFTER = 2.0
"""Groups follow the flows, so they are chosen afresh when the logarithm of some ratio of two has moved this far."""
PATIENCE = 25
"""The cycles in which the change must halve, or else they count as stalled."""
MEMORY = 10
"""The past cycles that are mixed. Twenty saved few cycles, and five cost a fifth more."""

BOLD = Effort(sweeps=2, overcorrection=1.3, damping=0.0)
SWEEPING = Effort(sweeps=12, overcorrection=1.3, damping=0.0, most_visits=1)
"""For a first stall, far from the answer. A strong drift magnifies the errors of the groups, and sweeps clear them."""
CAUTIOUS = Effort(sweeps=3, overcorrection=1.0, damping=0.25)
"""For any other stall, and for when the cycles have settled on a wrong answer."""


class NotConvergedError(ArithmeticError):
    """The stationary distribution of a Markov chain could not be found to full accuracy."""


class AndersonMixing:
    """Extrapolates an iteration: of its recent results, takes the combination whose changes cancel best.

    It keeps only differences, for which single precision is enough.
    """

    def __init__(self, size: int, amplification: float = LEAST_AMPLIFICATION) -> None:
        self.change_differences = np.empty((MEMORY, size), np.float32)
        self.result_differences = np.empty((MEMORY, size), np.float32)
        self.products = np.empty((MEMORY, MEMORY))
        self.count = 0
        self.last: tuple[np.ndarray, np.ndarray] | None = None
        self.amplification = amplification
        """The largest ratio seen of an error to the change that it causes: large if some error dies slowly."""

    def extrapolate(self, change: np.ndarray) -> np.ndarray:
        """What to add to the result of the cycle that made this change."""
        jump = np.zeros_like(change)
        if self.last is not None:
            self._remember(change, *self.last)
        if self.count:
            known = min(self.count, MEMORY)
            overlaps = self.change_differences[:known] @ change.astype(np.float32)
            weights = np.linalg.lstsq(self.products[:known, :known], overlaps, rcond=1e-6)[0]
            jump -= weights.astype(np.float32) @ self.result_differences[:known]
            np.clip(jump, -LONGEST_JUMP, LONGEST_JUMP, out=jump)
        self.last = change, jump
        return jump

    def _remember(self, change: np.ndarray, last_change: np.ndarray, last_jump: np.ndarray) -> None:
        difference = change - last_change
        size = np.linalg.norm(difference)
        if size == 0:
            return
        self.amplification = max(self.amplification, float(np.linalg.norm(last_change + last_jump) / size))
        row = self.count % MEMORY
        self.count += 1
        known = min(self.count, MEMORY)
        self.change_differences[row] = difference / size
        self.result_differences[row] = (last_jump + change) / size
        products = self.change_differences[:known] @ self.change_differences[row]
        self.products[row, :known] = self.products[:known, row] = products


class Progress:
    """Watches whether the cycles' changes keep halving."""

    def __init__(self) -> None:
        self.mark = math.inf
        self.idle_cycles = 0

    def note(self, change: float) -> None:
        self.idle_cycles += 1
        if change < self.mark / 2:
            self.mark, self.idle_cycles = change, 0

    @property
    def tolerance(self) -> float:
        return TOLERANCE if self.idle_cycles < ROUNDING_PATIENCE else LOOSEST_TOLERANCE


def iterate(chain: Chain, cycles: int, report: Report) -> np.ndarray:
    """The stationary distribution in wide numbers, up to a factor, within so many cycles."""
    estimate = chain.uniform()
    effort = BOLD
    top, mixing, progress = Level(chain, chain.transitions), AndersonMixing(chain.states), Progress()
    moved = np.zeros(chain.states)  # since the groups were chosen
    least_error = math.inf
    for _ in range(cycles):
        result = top.improve(estimate, effort)
        change = _engine.log_ratios(result, estimate)
        common = change.mean()  # a factor on all states means nothing
        change -= common
        largest_change = np.abs(change).max()
        if largest_change > DIVERGED:
            break
        progress.note(largest_change)

        jump = mixing.extrapolate(change)
        error = max(largest_change * mixing.amplification, np.abs(change + jump).max())
        settled = error <= progress.tolerance
        if settled:
            top.grouping = None  # to make room for the groups of the check
            error = imbalance(chain, result)
            if error <= LOOSEST_TOLERANCE:
                return result
        least_error = min(least_error, error)
        report(max(0.0, math.log(least_error) / math.log(TOLERANCE)))
        estimate = _engine.times_exp(result, jump - common)

        moved += change + jump
        if np.ptp(moved) > REGROUP_AFTER:
            top.grouping, mixing = None, AndersonMixing(chain.states)
            moved[:] = 0
        if effort is SWEEPING and largest_change < NEAR:
            effort, mixing = BOLD, AndersonMixing(chain.states)
        if settled or progress.idle_cycles >= PATIENCE:
            top.grouping, mixing = None, AndersonMixing(chain.states, mixing.amplification)
            effort = SWEEPING if effort is BOLD and largest_change > NEAR else CAUTIOUS
            progress = Progress()
    raise NotConvergedError(
        f"the probabilities of a Markov chain of {chain.states:,} states did not settle to full accuracy "
        f"in {cycles:,} cycles: simulate the model instead"
    )
