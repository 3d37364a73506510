"""A trained model as a G-network: its export, its answers by simulation, and the check of both."""

from gqsim.rnn.spiking.circuit import Circuit
from gqsim.rnn.spiking.export import CEILING, Block, assemble

__all__ = ["CEILING", "Block", "Circuit", "assemble"]
