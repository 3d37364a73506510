"""Reservoirs: fixed random networks of which only a readout is learnt."""
