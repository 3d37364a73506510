"""The model: what a G-network is, how it is checked, and how it is stored."""

from gqsim.model.builders import EXAMPLES, example, example_text, tandem
from gqsim.model.compiled import Compiled
from gqsim.model.laws import Deterministic, Trace
from gqsim.model.network import Network

__all__ = ["EXAMPLES", "Compiled", "Deterministic", "Network", "Trace", "example", "example_text", "tandem"]
