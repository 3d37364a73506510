"""A trained model as a G-network: its export, its answers by simulation, and the check of both."""
