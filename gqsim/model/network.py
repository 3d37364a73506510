"""`Network`: an immutable, checked G-network."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike

import numpy as np

from gqsim.errors import ModelError, plural, suggest
from gqsim.model import by_class, document, files, weights
from gqsim.model.argument_types import Each, Routes, Times
from gqsim.model.compiled import Compiled, PerQueue, compile_network
from gqsim.model.fields import FIELDS
from gqsim.model.forms import Argument, Routing, Timing
from gqsim.model.law_interface import Law
from gqsim.model.links import Links, Matrix, RouteColumn
from gqsim.model.names import Names, QueueKey
from gqsim.model.places import CellKey, Places
from gqsim.model.schedule import Schedule
from gqsim.model.scheduled import Scheduled
from gqsim.model.scipy_laws import SciPyLaw
from gqsim.model.values import ByQueue, Given, by_position, is_dict, is_list, rates, show
from gqsim.tables import Columns, Table

MOST_QUEUES = 20_000_000
MOST_CELLS = 2_000_000


class Network(PerQueue, Table):
    """A network of queues that exchange customers, and signals that remove customers.

    This is a *G-network*, and a signal is also called a negative customer. Without signals it is an ordinary queueing
    network. You build one, and pass it to `solve`, to `simulate` or to a plot. It cannot be changed in place, but
    `replace` gives a changed copy.

    Only `service` is required. An argument that has a value for each queue takes one value for all of them, a list in
    their order, or a dict by name. A *matrix* has a row for each source queue i and a column for each target j. It may
    be a nested list, an array, a SciPy sparse array, or a dict of dicts by name.

    A plain number is a *rate*, and stands for exponential times. A *law* gives the durations themselves. It is a
    `scipy.stats` distribution, a `Deterministic`, an `Empirical`, a `PhaseType`, a `Mixture` or a `Trace`. The guide to
    all this starts at docs/guide/model.md.

    Parameters
    ----------
    arrival : rate, law or Schedule, default 0
        How customers come from outside.
    negative_arrival : rate, law or Schedule, default 0
        How signals come from outside. A signal removes a customer, or vanishes if it finds none.
    service : rate or law
        How one busy server completes services.
    p_plus : matrix, optional
        The probability that a customer who is served at i joins j.
    p_minus : matrix, optional
        The probability that a customer who is served at i goes to j as a signal. What a queue's rows of `p_plus`,
        `p_minus` and `p_reset` leave of 1 is the probability of leaving the network.
    names : list of str, optional
        The names of the queues, which are otherwise "q0", "q1" and so on.
    batch : int, dict or "all", default 1
        The most customers that one signal destroys. A dict is `{size: probability}`, and "all" empties the queue.
    trigger_plus : matrix, optional
        The probability that a signal at i moves one customer to j, instead of destroying its batch.
    trigger_minus : matrix, optional
        The probability that a signal at i destroys one customer, and goes on to j as a signal.
    reset_arrival : rate, default 0
        How resets come from outside. A reset is a signal that refills an empty queue.
    p_reset : matrix, optional
        The probability that a customer who is served at i goes to j as a reset.
    servers : int, inf or Schedule, default 1
        How many customers can be served at once.
    signal_hit : {"always", "per_server"}, default "always"
        With "per_server", a signal aims at a random server, and misses if that is idle.
    capacity : int or inf, default inf
        How many customers can be present, including those in service. Further ones are turned away.
    discipline : str, default "fcfs"
        The order of service. It is "fcfs" (first come, first served), "lcfs" (last come, first served),
        "lcfs_preemptive", "ps" (processor sharing), "random", "priority" or "priority_preemptive".
    victim : {"newest", "oldest", "random", "in_service"}, default "newest"
        Whom a signal takes.
    protect_service : bool, default False
        Whether customers in service are immune to signals.
    population : int, default 0
        The customers who are present at time 0. If they have no way out they circulate, and the network is closed.
    classes : list of str, optional
        The names of the kinds of customer. Each may have its own arrivals, service, population, patience and routes. A
        pair `(queue, class)` is then a key wherever a queue is, and an array of shape (queues, classes) has a value for
        each pair. See docs/guide/classes.md.
    priority : list of str, optional
        All the classes, the most urgent first, for a discipline of priorities. The default is their order in `classes`.
    arrival_batch : int or dict, default 1
        The number of customers in one arrival from outside, or `{size: probability}`.
    patience : rate or law, optional
        How soon a waiting customer gives up. By default nobody does.
    abandon_in_service : bool, default False
        Whether patience is used up during service too.
    p_abandon : matrix, optional
        The probability that a customer who gives up at i joins j. The rest leave the network.
    when_full : {"lose", "block"}, default "lose"
        With "block", a customer who was served elsewhere and finds this queue full stays where it is, and keeps its
        server until there is room.
    p_overflow : matrix, optional
        The probability that a customer who is turned away at i tries j.
    failure : rate or law, optional
        How soon the whole queue breaks down, whether or not it is busy. By default it never does.
    repair : rate or law, optional
        How soon a queue that is down is repaired.
    signal_breaks : bool, default False
        Whether a signal that takes a customer also breaks the queue down.
    **unknown
        Any other keyword is refused, with the nearest one that exists.

    Attributes
    ----------
    arrival, service, p_plus, ... : ndarray
        Each keyword reads back as an attribute. Where a law was given, the entry is 1 / mean, and `law` gives the law
        itself. A schedule reads back as it was given.
    names, classes : tuple of str
        The names of the queues, and those of the classes if there are any. `len(net)` is the number of queues.
    p_exit : ndarray
        The probability that a served customer leaves the network.
    w_plus, w_minus : matrix
        The weights of the network as one of neurons: `service[i] * p_plus[i, j]`, and the same with `p_minus`.
    notes : list of str
        Remarks on options that can have no effect, and on rows of probabilities that were taken as rounded.
    compiled : Compiled
        The same network as flat arrays, for tools of your own.

    Raises
    ------
    ModelError
        If the model makes no sense. The message names the queue, the value and the remedy.

    References
    ----------
    Gelenbe, E. (1991). Product-form queueing networks with negative and positive customers. *Journal of Applied
    Probability* 28(3), 656–663.

    Examples
    --------
    Half of the requests go on from a web server to a database, where signals cancel some.

    >>> import gqsim as gq
    >>> net = gq.Network(
    ...     names=["web", "db"],
    ...     arrival={"web": 1},
    ...     negative_arrival={"db": 0.5},
    ...     service=2,
    ...     p_plus={"web": {"db": 0.5}},
    ... )
    >>> gq.solve(net).load
    array([0.5, 0.2])
    """

    compiled: Compiled
    """The same network as flat arrays, which is what engines, exact methods and plots read."""

    p_plus: Matrix
    p_minus: Matrix
    p_reset: Matrix
    trigger_plus: Matrix
    trigger_minus: Matrix
    p_abandon: Matrix
    p_overflow: Matrix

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
        servers: Each[float | Schedule] | None = None,
        signal_hit: Each[str] | None = None,
        capacity: Each[float] | None = None,
        discipline: Each[str] | None = None,
        victim: Each[str] | None = None,
        protect_service: Each[bool] | None = None,
        population: Each[int] | None = None,
        classes: Iterable[str] | None = None,
        priority: Each[Sequence[str]] | None = None,
        arrival_batch: Each[int | Mapping[Given, float]] | None = None,
        patience: Times | None = None,
        abandon_in_service: Each[bool] | None = None,
        p_abandon: Routes | None = None,
        when_full: Each[str] | None = None,
        p_overflow: Routes | None = None,
        failure: Times | None = None,
        repair: Times | None = None,
        signal_breaks: Each[bool] | None = None,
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
            "priority": priority,
            "arrival_batch": arrival_batch,
            "patience": patience,
            "abandon_in_service": abandon_in_service,
            "p_abandon": p_abandon,
            "when_full": when_full,
            "p_overflow": p_overflow,
            "failure": failure,
            "repair": repair,
            "signal_breaks": signal_breaks,
            **unknown,
        }
        if misspelt := [key for key in unknown if key not in FIELDS]:
            raise ModelError(f"A network has no {misspelt[0]!r}. {suggest(misspelt[0], [*FIELDS, 'names', 'classes'])}")
        places = _queues(names, given)
        if classes is not None:
            places = _with_classes(places, classes)
            given = {key: by_class.by_place(FIELDS[key], value, places) for key, value in given.items()}
        vars(self)["compiled"] = compile_network(given, places)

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
        """Build a network from the weights of a random neural network.

        A weight is a rate of spikes, which is a neuron's firing rate times a routing probability. So each neuron must
        keep the *rate constraint*: its rows of `w_plus` and `w_minus` together sum to at most its `rate`.

        Parameters
        ----------
        w_plus, w_minus : matrix, optional
            The rates at which an excited neuron i sends excitatory spikes, and inhibitory ones, to neuron j.
        rate : float, list or dict
            The firing rate of each neuron, which becomes its queue's `service`.
        arrival, negative_arrival : float, list or dict, default 0
            The rates of excitatory spikes, and of inhibitory ones, from outside.
        names : list of str, optional
            The names of the neurons.

        Returns
        -------
        Network
            It has a queue for each neuron.

        Examples
        --------
        >>> import gqsim as gq
        >>> gq.Network.from_weights(w_plus=[[0, 1], [0, 0]], rate=[4, 1], arrival=[2, 0]).p_plus
        array([[0.  , 0.25],
               [0.  , 0.  ]])
        """
        given: dict[str, Given] = {"arrival": arrival, "negative_arrival": negative_arrival}
        queues = _queues(names, {"rate": rate, **given, "w_plus": w_plus, "w_minus": w_minus})
        firing = rates("rate", rate, queues, default=None)
        given |= {"service": firing, "names": queues, **weights.routing_of(w_plus, w_minus, firing, queues)}
        return cls(**given)

    @classmethod
    def from_dict(cls, data: Mapping[str, object]) -> Network:
        """Build a network from plain data.

        Parameters
        ----------
        data : dict
            What `to_dict` gives, or the contents of a model file.

        Returns
        -------
        Network
            The model.
        """
        return cls(**document.to_arguments(data))

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Network:
        """Read a model file, whose format is in docs/guide/model-files.md.

        Parameters
        ----------
        path : str or path
            A file whose name ends in .toml or .json.

        Returns
        -------
        Network
            The model.
        """
        data = files.read_document(path)
        try:
            return cls.from_dict(data)
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None

    def to_dict(self) -> document.Document:
        """Give the network as plain data, in the shape of a model file.

        Returns
        -------
        dict
            It has the form `{"format": 1, "queue": {name: {keyword: value}}}`, and `from_dict` reads it.
        """
        if isinstance(places := self.compiled.names, Places):
            return document.from_arguments_by_class(by_class.arguments_of(self.compiled, self.names), places)
        return document.from_arguments(self.compiled.arguments(), self.compiled.names)

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write a model file. A failed write leaves an existing file as it was.

        Parameters
        ----------
        path : str or path
            The file, whose name ends in .toml or .json.

        Examples
        --------
        >>> import gqsim as gq
        >>> net = gq.example("tandem")
        >>> net.to_file("tandem.toml")
        >>> gq.Network.from_file("tandem.toml") == net
        True
        """
        files.write_document(path, self.to_dict())

    def replace(self, **changes: object) -> Network:
        """Make a copy with some arguments changed.

        Parameters
        ----------
        **changes
            Any arguments of `Network`. A dict by name changes only the queues that it names. A number is a rate of
            exponential times, so `service=2 * net.service` does not keep a law. Give a law with shorter durations.

        Returns
        -------
        Network
            The changed copy.

        Examples
        --------
        >>> import gqsim as gq
        >>> net = gq.Network(names=["web", "db"], arrival=1, service=2)
        >>> net.replace(service={"db": 4}).service
        array([2., 4.])
        """
        names, places = self.compiled.queues, self.compiled.names
        arguments: dict[str, Given] = {"names": names}
        if isinstance(places, Places):
            arguments |= {"classes": places.classes, **by_class.arguments_of(self.compiled, range(len(self)))}
        else:
            arguments |= self.compiled.arguments()
        for key, change in changes.items():
            if key in FIELDS and key in arguments and FIELDS[key].goes_by_queue(change):
                has_pairs = isinstance(change, Mapping) and any(isinstance(each, tuple) for each in change)
                if has_pairs and "classes" in changes and not self.classes:
                    raise ModelError(
                        f"{key} names a (queue, class) pair, which this network does not have yet. Build a new "
                        "Network with the classes, or give an array of shape (queues, classes)."
                    )
                change = _changed(key, arguments[key], change, places)
            arguments[key] = change
        if not names.given and "names" not in changes and not isinstance(places, Places):
            arguments["names"] = None  # longer lists may then make a larger network
        return Network(**arguments)

    @property
    def names(self) -> tuple[str, ...]:
        return self.compiled.queues.all

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes of customer; empty if there are none."""
        return self.compiled.classes

    def index(self, queue: QueueKey) -> int:
        """Find the position of a queue in every array that has an entry for each.

        Parameters
        ----------
        queue : str or int
            The name of the queue, or its position.

        Returns
        -------
        int
            The position, from 0.
        """
        return self.compiled.queues.index(queue)

    def law(self, key: str, queue: QueueKey | CellKey) -> Law | SciPyLaw | None:
        """Give the law of one of a queue's times.

        Parameters
        ----------
        key : str
            "arrival", "negative_arrival", "service", "patience", "failure" or "repair".
        queue : str, int or tuple
            The name of the queue, or its position. With classes it may be a pair `(queue, class)`.

        Returns
        -------
        law or None
            The law that was given, or None if the times are exponential.
        """
        timed = [name for name, field in FIELDS.items() if isinstance(field, Timing)]
        if key not in timed:
            raise ModelError(f"{key!r} has no law of durations. {suggest(key, timed)}")
        law = self.compiled.laws.get(key, {}).get(self._place(key, queue))
        return getattr(law, "frozen", law)

    def schedule(self, key: str, queue: QueueKey | CellKey) -> Schedule | None:
        """Give the schedule of one of a queue's values.

        Parameters
        ----------
        key : {"arrival", "negative_arrival", "servers"}
            The keyword.
        queue : str, int or tuple
            The name of the queue, or its position. With classes it may be a pair `(queue, class)`.

        Returns
        -------
        Schedule or None
            The schedule, or None if the value does not change.
        """
        scheduled = [name for name, field in FIELDS.items() if isinstance(field, Scheduled)]
        if key not in scheduled:
            raise ModelError(f"{key!r} has no schedule. {suggest(key, scheduled)}")
        return self.compiled.schedules.get(key, {}).get(self._place(key, queue))

    def _place(self, key: str, queue: QueueKey | CellKey) -> int:
        places, field = self.compiled.names, FIELDS[key]
        if isinstance(places, Places) and field.scope == "class" and field.without_class != "any":
            return len(self) + places.cells.index(queue, f"{key}: ")
        return places.index(queue)

    @property
    def p_exit(self) -> np.ndarray:
        """The probability that a served customer leaves the network."""
        places = self.compiled.names
        return places.by_class(self.compiled.p_exit) if isinstance(places, Places) else self.compiled.p_exit

    @property
    def w_plus(self) -> Matrix:
        """The excitatory weights: service[i] * p_plus[i, j]."""
        return self._weights("p_plus")

    @property
    def w_minus(self) -> Matrix:
        """The inhibitory weights: service[i] * p_minus[i, j]."""
        return self._weights("p_minus")

    def _weights(self, key: str) -> Matrix:
        if self.classes:
            raise ModelError(f"A network with classes has no matrix of weights. Read {key} and service.")
        return self.compiled.links[key].times(self.service).matrix()

    def __len__(self) -> int:
        return self.compiled.queues.size

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Network):
            return NotImplemented
        ours, theirs = self.compiled.arguments(as_typed=False), other.compiled.arguments(as_typed=False)
        if ours.keys() != theirs.keys() or self.names != other.names or self.classes != other.classes:
            return False
        return all(_equal(value, theirs[key]) for key, value in ours.items())

    def __hash__(self) -> int:
        return hash(self.names)

    def __setattr__(self, key: str, value: object) -> None:
        raise AttributeError(f"A Network cannot be changed. Make a new one with replace({key}=...).")

    def __delattr__(self, key: str) -> None:
        self.__setattr__(key, None)

    def __reduce__(self) -> tuple[object, ...]:
        if self.classes:
            by_pair = by_class.arguments_of(self.compiled, self.names)
            return _rebuild, ({"names": self.names, "classes": self.classes, **by_pair},)
        arguments: dict[str, object] = {"names": self.compiled.names.given}
        for key, value in self.compiled.arguments().items():
            if not isinstance(value, Links):
                arguments[key] = value
            elif len(value.value):
                arguments[key] = value.matrix()
        return _rebuild, (arguments,)

    def title(self) -> str:
        links = sum(len(links.value) for links in self.compiled.links.values())
        classes = f", {plural(len(self.classes), 'class', 'classes')}" if self.classes else ""
        return f"Network: {plural(len(self), 'queue')}{classes}, {plural(links, 'link')}"

    def columns(self) -> Columns:
        model = self.compiled
        arguments = model.arguments(as_typed=False)
        columns = {key: value.row_sums() if isinstance(value, Links) else value for key, value in arguments.items()}
        if not isinstance(model.names, Places):
            return {"queue": self.names, **columns, "p_exit": model.p_exit}
        return by_class.columns_by_cell({**columns, "p_exit": model.p_exit}, model.names)

    def shown_columns(self) -> Columns:
        model = self.compiled
        first = len(self) if self.classes else 0
        routes = {key: RouteColumn(links, model.names, first) for key, links in model.links.items()}
        return {**self.columns(), **routes}

    @property
    def notes(self) -> list[str]:
        return list(self.compiled.remarks)


def _attribute(key: str) -> property:
    """A keyword as it reads back."""

    def read(net: Network) -> Given:
        model = net.compiled
        if isinstance(model.names, Places):
            return by_class.reads_back(FIELDS[key], model)
        if isinstance(FIELDS[key], Routing):
            return Links.parse(key, model.links.get(key), model.names).matrix()
        return FIELDS[key].reads_back(model)

    return property(read, doc=FIELDS[key].meaning)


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


def _changed(key: str, argument: Given, change: Given, places: Names) -> ByQueue:
    if isinstance(places, Places):
        return by_class.changed(FIELDS[key], argument, change, places)
    return ByQueue(document.entries(argument) | by_position(key, change, places))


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
        lists = (value for key, value in arguments.items() if value is not None and key != "priority")
        first = next(filter(is_list, lists), [None])
        queues = Names(first.shape[0] if hasattr(first, "shape") else len(first))
        for key, value in arguments.items():
            if value is not None and is_dict(value) and _names_other_queues(key, value, queues):
                raise ModelError(f"{key} gives queues by name. List all the queues in names=[...] too.")
    if not 0 < queues.size <= MOST_QUEUES:
        raise ModelError(f"The network has {queues.size:,} queues. Give it from 1 to {MOST_QUEUES:,}.")
    return queues


def _with_classes(queues: Names, classes: Iterable[str]) -> Places:
    places = Places.of(queues, classes)
    if places.cells.size > MOST_CELLS:
        raise ModelError(f"Queues times classes is {places.cells.size:,}. Give at most {MOST_CELLS:,}.")
    return places


def _names_other_queues(key: str, value: Mapping[object, object], queues: Names) -> bool:
    if key in FIELDS and not FIELDS[key].goes_by_queue(value):
        return False
    named = (name[0] if isinstance(name, tuple) and name else name for name in value)
    return any(isinstance(name, str) and name not in queues for name in named)
