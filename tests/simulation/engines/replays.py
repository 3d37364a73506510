"""Random models in which nothing is left to chance, and one replication's whole output."""

import numpy as np
from support import PRIORITIES

import gqsim as gq
from gqsim.simulation.checks import parse_request
from gqsim.simulation.engines.choice import choose_engine
from gqsim.simulation.engines.deadlock import DeadlockError
from gqsim.simulation.engines.replication import Replication
from gqsim.simulation.timetable import Slicing


def replication(net, engine, seed=0, initial=None, **wanted):
    request = parse_request(net, initial, **wanted)
    choice = choose_engine(engine, request, None)
    return Replication(choice, request, np.random.SeedSequence(seed), lambda time, events: None)


def fixed_mix(rng, n, classes, *, sharing=True):
    """Whole-number traces, so that ties abound; routes that are certain; and rules that draw nothing."""
    names, kinds = [f"q{i}" for i in range(n)], [f"c{k}" for k in range(classes)]
    cells = [(queue, kind) for queue in names for kind in kinds] or names

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def each(*choices, among=names):
        return {key: one_of(*choices) for key in among}

    def traces(mean, share, among=cells, least=0):
        chosen = [key for key in among if rng.random() < share]
        return {key: gq.Trace([*rng.integers(least, 2 * mean + 1, 10), mean], repeat=True) for key in chosen}

    def routes(keys, *, onward=False):
        """Each cell has one link, of one of these keywords, or none."""
        found = {key: {} for key in keys}
        for cell in cells:
            later = names[names.index(cell[0] if kinds else cell) + 1 :] if onward else names
            if later and (key := one_of(*keys, None)):
                queue = one_of(*later)
                found[key][cell] = {one_of(queue, *((queue, kind) for kind in kinds)): 1}
        return found

    def shifts():
        times = np.append(0, np.cumsum(rng.integers(1, 8, 4)))
        return gq.Schedule(times[:-1], [*rng.integers(0, 4, 3), one_of(1, 2)], one_of(times[-1], times[-1], None))

    servers = {queue: one_of(1, 1, 2, 3, np.inf, shifts(), shifts()) for queue in names}
    discipline = each(
        "fcfs", "lcfs", "lcfs_preemptive", "ps" if sharing else "fcfs", *(PRIORITIES * 2 if kinds else ())
    )
    lone = [queue for queue in names if servers[queue] == 1 and discipline[queue] != "ps"]
    victim = each("newest", "oldest") | each("newest", "in_service", among=lone)
    model = {"servers": servers, "discipline": discipline, "victim": victim, "capacity": each(2, 3, 5, np.inf)}
    model |= {"arrival": traces(3 * max(classes, 1), 0.7), "service": traces(3, 1, least=one_of(0, 1))}
    for cell in cells:  # a tie between two ticks, which only sharing can bring about, may be broken by rounding
        if discipline[cell[0] if kinds else cell] == "ps":
            model["service"][cell] = gq.Trace(rng.uniform(0.5, 5, 1000))
    model |= {"negative_arrival": traces(10, 0.4, dict.fromkeys([*names, *cells])), "batch": each(1, 1, 2, "all")}
    model["protect_service"] = {queue: victim[queue] != "in_service" and rng.random() < 0.2 for queue in names}
    model |= routes(["p_plus", "p_plus", "p_minus"]) | routes(["trigger_plus", "trigger_minus"])
    model |= routes(["p_overflow"], onward=True) | {"arrival_batch": each(1, 1, 3, among=cells)}
    model["population"] = {cell: one_of(0, 1) if kinds else one_of(0, 2) for cell in cells if cell[1] != "c2"}
    if kinds:
        model |= {"classes": kinds, "priority": {queue: rng.permutation(kinds).tolist() for queue in names}}
    optional = [
        {"patience": traces(3, 0.7), "abandon_in_service": each(False, False, True)} | routes(["p_abandon"]),
        {"when_full": each("block", "block", "lose")},
        {"failure": traces(8, 0.6, names), "repair": traces(2, 1, names), "signal_breaks": each(False, False, True)},
    ]
    for keywords in optional:
        model |= keywords if rng.random() < 0.6 else {}
    return gq.Network(names=names, **model)


def output_of(net, engine, horizon):
    """By name, in an order that does not depend on which of two places was told first of one event."""
    run = replication(net, engine, trace=True, records=True, sojourn=True, flows=True, histogram=4)
    try:
        rows = run.slices(Slicing.even(0, horizon, 3))
    except DeadlockError as error:
        return {"deadlock": np.array([error.time, *map(net.index, error.queues)])}
    ending = run.ending()
    steps, visits = ending.logs["trace"], ending.logs["records"]
    steps = steps[np.argsort(steps["queue"], kind="stable")]
    steps["source"] = np.append(net.compiled.queue_of, -1)[steps["source"]]
    visits = visits[np.lexsort([visits[key].round(6) for key in ("fate", "end", "queue", "arrival", "customer")])]
    found = {f"trace {key}": steps[key] for key in steps.dtype.names}
    found |= {f"records {key}": visits[key] for key in visits.dtype.names}
    found |= {key: getattr(ending, key) for key in ("state", "arrivals", "exits", "kills", "losses", "abandons")}
    for name in run.request.shapes:
        parts = np.array([run.request.part(name, row) for row in rows])
        found[name] = parts[..., :3] if name in ("sojourns", "waits") else parts  # rounding may move a time's bin
    found["unserved_waits"] = found["unserved_waits"].sum(-1)
    return found
