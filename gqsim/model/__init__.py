"""The model: what a G-network is, how it is checked, and how it is stored."""

from gqsim.model.builders import EXAMPLES, example, example_text, tandem
from gqsim.model.network import Network

__all__ = ["EXAMPLES", "Network", "example", "example_text", "tandem"]
