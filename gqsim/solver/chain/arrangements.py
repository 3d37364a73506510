"""About how many states a queue has for given lengths of its cells, as a logarithm. Counts need not be whole."""

from __future__ import annotations

import numpy as np

from gqsim.solver.chain.cut import Cut
from gqsim.solver.chain.layout import Layout
from gqsim.solver.chain.phases import Phases

Logs = np.ndarray | float


def log_arrangements(layout: Layout, phases: Phases, cut: Cut, i: int, lengths: np.ndarray) -> Logs:
    """`lengths` has a row for each cell of queue i, which counts only those who wait where the cut does."""
    if not layout.follows_customers:
        return 0.0
    model, total, by_waiting = layout.model, lengths.sum(0), cut.by_waiting[layout.cells[i]]
    if by_waiting.any():
        serving, waiting = np.full(lengths.shape, model.servers[i] / len(lengths)), lengths
    else:
        serving = lengths * (1 if layout.serves_all[i] else np.minimum(model.servers[i] / np.maximum(total, 1), 1))
        waiting = lengths - serving
    in_service = serving.sum(0)

    if layout.pools[i]:
        serving = np.eye(len(lengths), 1) * in_service
    logs = _of_phases(layout, phases, i, serving, waiting)
    if len(lengths) > 1:
        logs = logs + _of_classes(layout, i, serving, waiting, by_waiting)
    if by_waiting.any():  # the states with idle servers, shared out among the samples
        kinds = 1 if layout.pools[i] else by_waiting.sum()
        log_with_idle = _tallies(model.servers[i] - 1, kinds + 1) - np.log1p(cut.span[layout.cells[i]]).sum()
        logs = np.logaddexp(logs, log_with_idle)
    if layout.lines[i][0].members == "present" and layout.discipline[i] in ("lcfs", "random"):
        logs = logs + _orders(np.array([in_service, waiting.sum(0)]))
    if model.can_break[i]:  # a server that is free as the queue stops takes nobody
        when_down = 1 if layout.serves_all[i] else in_service + 1
        logs = logs + np.log(phases.count["failure"][i] + phases.count["repair"][i] * when_down)
    for j in layout.blocked_by[i]:  # which is full in about one state of capacity + 1
        logs = logs + np.log1p(np.minimum(in_service, model.servers[i]) / (model.capacity[j] + 1))
    return logs


def _of_classes(layout: Layout, i: int, serving: np.ndarray, waiting: np.ndarray, by_waiting: np.ndarray) -> Logs:
    """Which classes hold the servers, and their order."""
    discipline, (place, members, _) = layout.discipline[i], layout.lines[i][0]
    in_service, behind, lengths = serving.sum(0), waiting.sum(0), serving + waiting
    if layout.pools[i] and not by_waiting.any():  # only the classes of those who wait tell states apart
        kinds = len(lengths)
        told_apart = behind * np.log(kinds) if place == i else _tallies(behind, kinds)
        return told_apart - _tallies(in_service + behind, kinds)
    if by_waiting.any() and not layout.pools[i]:
        ranks = layout.model.ranks[layout.cells[i]][:, None]
        first_who_waits = np.where(waiting > 0, ranks, np.inf).min(0) if discipline == "priority_preemptive" else np.inf
        classes = np.maximum((by_waiting[:, None] & (ranks <= first_who_waits)).sum(0), 1)
        splits = _tallies(in_service, classes)
    elif layout.pools[i] or discipline == "priority_preemptive":
        splits = np.zeros(len(behind))
    else:
        choices = np.log1p(np.minimum(lengths, np.minimum(in_service, behind)))
        splits = np.minimum(choices.sum(0) - choices.max(0), _tallies(in_service, len(lengths)))

    if place != i:
        return splits
    if members == "waiting":
        return (
            splits + _orders(waiting) if by_waiting.any() else np.minimum(splits + _orders(waiting), _orders(lengths))
        )
    if by_waiting.any():
        return _orders(waiting) + in_service * np.log(len(lengths))
    return _orders(lengths) + (splits if discipline == "priority" else 0)


def _of_phases(layout: Layout, phases: Phases, i: int, serving: np.ndarray, waiting: np.ndarray) -> Logs:
    model, discipline = layout.model, layout.discipline[i]
    logs: Logs = 0.0
    for cell, in_service, behind in zip(layout.cells[i], serving, waiting, strict=True):
        service = phases.count["service"][cell]
        patience = phases.count["patience"][cell] if model.can_abandon[cell] else 1
        if service == patience == 1:
            continue
        forms = {members: form for place, members, form in layout.lines[i] if place in (i, cell)}
        kinds = service * (patience if model.abandon_in_service[i] or discipline.endswith("preemptive") else 1)
        logs = logs + (in_service * np.log(kinds) if "present" in forms else _tallies(in_service, kinds))
        logs = logs + (_tallies(behind, patience) if forms.get("waiting") == "sorted" else behind * np.log(patience))
        if discipline == "lcfs_preemptive":
            logs = logs + behind * np.log(service)
        elif discipline == "priority_preemptive" and model.ranks[cell] > model.ranks[layout.cells[i]].min():
            logs = logs + np.minimum(behind, model.servers[i]) * np.log(service)
    return logs


def _orders(counts: np.ndarray) -> np.ndarray:
    """In which so many of each kind can stand."""
    from scipy.special import gammaln

    return gammaln(counts.sum(0) + 1) - gammaln(counts + 1).sum(0)


def _tallies(count: np.ndarray, kinds: np.ndarray | float) -> np.ndarray:
    """The ways to share out a count among so many kinds."""
    from scipy.special import gammaln

    return gammaln(count + kinds) - gammaln(count + 1) - gammaln(kinds)
