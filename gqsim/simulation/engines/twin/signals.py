"""What a signal does. One that is aimed at a class goes to that class's cell, and any other to the queue."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gqsim.model import CUSTOMER, SIGNAL, TRIGGER
from gqsim.simulation.engines.twin.customer import Visit
from gqsim.simulation.engines.twin.station import Station

if TYPE_CHECKING:
    from gqsim.simulation.engines.twin.world import World


def send_signal(world: World, target: int, source: int) -> None:
    """One signal, and the chain of them that it sets off."""
    model, books = world.model, world.books
    while True:
        queue = world.queue_at[target]
        if not _hits(queue, target):
            books.see(queue, target, "miss", source)
            return
        first = _next_victim(queue, target)
        kind, onward = world.route(first.place, TRIGGER)
        is_moved = kind == CUSTOMER and onward != world.outside
        _take(queue, first, "moved" if is_moved else "killed", source)
        if onward == world.outside:
            _take_the_rest_of_a_batch(queue, target, source)
        books.see_at(queue, queue.index, "move" if is_moved else "kill", source)
        if model.signal_breaks[target]:
            queue.set_down(True)
        world.fill_up(queue)
        if is_moved:
            world.join(first.customer, onward, first.place)
        if kind != SIGNAL:
            return
        target, source = onward, first.place


def _exposed(queue: Station, target: int) -> list[Visit]:
    """Those whom the signal can take."""
    return queue.among(queue.waiting if queue.world.model.protect_service[target] else queue.present, target)


def _hits(queue: Station, target: int) -> bool:
    model = queue.world.model
    if queue.is_down or (model.signal_hit[target] == "per_server" and queue.env.rng.random() >= queue.load(target)):
        return False
    return bool(queue.among(queue.serving, target) if model.victim[target] == "in_service" else _exposed(queue, target))


def _next_victim(queue: Station, target: int) -> Visit:
    rule, exposed = queue.world.model.victim[target], _exposed(queue, target)
    if rule == "newest":
        return exposed[-1]
    if rule == "oldest":
        return exposed[0]
    if rule == "random":
        return queue.env.pick(exposed)
    if not queue.serving:  # a batch has taken all in service, and goes on with whoever is next
        queue.start(queue.next_to_serve())
    return queue.env.pick(queue.among(queue.serving, target))


def _take_the_rest_of_a_batch(queue: Station, target: int, source: int) -> None:
    model = queue.world.model
    only_in_service = model.victim[target] == "in_service" and target != queue.index
    exposed = list(queue.among(queue.serving, target) if only_in_service else _exposed(queue, target))
    count = queue.env.size_of(model.batch[target]) - 1
    if count >= len(exposed):
        for visit in reversed(exposed):
            _take(queue, visit, "killed", source)
    else:
        for _ in range(int(count)):
            _take(queue, _next_victim(queue, target), "killed", source)


def _take(queue: Station, visit: Visit, fate: str, source: int) -> None:
    queue.remove(visit, fate)
    queue.books.count(queue, visit.place, "kills")
    if visit.place != queue.index:
        queue.books.see_at(queue, visit.place, "move" if fate == "moved" else "kill", source)
    if fate == "killed":
        queue.books.note_departure(visit.customer, fate)
