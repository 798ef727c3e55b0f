"""A linear learner on the frozen encoder's vectors, solved to convergence. By itself, it is a check on the baseline.

Three-fold cross-validation chooses the penalty. Soft targets get a ridge regression in closed form, whose scores a
logistic regression turns into probabilities.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field
from scipy.special import expit, log_softmax
from threadpoolctl import threadpool_limits

from bench import Arrays, Document, Head, Learner, MethodSettings, Needs, Run

from .least_squares import Matrix, ridge

PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
"""The penalties to try, in the units of the setting `l2_penalty`."""
_FOLDS = 3


def _cost(logits: Matrix, targets: Matrix, exclusive: bool) -> tuple[float, Matrix]:
    """The summed cross-entropy, of a softmax or of a sigmoid for each column, and its gradient."""
    if exclusive:
        logs = log_softmax(logits, axis=1)
        return -(logs * targets).sum(dtype=np.float64), np.exp(logs) - targets
    return (np.logaddexp(0, logits) - logits * targets).sum(dtype=np.float64), expit(logits) - targets


def solve(inputs: Matrix, targets: Matrix, exclusive: bool, penalty: float, start: Matrix) -> Matrix:
    """The weights that minimise the cost + penalty × ‖weights‖² / 2. The last input is the constant, all but free."""
    from scipy.optimize import minimize

    penalties = np.append(np.full(inputs.shape[1] - 1, penalty), 1e-3)[:, None]
    # The inputs are uncorrelated, so in these units the curvature is near 1 in every direction.
    unit = (penalties + 0.1 * np.einsum("ij,ij->j", inputs, inputs)[:, None]) ** -0.5

    def objective(flat: Matrix) -> tuple[float, Matrix]:
        weights = flat.reshape(start.shape) * unit
        total, slope = _cost(inputs @ weights.astype(inputs.dtype), targets, exclusive)
        return total + (penalties * weights**2).sum() / 2, ((inputs.T @ slope + penalties * weights) * unit).ravel()

    with threadpool_limits(1, "blas"):  # its many small products lose by threads
        best = minimize(objective, (start / unit).ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    return np.asarray(best.x.reshape(start.shape) * unit)


def _principal_axes(inputs: Matrix) -> Matrix:
    """The principal axes [width, rank]. Turning the inputs onto them changes neither the fit nor the penalty."""
    wide = len(inputs) < inputs.shape[1]
    variances, axes = np.linalg.eigh((inputs @ inputs.T if wide else inputs.T @ inputs).astype(np.float64))
    kept = variances > 1e-7 * max(variances[-1], 1e-6)
    principal: Matrix = inputs.T @ (axes[:, kept] / np.sqrt(variances[kept])) if wide else axes[:, kept]
    return principal.astype(np.float32)


def logistic(
    standardised: Matrix, targets: Matrix, folds: Matrix, exclusive: bool, fixed: float = 0.0
) -> tuple[Matrix, Matrix, float]:
    """The weights, the bias, and the penalty: the `fixed` one, or else that with the least cross-validated cost."""
    axes = _principal_axes(standardised)
    inputs = np.column_stack([standardised @ axes, np.ones(len(targets), np.float32)])
    held = [folds == fold for fold in np.unique(folds) if (folds != fold).any() and not fixed]
    solutions: list[Matrix] = [np.zeros((inputs.shape[1], targets.shape[1]))] * len(held)
    least, chosen, start = np.inf, fixed or 0.3, np.zeros((inputs.shape[1], targets.shape[1]))
    for penalty in PENALTIES if held else ():
        pairs = list(zip(held, solutions, strict=True))
        solutions = [solve(inputs[~out], targets[~out], exclusive, penalty, last) for out, last in pairs]
        cost = sum(
            _cost(inputs[out] @ one, targets[out], exclusive)[0] for out, one in zip(held, solutions, strict=True)
        )
        if cost > least:
            break
        least, chosen, start = cost, penalty, np.mean(solutions, 0)
    solution = solve(inputs, targets, exclusive, chosen, start)
    return axes @ solution[:-1], solution[-1], chosen


def closed_form(
    inputs: Matrix, targets: Matrix, weights: Matrix, exclusive: bool, penalty: float
) -> tuple[Matrix, Matrix]:
    """Weights and bias for many soft targets: a ridge regression, and a logistic one on its few scores."""
    first, _ = ridge(inputs, targets, weights, penalty)
    rows = np.flatnonzero(weights)
    scores = np.column_stack([(inputs @ first)[rows], np.ones(len(rows), np.float32)])
    second = solve(scores, targets[rows], exclusive, 1.0, np.zeros((scores.shape[1], targets.shape[1])))
    return first @ second[:-1], second[-1]


class Linear(Learner):
    """Learner: logistic regression on the baseline's features, or ridge regression where targets are soft."""

    name = "linear"
    needs = Needs(settings=("text", "encoder"))
    search = {"linear_penalty": (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)}

    class Options(MethodSettings):
        linear_penalty: float = Field(
            0.0, ge=0, description="Its L2 penalty. 0 chooses by cross-validation or, on soft targets, is 1."
        )

    def fit_head(self, run: Run, head: Head, documents: Sequence[Document]) -> Arrays:
        documents, fixed = list(filter(head.supervised, documents)), self.options.linear_penalty
        features, targets = run.features(head, documents), head.targets(documents)
        weights, bias = np.zeros((features.values.shape[1], len(head.outputs))), np.full(len(head.outputs), -20.0)
        folds = np.repeat(run.folds(documents, _FOLDS), head.sizes(documents))
        for rows, columns in (block for block in targets.blocks() if block[0].any()):
            values = targets.values[:, columns]
            if targets.soft or (targets.weights != 1).any():
                counted = targets.weights * rows
                weights[:, columns], bias[columns] = closed_form(
                    features.values, values, counted, head.exclusive, fixed or 1.0
                )
            else:
                weights[:, columns], bias[columns], penalty = logistic(
                    features.values[rows], values[rows], folds[rows], head.exclusive, fixed
                )
                run.notes.setdefault(f"penalty of the {head.name}", penalty)
        return {head.name: features.on_vectors(weights, bias)}

    def predict_head(self, head: Head, arrays: Arrays, documents: Sequence[Document], vectors: Matrix | None) -> Matrix:
        assert vectors is not None
        # A saved model of format 2 lacks the label's weights where no training document had a label.
        weights = arrays.get(head.name, np.zeros((vectors.shape[1] + 1, len(head.outputs))))
        return head.chances(vectors @ weights[:-1] + weights[-1])
