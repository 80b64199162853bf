"""Elementary and special functions for kernels.

The C library's exp, log and erfc are scalar. These versions have no branches, so the compiler
vectorises them. Relative errors are below 1e-8.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from lymphofit.arrays import Floats, compile_inline

TAIL_SCORE = 5.5  # the normal tail beyond this standard score is negligible
MAX_SCORE = 25.0  # beyond this standard score, the product of two tails would underflow
_LN2 = math.log(2)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = np.array([1 / math.factorial(n) for n in range(12)])
_ATANH_SERIES = 2 / np.arange(1.0, 24.0, 2.0)


def _fit_mills_series() -> Floats:
    """Return the coefficients of P, where Mills' ratio is t · P(t) with t = 4 / (4 + z)."""

    def compute_ratio_over_t(t: float) -> float:
        z = 4 / t - 4
        return math.erfc(z / math.sqrt(2)) * math.sqrt(math.pi / 2) * math.exp(z * z / 2) / t

    domain = [4 / (4 + MAX_SCORE), 1]
    fitted = Chebyshev.interpolate(np.vectorize(compute_ratio_over_t), 11, domain=domain)
    return fitted.convert(kind=Polynomial).coef.astype(float)


_MILLS_SERIES = _fit_mills_series()


@compile_inline
def _evaluate_cubic(series: Floats, first: int, x: float) -> float:
    return series[first] + x * (series[first + 1] + x * (series[first + 2] + x * series[first + 3]))


@compile_inline
def _evaluate_series(series: Floats, x: float) -> float:
    """Evaluate twelve terms, unrolled: a loop would keep the callers' loops from vectorising."""
    x4 = x * x * x * x
    higher_terms = _evaluate_cubic(series, 4, x) + x4 * _evaluate_cubic(series, 8, x)
    return _evaluate_cubic(series, 0, x) + x4 * higher_terms


@compile_inline
def clip(x: float, low: float, high: float) -> float:
    x = x if x > low else low
    return x if x < high else high


@compile_inline
def exp(x: float) -> float:
    x = clip(x, -700.0, 700.0)
    exponent = np.floor(x / _LN2 + 0.5)
    scale = np.int64((np.int64(np.int32(exponent)) + 1023) << 52).view(np.float64)
    return _evaluate_series(_EXP_SERIES, x - exponent * _LN2) * scale


@compile_inline
def log(x: float) -> float:
    """Return ln x, or about -690 if `x` is not positive."""
    bits = np.float64(x if x > 1e-300 else 1e-300).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    return s * _evaluate_series(_ATANH_SERIES, s * s) + np.float64(np.int32(exponent)) * _LN2


@compile_inline
def compute_normal_pdf(z: float) -> float:
    return exp(-0.5 * z * z) / math.sqrt(2 * math.pi)


@compile_inline
def compute_normal_tail(z: float, density: float) -> float:
    """Return P(Z > z), given the `density` at `z`, which callers need anyway."""
    t = 4 / (4 + abs(z))
    tail = density * t * _evaluate_series(_MILLS_SERIES, t)
    return tail if z > 0 else 1 - tail


@compile_inline
def compute_gamma_tail(shape: float, x: float) -> tuple[float, float]:
    """Return P(X > x) for a gamma variable of scale 1, and `x` times its density there."""
    prefactor = math.exp(shape * math.log(x) - x - math.lgamma(shape))
    if x < shape + 2:
        term = total = 1 / shape
        n = 0
        while term > 1e-15 * total:
            n += 1
            term *= x / (shape + n)
            total += term
        return 1 - prefactor * total, prefactor
    fraction = math.inf  # Legendre's continued fraction keeps the far tail's relative accuracy
    for n in range(int(6 + 3 * math.sqrt(shape) + 70 / x), 0, -1):
        fraction = x + 2 * n - 1 - shape + n * (shape - n) / fraction
    return prefactor / fraction, prefactor


# Four-point Gauss-Legendre quadrature on (0, 1).
NODES, WEIGHTS = np.polynomial.legendre.leggauss(4)
NODES, WEIGHTS = (NODES + 1) / 2, WEIGHTS / 2
