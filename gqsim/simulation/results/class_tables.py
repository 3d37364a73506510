"""The rows of a simulated result that has classes."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from gqsim.errors import ModelError
from gqsim.estimate import Estimate
from gqsim.model import Network
from gqsim.tables import Columns, class_rows


def require_classes(net: Network) -> None:
    if not net.classes:
        raise ModelError("This network has no classes, so it has no results by class. Give it classes=[...].")


def rows_by_class(
    net: Network, cells: Mapping[str, Estimate], comes: np.ndarray | None, totals: Mapping[str, Estimate] | None = None
) -> Columns:
    """A row for each cell, or for each class that `comes` to a queue; after that of the queue's `totals` if given."""
    shown = None if comes is None else comes.reshape(len(net), -1)
    labels, places = class_rows(net.names, net.classes, shown, totals=totals is not None)
    if totals is None:
        return labels | {name: each.reshape(-1)[places - len(net)] for name, each in cells.items()}
    return labels | {name: Estimate.joined([totals[name], each])[places] for name, each in cells.items()}
