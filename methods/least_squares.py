"""Ridge regression on frozen features, in closed form. Its memory does not grow with the number of units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[Any]
_AT_ONCE = 8192


def moments(inputs: Matrix, targets: Matrix, weights: Matrix) -> tuple[Matrix, Matrix]:
    """XᵀWX and XᵀWY. Those of several sets of rows add up."""
    width = inputs.shape[1]
    gram, cross = np.zeros((width, width), np.float32), np.zeros((width, targets.shape[1]))
    rows = np.flatnonzero(weights)
    for start in range(0, len(rows), _AT_ONCE):
        some = rows[start : start + _AT_ONCE]
        roots = np.sqrt(weights[some, None], dtype=np.float32)
        part = inputs[some]
        part *= roots
        gram += part.T @ part
        cross += part.T @ (targets[some] * roots).astype(np.float32)
    return gram, cross


def solved(gram: Matrix, targets: Matrix, penalty: float) -> Matrix:
    from scipy.linalg import cho_factor, cho_solve

    penalised = gram.astype(np.float64)
    # Sums in single precision can leave a direction with no variance slightly below zero.
    penalised[np.diag_indices(len(gram))] += penalty + 1e-6 * penalised.diagonal().max()
    return np.asarray(cho_solve(cho_factor(penalised.T, overwrite_a=True, check_finite=False), targets), np.float32)


def ridge(inputs: Matrix, targets: Matrix, weights: Matrix, penalty: float) -> tuple[Matrix, Matrix]:
    """The weights [width, K] and the bias [K], for centred inputs. A row of no weight is left out."""
    usual = weights @ targets / weights.sum()
    rows = np.flatnonzero(weights)
    if len(rows) >= inputs.shape[1]:
        return solved(*moments(inputs, targets - usual, weights), penalty), usual
    roots = np.sqrt(weights[rows, None], dtype=np.float32)
    few = inputs[rows] * roots
    return few.T @ solved(few @ few.T, (targets[rows] - usual) * roots, penalty), usual
