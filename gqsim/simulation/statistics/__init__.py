"""From the sums of a run to estimates, and to how far those can be trusted."""
