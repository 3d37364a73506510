"""The open part of a product form: its traffic equations, with an equivalent rate for each service law."""

from __future__ import annotations

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.solver import marginals
from gqsim.solver.classes.conditions import UNEQUAL_RATES, Sharing
from gqsim.solver.classes.overload import growth_per_server, may_saturate
from gqsim.solver.classes.traffic import Batches, equations_by_class, relayed
from gqsim.solver.equations import Equations, State
from gqsim.solver.parts import Gap, Parts
from gqsim.solver.product_form import PRODUCT_FORM, first_gap
from gqsim.solver.service_laws import SETTLED, equivalent_rate, settle
from gqsim.solver.traffic import CRITICAL, equations_of, open_values


class OpenPart:
    """Solved, with the lone queues that are `left_out` taken as empty. Each array has an entry for each place."""

    def __init__(self, parts: Parts, left_out: np.ndarray) -> None:
        self.parts, self.model = parts, parts.model
        model, laws = self.model, self.model.laws.get("service", {})
        self.left_out, self.is_open = left_out, parts.fed & ~parts.erlang_loss & ~left_out
        self.service = model.service.copy()
        """The rate of services by one busy server, or its equivalent."""
        self.swept = np.zeros(len(model))
        """The rate, for each busy server of a shared queue, at which customers go as the later ones of a batch."""
        self.growth = np.zeros(len(model))
        """For each busy server of a shared queue, the customers that it gains per unit of time."""
        has_law = model.queues_using("service=law") & parts.lasting & ~left_out
        for i in np.flatnonzero(has_law & ~parts.hit).tolist():
            self.service[i] = equivalent_rate(laws[i], 0.0)
        self._cut_short = np.flatnonzero(has_law & parts.hit)
        self._batches = Batches(parts) if model.classes and "batch" in model.options else None

        self.residual = self._settle()
        if model.classes and self._is_full().any():
            self._let_shared_queues_grow()
        self.signals = self.state.inflow[1, :, 0] / model.servers
        """The rate of signals to one busy server."""
        self.values = self._values_by_class() if model.classes else open_values(model, self.equations, self.state)
        if gap := first_gap(model, iter(self._gaps())):
            raise NoProductFormError(f"{PRODUCT_FORM.name} does not cover {gap}")

    def _settle(self) -> float:
        """Solve the equations, with the rates that depend on their solution. Gives the residual."""
        self._solve()
        residual = 0.0
        if len(self._cut_short) or (self._batches and len(self._batches.queues)):
            signals, residual = settle(self._signals_after, self._signals_now())
            self._signals_after(signals)
        return max(residual, float(self.state.residual[0]))

    def _is_full(self) -> np.ndarray:
        """Whether its queue is shared and saturated."""
        busy = self.model.with_totals(self.state.load[: len(self.model), 0])
        return self.parts.shared & self.parts.anywhere(busy > CRITICAL * self.model.servers)

    def _let_shared_queues_grow(self) -> None:
        """None of them feeds itself, so each pass is final for those that are next downstream."""
        model, places = self.model, self.parts.places
        queues = np.flatnonzero(may_saturate(self.parts)[: places.queues.size])
        cells, servers = places.by_class(np.arange(len(model)))[queues], model.servers[queues]
        for _ in queues:
            coming, signals = self.state.inflow[:, cells, 0]
            leaving = self.service[cells] + signals / servers[:, None]
            growth = growth_per_server(coming, leaving, servers)[:, None]
            if np.allclose(leaving + growth, leaving + self.growth[cells], rtol=SETTLED, atol=0):
                break
            self.growth[cells] = growth
            self.residual = self._settle()

    def _solve(self) -> None:
        model = self.model
        outside = np.array([(model.arrival + model.reset_arrival) * self.is_open, model.negative_arrival])[:, :, None]
        if model.classes:
            self.equations: Equations = equations_by_class(self.parts, self.service, self.swept + self.growth)
            outside = relayed(outside, model.queues.size)
        else:
            self.equations = equations_of(model, self.service)
        self.state: State = self.equations.solve(outside, self.is_open[:, None])

    def _signals_now(self) -> np.ndarray:
        """Customers that signals take for each busy server and unit of time: under each law, then with `Batches`."""
        state, hit = self.state, self._cut_short
        busy, taken = state.load[hit, 0], self.equations.removal(state)[0][hit, 0]
        signals = state.inflow[1, hit, 0] * np.divide(taken, busy, out=1 / self.model.servers[hit], where=busy > 0)
        if self._batches is None or not len(self._batches.queues):
            return signals
        swept, batches = np.zeros(len(self.model)), self._batches
        swept[batches.cells] = batches.swept(state, self.service)[:, None]
        return np.append(signals + swept[hit], swept[batches.cells[:, 0]] + batches.reference)

    def _signals_after(self, signals: np.ndarray) -> np.ndarray:
        laws, hit = self.model.laws.get("service", {}), self._cut_short
        self.service[hit] = [equivalent_rate(laws[i], rate) for i, rate in zip(hit.tolist(), signals, strict=False)]
        if self._batches is not None:
            self.swept[self._batches.cells] = signals[len(hit) :, None] - self._batches.reference[:, None]
            np.maximum(self.swept, 0, out=self.swept)
        self._solve()
        return self._signals_now()

    def _values_by_class(self) -> dict[str, np.ndarray]:
        """A shared queue's length follows from its whole load, and is split in proportion to the classes' loads."""
        model, places, n = self.model, self.parts.places, self.model.queues.size
        any_class = self.state.load[:n, 0].copy()
        self.state.load[:n] = 0
        values = open_values(model, self.equations, self.state)
        busy = values["busy_servers"]
        whole = np.minimum(places.by_class(busy).sum(1), model.servers[:n])
        piles_up = (self._is_full() | (self.growth > 0)) & (busy > 0)
        whole = np.where(places.by_class(piles_up).any(1), model.servers[:n], whole)
        queued = marginals.means(whole, model.servers[:n] if "servers" in model.options else None)[1]
        per_busy_server = np.divide(queued, whole, out=np.zeros(n), where=whole > 0)[places.queue_of]
        values["mean_queued"] = np.multiply(busy, per_busy_server, out=np.zeros(len(model)), where=busy > 0)
        values["mean_length"] = busy + values["mean_queued"]
        values["throughput"] = busy * self.service
        values["kill_rate"] = values["kill_rate"] + busy * self.swept
        values["saturated"] = values["saturated"] | piles_up
        values["growth_rate"] = np.where(piles_up, busy * self.growth, values["growth_rate"])
        aimed = np.maximum(values["signal_rate_in"] - any_class[places.queue_of], 0)
        values["signal_rate_in"] = np.append(any_class, aimed[n:])
        return values

    def _gaps(self) -> list[Gap]:
        """The conditions that only the solved equations can show."""
        model, parts = self.model, self.parts
        unstable = self.values["saturated"] & model.queues_using("service=law")
        gaps = [(unstable, "it is saturated, and its service times are not exponential")]
        if model.classes:
            if (piles_up := parts.shared & parts.anywhere(self.values["saturated"])).any():
                gaps.append((piles_up & ~may_saturate(parts), "it is saturated, and several classes share it"))
            unequal = Sharing(parts).unequal(model.service + self.signals)
            gaps.append((unequal & ~parts.anywhere(self.left_out), UNEQUAL_RATES))
        return gaps
