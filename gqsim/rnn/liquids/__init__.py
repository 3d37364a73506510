"""The liquid state machine: its network (`liquid`), its runs on the engine (`running`), and what it learns."""

from gqsim.rnn.liquids.lsm import LSM

__all__ = ["LSM"]
