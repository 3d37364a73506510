"""Check by simulation that a trained network is the G-network that its weights describe."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from gqsim.errors import ModelError, quote
from gqsim.estimate import Estimate, PlusMinus, t_quantile
from gqsim.model.values import check_seed, whole
from gqsim.progress import Progress
from gqsim.rnn.spiking.circuit import Circuit
from gqsim.simulation import Run, sweep
from gqsim.simulation.parallel import blocks
from gqsim.solver import Solution, solve
from gqsim.solver.fluctuations import standard_errors
from gqsim.tables import Columns, Table
from gqsim.validation import FALSE_ALARMS, gaps, tolerances

CHECKS = ("rate constraint", "busy fraction", "firing rate", "excitatory link", "inhibitory link")
CONSTRAINT, BUSY, FIRING, LINK = range(4)

MOST_CHECKS = 20_000_000
FEWEST_FIRINGS = 300
"""A run shorter than this many of a neuron's firing times cannot tell its load to within about 0.2."""


@dataclass
class Checks:
    """Arrays with an entry for each check. `row` and `target` are -1 where they do not apply."""

    check: np.ndarray
    row: np.ndarray
    neuron: np.ndarray
    target: np.ndarray
    expected: np.ndarray
    mean: np.ndarray
    stderr: np.ndarray
    low: np.ndarray
    high: np.ndarray
    gap: np.ndarray

    @classmethod
    def of(
        cls,
        check: object,
        row: int,
        neuron: object,
        target: object,
        expected: np.ndarray,
        found: Estimate,
        gap: np.ndarray,
    ) -> Checks:
        keys = [np.broadcast_to(np.asarray(key, np.int32), gap.shape) for key in (check, row, neuron, target)]
        return cls(*[*keys, expected, found.mean, found.stderr, found.low, found.high, gap])

    @classmethod
    def joined(cls, parts: list[Checks]) -> Checks:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def verify(
    circuit: Circuit, drive: np.ndarray, seed: int | None, events: float | None, actual: Circuit | None, progress: bool
) -> Verification:
    """Test each row's simulation of `actual`, by default the circuit itself, against the circuit's theory."""
    seed, actual = check_seed(seed), actual or circuit
    if actual.names != circuit.names:
        raise ModelError("The simulated model has other layers than this one. Give one of the same shape.")
    parts = [_constraint(circuit)] + [_constraint(actual)] * (actual is not circuit)
    if any(part.gap.any() for part in parts):
        return Verification(Checks.joined(parts), circuit.names, seed, 0, np.zeros(0, bool))

    links = circuit.links()
    total = len(drive) * (2 * len(circuit.names) + links)
    if total > MOST_CHECKS:
        most = max(MOST_CHECKS * len(drive) // total, 1)
        raise ModelError(
            f"That is {total:,} checks, and the limit is {MOST_CHECKS:,}. Verify at most {most:,} rows at a time."
        )
    budget = max(2e6, 100 * links) if events is None else whole("events", events, 1000, 1e15)
    seeds, spent, shortest = np.random.default_rng(seed), 0, np.inf
    with Progress("verifying", progress) as bar:
        for rows in blocks(len(drive), circuit.rows_at_once()):
            nets = circuit.networks(drive[rows])
            solutions = [solve(net) for net in nets]
            horizon = budget / np.mean([(each.network.arrival + each.throughput).sum() for each in solutions])
            simulated = nets if actual is circuit else actual.networks(drive[rows])
            runs = sweep(simulated, horizon, seed=seeds, flows=True, progress=False)
            for row, solution, run in zip(rows, solutions, runs, strict=True):
                parts += _measurements(solution, run, row, total)
            spent, shortest = spent + runs.events, min(shortest, horizon)
            bar.update(rows.stop / len(drive))
    return Verification(Checks.joined(parts), circuit.names, seed, spent, circuit.rate * shortest < FEWEST_FIRINGS)


def _constraint(circuit: Circuit) -> Checks:
    sent = circuit.sent()
    found = Estimate(sent, np.zeros(len(sent)), sent, sent)
    return Checks.of(
        CONSTRAINT, -1, np.arange(len(sent)), -1, circuit.rate, found, np.where(circuit.broken(), np.inf, 0)
    )


def _measurements(solution: Solution, run: Run, row: int, total: int) -> list[Checks]:
    net, n, time, dof = solution.network, len(solution.network), run._summary.observed, run._summary.averages.dof

    def judged(
        check: object, neuron: object, target: object, expected: np.ndarray, found: Estimate, chance: np.ndarray
    ) -> Checks:
        gap = gaps(np.nan_to_num(np.abs(found.mean - expected)), tolerances(found.stderr, dof, chance, expected, total))
        return Checks.of(check, row, neuron, target, expected, found, gap)

    busy = judged(BUSY, np.arange(n), -1, solution.load, run.load, standard_errors(solution, time)[0][0])

    # While a neuron is excited its spikes are a Poisson process, so their count is its own variance.
    excited = np.where(run.load.mean > 0, run.load.mean * time, np.nan)
    rate = run.throughput.mean * time / excited
    stderr = np.sqrt(rate / excited)
    reach = t_quantile(np.inf) * np.hypot(stderr, 1 / excited)
    measured = Estimate(rate, stderr, np.maximum(rate - reach, 0), rate + reach + 2 / excited)
    firing = judged(FIRING, np.arange(n), -1, net.service, measured, np.sqrt(net.service / excited))

    # Line up the links of the theory and of the run, which may each have some that the other lacks.
    assert run.flows is not None
    keys, inner = [], []
    for links in (net.compiled.transitions, run.network.compiled.transitions):
        inner.append((links.source < n) & (links.target < n))
        keys.append(((links.kind * np.int64(n) + links.source) * n + links.target)[inner[-1]])
    every = np.union1d(*keys)
    expected, parts = np.zeros(len(every)), np.zeros((4, len(every)))
    theory, seen = net.compiled.transitions, run.flows.rate[inner[1]]
    expected[np.searchsorted(every, keys[0])] = solution.load[theory.source[inner[0]]] * theory.rate[inner[0]]
    parts[:, np.searchsorted(every, keys[1])] = seen.mean, seen.stderr, seen.low, seen.high
    kind, source, target = np.unravel_index(every, (2, n, n))
    return [busy, firing, judged(LINK + kind, source, target, expected, Estimate(*parts), np.sqrt(expected / time))]


class Verification(Table):
    """Measurements against theory for every row, neuron and link, and the verdict `agrees`.

    It prints the worst case of each kind of check, and `to_frame()` has them all. `broken` names the neurons
    that break the rate constraint; such weights are no G-network, so nothing is simulated. `conclusive` is
    false if nothing failed, but some neurons fire too slowly for the run to have tested them.
    """

    def __init__(self, checks: Checks, names: list[str], seed: int, events: int, unseen: np.ndarray) -> None:
        self._checks, self._names, self.seed, self.events = checks, np.array([*names, ""], object), seed, events
        self.agrees = bool((checks.gap <= 1).all())
        self._unseen = self._names[np.flatnonzero(unseen)].tolist()
        self.conclusive = not (self.agrees and self._unseen)
        broken = checks.neuron[(checks.check == CONSTRAINT) & (checks.gap > 1)]
        self.broken: list[str] = self._names[np.unique(broken)].tolist()

    def __bool__(self) -> bool:
        return self.agrees

    def title(self) -> str:
        return f"Verification by simulation: {self.events:,} events, seed {self.seed}; the worst case of each check"

    def _keys(self, chosen: slice | list[int]) -> tuple[Columns, Estimate]:
        checks = self._checks
        keys = {
            "check": np.array(CHECKS, object)[checks.check[chosen]],
            "row": checks.row[chosen],
            "neuron": self._names[checks.neuron[chosen]],
            "target": self._names[checks.target[chosen]],
            "expected": checks.expected[chosen],
        }
        return keys, Estimate(checks.mean, checks.stderr, checks.low, checks.high)[chosen]

    def columns(self) -> Columns:
        keys, found = self._keys(slice(None))
        return {**keys, **found.named_columns("measured"), "gap": self._checks.gap, "agrees": self._checks.gap <= 1}

    def shown_columns(self) -> Columns:
        checks = self._checks
        kinds = [np.flatnonzero(checks.check == kind) for kind in np.unique(checks.check)]
        worst = [int(cases[checks.gap[cases].argmax()]) for cases in kinds]
        keys, found = self._keys(worst)
        rows = ["all" if row < 0 else str(row) for row in keys["row"]]
        counts = {
            "cases": [len(cases) for cases in kinds],
            "failed": [np.sum(checks.gap[cases] > 1) for cases in kinds],
        }
        return {"check": keys["check"], **counts, **keys, "row": rows, "measured": PlusMinus(found)}

    @property
    def notes(self) -> list[str]:
        if self.broken:
            return [
                f"The rate constraint is BROKEN at {quote(self.broken)}: weights must be >= 0 and sum to <= the rate."
            ]
        if not self.conclusive:
            return [f"Inconclusive: no check fails, but the run was too short for {quote(self._unseen)}. Raise events."]
        verdict = "agrees with" if self.agrees else "DISAGREES with"
        return [
            f"Simulation {verdict} the weights, over {len(self._checks.gap):,} checks "
            f"(false alarms: at most {FALSE_ALARMS:.0%})."
        ]
