"""What the product form needs beyond the rest of the solver, where queues are shared by classes of customer."""
