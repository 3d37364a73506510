"""A network's options, as the plain data that the compiled dynamics take."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from gqsim import _engine
from gqsim.model.batches import batch_table
from gqsim.model.compiled import Compiled
from gqsim.model.operations import can_leave_unserved, has_operations, kernel_operations


def kernel_rules(model: Compiled, refill: np.ndarray, **in_place: np.ndarray) -> _engine.Rules:
    """`refill` is each queue's ratio for resets. Options that are given by keyword stand in for the model's."""
    options = {**model.options, **in_place}

    def codes(key: str, choices: tuple[object, ...]) -> np.ndarray:
        """The position of each queue's option among `choices`, whose first is the default."""
        found = np.zeros(len(model), np.uint8)
        if key in options:
            for code, choice in enumerate(choices):
                found[options[key] == choice] = code
        return found

    per_server = codes("signal_hit", ("always", "per_server"))
    if not model.classes and not has_operations(model):
        per_server[model.servers == 1] = False  # a lone server is busy whenever there is anyone to take
    return _engine.Rules(
        servers=model.servers,
        capacity=in_place.get("capacity", model.capacity),
        refill=refill[model.queue_of],
        per_server=per_server,
        protected=codes("protect_service", (False, True)),
        discipline=codes("discipline", _engine.DISCIPLINES),
        victim=codes("victim", _engine.VICTIMS),
        batches=batch_table(model.batch),
        arrival_batches=batch_table(model.arrival_batch) if "arrival_batch" in options else None,
        classes=len(model.classes),
    )


def customer_kernel(
    model: Compiled, laws: Mapping[str, np.ndarray], arguments: tuple[object, ...], most_present: int
) -> _engine.CustomerKernel:
    """The leanest that will do. `arguments` are an `EventKernel`'s, and `laws` is as for `kernel_operations`."""
    arguments = (*arguments, laws["service"], most_present)
    if has_operations(model):
        operations = kernel_operations(model, laws)
        return _engine.OperationsKernel(operations, can_leave_unserved(model), model.ranks, *arguments)
    if model.classes:
        return _engine.ClassKernel(model.ranks, *arguments)
    return _engine.CustomerKernel(*arguments)  # type: ignore[arg-type]
