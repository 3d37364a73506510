"""One model, written for gqsim and for each of its peers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import gqsim as gq

Job = Callable[[float, int], np.ndarray]
"""Takes a horizon and a seed, and returns the value of each measure."""


class SharedModel(NamedTuple):
    net: gq.Network
    measures: tuple[str, ...]
    read: Callable[[gq.Run], np.ndarray]
    """The measures, from gqsim's run."""
    peers: dict[str, Job]
