"""Rows of probabilities that miss 1 only because their digits were rounded, as three times 0.333333 does.

A row above 1 is scaled down. A row below 1 is scaled up where it would be its customers' only way out; elsewhere
what it misses is a small exit beside a real one, and is left.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gqsim.model.digits import LARGEST_MISS, STRICTLY, rounding_error
from gqsim.model.links import Links
from gqsim.model.names import Names
from gqsim.model.values import frozen

if TYPE_CHECKING:
    from gqsim.model.transitions import Transitions

BINARY_ROUNDING = 1e-12
SINGLE_ROUNDING = 1e-6
"""A row this close to 1 sums to 1: in double precision, and if it was given in single precision."""

MAY_BE_ROUNDED, IS_ROUNDED = 2, 3
"""Significant digits. 0.3 is exact and 0.333 is a third. 0.33 is a third unless that would leave arrivals with no
way out: a model with arrivals is then more likely to mean an exit of 0.01."""

Group = Mapping[str, Links]
"""Matrices whose rows share a total of 1."""
Groups = dict[str, dict[str, Links]]


@dataclass(frozen=True)
class Rounded:
    """What was done about rounded rows."""

    typed: Mapping[str, Links]
    """The matrices as they were given."""
    scaled: np.ndarray
    """Which queues had a row scaled to 1."""
    left_open: np.ndarray
    """Which queues have a row that may be rounded, but was taken as the only way out."""

    def remarks(self, names: Names) -> list[str]:
        found = []
        if self.scaled.any():
            found.append(
                f"The probabilities at {names.listing(self.scaled)} miss 1 only by the rounding of their digits, "
                "and were scaled to sum to 1."
            )
        if self.left_open.any():
            found.append(
                f"The only way out of {names.listing(self.left_open)} is what the probabilities leave of 1, "
                "which may be rounding. If nobody should leave, give more digits."
            )
        return found


class Rows(NamedTuple):
    links: dict[str, Links]
    leftovers: dict[str, np.ndarray]
    rounded: Rounded | None = None


def settle(groups: Groups, names: Names, transitions_of: Callable[[Rows], Transitions]) -> Rows:
    """The matrices with their rounded rows made whole, and what each group then leaves of 1."""
    groups = {name: _in_double_precision(group) for name, group in groups.items()}
    totals = {name: row_totals(group) for name, group in groups.items()}
    possible = {name: within_rounding(groups[name], total, MAY_BE_ROUNDED) for name, total in totals.items()}
    if not any(map(np.count_nonzero, possible.values())):
        return _rows(groups, totals, names)

    if_all_whole = transitions_of(_scaled_rows(groups, possible, names))
    trapped, fed = if_all_whole.trapped(), if_all_whole.fed
    chosen, left_open = {}, np.zeros(names.size, bool)
    for name, total in totals.items():
        over = possible[name] & (total > 1)
        only_way_out = possible[name] & (total < 1) & trapped
        doubtful = only_way_out & fed & ~within_rounding(groups[name], total, IS_ROUNDED)
        chosen[name] = over | (only_way_out & ~doubtful)
        left_open |= doubtful
    # Keep the typed rows, so that a changed copy is judged afresh. A file could not hold the digits of the others.
    typed = {key: links for group in groups.values() for key, links in group.items()}
    if any(links.single or links.row_unit is not None for links in typed.values()):
        typed = {}
    rounded = Rounded(typed, np.any(list(chosen.values()), axis=0), left_open)
    return _scaled_rows(groups, chosen, names)._replace(rounded=rounded)


def row_totals(group: Group) -> np.ndarray:
    first, *others = group.values()
    total = first.row_sums()
    for links in others:
        total += links.row_sums()
    return total


def within_rounding(group: Group, total: np.ndarray, fewest_digits: int) -> np.ndarray:
    """Which rows miss 1, but by less than the rounding of their entries with so many digits can explain."""
    miss = np.abs(total - 1)
    near = miss <= LARGEST_MISS
    if np.count_nonzero(near):
        near &= miss > BINARY_ROUNDING
    if not np.count_nonzero(near):
        return near
    source, error, scale = _errors(group, near, fewest_digits)
    if fewest_digits == MAY_BE_ROUNDED:  # beside 0.86, the 0.1 may be 0.10 and the 0.03 has two decimals too
        finest = np.full(len(total), np.inf)
        np.minimum.at(finest, source[error > 0], error[error > 0])
        error = np.where(error > 0, error, np.nan_to_num(finest, posinf=0)[source])
    explained = np.bincount(source, error / scale, len(total))
    rate = next(iter(group.values())).row_unit
    if rate is not None:  # weights, whose rate may be rounded too
        explained[near] += rounding_error(rate[near], IS_ROUNDED) / rate[near]
    return near & (miss < explained * STRICTLY)


def _errors(group: Group, rows: np.ndarray, fewest_digits: int) -> list[np.ndarray]:
    """For each entry of these rows: its row, its rounding error as typed, and what it has been divided by since."""
    parts = []
    for links in group.values():
        own = rows[links.source]
        source = links.source[own]
        scale = np.ones(len(source)) if links.row_unit is None else links.row_unit[source]
        parts.append((source, rounding_error(links.value[own] * scale, fewest_digits, single=links.single), scale))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def without_single_rounding(group: Group, whole: np.ndarray | float) -> dict[str, Links]:
    """`group`, with the rows that single precision alone keeps from summing to `whole` made to do so."""
    total = row_totals(group)
    excess = np.divide(total, whole, out=np.ones(len(total)), where=np.abs(total - whole) < SINGLE_ROUNDING * whole)
    return {key: links.over(excess) for key, links in group.items()}


def _in_double_precision(group: dict[str, Links]) -> dict[str, Links]:
    for links in group.values():
        if links.single:
            return without_single_rounding(group, 1.0)
    return group


def _scaled_rows(groups: Groups, chosen: Mapping[str, np.ndarray], names: Names) -> Rows:
    scaled: Groups = {}
    for name, group in groups.items():
        divisor = np.where(chosen[name], row_totals(group), 1.0)
        scaled[name] = {key: links.over(divisor) for key, links in group.items()}
    return _rows(scaled, {name: row_totals(group) for name, group in scaled.items()}, names)


def _rows(groups: Groups, totals: Mapping[str, np.ndarray], names: Names) -> Rows:
    rows = Rows({}, {})
    for name, group in groups.items():
        rows.leftovers[name] = _leftover(group, totals[name], names)
        for key, links in group.items():
            settled = not links.single and links.row_unit is None
            rows.links[key] = links if settled else replace(links, single=False, row_unit=None)
    return rows


def _leftover(group: Group, total: np.ndarray, names: Names) -> np.ndarray:
    over = total > 1 + BINARY_ROUNDING
    if np.count_nonzero(over):
        i = over.argmax()
        used = " + ".join(key for key, links in group.items() if i in links.source)
        raise names.error(
            i, f"{used} sums to {total[i]:.13g}. These are probabilities: lower them to a sum of at most 1."
        )
    return frozen(np.where(total < 1 - BINARY_ROUNDING, 1 - total, 0.0))
