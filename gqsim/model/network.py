"""`Network`: an immutable, checked G-network."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.model import document, files
from gqsim.model.links import ROUNDING, Links, leftover, unrounded
from gqsim.model.names import Names, Queue
from gqsim.model.transitions import Transitions
from gqsim.model.values import is_list, rates, show
from gqsim.tables import Columns, Table

MOST_QUEUES = 20_000_000


class Network(Table):
    """A G-network: queues that exchange customers, and signals that remove customers.

    A per-queue argument is a list, a dict by name, or one value for every queue. A matrix is a nested
    list, a NumPy or SciPy sparse array, or a dict of dicts by name; its rows are the source queues.

    Parameters
    ----------
    arrival, negative_arrival
        Rates at which customers, and signals, come from outside.
    service
        Service rates.
    p_plus, p_minus
        The chance that a customer served at i joins j, and that it reaches j as a signal. What the two
        rows leave of 1 is the chance of leaving the network.
    names
        Labels for the queues; "q0", "q1", ... by default.

    Examples
    --------
    >>> net = Network(arrival=[1, 0], service=2, p_plus=[[0, 0.5], [0, 0]], names=["web", "db"])
    >>> net.replace(service={"web": 2, "db": 4}).service
    array([2., 4.])
    """

    arrival: np.ndarray
    negative_arrival: np.ndarray
    service: np.ndarray
    p_exit: np.ndarray
    """The chance that a served customer leaves the network."""

    _names: Names
    _links: dict[str, Links]

    def __init__(
        self,
        *,
        arrival: Any = 0.0,
        negative_arrival: Any = 0.0,
        service: Any = None,
        p_plus: Any = None,
        p_minus: Any = None,
        names: Iterable[str] | None = None,
        **unknown: Any,
    ) -> None:
        for key in unknown:
            raise ModelError(f"A network has no {key!r}. {suggest(key, [*document.KEYS, 'names'])}")
        vectors = {"arrival": arrival, "negative_arrival": negative_arrival, "service": service}
        matrices = {"p_plus": p_plus, "p_minus": p_minus}
        labels = _labels(names, vectors | matrices)
        links = unrounded({key: _links(key, matrix, labels) for key, matrix in matrices.items()})
        vars(self).update(
            arrival=rates("arrival", arrival, labels),
            negative_arrival=rates("negative_arrival", negative_arrival, labels),
            service=rates("service", service, labels, default=None),
            p_exit=leftover(links, labels),
            _names=labels,
            _links=links,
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
            if isinstance(change, Mapping) and key in arguments:
                current = document.by_queue(arguments[key], self.names)
                change = {self.index(name): value for name, value in current.items()} | {
                    self._names.index(queue, f"{key}: "): value for queue, value in change.items()
                }
            arguments[key] = change
        return Network(**{"names": self._names.given} | arguments)

    @property
    def names(self) -> tuple[str, ...]:
        return self._names.all

    def index(self, queue: Queue) -> int:
        """The position of a queue in every per-queue array."""
        return self._names.index(queue)

    @property
    def p_plus(self) -> Any:
        return self._links["p_plus"].matrix()

    @property
    def p_minus(self) -> Any:
        return self._links["p_minus"].matrix()

    @property
    def w_plus(self) -> Any:
        """The excitatory weights: service[i] * p_plus[i, j]."""
        return self._links["p_plus"].times(self.service).matrix()

    @property
    def w_minus(self) -> Any:
        """The inhibitory weights: service[i] * p_minus[i, j]."""
        return self._links["p_minus"].times(self.service).matrix()

    @cached_property
    def _transitions(self) -> Transitions:
        return Transitions(self)

    def _arguments(self) -> dict[str, Any]:
        return {key: self._links[key] if key in self._links else getattr(self, key) for key in document.KEYS}

    def __len__(self) -> int:
        return self._names.size

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Network):
            return NotImplemented
        pairs = zip(self._arguments().values(), other._arguments().values(), strict=True)
        return self is other or (self.names == other.names and all(np.all(a == b) for a, b in pairs))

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

    def _title(self) -> str:
        links = sum(len(links.value) for links in self._links.values())
        return f"Network: {len(self):,} queue{'s' * (len(self) != 1)}, {links:,} link{'s' * (links != 1)}"

    def _columns(self) -> Columns:
        columns = {key: v.row_sums() if isinstance(v, Links) else v for key, v in self._arguments().items()}
        return {"queue": self.names, **columns, "p_exit": self.p_exit}

    def _shown_columns(self) -> Columns:
        routes = {key: _Routes(links, self._names) for key, links in self._links.items()}
        return {**self._columns(), **routes}


def breaks_rate_constraint(sent: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """Whether each neuron's outgoing weights, which sum to `sent`, exceed its firing rate."""
    return ~(sent <= rate * (1 + ROUNDING / 2))


def require_network(net: Any) -> None:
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


def _labels(names: Any, arguments: Mapping[str, Any]) -> Names:
    """The queues: those named, or as many as the first list or matrix has."""
    if names is not None:
        labels = Names.parse(names)
    else:
        first = next((value for value in arguments.values() if is_list(value)), [None])
        labels = Names(first.shape[0] if hasattr(first, "shape") else len(first))
        for key, value in arguments.items():
            if isinstance(value, Mapping) and {k for k in value if isinstance(k, str)} - set(labels.all):
                raise ModelError(f"{key} gives queues by name. List all the queues in names=[...] too.")
    if not 0 < labels.size <= MOST_QUEUES:
        raise ModelError(f"The network has {labels.size:,} queues. Give it from 1 to {MOST_QUEUES:,}.")
    return labels


def _links(key: str, matrix: Any, names: Names) -> Links:
    if isinstance(matrix, Links):
        return matrix if matrix.size == names.size else Links.parse(key, matrix.matrix(), names)
    return Links.parse(key, matrix, names)
