"""Expectations over a Normal: of a lifetime value by a polynomial, and of a patient's response by quadrature."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from hsddp.compiling import inlined


class Basis(NamedTuple):
    """Polynomials in SBP - `lowest`, fitted at Chebyshev points. Below `lowest` they are constant."""

    lowest: float
    sbp: np.ndarray
    fit: np.ndarray  # [coefficient, point]


class Rules(NamedTuple):
    """Rules for a standard Normal, laid end to end. Rule r has the points first[r] to first[r + 1]."""

    first: np.ndarray
    order: np.ndarray  # [rule] how many Gauss-Hermite points it is as good as
    z: np.ndarray
    weight: np.ndarray


def basis(lowest: float, highest: float, points: int) -> Basis:
    unit = (1 + np.polynomial.chebyshev.chebpts1(points)) / 2
    width = highest - lowest
    fit = np.linalg.inv(np.vander(unit, increasing=True)) / width ** np.arange(points)[:, None]
    return Basis(float(lowest), lowest + width * unit, fit)


@cache
def rules() -> Rules:
    """Gauss-Hermite rules, then for steep integrands the trapezoid rule, which wastes no points in the tails."""
    orders, spacings = [1, 3, 4, 5, 7, 10, 14, 20], [0.5, 0.3, 0.15, 0.05]
    each = [np.polynomial.hermite_e.hermegauss(order) for order in orders]
    each += [(z, np.exp(-(z**2) / 2)) for z in (np.arange(-5.4, 6.1, spacing) for spacing in spacings)]
    return Rules(
        np.cumsum([0, *(len(z) for z, _ in each)]),
        np.array(orders + [(math.pi / spacing) ** 2 for spacing in spacings]),
        np.concatenate([z for z, _ in each]),
        np.concatenate([weight / weight.sum() for _, weight in each]),
    )


@inlined
def normal(z: float) -> tuple[float, float]:
    """The standard Normal's distribution function and density."""
    return 0.5 * math.erfc(-z * math.sqrt(0.5)), math.exp(-0.5 * z * z) * (1 / math.sqrt(2 * math.pi))


@inlined
def expect(polynomials: np.ndarray, which: int, mean: float, variance: float) -> tuple[float, float, float]:
    """E p(max(X, 0)) for X ~ Normal(mean, variance), and the three polynomials p in `polynomials[which]`.

    The partial moments M(k) = E[X^k; X > 0] obey M(k + 1) = mean M(k) + k variance M(k - 1).
    """
    lower, moment = 1.0, mean
    if mean < 0 or mean * mean < 16 * variance:  # beyond four SDs the floor is worth pennies
        sd = math.sqrt(variance)
        lower, density = normal(mean / sd)
        moment = mean * lower + sd * density
    a, b, c = polynomials[which, 0, 0], polynomials[which, 0, 1], polynomials[which, 0, 2]
    spread = variance
    for k in range(1, polynomials.shape[1]):
        a += polynomials[which, k, 0] * moment
        b += polynomials[which, k, 1] * moment
        c += polynomials[which, k, 2] * moment
        lower, moment, spread = moment, mean * moment + spread * lower, spread + variance
    return a, b, c
