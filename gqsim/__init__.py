"""Simulate, solve and train G-networks: queueing networks with positive and negative customers."""

import pkgutil

# Python started in a checkout finds this folder first, and the compiled engine is in the installed copy.
__path__ = pkgutil.extend_path(__path__, __name__)

from gqsim._freshness import check_engine

check_engine()

from gqsim.errors import ModelError, NoProductFormError
from gqsim.estimate import Estimate
from gqsim.model import Network, example, tandem
from gqsim.simulation import Run, simulate
from gqsim.solver import Solution, solve
from gqsim.validation import Comparison, compare, validate

__version__ = "0.1.0"

__all__ = [
    "Comparison",
    "Estimate",
    "ModelError",
    "Network",
    "NoProductFormError",
    "Run",
    "Solution",
    "compare",
    "example",
    "simulate",
    "solve",
    "tandem",
    "validate",
]
