"""How layers of random neurons are trained."""
