"""`Network`: an immutable, checked G-network."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from operator import attrgetter
from os import PathLike

import numpy as np

from gqsim.errors import ModelError, plural, suggest
from gqsim.model import document, files, weights
from gqsim.model.argument_types import Each, Routes, Times
from gqsim.model.compiled import Compiled, PerQueue, compile_network
from gqsim.model.fields import FIELDS
from gqsim.model.forms import Argument, Routing, Timing
from gqsim.model.law_interface import Law
from gqsim.model.links import Links, Matrix, RouteColumn
from gqsim.model.names import Names, QueueKey
from gqsim.model.scipy_laws import SciPyLaw
from gqsim.model.values import ByQueue, Given, by_position, is_dict, is_list, rates, show
from gqsim.tables import Columns, Table

MOST_QUEUES = 20_000_000


class Network(PerQueue, Table):
    """A G-network: queues that exchange customers, and signals that remove customers.

    A per-queue argument is a list, a dict by name, or one value for every queue. A matrix is a nested
    list, a NumPy or SciPy sparse array, or a dict of dicts by name; its rows are the source queues.

    Parameters
    ----------
    arrival, negative_arrival
        Rates at which customers, and signals, come from outside.
    service
        Service rates. In place of any of these three rates, a `scipy.stats` distribution, `Deterministic`,
        `PhaseType`, `Empirical`, `Mixture` or `Trace` gives the durations themselves; the attribute holds 1 / mean.
    p_plus, p_minus
        The probability that a customer served at i joins j, and that it reaches j as a signal. What the two
        rows leave of 1 is that of leaving the network.
    names
        Labels for the queues; "q0", "q1", ... by default.
    batch
        Customers that a signal removes: a number (1), {size: probability}, or "all".
    trigger_plus, trigger_minus
        The probability that a signal at i moves one customer to j, and that it sends one on to j as a signal.
    reset_arrival, p_reset
        Rates from outside, and routing, of signals that refill an empty queue.
    servers, capacity
        How many can be served at once (1), and be present (inf). Arrivals at a full queue are lost.
    population
        Customers present at time 0 (none). Where they have no way out they circulate, as in a closed network.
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

    compiled: Compiled
    """The same network as flat arrays, which is what engines, exact methods and plots read."""

    p_plus: Matrix
    p_minus: Matrix
    p_reset: Matrix
    trigger_plus: Matrix
    trigger_minus: Matrix

    def __init__(
        self,
        *,
        arrival: Times = 0.0,
        negative_arrival: Times = 0.0,
        service: Times | None = None,
        p_plus: Routes | None = None,
        p_minus: Routes | None = None,
        names: Iterable[str] | None = None,
        batch: Each[int | str | Mapping[Given, float]] | None = None,
        trigger_plus: Routes | None = None,
        trigger_minus: Routes | None = None,
        reset_arrival: Each[float] = 0.0,
        p_reset: Routes | None = None,
        servers: Each[float] | None = None,
        signal_hit: Each[str] | None = None,
        capacity: Each[float] | None = None,
        discipline: Each[str] | None = None,
        victim: Each[str] | None = None,
        protect_service: Each[bool] | None = None,
        population: Each[int] | None = None,
        **unknown: object,
    ) -> None:
        given = {
            "arrival": arrival,
            "negative_arrival": negative_arrival,
            "service": service,
            "p_plus": p_plus,
            "p_minus": p_minus,
            "batch": batch,
            "trigger_plus": trigger_plus,
            "trigger_minus": trigger_minus,
            "reset_arrival": reset_arrival,
            "p_reset": p_reset,
            "servers": servers,
            "signal_hit": signal_hit,
            "capacity": capacity,
            "discipline": discipline,
            "victim": victim,
            "protect_service": protect_service,
            "population": population,
            **unknown,
        }
        if misspelt := [key for key in unknown if key not in FIELDS]:
            raise ModelError(f"A network has no {misspelt[0]!r}. {suggest(misspelt[0], [*FIELDS, 'names'])}")
        vars(self)["compiled"] = compile_network(given, _queues(names, given))

    @classmethod
    def from_weights(
        cls,
        *,
        w_plus: Routes | None = None,
        w_minus: Routes | None = None,
        rate: Each[float],
        arrival: Times = 0.0,
        negative_arrival: Times = 0.0,
        names: Iterable[str] | None = None,
    ) -> Network:
        """The network of random neurons that fire at `rate` and send spikes at the rates `w_plus`, `w_minus`.

        Each neuron must keep the rate constraint, Σ_j (w_plus[i, j] + w_minus[i, j]) <= rate[i].
        """
        given: dict[str, Given] = {"arrival": arrival, "negative_arrival": negative_arrival}
        queues = _queues(names, {"rate": rate, **given, "w_plus": w_plus, "w_minus": w_minus})
        firing = rates("rate", rate, queues, default=None)
        given |= {"service": firing, "names": queues, **weights.routing_of(w_plus, w_minus, firing, queues)}
        return cls(**given)

    @classmethod
    def from_dict(cls, data: Mapping[str, object]) -> Network:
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

    def to_dict(self) -> document.Document:
        """Plain data in the shape of a model file: {"format": 1, "queue": {name: {key: value}}}."""
        return document.from_arguments(self.compiled.arguments(), self.compiled.names)

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write a .toml or .json model file. A failed write leaves an existing file as it was."""
        files.write(path, self.to_dict())

    def replace(self, **changes: object) -> Network:
        """A copy with some arguments changed. A dict by name changes only the queues that it names."""
        names = self.compiled.names
        arguments: dict[str, Given] = {"names": names, **self.compiled.arguments()}
        for key, change in changes.items():
            if key in FIELDS and key in arguments and FIELDS[key].goes_by_queue(change):
                change = ByQueue(document.entries(arguments[key]) | by_position(key, change, names))
            arguments[key] = change
        if not names.given and "names" not in changes:
            arguments["names"] = None  # longer lists may then make a larger network
        return Network(**arguments)

    @property
    def names(self) -> tuple[str, ...]:
        return self.compiled.names.all

    def index(self, queue: QueueKey) -> int:
        """The position of a queue in every per-queue array."""
        return self.compiled.names.index(queue)

    def law(self, key: str, queue: QueueKey) -> Law | SciPyLaw | None:
        """The law of a queue's "arrival", "negative_arrival" or "service" times; None if it is exponential."""
        timed = [name for name, field in FIELDS.items() if isinstance(field, Timing)]
        if key not in timed:
            raise ModelError(f"{key!r} has no law of durations. {suggest(key, timed)}")
        law = self.compiled.laws.get(key, {}).get(self.index(queue))
        return getattr(law, "frozen", law)

    @property
    def p_exit(self) -> np.ndarray:
        """The probability that a served customer leaves the network."""
        return self.compiled.p_exit

    @property
    def w_plus(self) -> Matrix:
        """The excitatory weights: service[i] * p_plus[i, j]."""
        return self.compiled.links["p_plus"].times(self.service).matrix()

    @property
    def w_minus(self) -> Matrix:
        """The inhibitory weights: service[i] * p_minus[i, j]."""
        return self.compiled.links["p_minus"].times(self.service).matrix()

    def __len__(self) -> int:
        return self.compiled.names.size

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Network):
            return NotImplemented
        ours, theirs = self.compiled.arguments(as_typed=False), other.compiled.arguments(as_typed=False)
        if ours.keys() != theirs.keys() or self.names != other.names:
            return False
        return all(_equal(value, theirs[key]) for key, value in ours.items())

    def __hash__(self) -> int:
        return hash(self.names)

    def __setattr__(self, key: str, value: object) -> None:
        raise AttributeError(f"A Network cannot be changed. Make a new one with replace({key}=...).")

    def __delattr__(self, key: str) -> None:
        self.__setattr__(key, None)

    def __reduce__(self) -> tuple[object, ...]:
        arguments: dict[str, object] = {"names": self.compiled.names.given}
        for key, value in self.compiled.arguments().items():
            if not isinstance(value, Links):
                arguments[key] = value
            elif len(value.value):
                arguments[key] = value.matrix()
        return _rebuild, (arguments,)

    def title(self) -> str:
        links = sum(len(links.value) for links in self.compiled.links.values())
        return f"Network: {plural(len(self), 'queue')}, {plural(links, 'link')}"

    def columns(self) -> Columns:
        arguments = self.compiled.arguments(as_typed=False)
        columns = {key: value.row_sums() if isinstance(value, Links) else value for key, value in arguments.items()}
        return {"queue": self.names, **columns, "p_exit": self.p_exit}

    def shown_columns(self) -> Columns:
        routes = {key: RouteColumn(links, self.compiled.names) for key, links in self.compiled.links.items()}
        return {**self.columns(), **routes}

    @property
    def notes(self) -> list[str]:
        return list(self.compiled.remarks)


def _attribute(key: str) -> property:
    """A keyword as it reads back."""

    def matrix(net: Network) -> Matrix:
        return Links.parse(key, net.compiled.links.get(key), net.compiled.names).matrix()

    field = FIELDS[key]
    return property(matrix if isinstance(field, Routing) else attrgetter(f"compiled.{key}"), doc=field.meaning)


for _key in FIELDS:
    setattr(Network, _key, _attribute(_key))


def require_network(net: object) -> None:
    if hasattr(net, "to_network"):
        raise TypeError(
            f"Expected a Network, not a {type(net).__name__}. Fit it, and give its to_network(x) for one input."
        )
    if not isinstance(net, Network):
        raise TypeError(
            f"Expected a Network, not {show(net)}. Make one with Network(...), "
            "Network.from_file(path), Network.from_dict(data) or example(name)."
        )


def _rebuild(arguments: dict[str, Given]) -> Network:
    """Pickles name this function, so it keeps its name and place."""
    return Network(**arguments)


def _equal(ours: Argument, theirs: Argument) -> bool:
    if isinstance(ours, Links) or isinstance(theirs, Links) or ours.dtype != object:
        return bool(np.all(ours == theirs))
    # Compare each pair of objects once, however many queues share it.
    pairs = {(id(a), id(b)): (a, b) for a, b in zip(ours.tolist(), theirs.tolist(), strict=True)}
    return all(a == b for a, b in pairs.values())


def _queues(names: object, arguments: Mapping[str, Given]) -> Names:
    """The queues: those named, or as many as the first list or matrix has."""
    if names is not None:
        queues = Names.parse(names)
    else:
        first = next((value for value in arguments.values() if value is not None and is_list(value)), [None])
        queues = Names(first.shape[0] if hasattr(first, "shape") else len(first))
        for key, value in arguments.items():
            if value is not None and is_dict(value) and _names_other_queues(key, value, queues):
                raise ModelError(f"{key} gives queues by name. List all the queues in names=[...] too.")
    if not 0 < queues.size <= MOST_QUEUES:
        raise ModelError(f"The network has {queues.size:,} queues. Give it from 1 to {MOST_QUEUES:,}.")
    return queues


def _names_other_queues(key: str, value: Mapping[object, object], queues: Names) -> bool:
    if key in FIELDS and not FIELDS[key].goes_by_queue(value):
        return False
    return any(isinstance(name, str) and name not in queues for name in value)
