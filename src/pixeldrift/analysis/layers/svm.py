"""The linear support vector machine that every decoder uses.

It is the model of scikit-learn's LinearSVC: one class against the rest, a squared hinge loss, C = 1, and an
offset that is penalised like a weight. Activations are badly conditioned, and that solver crawls on them. But
the loss is a least-squares problem on whichever trials lie inside the margin, so Newton's method ends at the
exact minimum after a few changes of that set (Keerthi and DeCoste, 2005).
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from pixeldrift.analysis.layers.activity import Activity, Codes

_RIDGE = 0.5  # 1 / (2 C)
_MOST_STEPS = 200

Vector = NDArray[np.float64]


def fit_svm(values: Activity, codes: Codes) -> tuple[Activity, Vector]:
    """Weights (classes, units) and offsets. Two classes give one row, which is positive for the second."""
    inputs = np.column_stack([values, np.ones(len(values))])
    classes = np.arange(codes.max() + 1) if codes.max() > 1 else np.ones(1)
    signs = np.where(np.equal.outer(classes, codes), 1.0, -1.0)
    # With many units, most steps have fewer trials inside the margin than units, and are solved over trials.
    kernel = inputs @ inputs.T if len(inputs) < 4 * inputs.shape[1] else None
    starts = _least_squares(inputs, kernel, np.ones(len(inputs), dtype=bool), signs.T).T
    weights = np.array([_minimise(inputs, kernel, *pair) for pair in zip(signs, starts, strict=True)])
    return weights[:, :-1], weights[:, -1]


def _least_squares(inputs: Activity, kernel: Activity | None, inside: NDArray[np.bool_], signs: Vector) -> Vector:
    """Ridge regression of the signs on the trials `inside`."""
    own = inputs[inside]
    over_trials = len(own) < own.shape[1]
    matrix = own.T @ own if not over_trials else own @ own.T if kernel is None else kernel[inside][:, inside]
    matrix[np.diag_indices_from(matrix)] += _RIDGE
    factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    solved = cho_solve(factor, signs[inside] if over_trials else own.T @ signs[inside], check_finite=False)
    return np.asarray(own.T @ solved if over_trials else solved)


def _minimise(inputs: Activity, kernel: Activity | None, signs: Vector, weights: Vector) -> Vector:
    slack = 1 - signs * (inputs @ weights)
    for _ in range(_MOST_STEPS):
        inside = slack > 0
        step = (_least_squares(inputs, kernel, inside, signs) if inside.any() else 0) - weights
        change = signs * (inputs @ step)
        if np.array_equal(slack > change, inside) or step @ step <= 1e-20 * (weights @ weights):
            return weights + step
        length = _line_search(slack, change, float(weights @ step), float(step @ step))
        weights, slack = weights + length * step, slack - length * change
    return weights


def _line_search(slack: Vector, change: Vector, along: float, square: float) -> float:
    """The length that minimises the loss along a step, on which it is piecewise quadratic."""
    length = 1.0
    for _ in range(20):
        inside = change * (slack > length * change)
        length, last = float((inside @ slack - _RIDGE * along) / (inside @ change + _RIDGE * square)), length
        if length == last:
            break
    return length
