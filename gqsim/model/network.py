"""`Network`: an immutable, checked G-network."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.model import document, files, laws, options
from gqsim.model.compiled import Compiled
from gqsim.model.laws import Law
from gqsim.model.links import ROUNDING, Links, leftover, unrounded
from gqsim.model.names import Names, Queue
from gqsim.model.values import ByQueue, is_list, rates, show
from gqsim.tables import Columns, Table

MOST_QUEUES = 20_000_000


BASIC = ("arrival", "negative_arrival", "service", "p_plus", "p_minus")


def _matrix(key: str) -> Any:
    def read(net: Network) -> Any:
        return (net._links.get(key) or Links.parse(key, None, net._names)).matrix()

    return property(read)


def _option(key: str) -> Any:
    default: np.ndarray = np.array(options.DEFAULTS[key], options.dtype_of(key))
    return property(lambda net: net._options[key] if key in net._options else np.broadcast_to(default, len(net)))


class Network(Table):
    """A G-network: queues that exchange customers, and signals that remove customers.

    A per-queue argument is a list, a dict by name, or one value for every queue. A matrix is a nested
    list, a NumPy or SciPy sparse array, or a dict of dicts by name; its rows are the source queues.

    Parameters
    ----------
    arrival, negative_arrival
        Rates at which customers, and signals, come from outside.
    service
        Service rates. In place of any of these three rates, a frozen `scipy.stats` distribution, a
        `Deterministic` or a `Trace` gives the durations themselves; the attribute then holds 1 / mean.
    p_plus, p_minus
        The chance that a customer served at i joins j, and that it reaches j as a signal. What the two
        rows leave of 1 is the chance of leaving the network.
    names
        Labels for the queues; "q0", "q1", ... by default.
    batch
        Customers that a signal removes: a number (1), {size: probability}, or "all".
    trigger_plus, trigger_minus
        The chance that a signal at i moves one customer to j, and that it sends one on to j as a signal.
    reset_arrival, p_reset
        Rates from outside, and routing, of signals that refill an empty queue.
    servers, capacity
        How many can be served at once (1), and be present (inf). Arrivals at a full queue are lost.
    signal_hit
        "always", or "per_server" for a signal that aims at a random server and misses if it is idle.
    discipline
        "fcfs", "lcfs", "lcfs_preemptive", "ps" or "random".
    victim, protect_service
        Whom a signal takes: "newest", "oldest", "random" or "in_service"; and whether those in service are immune.

    Examples
    --------
    >>> net = Network(arrival=[1, 0], service=2, p_plus=[[0, 0.5], [0, 0]], names=["web", "db"])
    >>> net.replace(service={"web": 2, "db": 4}).service
    array([2., 4.])
    """

    arrival: np.ndarray
    negative_arrival: np.ndarray
    service: np.ndarray
    reset_arrival: np.ndarray
    p_exit: np.ndarray
    """The chance that a served customer leaves the network."""

    p_plus, p_minus, p_reset, trigger_plus, trigger_minus = map(_matrix, document.MATRICES)
    batch, servers, capacity, signal_hit, discipline, victim, protect_service = map(_option, options.DEFAULTS)

    _names: Names
    _p_kill: np.ndarray | None
    """The chance that a signal destroys rather than triggers; None if there are no triggers."""
    _links: dict[str, Links]
    """Always p_plus and p_minus; the other matrices only if they have entries."""
    _laws: dict[str, dict[int, Law]]
    """By key and queue, only where times are not exponential."""
    _options: dict[str, np.ndarray]
    """Only those that differ from their defaults somewhere."""

    def __init__(
        self,
        *,
        arrival: Any = 0.0,
        negative_arrival: Any = 0.0,
        service: Any = None,
        p_plus: Any = None,
        p_minus: Any = None,
        names: Iterable[str] | None = None,
        batch: Any = None,
        trigger_plus: Any = None,
        trigger_minus: Any = None,
        reset_arrival: Any = 0.0,
        p_reset: Any = None,
        servers: Any = None,
        signal_hit: Any = None,
        capacity: Any = None,
        discipline: Any = None,
        victim: Any = None,
        protect_service: Any = None,
        **unknown: Any,
    ) -> None:
        for key in unknown:
            raise ModelError(f"A network has no {key!r}. {suggest(key, [*document.KEYS, 'names'])}")
        given = {key: value for key, value in locals().items() if key in document.KEYS}
        labels = _labels(names, given)
        timings = {key: laws.timings(key, given[key], labels, document.DEFAULTS.get(key)) for key in document.TIMINGS}
        matrices = {
            key: _links(key, given[key], labels) for key in document.MATRICES if given[key] is not None or key in BASIC
        }
        matrices = {key: links for key, links in matrices.items() if len(links.value) or key in BASIC}
        routes = unrounded({key: links for key, links in matrices.items() if key.startswith("p_")})
        triggers = unrounded({key: links for key, links in matrices.items() if key not in routes})
        vars(self).update(
            {key: rate for key, (rate, _) in timings.items()},
            reset_arrival=rates("reset_arrival", reset_arrival, labels),
            p_exit=leftover(routes, labels),
            _p_kill=leftover(triggers, labels) if triggers else None,
            _names=labels,
            _links=routes | triggers,
            _laws={key: found for key, (_, found) in timings.items() if found},
            _options=options.parse_options({key: given[key] for key in options.DEFAULTS}, labels),
        )
        instant = [i for i, law in self._laws.get("service", {}).items() if laws.is_instant(law)]
        if instant and (loop := self.compiled.transitions.on_a_loop(instant)).any():
            raise ModelError(
                f"Service takes no time at {labels.listing(loop)}, and customers can circle there, so the clock "
                "could stop. Give one of them a service time above zero."
            )

    @classmethod
    def from_weights(
        cls,
        *,
        w_plus: Any = None,
        w_minus: Any = None,
        rate: Any,
        arrival: Any = 0.0,
        negative_arrival: Any = 0.0,
        names: Iterable[str] | None = None,
    ) -> Network:
        """The network of random neurons that fire at `rate` and send spikes at the rates `w_plus`, `w_minus`.

        Each neuron must keep the rate constraint, Σ_j (w_plus[i, j] + w_minus[i, j]) <= rate[i].
        """
        outside = {"arrival": arrival, "negative_arrival": negative_arrival}
        labels = _labels(names, {"rate": rate, **outside, "w_plus": w_plus, "w_minus": w_minus})
        firing = rates("rate", rate, labels, default=None)
        weights = {"w_plus": Links.parse("w_plus", w_plus, labels), "w_minus": Links.parse("w_minus", w_minus, labels)}
        plus, minus = unrounded(weights, firing).values()
        sent = plus.row_sums() + minus.row_sums()
        broken = breaks_rate_constraint(sent, firing)
        if broken.any():
            i = broken.argmax()
            others = f" The constraint is broken at {labels.listing(broken)}." if broken.sum() > 1 else ""
            raise ModelError(
                f"Neuron {labels[i]!r} breaks the rate constraint: its weights sum to {sent[i]:.13g}, above its "
                f"rate of {firing[i]:.13g}. Raise the rate to that sum, or lower the weights.{others}"
            )
        return cls(service=firing, p_plus=plus.over(firing), p_minus=minus.over(firing), names=labels.given, **outside)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Network:
        """The network that `to_dict` described."""
        return cls(**document.to_arguments(data))

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Network:
        """Read a .toml or .json model file."""
        data = files.read(path)
        try:
            return cls.from_dict(data)
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None

    def to_dict(self) -> dict[str, Any]:
        """Plain data in the shape of a model file: {"format": 1, "queue": {name: {key: value}}}."""
        return document.from_arguments(self._arguments(), self.names)

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write a .toml or .json model file. A failed write leaves an existing file as it was."""
        files.write(path, self.to_dict())

    def replace(self, **changes: Any) -> Network:
        """A copy with some arguments changed. A dict by name changes only the queues that it names."""
        arguments = self._arguments()
        for key, change in changes.items():
            if _goes_by_queue(key, change) and key in arguments:
                current = document.by_queue(arguments[key], self.names)
                changed = {self._names.index(queue, f"{key}: "): value for queue, value in change.items()}
                change = ByQueue({self.index(name): value for name, value in current.items()} | changed)
            arguments[key] = change
        return Network(**{"names": self._names.given} | arguments)

    @property
    def names(self) -> tuple[str, ...]:
        return self._names.all

    def index(self, queue: Queue) -> int:
        """The position of a queue in every per-queue array."""
        return self._names.index(queue)

    def law(self, key: str, queue: Queue) -> Any:
        """The law of a queue's "arrival", "negative_arrival" or "service" times; None if it is exponential."""
        if key not in document.TIMINGS:
            raise ModelError(f"{key!r} has no law of durations. {suggest(key, document.TIMINGS)}")
        law = self._laws.get(key, {}).get(self.index(queue))
        return getattr(law, "frozen", law)

    @property
    def w_plus(self) -> Any:
        """The excitatory weights: service[i] * p_plus[i, j]."""
        return self._links["p_plus"].times(self.service).matrix()

    @property
    def w_minus(self) -> Any:
        """The inhibitory weights: service[i] * p_minus[i, j]."""
        return self._links["p_minus"].times(self.service).matrix()

    @cached_property
    def compiled(self) -> Compiled:
        """The same network as flat arrays, which is what engines and exact methods read."""
        arrays = {key: getattr(self, key) for key in (*document.TIMINGS, "reset_arrival", "p_exit", *options.DEFAULTS)}
        return Compiled(
            names=self._names, p_kill=self._p_kill, links=self._links, laws=self._laws, options=self._options, **arrays
        )

    def _arguments(self) -> dict[str, Any]:
        """The basic arguments, and those others that are in use."""
        found: dict[str, Any] = {key: getattr(self, key) for key in document.TIMINGS}
        for key, by_position in self._laws.items():
            found[key] = found[key].astype(object)
            found[key][list(by_position)] = list(by_position.values())
        resets = {"reset_arrival": self.reset_arrival} if self.reset_arrival.any() else {}
        return found | resets | self._links | self._options

    def __len__(self) -> int:
        return self._names.size

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Network):
            return NotImplemented
        ours, theirs = self._arguments(), other._arguments()
        same_shape = ours.keys() == theirs.keys() and self.names == other.names
        return same_shape and all(np.all(value == theirs[key]) for key, value in ours.items())

    def __hash__(self) -> int:
        return hash(self.names)

    def __setattr__(self, key: str, value: Any) -> None:
        raise AttributeError(f"A Network cannot be changed. Make a new one with replace({key}=...).")

    def __delattr__(self, key: str) -> None:
        self.__setattr__(key, None)

    def __reduce__(self) -> tuple[Any, ...]:
        matrices = {key: links.matrix() for key, links in self._links.items() if len(links.value)}
        vectors = {key: value for key, value in self._arguments().items() if key not in self._links}
        return _rebuild, ({**vectors, **matrices, "names": self._names.given},)

    def title(self) -> str:
        links = sum(len(links.value) for links in self._links.values())
        return f"Network: {len(self):,} queue{'s' * (len(self) != 1)}, {links:,} link{'s' * (links != 1)}"

    def columns(self) -> Columns:
        columns = {key: v.row_sums() if isinstance(v, Links) else v for key, v in self._arguments().items()}
        return {"queue": self.names, **columns, "p_exit": self.p_exit}

    def shown_columns(self) -> Columns:
        routes = {key: _Routes(links, self._names) for key, links in self._links.items()}
        return {**self.columns(), **routes}

    @property
    def notes(self) -> list[str]:
        return list(self.compiled.remarks)


def breaks_rate_constraint(sent: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """Whether each neuron's outgoing weights, which sum to `sent`, exceed its firing rate."""
    return ~(sent <= rate * (1 + ROUNDING / 2))


def require_network(net: Any) -> None:
    if hasattr(net, "to_network"):
        raise TypeError(
            f"Expected a Network, not a {type(net).__name__}. Fit it, and give its to_network(x) for one input."
        )
    if not isinstance(net, Network):
        raise TypeError(
            f"Expected a Network, not {show(net)}. Make one with Network(...), "
            "Network.from_file(path), Network.from_dict(data) or example(name)."
        )


class _Routes:
    """A column that spells out each queue's links, only for the rows that are printed."""

    def __init__(self, links: Links, names: Names) -> None:
        self.links, self.names = links, names

    def __getitem__(self, queue: int) -> str:
        row = slice(*np.searchsorted(self.links.source, np.array([queue, queue + 1], np.int32)))
        targets, values = self.links.target[row], self.links.value[row]
        if len(targets) > 3:
            return f"{values.sum():.4g} over {len(targets):,} queues"
        return ", ".join(f"{self.names[j]}: {p:.4g}" for j, p in zip(targets, values, strict=True))


def _rebuild(arguments: dict[str, Any]) -> Network:
    """Pickles name this function, so it keeps its name and place."""
    return Network(**arguments)


def _goes_by_queue(key: str, value: Any) -> bool:
    """Whether `value` is a dict by queue, and not one law for them all."""
    return isinstance(value, Mapping) and not (options.is_batch_law(value) if key == "batch" else laws.is_law(value))


def _labels(names: Any, arguments: Mapping[str, Any]) -> Names:
    """The queues: those named, or as many as the first list or matrix has."""
    if names is not None:
        labels = Names.parse(names)
    else:
        first = next((value for value in arguments.values() if is_list(value)), [None])
        labels = Names(first.shape[0] if hasattr(first, "shape") else len(first))
        for key, value in arguments.items():
            if _goes_by_queue(key, value) and {k for k in value if isinstance(k, str)} - set(labels.all):
                raise ModelError(f"{key} gives queues by name. List all the queues in names=[...] too.")
    if not 0 < labels.size <= MOST_QUEUES:
        raise ModelError(f"The network has {labels.size:,} queues. Give it from 1 to {MOST_QUEUES:,}.")
    return labels


def _links(key: str, matrix: Any, names: Names) -> Links:
    if isinstance(matrix, Links):
        return matrix if matrix.size == names.size else Links.parse(key, matrix.matrix(), names)
    return Links.parse(key, matrix, names)
