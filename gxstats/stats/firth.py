"""Firth's logistic regression, whose coefficients are finite even if the classes are separable."""

import numpy as np
from scipy import special

from gxstats.core.types import Bools, Floats

_MAX_ITERATIONS, _MAX_HALVINGS = 100, 40
_STEP_TOLERANCE, _LIKELIHOOD_TOLERANCE = 1e-6, 1e-9
_RANK_TOLERANCE, _MIN_CURVATURE = 1e-9, 1e-9


def compute_whitening(centered: Floats) -> Floats:
    """Return T such that ``centered @ T`` is an orthonormal basis of the columns' span."""
    norms = np.linalg.norm(centered, axis=0)
    norms[norms == 0] = np.inf
    _, singular_values, directions = np.linalg.svd(centered / norms, full_matrices=False)
    is_kept = singular_values > _RANK_TOLERANCE
    return directions[is_kept].T / singular_values[is_kept] / norms[:, None]


def center_columns(columns: Floats) -> Floats:
    """Subtract each column's mean, so that a constant column is exactly zero."""
    shifted = columns - columns[0]
    return shifted - shifted.mean(axis=0)


def fit_firth(is_positive: Bools, columns: Floats, weights: Floats) -> Floats:
    """Return the intercept and the coefficients of ``columns``, for each row of ``weights``.

    It maximizes the log likelihood plus half the log determinant of the information (Firth 1993).
    A constant column gets the coefficient 0, and collinear columns share theirs.
    """
    centered = center_columns(columns)
    transform = compute_whitening(centered) * np.sqrt(len(columns))
    design = np.column_stack([np.ones(len(columns)), centered @ transform])
    signs = np.where(is_positive, 1.0, -1.0)
    # A subset of the rows may not span every direction. Unit information there gives steps of 0.
    spans, directions = np.linalg.eigh((design.T * weights[:, None, :]) @ design)
    null_projection = (directions * (spans < _RANK_TOLERANCE)[:, None, :]) @ directions.mT

    def evaluate_likelihood(parameters: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        log_odds = parameters @ design.T
        probabilities = special.expit(log_odds)
        variances = weights * probabilities * (1 - probabilities)
        information = (design.T * variances[:, None, :]) @ design + null_projection
        likelihood = (weights * special.log_expit(signs * log_odds)).sum(axis=1)
        penalty = np.linalg.slogdet(information)[1] / 2
        return likelihood + penalty, probabilities, variances, information

    parameters = np.zeros((len(weights), design.shape[1]))
    state = evaluate_likelihood(parameters)
    for _ in range(_MAX_ITERATIONS):
        likelihood, probabilities, variances, information = state
        whitened = design @ np.linalg.inv(np.linalg.cholesky(information)).mT
        leverages = variances * (whitened**2).sum(axis=2)
        residuals = weights * (is_positive - probabilities) + leverages * (0.5 - probabilities)
        curvature = information - _compute_penalty_hessian(
            whitened, design, probabilities, variances
        )
        # The objective is not concave everywhere; absolute eigenvalues keep each step uphill.
        eigenvalues, vectors = np.linalg.eigh(curvature)
        rotated = np.vecmat(residuals @ design, vectors) / np.maximum(
            np.abs(eigenvalues), _MIN_CURVATURE
        )
        steps = np.matvec(vectors, rotated)
        if np.abs(steps @ design.T * weights).max() < _STEP_TOLERANCE:
            break
        for _ in range(_MAX_HALVINGS):
            state = evaluate_likelihood(parameters + steps)
            if not (is_worse := state[0] < likelihood - _LIKELIHOOD_TOLERANCE).any():
                break
            steps[is_worse] /= 2
        parameters = parameters + steps
    coefficients = parameters[:, 1:] @ transform.T
    return np.column_stack([parameters[:, 0] - coefficients @ columns.mean(axis=0), coefficients])


def _compute_penalty_hessian(
    whitened: Floats, design: Floats, probabilities: Floats, variances: Floats
) -> Floats:
    """The Hessian of half the log determinant. Without it, convergence takes 100 steps."""
    second = variances * (1 - 6 * probabilities * (1 - probabilities)) * (whitened**2).sum(axis=2)
    first = design.T * (variances * (1 - 2 * probabilities))[:, None, :]
    if design.shape[1] ** 2 < len(design):  # the same product, through the smaller intermediate
        outer = (whitened[..., :, None] * whitened[..., None, :]).reshape(*variances.shape, -1)
        cross_term = (derivatives := first @ outer) @ derivatives.mT
    else:
        cross_term = first @ (whitened @ whitened.mT) ** 2 @ first.mT
    return ((design.T * second[:, None, :]) @ design - cross_term) / 2
