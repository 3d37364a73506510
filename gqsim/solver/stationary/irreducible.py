"""The choice between elimination and iteration, by what each would cost."""

from contextlib import suppress

import numpy as np

from gqsim.solver.stationary.chain import Chain, Report
from gqsim.solver.stationary.iteration import NotConvergedError, iterate

# Elimination's time is counted in updates of a rate, and its memory in the weights that it keeps, of 16 bytes each.
ITERATION_SETUP = 40_000_000
ITERATION_PER_TRANSITION = 2_000
"""With `ITERATION_SETUP`, the number of updates that take about as long as a typical iteration does."""
MOST_WEIGHTS = 30_000_000
"""Half a gibibyte."""
LAST_RESORT_UPDATES = 2e11
"""About a minute, which is better spent than failing."""

CYCLES = 1000
"""Most chains take 20 to 100 cycles, and the hardest that were tried about 200."""
CYCLES_BEFORE_LAST_RESORT = 300


def solve_irreducible(chain: Chain, report: Report) -> np.ndarray:
    """The stationary distribution in wide numbers, up to a factor."""
    fronts = chain.front_sizes.astype(float)
    updates = fronts @ fronts
    if fronts.sum() > MOST_WEIGHTS or updates > LAST_RESORT_UPDATES:
        return iterate(chain, CYCLES, report)
    if updates > ITERATION_SETUP + ITERATION_PER_TRANSITION * chain.transitions:
        with suppress(NotConvergedError):
            return iterate(chain, CYCLES_BEFORE_LAST_RESORT, report)
    return chain.eliminate(report)
