"""Damped Newton steps to the maximum likelihood of a normal mixture on weighted points.

The parameters are (ln weight, mean, ln width) for each component in turn. The weights are left
free and their sum is subtracted from the mean log-likelihood, which makes them sum to 1 at the
maximum without a constraint.

`theta` holds these parameters, and `mass` the weight of each point `y`. `z` and `posterior` hold
the standard score and the probability of component `k` at point `i`. `p` and `q` index `theta`.
"""

from math import exp, log, sqrt

import numpy as np

from lymphofit.arrays import Floats, compile_kernel

_MIN_LOG_WEIGHT = -25.0  # at which a component is effectively removed


@compile_kernel
def _compute_objective(
    y: Floats, mass: Floats, theta: Floats, z: Floats, posterior: Floats
) -> float:
    """Return the objective, and fill in `z` and `posterior`."""
    size, point_count = z.shape
    objective = 0.0
    for k in range(size):
        objective -= exp(theta[3 * k])
        precision = exp(-theta[3 * k + 2])
        for i in range(point_count):
            z[k, i] = (y[i] - theta[3 * k + 1]) * precision
            posterior[k, i] = theta[3 * k] - theta[3 * k + 2] - z[k, i] ** 2 / 2
    for i in range(point_count):
        largest, total = posterior[0, i], 0.0
        for k in range(1, size):
            largest = max(largest, posterior[k, i])
        for k in range(size):
            log_ratio = posterior[k, i] - largest
            posterior[k, i] = 1.0 if log_ratio == 0 else exp(log_ratio) if log_ratio > -36 else 0.0
            total += posterior[k, i]
        for k in range(size):
            posterior[k, i] /= total
        objective += mass[i] * (largest + log(total))
    return objective


@compile_kernel
def _compute_derivatives(
    mass: Floats, z: Floats, posterior: Floats, theta: Floats, gradient: Floats, curvature: Floats
) -> None:
    """Fill in `gradient`, and the lower triangle of minus the Hessian, with means in widths."""
    size, point_count = z.shape
    scores = np.empty((3 * size, point_count))
    for k in range(size):
        for i in range(point_count):
            scores[3 * k, i] = posterior[k, i]
            scores[3 * k + 1, i] = posterior[k, i] * z[k, i]
            scores[3 * k + 2, i] = posterior[k, i] * (z[k, i] ** 2 - 1)
    for p in range(3 * size):
        for q in range(p + 1):
            total = 0.0
            for i in range(point_count):
                total += mass[i] * scores[p, i] * scores[q, i]
            curvature[p, q] = total
    for k in range(size):
        m0 = m1 = m2 = m3 = m4 = 0.0  # the component's moments of z
        for i in range(point_count):
            weight, square = mass[i] * posterior[k, i], z[k, i] ** 2
            m0 += weight
            m1 += weight * z[k, i]
            m2 += weight * square
            m3 += weight * square * z[k, i]
            m4 += weight * square * square
        a, m, s = 3 * k, 3 * k + 1, 3 * k + 2
        gradient[a], gradient[m], gradient[s] = m0 - exp(theta[a]), m1, m2 - m0
        curvature[a, a] -= gradient[a]
        curvature[m, a] -= m1
        curvature[s, a] -= m2 - m0
        curvature[m, m] -= m2 - m0
        curvature[s, m] -= m3 - 3 * m1
        curvature[s, s] -= m4 - 4 * m2 + m0


@compile_kernel
def _solve_cholesky(matrix: Floats, ridge: Floats, rhs: Floats, step: Floats) -> bool:
    """Solve (matrix + diag(ridge)) step = rhs. Return False if that matrix is indefinite."""
    size = len(rhs)
    factor = np.empty((size, size))
    for p in range(size):
        step[p] = rhs[p]
        for q in range(p + 1):
            remainder = matrix[p, q] + (ridge[p] if p == q else 0.0)
            for r in range(q):
                remainder -= factor[p, r] * factor[q, r]
            if q < p:
                factor[p, q] = remainder / factor[q, q]
                step[p] -= factor[p, q] * step[q]
            elif remainder > 0:
                factor[p, p] = sqrt(remainder)
            else:
                return False
        step[p] /= factor[p, p]
    for p in range(size - 1, -1, -1):
        for q in range(p + 1, size):
            step[p] -= factor[q, p] * step[q]
        step[p] /= factor[p, p]
    return True


@compile_kernel
def maximise_likelihood(
    y: Floats, mass: Floats, theta: Floats, min_width: float, damping: float, tolerance: float
) -> float:
    """Improve `theta` in place until the predicted gain is below `tolerance`; return the objective.

    `mass` sums to 1. A `damping` of 1 begins with steps about as short as those of EM.
    """
    count, min_log_width = len(theta), log(min_width)
    z, posterior = np.empty((count // 3, len(y))), np.empty((count // 3, len(y)))
    gradient, curvature = np.empty(count), np.empty((count, count))
    ridge, step, trial = np.empty(count), np.empty(count), np.empty(count)
    best, is_accepted = _compute_objective(y, mass, theta, z, posterior), True
    for _ in range(400):
        if is_accepted:
            _compute_derivatives(mass, z, posterior, theta, gradient, curvature)
        for p in range(count):
            is_at_bound = p % 3 == 2 and theta[p] <= min_log_width and gradient[p] < 0
            ridge[p] = 1e30 if is_at_bound else damping * exp(theta[p - p % 3]) + 1e-14
        is_accepted = False
        if _solve_cholesky(curvature, ridge, gradient, step):
            predicted_gain = 0.0
            for p in range(count):
                predicted_gain += gradient[p] * step[p]
                step[p] = min(max(step[p], -1.5), 1.5)
            for a in range(0, count, 3):
                trial[a] = max(theta[a] + step[a], _MIN_LOG_WEIGHT)
                trial[a + 1] = theta[a + 1] + step[a + 1] * exp(theta[a + 2])
                trial[a + 2] = max(theta[a + 2] + step[a + 2], min_log_width)
            if predicted_gain * (1 + 100 * min(damping, 1.0)) < tolerance:
                break
            objective = _compute_objective(y, mass, trial, z, posterior)
            is_accepted = objective > best
            if is_accepted:
                best = objective
                for p in range(count):
                    theta[p] = trial[p]
        damping = damping / 5 if is_accepted else max(damping * 4, 1e-5)
    return best
