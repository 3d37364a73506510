"""Linear systems with the sparsity of a network's links."""

from __future__ import annotations

from typing import Any

import numpy as np

LARGEST_DENSE = 600


class LinearSolver:
    """Solves (diag(diagonal) - C) x = b, where C has an entry at (row[k], column[k]) for each link k.

    Small systems are solved densely. In a large one a complete LU would fill in if the graph is well
    mixed, which is just where a Krylov method is quick. Chains, rings and grids are the other way round,
    so an incomplete LU is brought in once the plain method has stalled.
    """

    def __init__(self, size: int, row: np.ndarray, column: np.ndarray) -> None:
        self.size, self.row, self.column = size, row, column
        self._needs_preconditioner = False

    def solve(self, diagonal: np.ndarray, coupling: np.ndarray, b: np.ndarray) -> np.ndarray | None:
        """The solution, or None if the matrix is singular."""
        n = self.size
        try:
            with np.errstate(all="ignore"):
                if n <= LARGEST_DENSE or n * n <= 10 * len(coupling):
                    cells = self.row.astype(np.int64) * n + self.column
                    x = np.linalg.solve(np.diag(diagonal) - np.bincount(cells, coupling, n * n).reshape(n, n), b)
                else:
                    from scipy import sparse

                    links = sparse.csr_array((coupling, (self.row, self.column)), (n, n))
                    x = self._iterate(sparse.diags_array(diagonal) - links, b)
        except (np.linalg.LinAlgError, RuntimeError):
            return None
        return x if np.isfinite(x).all() else None

    def _iterate(self, matrix: Any, b: np.ndarray) -> np.ndarray:
        from scipy.sparse.linalg import LinearOperator, gmres, spilu

        scale = np.abs(b).max() or 1.0
        if not self._needs_preconditioner:
            x, stalled = gmres(matrix, b / scale, rtol=1e-10, restart=50, maxiter=2)
            if not stalled:
                return x * scale
            self._needs_preconditioner = True
        factors = spilu(matrix.tocsc(), drop_tol=1e-8, fill_factor=20)
        inverse = LinearOperator(matrix.shape, factors.solve, dtype=float)
        return gmres(matrix, b / scale, rtol=1e-10, restart=50, maxiter=2, M=inverse)[0] * scale
