"""Reservoirs: fixed random networks of which only a readout is learnt."""

from gqsim.rnn.reservoirs.frames import continued

__all__ = [
    "continued",
]
