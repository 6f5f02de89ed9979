"""Expectations over a Normal: of a lifetime value by a polynomial, and of a patient's response by quadrature."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from hsddp.compiling import compiled, inlined


class Basis(NamedTuple):
    """Polynomials in SBP - `origin`, through their values at the points `sbp`."""

    origin: float
    floored: bool  # whether they stay constant below the origin
    sbp: np.ndarray
    fit: np.ndarray  # [coefficient, point]


class Rules(NamedTuple):
    """Rules for a standard Normal, laid end to end."""

    span: np.ndarray  # [order, (start, end)] the points of a rule as good as Gauss-Hermite of that order
    z: np.ndarray
    weight: np.ndarray


def chebyshev_basis(floor: float, highest: float, points: int) -> Basis:
    """For a function that is smooth from `floor` to `highest`, and constant below."""
    return _basis(floor, True, highest - floor, (1 + np.polynomial.chebyshev.chebpts1(points)) / 2)


def hermite_basis(centre: float, sd: float, points: int) -> Basis:
    """For a function that is smooth everywhere, and matters most within a few `sd` of `centre`."""
    return _basis(centre, False, sd, np.polynomial.hermite_e.hermegauss(points)[0])


def _basis(origin: float, floored: bool, scale: float, x: np.ndarray) -> Basis:
    fit = np.linalg.inv(np.vander(x, increasing=True)) / scale ** np.arange(len(x))[:, None]
    return Basis(float(origin), floored, origin + scale * x, fit)


@cache
def rules() -> Rules:
    """Gauss-Hermite rules, then for steep integrands the trapezoid rule, which wastes no points in the tails."""
    orders, spacings = [1, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20], [0.5, 0.3, 0.15, 0.07]
    each = [np.polynomial.hermite_e.hermegauss(order) for order in orders]
    each += [(z, np.exp(-(z**2) / 2)) for z in (np.arange(-5.0, 5.8, spacing) for spacing in spacings)]
    first = np.cumsum([0, *(len(z) for z, _ in each)], dtype=np.uint32)
    as_good = orders + [int((math.pi / spacing) ** 2) for spacing in spacings]
    rule = np.searchsorted(as_good, np.arange(as_good[-1] + 1))
    span = np.stack([first[rule], first[rule + 1]], axis=1)
    return Rules(span, np.concatenate([z for z, _ in each]), np.concatenate([w / w.sum() for _, w in each]))


def _normal_table() -> np.ndarray:
    z = np.arange(-_LIMIT, _LIMIT + 2 / _PER_SD, 1 / _PER_SD)
    below = np.array([math.erfc(-each / math.sqrt(2)) / 2 for each in z])
    shortfall = z * below + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return np.stack([below[:-1], np.diff(below), shortfall[:-1], np.diff(shortfall)], axis=1)


_PER_SD, _LIMIT = 128, 8
_TABLE = _normal_table()


@inlined
def normal(z: float) -> tuple[float, float]:
    """P(U < z) and E max(z - U, 0) for a standard Normal U, interpolated in a table to within 4e-6.

    Calling erfc and exp here instead would double the time of the whole model.
    """
    if not abs(z) < _LIMIT:
        return (1.0, z) if z > 0 else (0.0, 0.0)
    position = (z + _LIMIT) * _PER_SD
    row = np.uint32(position)
    return _TABLE[row, 0] + (position - row) * _TABLE[row, 1], _TABLE[row, 2] + (position - row) * _TABLE[row, 3]


@compiled
def fitted(basis: Basis, values: np.ndarray) -> np.ndarray:
    """[which, coefficient, 3]: the polynomials through values [which, point, 3]."""
    result = np.zeros_like(values)
    for which in range(len(values)):
        for power in range(len(basis.sbp)):
            for point in range(len(basis.sbp)):
                for k in range(3):
                    result[which, power, k] += basis.fit[power, point] * values[which, point, k]
    return result


@inlined
def expect(
    basis: Basis, polynomials: np.ndarray, which: int, mean: float, variance: float
) -> tuple[float, float, float]:
    """The means of the three polynomials `polynomials[which]`, for SBP ~ Normal(mean, variance).

    With X = SBP - origin, both E[X^k] and E[X^k; X > 0] obey M(k + 1) = mean M(k) + k variance M(k - 1).
    """
    mean -= basis.origin
    lower, moment = 1.0, mean
    if mean * abs(mean) < 16 * variance and basis.floored:  # beyond four SDs the floor is worth pennies
        sd = math.sqrt(variance)
        lower, moment = normal(mean / sd)
        moment *= sd
    a, b, c = polynomials[which, 0, 0], polynomials[which, 0, 1], polynomials[which, 0, 2]
    spread = variance
    for k in range(1, polynomials.shape[1]):
        a += polynomials[which, k, 0] * moment
        b += polynomials[which, k, 1] * moment
        c += polynomials[which, k, 2] * moment
        lower, moment, spread = moment, mean * moment + spread * lower, spread + variance
    return a, b, c
