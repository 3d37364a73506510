"""The neuron written out, for teaching: its activation, and a three-layer network's rational function."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.network import Network, require_network

MOST_TERMS = 100_000

Polynomial = dict[tuple[int, ...], float]
"""Coefficients by the variables' powers."""


def activation(excitation: Any, inhibition: Any = 0.0, rate: Any = 1.0, *, clip: bool = True) -> Any:
    """min(u / (r + v), 1): the chance that a neuron is excited, given the spike rates u and v that reach it.

    With `clip=False` it is the bare quotient, which is no probability once the neuron saturates.

    >>> activation([1, 6], 1, rate=3), activation([1, 6], 1, rate=3, clip=False)
    (array([0.25, 1.  ]), array([0.25, 1.5 ]))
    """
    u, v, r = (np.asarray(value, float) for value in (excitation, inhibition, rate))
    for name, value in (("excitation", u), ("inhibition", v), ("rate", r)):
        if not np.all((value >= 0) & (value < np.inf)):
            bad = value[~((value >= 0) & (value < np.inf))].flat[0]
            raise ModelError(f"{name} holds {bad}. These are spike rates: give finite numbers, zero or more.")
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = np.where(u > 0, u / (r + v), 0.0)
    return (np.minimum(quotient, 1) if clip else quotient)[()]


@dataclass(frozen=True, repr=False)
class RationalFunction:
    """A quotient of two polynomials in the input neurons' arrival rates. Call it with those rates."""

    variables: tuple[str, ...]
    numerator: Polynomial
    denominator: Polynomial

    def __call__(self, *rates: Any) -> Any:
        if len(rates) != len(self.variables):
            raise TypeError(f"Give {len(self.variables)} rates, one for each of {', '.join(self.variables)}.")
        values = [np.asarray(rate, float) for rate in rates]
        top, bottom = (
            sum(c * math.prod(x**k for x, k in zip(values, powers, strict=True)) for powers, c in part.items())
            for part in (self.numerator, self.denominator)
        )
        return top / bottom

    def __repr__(self) -> str:
        def term(powers: tuple[int, ...], coefficient: float) -> str:
            factors = [name + f"^{k}" * (k > 1) for name, k in zip(self.variables, powers, strict=True) if k]
            return " ".join(factors if factors and coefficient == 1 else [f"{coefficient:.4g}", *factors])

        def text(part: Polynomial) -> str:
            by_degree = sorted(part.items(), key=lambda item: (sum(item[0]), item[0][::-1]))
            return " + ".join(term(*item) for item in by_degree) or "0"

        return f"({text(self.numerator)}) / ({text(self.denominator)})"


def rational_function(net: Network, output: str | int | None = None) -> RationalFunction:
    """The load of a three-layer network's `output` (by default the last neuron), while no neuron saturates.

    Inputs are the neurons that no link reaches. Each neuron of the hidden layer adds one to the degree.

    >>> net = Network.from_weights(names=["x", "h", "y"], rate=[2, 1, 1],
    ...                            w_plus={"x": {"h": 1}, "h": {"y": 1}}, w_minus={"x": {"h": 1}})
    >>> rational_function(net)
    (0.5 x) / (1 + 0.5 x)
    """
    require_network(net)
    out = len(net) - 1 if output is None else net.index(output)
    incoming: dict[int, list[tuple[int, int, float]]] = defaultdict(list)
    for kind, key in enumerate(("p_plus", "p_minus")):
        links = net.compiled.links[key].times(net.service)
        for source, target, weight in zip(
            links.source.tolist(), links.target.tolist(), links.value.tolist(), strict=True
        ):
            incoming[target].append((source, kind, weight))
    inputs = [i for i in range(len(net)) if i not in incoming]
    senders = sorted({source for source, _, _ in incoming[out]})
    if (terms := math.comb(len(senders) + len(inputs), len(inputs))) > MOST_TERMS:
        raise ModelError(
            f"The polynomials could have {terms:.3g} terms, and the limit is {MOST_TERMS:,}. Use fewer neurons."
        )

    drain, one = (net.service + net.negative_arrival).tolist(), (0,) * len(inputs)
    unit = {i: tuple(int(i == j) for j in inputs) for i in inputs}

    def quotient(i: int) -> list[Polynomial]:
        if i in unit:
            return [{unit[i]: 1.0}, {one: drain[i]}]
        parts = [{one: float(net.arrival[i])}, {one: drain[i]}]
        for source, kind, weight in incoming[i]:
            if source not in unit:
                problem = f"it hears from {net.names[source]!r}, which is no input. Give a network of three layers."
                raise net.compiled.names.error(i, problem)
            parts[kind][unit[source]] = weight / drain[source] if weight else 0.0
        return parts

    # Bring the output's excitation and drain over the product of its senders' denominators, one at a time.
    sides, common = quotient(out) if out in unit else [{one: float(net.arrival[out])}, {one: drain[out]}], {one: 1.0}
    for sender in senders:
        top, bottom = quotient(sender)
        sides, share = [_product(side, bottom) for side in sides], _product(common, top)
        for source, kind, weight in incoming[out]:
            for powers, coefficient in share.items() if source == sender else ():
                sides[kind][powers] = sides[kind].get(powers, 0) + weight * coefficient
        common = _product(common, bottom)
    unity = sides[1].get(one) or 1.0
    numerator, denominator = ({powers: c / unity for powers, c in side.items() if c} for side in sides)
    return RationalFunction(tuple(net.names[i] for i in inputs), numerator, denominator)


def _product(left: Polynomial, right: Polynomial) -> Polynomial:
    result: Polynomial = defaultdict(float)
    for powers, a in left.items():
        for others, b in right.items():
            result[tuple(map(int.__add__, powers, others))] += a * b
    return result
