"""Linear systems with the sparsity of a network's links."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import sparray
    from scipy.sparse.linalg import LinearOperator

LARGEST_DENSE = 600


class LinearSolver:
    """Solves (diag(diagonal) - C) x = b, where C has an entry at (row[k], column[k]) for each link k.

    Small systems are solved densely. In a large one an LU would fill in if the graph is well mixed, which is
    just where a Krylov method is quick. Chains, rings and grids are the other way round. So once the plain
    method stalls it is preconditioned by the LU of as many of the strongest links as will not fill in.
    """

    def __init__(self, size: int, row: np.ndarray, column: np.ndarray) -> None:
        self.size, self.row, self.column = size, row, column
        self._preconditioner: LinearOperator | None = None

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

    def _iterate(self, matrix: sparray, b: np.ndarray) -> np.ndarray:
        from scipy.sparse.linalg import LinearOperator, bicgstab, gmres, splu

        scale, before = np.abs(b).max() or 1.0, self._preconditioner
        x, stalled = bicgstab(matrix, b / scale, rtol=1e-8, maxiter=12 if before else 60, M=before)
        if stalled:
            factors = splu(_strong_part(matrix).tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01)
            self._preconditioner = LinearOperator(matrix.shape, factors.solve, dtype=float)
            x, _ = gmres(matrix, b / scale, rtol=1e-8, restart=30, maxiter=2, M=self._preconditioner)
        return x * scale


def _strong_part(matrix: sparray) -> sparray:
    """The diagonal and the larger entries; failing that, each row's largest, whose graph never fills in."""
    from scipy import sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    n, diagonal = matrix.shape[0], sparse.diags_array(matrix.diagonal() * (1 + 1e-13))
    links = (matrix - sparse.diags_array(matrix.diagonal())).tocoo()
    size, largest = np.abs(links.data), np.zeros(n)
    np.maximum.at(largest, links.row, size)
    for share in (1e-6, 0.05):
        kept = size > share * largest[links.row]
        strong = sparse.csr_array((links.data[kept], (links.row[kept], links.col[kept])), matrix.shape)
        place = np.argsort(reverse_cuthill_mckee(strong))
        if np.abs(place[links.row[kept]] - place[links.col[kept]]).sum() <= 3 * n**1.5 + 1e6:
            return diagonal + strong
    best = np.flatnonzero(size == largest[links.row])
    best = best[np.unique(links.row[best], return_index=True)[1]]
    return diagonal + sparse.csr_array((links.data[best], (links.row[best], links.col[best])), matrix.shape)
