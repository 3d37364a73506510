"""One queue with shifts, a changing rate of arrivals and impatient customers, solved by its Kolmogorov equations.

It shares no code with gqsim. The state is the number present and the number in service, since services in progress
outlast their shift. A second chain follows one waiting customer, by how many wait ahead of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import expm

STEPS = 100
"""In a window. Each is exact, and sums over their midpoints are good to about one part in 10,000."""

State = tuple[int, int]
Moves = list[tuple[State | None, float]]


@dataclass(frozen=True)
class ShiftQueue:
    """`arrival` and `servers` have an entry for each window of the period. Patience is exponential, and not zero."""

    arrival: tuple[float, ...]
    servers: tuple[int, ...]
    service: float
    patience: float
    capacity: int
    window: float = 1.0

    def keywords(self, repeats: bool = True) -> dict[str, object]:
        """Of the same network. If it does not repeat, its schedules go on for long enough after the first period."""
        count = len(self.arrival)
        periods, period = (1, count * self.window) if repeats else (3, None)
        times = self.window * np.arange(count * periods)
        keys = ("arrival", "servers")
        schedules = {key: {"times": times, "values": getattr(self, key) * periods, "period": period} for key in keys}
        return schedules | {"service": self.service, "patience": self.patience, "capacity": self.capacity}

    @cached_property
    def states(self) -> dict[State, int]:
        """Pairs (waiting, in service). For the customer who is followed, the first counts those ahead of it."""
        pairs = [(w, b) for b in range(max(self.servers) + 1) for w in range(self.capacity - b + 1)]
        return {pair: k for k, pair in enumerate(pairs)}

    def _matrix(self, moves: Callable[[int, int], Moves]) -> np.ndarray:
        """Moves to None leave the chain."""
        matrix = np.zeros((len(self.states), len(self.states)))
        for state, i in self.states.items():
            for target, weight in moves(*state):
                if target is not None and weight:
                    matrix[i, self.states[target]] += weight
        return matrix

    def _half_step(self, moves: Callable[[int, int], Moves]) -> np.ndarray:
        leaving = [sum(rate for _, rate in moves(*state)) for state in self.states]
        return expm((self._matrix(moves) - np.diag(leaving)) * self.window / STEPS / 2)

    def _forward(self, rate: float, c: int) -> tuple[np.ndarray, np.ndarray]:
        """What the start of a window does, and then half a step in it."""

        def seated(w: int, b: int) -> State | None:
            taken = min(w, max(c - b, 0))
            return w - taken, b + taken

        def moves(w: int, b: int) -> Moves:
            joins = [(seated(w + 1, b), rate)] if w + b < self.capacity else []
            return [*joins, (seated(w, b - 1), b * self.service), ((w - 1, b), w * self.patience)]

        return self._matrix(lambda w, b: [(seated(w, b), 1)]), self._half_step(moves)

    def _followed(self, c: int) -> tuple[np.ndarray, np.ndarray]:
        """The same for a waiting customer whose own patience is endless. It leaves the chain when it gets a server."""

        def seated(w: int, b: int) -> State | None:
            free = max(c - b, 0)
            return None if free > w else (w - free, b + free)

        def moves(w: int, b: int) -> Moves:
            return [(seated(w, b - 1), b * self.service), ((w - 1, b), w * self.patience)]

        return self._matrix(lambda w, b: [(seated(w, b), 1)]), self._half_step(moves)

    def _laws(self, from_empty: bool) -> np.ndarray:
        """At the middle of each step: (windows, steps, states)."""
        matrices = [self._forward(rate, c) for rate, c in zip(self.arrival, self.servers, strict=True)]
        law = np.eye(len(self.states))[0]
        if not from_empty:
            period = np.linalg.multi_dot(
                [m for shift, half in matrices for m in (shift, np.linalg.matrix_power(half, 2 * STEPS))]
            )
            law = law @ np.linalg.matrix_power(period, 2**14)
        found = []
        for shift, half in matrices:
            law = law @ shift
            for _ in range(STEPS):
                found.append(law := law @ half)
                law = law @ half
        return np.reshape(found, (len(matrices), STEPS, -1))

    def _waits(self, laws: np.ndarray, time: float) -> np.ndarray:
        """Over those who come in each window and must wait: the sums of the chances of giving up, of still having
        no server after `time` whatever the patience, and of getting one by then."""
        waiting, busy = np.array(list(self.states)).T
        matrices, count = [self._followed(c) for c in self.servers], len(self.servers)
        half_step = self.window / STEPS / 2
        patient = np.exp(-self.patience * half_step)
        found = np.zeros((3, count))
        for k, c in enumerate(self.servers):
            joining = laws[k] * ((busy >= c) & (waiting + busy < self.capacity))
            left = np.zeros_like(joining)  # a row for each time of arrival
            gave_up, served, n = np.zeros(STEPS), np.zeros(STEPS), 0
            while n < 2 * STEPS + time / half_step or left.sum() > 1e-9 * joining.sum():
                shift, half = matrices[(k + n // (2 * STEPS)) % count]
                if n % 2 and n < 2 * STEPS:
                    left[n // 2] = joining[n // 2]
                before = left.sum(1)
                shifted = left @ shift if n % (2 * STEPS) == 0 else left
                left = shifted @ half
                at_once, gradually = before - shifted.sum(1), shifted.sum(1) - left.sum(1)
                waited = n + 1 - (2 * np.arange(STEPS) + 1)  # in half steps, by the end of this one
                served += (at_once + gradually * patient**0.5) * (waited <= round(time / half_step))
                gave_up += gradually * (1 - patient**0.5) + left.sum(1) * (1 - patient)
                left *= patient
                found[1, k] += left[waited == round(time / half_step)].sum()
                n += 1
            found[0, k], found[2, k] = gave_up.sum(), served.sum()
        return found / STEPS

    def by_window(self, time: float, from_empty: bool = False) -> dict[str, np.ndarray]:
        """Each measure, and the shares "within" `time` and "served within" it, which is a whole number of steps."""
        laws, (waiting, busy) = self._laws(from_empty), np.array(list(self.states)).T
        law, rate, servers = laws.mean(1), np.array(self.arrival, float), np.array(self.servers)[:, None]
        full = law @ (waiting + busy == self.capacity)
        at_once = (law * ((busy < servers) & (waiting + busy < self.capacity))).sum(1)
        gave_up, still_waiting, served = self._waits(laws, time)
        staff, nobody_comes = (law * np.maximum(busy, servers)).sum(1), np.where(rate > 0, 0, np.nan)
        return {
            "load": law @ busy / staff,
            "staff": staff,
            "mean_length": law @ (waiting + busy),
            "throughput": self.service * law @ busy,
            "abandon_rate": self.patience * law @ waiting,
            "loss_rate": rate * full,
            "prob_lost": full + nobody_comes,
            "prob_abandon": gave_up + nobody_comes,
            "prob_served": 1 - gave_up / (1 - full) + nobody_comes,
            "mean_wait": gave_up / self.patience / (1 - full) + nobody_comes,
            "mean_response": (gave_up / self.patience + (1 - full - gave_up) / self.service) / (1 - full)
            + nobody_comes,
            "within": 1 - still_waiting / (1 - full) + nobody_comes,
            "served within": (at_once + served) / (1 - full) + nobody_comes,
        }

    def overall(self, by_window: dict[str, np.ndarray]) -> dict[str, float]:
        """The whole period's measures."""
        found = {name: by_window[name].mean() for name in ("mean_length", "throughput", "abandon_rate", "loss_rate")}
        found["load"] = found["throughput"] / self.service / by_window["staff"].mean()
        found["prob_lost"] = found["loss_rate"] / np.mean(self.arrival)
        return found
