"""`solve`, and the table of exact methods that it chooses from."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gqsim.errors import ForeseenDeadlockError, ModelError, NoProductFormError, suggest
from gqsim.model import Backend, Network, choose, require_network, show, whole
from gqsim.solver.chain import CHAIN, solve_chain
from gqsim.solver.formulas import FORMULA, solve_formulas
from gqsim.solver.mixed import solve_product_form
from gqsim.solver.product_form import PRODUCT_FORM, unpopulated_part
from gqsim.solver.solution import Solution


class Method(NamedTuple):
    """An exact method. Each of its refusals is a sentence that names it; `solve` adds the advice to simulate."""

    backend: Backend
    solve: Callable[[Network, int | None, bool], Solution]
    """Takes the network, `max_states` and `progress`. It may still refuse, with `NoProductFormError`."""


METHODS = {
    "product_form": Method(PRODUCT_FORM, lambda net, *_: solve_product_form(net)),
    "formula": Method(FORMULA, lambda net, *_: solve_formulas(net)),
    "chain": Method(CHAIN, solve_chain),
}
"""In the order in which "auto" tries them."""


def solve(net: Network, method: str = "auto", *, max_states: int | None = None, progress: bool = True) -> Solution:
    """The exact steady state of a network. It is never an approximation.

    Parameters
    ----------
    method
        "product_form", "formula" or "chain"; or "auto" for the first of those that applies.
    max_states
        The most states that the Markov chain may have.
    progress
        Whether a long solve shows its progress.

    Raises
    ------
    NoProductFormError
        If the method asked for, or with "auto" every method, does not apply. It says why for each.

    Examples
    --------
    >>> solution = solve(Network(arrival=1, negative_arrival=1, service=3))
    >>> solution.method, solution.load
    ('product_form', array([0.25]))
    """
    require_network(net)
    if not isinstance(method, str) or (method != "auto" and method not in METHODS):
        raise ModelError(f"method is {show(method)}. {suggest(method, ['auto', *METHODS])}")
    if max_states is not None:
        max_states = whole("max_states", max_states, 1, 2**31 - 1)
    if reason := unpopulated_part(net.compiled):
        raise NoProductFormError(reason)

    reasons = []
    for backend, solve_by in METHODS.values() if method == "auto" else [METHODS[method]]:
        try:
            choose((backend,), net.compiled, error=NoProductFormError)
            return solve_by(net, max_states, progress)
        except ForeseenDeadlockError:
            raise
        except NoProductFormError as refusal:
            reasons.append(str(refusal))
    if method == "auto":
        raise NoProductFormError(
            "\n- ".join(["No exact method applies.", *dict.fromkeys(reasons)]) + "\nUse simulate instead."
        )
    raise NoProductFormError(f'{reasons[0]} Try method="auto", or use simulate.')
