"""The expected value of partial perfect information: EVPPI = E[max E[NB | known]] - max E[NB].

The inner expectation is a regression of each policy's net benefit on the drawn inputs. All inputs are fitted at once.
They are independent, so the others' terms do not change the known ones' curves, but they take up most of the scatter.
Left in, that would be fitted as noise, and the highest of many noisy curves gives even an irrelevant input a value.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermevander

from hsddp.analysis import sampling
from hsddp.hypertension import record
from hsddp.hypertension.model import Model
from hsddp.inputs.limits import limits
from hsddp.plumbing import progress
from hsddp.plumbing.kinds import InputError

MOST_DRAWS = 100_000  # in a regression
PILOT_DRAWS, PILOT_VALUES = 500, 25_000_000  # the pilot's most draws, and most draws times policies
NEAREST, HIGHEST = 200, 50  # policies shortlisted for coming near the best in some draw, and for their means
MOST_INTERACTING = 12  # inputs of a group
AT_ONCE = 5000  # draws in one product of matrices, to bound memory


class Shortlist:
    """Net benefit draw by draw: of every policy in the first draws, and then of those that came near the best."""

    def __init__(self, model: Model, draws: int) -> None:
        self.model, self.draws, self.policies = model, min(draws, MOST_DRAWS), np.arange(len(model.space) + 1)
        self.pilot = min(draws, PILOT_DRAWS, PILOT_VALUES // len(self.policies))
        self.benefit = np.empty((self.pilot, len(self.policies)), np.float32)  # less the draw's highest

    def add(self, draw: int, totals: np.ndarray) -> None:
        if draw < self.draws:
            benefit = self.model.net_benefit(totals.take(self.policies, axis=0))
            self.benefit[draw] = benefit - benefit.max()
        if draw + 1 == self.pilot:
            pilot, mean = self.benefit, self.benefit.mean(axis=0)
            nearest, highest = np.lexsort((-mean, -pilot.max(axis=0))), np.argsort(-mean, kind="stable")
            self.policies = np.unique([0, *nearest[:NEAREST], *highest[:HIGHEST]])
            self.benefit = np.empty((self.draws, len(self.policies)), np.float32)
            self.benefit[: self.pilot] = pilot[:, self.policies]


def of_each(drawn: pd.DataFrame, benefit: np.ndarray) -> pd.Series:
    """From [draw, input] and [draw, policy]."""
    terms, mean = _polynomials(drawn), benefit.mean(axis=0, dtype=float)
    worth = [_worth(mean, *curves) for curves in zip(terms, _fit(terms, benefit), strict=True)]
    return pd.Series(worth, drawn.columns, float)


def of_group(drawn: pd.DataFrame, benefit: np.ndarray, names: list[str]) -> float:
    """The group's curves add up, with a product for each pair of those of its inputs that matter most."""
    if not names:
        return 0.0
    terms = dict(zip(drawn, _polynomials(drawn), strict=True))
    fitted = dict(zip(drawn, _fit(list(terms.values()), benefit), strict=True))
    ranked = sorted(dict.fromkeys(names), key=lambda name: -fitted[name][0].std())
    products = [terms[a][:, :1] * terms[b][:, :1] for a, b in combinations(ranked[:MOST_INTERACTING], 2)]
    known = np.hstack([terms.pop(name) for name in ranked] + products[: len(drawn) // 20])
    known -= known.mean(axis=0)
    return _worth(benefit.mean(axis=0, dtype=float), known, _fit([known, *terms.values()], benefit)[0])


def least_draws(inputs: int) -> int:
    return 2 * inputs + 10


def _polynomials(drawn: pd.DataFrame) -> list[np.ndarray]:
    """For each input, [draw, term] with a mean of 0: a cubic, or less where that would leave under 4 draws a term."""
    draws, inputs = drawn.shape
    if not inputs:
        return []
    if draws < least_draws(inputs):
        raise InputError(f"EVPPI needs at least {least_draws(inputs):,} draws for {inputs} inputs, not {draws:,}")
    degree, polynomials = np.clip(draws // (4 * inputs + 20), 1, 3), []
    for _, values in drawn.items():
        terms = hermevander((values - values.mean()) / (values.std() or 1), degree)[:, 1:]
        polynomials.append(terms - terms.mean(axis=0))
    return polynomials


def _fit(terms: list[np.ndarray], benefit: np.ndarray) -> list[np.ndarray]:
    """Least squares on all the terms together: [term, policy] for each array of them."""
    if not terms:
        return []
    ends = np.cumsum([each.shape[1] for each in terms])
    gram, moments = np.zeros((ends[-1], ends[-1])), np.zeros((ends[-1], benefit.shape[1]))  # the normal equations
    for first in range(0, len(benefit), AT_ONCE):
        design = np.hstack([each[first : first + AT_ONCE] for each in terms])
        gram += design.T @ design
        moments += design.T @ benefit[first : first + AT_ONCE]
    return np.split(np.linalg.lstsq(gram, moments)[0], ends[:-1])


def _worth(mean: np.ndarray, terms: np.ndarray, coefficients: np.ndarray) -> float:
    """The mean gain from choosing again in each draw, over keeping the policy that is best on average."""
    usual, gained = mean.argmax(), 0.0
    for first in range(0, len(terms), AT_ONCE):
        expected = mean + terms[first : first + AT_ONCE] @ coefficients
        gained += (expected.max(axis=1) - expected[:, usual]).sum()
    return float(gained / len(terms))


def nested(model: Model, drawn: pd.DataFrame, mean: np.ndarray, name: str, outer: int, inner: int) -> float:
    """The known input takes the means of `outer` equal slices of its draws, each with the same `inner` of the rest.

    So few inner draws give the shape of each policy's curve well and its height badly. That is set from `mean`.
    """
    slices = np.array_split(np.sort(drawn[name]), outer)
    rest = {each: values.to_numpy()[:inner] for each, values in drawn.items()}
    varied = [rest | {name: np.full(inner, part.mean())} for part in slices]
    possible = np.ones(inner, bool)
    for each in varied:
        for limit in limits(model.inputs, each):
            possible &= limit.holds
    if not possible.any():
        raise InputError(f"no inner draw is possible with every value of {name}: raise inner")
    blocks = (record.records(model.inputs, each)[possible] for each in varied)
    curves = np.zeros((outer, len(mean)))
    for index, totals in enumerate(sampling.valued(model, blocks, progress.cores())):
        curves[index // possible.sum()] += model.net_benefit(totals) / possible.sum()
    weights = np.array([len(part) for part in slices]) / len(drawn)
    curves += mean - weights @ curves
    return max(float(weights @ curves.max(axis=1) - mean.max()), 0.0)
