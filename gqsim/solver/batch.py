"""`solve_loads`: one network under many outside rates at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.network import Network, require_network
from gqsim.model.values import rates
from gqsim.solver.family import require_product_form
from gqsim.solver.solution import equations_of


def solve_loads(net: Network, *, arrival: Any = None, negative_arrival: Any = None) -> np.ndarray:
    """The loads for each row of outside rates, with shape (rows, queues). What is left out is the network's own.

    Examples
    --------
    >>> solve_loads(Network(service=[4, 2], p_plus=[[0, 1], [0, 0]]), arrival=[[1, 0], [3, 0]])
    array([[0.25, 0.5 ],
           [0.75, 1.  ]])
    """
    require_network(net)
    if net.compiled.laws:
        require_product_form(net.compiled)
    given = [_rows(net, "arrival", arrival), _rows(net, "negative_arrival", negative_arrival)]
    if len({len(rows) for rows in given} - {1}) > 1:
        raise ModelError(
            f"arrival has {len(given[0]):,} rows and negative_arrival has {len(given[1]):,}. Give as many of each."
        )
    outside = np.array([rows.T for rows in np.broadcast_arrays(*given)])

    # Which queues customers can reach, and whether a part is closed, depends only on which rates are zero.
    start, fed = np.empty(outside.shape[1:]), {}
    for row, pattern in enumerate(np.packbits(outside > 0, axis=1).transpose(2, 0, 1)):
        if (key := pattern.tobytes()) not in fed:
            variant = net.replace(arrival=outside[0, :, row], negative_arrival=outside[1, :, row])
            equations, fed[key] = equations_of(variant), variant.compiled.transitions.fed
        start[:, row] = fed[key]
    outside[0] += net.reset_arrival[:, None]
    return equations.solve(outside, start).load[: len(net)].T / net.servers


def _rows(net: Network, key: str, given: Any) -> np.ndarray:
    try:
        rows = np.atleast_2d(np.asarray(getattr(net, key) if given is None else given, float))
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.shape[1:] != (len(net),) or not len(rows):
        raise ModelError(f"{key} must be rows of {len(net)} numbers, one for each queue.")
    for extreme in (rows.min(0), rows.max(0)):
        rates(key, extreme, net.compiled.names)
    return rows
