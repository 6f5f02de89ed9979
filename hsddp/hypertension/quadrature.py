"""Expectations over a Normal: of a lifetime value by a polynomial, and of a patient's response by quadrature."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hsddp.plumbing.compiling import compiled, inlined

MOST_TERMS = 20  # past this, fitting a polynomial in doubles loses more than it gains
POLYNOMIALS = np.dtype(
    [("origin", "f8"), ("floored", "i4"), ("terms", "i4"), ("coefficients", "f8", (MOST_TERMS, 5))], align=True
)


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
    effort: float = 1.0  # a multiple of the usual number of points


def chebyshev_basis(floor: float, highest: float, points: int) -> Basis:
    """For a function that is smooth from `floor` to `highest`, and constant below."""
    return _basis(floor, True, highest - floor, (1 + np.polynomial.chebyshev.chebpts1(min(points, MOST_TERMS))) / 2)


def hermite_basis(centre: float, sd: float, points: int) -> Basis:
    """For a function that is smooth everywhere, and matters most within a few `sd` of `centre`."""
    return _basis(centre, False, sd, np.polynomial.hermite_e.hermegauss(min(points, MOST_TERMS))[0])


def _basis(origin: float, floored: bool, scale: float, x: np.ndarray) -> Basis:
    fit = np.linalg.inv(np.vander(x, increasing=True)) / scale ** np.arange(len(x))[:, None]
    return Basis(float(origin), floored, origin + scale * x, fit)


@cache
def rules() -> Rules:
    """Gauss-Hermite rules, then for steep integrands the trapezoid rule, which wastes no points in the tails."""
    orders, spacings = [1, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20], [0.5, 0.3, 0.15, 0.07]
    each = [np.polynomial.hermite_e.hermegauss(order) for order in orders]
    # Five SDs leave out 3e-7 of patients. The range runs further up, since the response is skewed that way.
    each += [(z, np.exp(-(z**2) / 2)) for z in (np.arange(-5.0, 5.8, spacing) for spacing in spacings)]
    first = np.cumsum([0, *(len(z) for z, _ in each)], dtype=np.uint32)
    as_good = orders + [int((math.pi / spacing) ** 2) for spacing in spacings]  # order n has a spacing of pi / sqrt(n)
    rule = np.searchsorted(as_good, np.arange(as_good[-1] + 1))
    span = np.stack([first[rule], first[rule + 1]], axis=1)
    return Rules(span, np.concatenate([z for z, _ in each]), np.concatenate([w / w.sum() for _, w in each]))


def _normal_table() -> np.ndarray:
    z = np.arange(-_LIMIT, _LIMIT + 2 / _PER_SD, 1 / _PER_SD)
    below = np.array([math.erfc(-each / math.sqrt(2)) / 2 for each in z])
    shortfall = z * below + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return np.stack([below[:-1], np.diff(below), shortfall[:-1], np.diff(shortfall)], axis=1)


_PER_SD, _LIMIT = 128, 8  # rows that are straight to 4e-6, out to where a tail is lost in rounding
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


def fitted(basis: Basis, values: np.ndarray) -> np.ndarray:
    """For values [..., point, 5], the five polynomials through them."""
    result = np.empty(values.shape[:-2], POLYNOMIALS)
    result["origin"], result["floored"], result["terms"] = basis.origin, basis.floored, len(basis.sbp)
    np.matmul(basis.fit, values, out=result["coefficients"][..., : len(basis.sbp), :])
    return result


@inlined
def expect(these: Any, mean: float, variance: float) -> tuple[float, float, float, float, float]:
    """The means of five polynomials, for SBP ~ Normal(mean, variance).

    With X = SBP - origin, both E[X^k] and E[X^k; X > 0] obey M(k + 1) = mean M(k) + k variance M(k - 1).
    """
    mean -= these.origin
    lower, moment = 1.0, mean
    if mean * abs(mean) < 16 * variance and these.floored:  # beyond four SDs the floor is worth pennies
        sd = math.sqrt(variance)
        lower, moment = normal(mean / sd)
        moment *= sd
    w, spread = these.coefficients, variance
    a, b, c, d, e = w[0, 0], w[0, 1], w[0, 2], w[0, 3], w[0, 4]
    for k in range(1, MOST_TERMS):  # a fixed range, so that it is unrolled
        if k == these.terms:
            break
        a, b, c = a + w[k, 0] * moment, b + w[k, 1] * moment, c + w[k, 2] * moment
        d, e = d + w[k, 3] * moment, e + w[k, 4] * moment
        lower, moment, spread = moment, mean * moment + spread * lower, spread + variance
    return a, b, c, d, e


def weights(basis: Basis, mean: float, variance: float) -> np.ndarray:
    """A Normal as weights on the basis's points, under which its polynomials have their true means."""
    result = np.empty(len(basis.sbp))
    _first_means(fitted(basis, np.eye(len(basis.sbp))[:, :, None].repeat(5, axis=2)), mean, variance, result)
    return result


@compiled
def _first_means(polynomials: np.ndarray, mean: float, variance: float, result: np.ndarray) -> None:
    for row in range(len(result)):
        result[row] = expect(polynomials[row], mean, variance)[0]
