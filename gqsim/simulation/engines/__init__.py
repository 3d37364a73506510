"""What runs the dynamics: the choice of a kernel, its inputs, and the SimPy twin."""
