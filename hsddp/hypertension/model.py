"""The model as its users see it: inputs in, a valued tree and its exact solution out."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hsddp import exact
from hsddp.hypertension import quadrature, quarter, rules
from hsddp.hypertension.record import records
from hsddp.hypertension.risk import SBP_FLOOR
from hsddp.inputs.folder import resolve
from hsddp.inputs.values import Inputs
from hsddp.plumbing.kinds import InputError, fold, unknown
from hsddp.space import DEATH, EVENT, FAILURE, SUCCESS
from hsddp.tree import Tree

Policy = int | str | None  # a number, a sequence, "best", "guideline", or for no treatment "none", 0 or None


class Model(Tree):
    """The hypertension problem for one population.

    A setting left as None comes from the inputs: the shipped ones, or the folder `inputs`. `structure` is "clinical"
    for drawing conclusions (the default), or "thesis" for our nearest reading of the thesis. Any other input goes by
    its row's name: `Model(age=70, visit_cost=50, **{"drug_price.D": 10})`.
    """

    def __init__(
        self,
        *,
        age: float | None = None,
        sex: str | None = None,
        sbp_mean: float | None = None,
        sbp_sd: float | None = None,
        wtp: float | None = None,
        discount_rate: float | None = None,
        periods: int | None = None,
        structure: str | None = None,
        inputs: str | Path | Inputs | None = None,
        **rows: Any,
    ) -> None:
        cohort = {"age": age, "sex": sex, "sbp_mean": sbp_mean, "sbp_sd": sbp_sd}
        analysis = {"wtp": wtp, "discount_rate": discount_rate, "periods": periods, "structure": structure}
        self.inputs = resolve(inputs, **cohort, **analysis, **rows)
        self.menu, self.no_treatment = rules.ruled(self.inputs), rules.only(self.inputs)
        self.setting = quarter.setting(records(self.inputs)[0], *_precision(self.inputs))
        self.valued = quarter.evaluate(self.setting, self.menu)
        super().__init__(self.menu.space, self.valued.probability, self.valued.payoff, self.inputs["wtp"])

    def __repr__(self) -> str:
        shown = {name: self.inputs[name] for name in ("age", "sex", "sbp_mean", "sbp_sd", "wtp", "structure")}
        return f"Model({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    @cached_property
    def title(self) -> str:
        others = self.edits.used.drop(["age", "sex", "sbp_mean"], errors="ignore")  # the population gives those
        if others.empty:
            return self.inputs.population
        named = [f"{name} = {used}" if len(used) < 24 else str(name) for name, used in others.items()]
        shown = ["classes"] if "classes" in others else named[:2]
        more = f" and {len(named) - len(shown)} more" if len(named) > len(shown) else ""
        return f"{self.inputs.population}. Edited inputs: {', '.join(shown)}{more}"

    @property
    def heading(self) -> str:
        return "\n".join([self.title, *self.inputs.notes])

    def changed(self, **settings: Any) -> "Model":
        """This model with some settings or inputs changed."""
        settings.setdefault("inputs", self.inputs)
        return Model(**settings)

    def unruled(self) -> Tree:
        menu = rules.unruled(self.inputs)
        valued = quarter.evaluate(self.setting, menu)
        return Tree(menu.space, valued.probability, valued.payoff, self.wtp)

    def totals(self, record: Any = None) -> np.ndarray:
        """[policy, (cost, QALYs, life years)], where policy 0 is no treatment.

        `record` values the same policies on other values of the inputs: it is an element of `record.records`.
        """
        within = self.setting if record is None else quarter.setting(record, self.setting.basis, self.setting.rules)
        parts = []
        for menu in (self.no_treatment, self.menu):
            valued = quarter.evaluate(within, menu)
            parts.append(exact.enumerate_sequences(menu.space, valued.probability, valued.payoff))
        return np.concatenate(parts)

    def solve(self) -> exact.Solution:
        """Value every sequence, and find the optimum that may adapt to the history of outcomes."""
        nothing = quarter.evaluate(self.setting, self.no_treatment)
        untreated = self.net_benefit(
            exact.enumerate_sequences(self.no_treatment.space, nothing.probability, nothing.payoff)
        )
        lead = (
            untreated[0] - self.net_benefit(exact.enumerate_sequences(self.space, self.probability, self.payoff)).max()
        )
        remark = f"No treatment: {untreated[0]:,.0f} GBP"
        if lead > 0:
            remark += f", which is better than every sequence, by {lead:,.0f} GBP or more"
        return exact.solve(self, remark)

    def guideline(self) -> int:
        """The number of the policy that follows the guideline's steps at this age."""
        try:
            return self.space.number(" > ".join(self.inputs.guideline_lines()))
        except InputError as error:
            raise InputError(f"guideline.csv does not give a feasible policy: {error}") from None

    def policy(self, policy: Policy) -> int:
        """A policy's number, however it is named. No treatment is 0, and "best" is the best sequence."""
        match fold(str(policy)):
            case "none" | "0" | "no_treatment":
                return 0
            case "best":
                return int(self.solve().table.index[0])
            case "guideline":
                return self.guideline()
        if str(policy).isalpha() and self.space.periods > 1:
            raise unknown(
                "policy", str(policy), ["best", "guideline", "none"], "best, guideline, none, a number or a sequence"
            )
        return self.space.number(str(policy))

    def sequence(self, policy: Policy) -> str:
        number = self.policy(policy)
        return " > ".join(self.space.named(self.space.policies[number - 1])) if number else "no treatment"

    @cached_property
    def edits(self) -> pd.DataFrame:
        """What differs from the shipped inputs."""
        return pd.DataFrame(self.inputs.differences(), columns=["input", "shipped", "used"]).set_index("input")

    def status(self, name: str) -> str:
        """An input's status. Once it differs from the shipped row it is the user's, whatever its file says."""
        return "edited" if name in self.edits.index else self.inputs.rows[name].status

    def input_table(self) -> pd.DataFrame:
        """Every input with its unit, status and source."""
        columns = ["value", "low", "high", "distribution", "unit", "status", "source"]
        table = pd.DataFrame(map(vars, self.inputs.rows.values()), pd.Index(self.inputs.rows, name="input"), columns)
        table["status"] = table.index.map(self.status)
        edited = table.index.intersection(self.edits.index)
        table.loc[edited, "source"] = "your own; shipped: " + self.edits.shipped[edited]
        return table


def _precision(inputs: Inputs) -> tuple[quadrature.Basis, quadrature.Rules]:
    """Polynomials that span every SBP within reach, and the effort to spend on quadrature.

    An error in GBP grows with the discounted years at stake and with SBP, and so must the number of points. The
    counts are about the least that keep every policy within 10 GBP of the tests' brute-force model.
    """
    mean = inputs["sbp_mean"]
    years = sum((1 + inputs["discount_rate"]) ** -year for year in range(max(85 - int(inputs["age"]), 8)))
    stakes = max(math.log2(years / 17), 0)  # doublings over the base case's 17 discounted years to the age of 85
    sd = math.hypot(inputs["sbp_sd"], 2 * inputs["maintenance_sd"])  # up to four quarters of noise are added
    extra = 2 * stakes + (inputs["sex"] == "female")  # women's risk rises more steeply with SBP
    if inputs.structure == "clinical":
        # Two or three drugs leave about 0.85 of the mean and 0.8 of the spread, and options differ by some 10 mmHg.
        points = max(4 + sd / 5, 8.5) + extra  # a point for every 5 mmHg of spread, and at least nine
        basis = quadrature.hermite_basis(0.85 * mean, math.hypot(0.8 * sd, 10), math.ceil(points))
    else:
        highest = mean + 4 * sd
        points = max((highest - SBP_FLOOR) / 36, 5.5) + extra  # a point for every 36 mmHg, and at least six
        basis = quadrature.chebyshev_basis(SBP_FLOOR, highest, math.ceil(points))
    # A fall is relative, so its variance in mmHg grows as the square of SBP. The base case, near 175, has effort 1.
    return basis, quadrature.rules()._replace(effort=max(mean / 175, 1) ** 2 + 0.6 * stakes)


class State(NamedTuple):
    """A node: the chapter's dHist (1 at the start, then 1 for Failure and 2 for Success) and tHist."""

    outcomes: Sequence[int] = (1,)
    drugs: Sequence[str] = ()


class Evaluation(NamedTuple):
    IR: float  # expected net benefit of the period, discounted to the start
    fProb: np.ndarray  # Failure or Event, Success, Death
    fSBP: np.ndarray  # mean SBP after Failure, after Success
    fSBPSD: np.ndarray


def EvModelDC(model: Model, state: State, option: str) -> Evaluation:
    """The chapter's one-period evaluation: `EvModelDC(model, State((1, 1), ["A"]), "D+A")`."""
    (outcomes, drugs), space, node = state, model.space, 0
    if not any(tuple(outcomes) in states for states in space.health_spaces[:-1]):
        raise InputError(f"outcomes must be 1 and then at most {space.periods - 1} of 1 or 2, not {outcomes}")
    if len(drugs) != len(outcomes) - 1:
        raise InputError(f"the outcomes {outcomes} need {len(outcomes) - 1} drugs before them, not {drugs}")
    for drug, outcome in zip(drugs, outcomes[1:], strict=True):
        node = space.child[space.pair(node, drug), outcome - 1]
    pair = space.pair(node, option)
    p, sbp = model.probability[pair], model.valued.sbp[pair]
    fProb = np.array([p[FAILURE] + p[EVENT], p[SUCCESS], p[DEATH]])
    return Evaluation(float(model.expected_reward[pair]), fProb, sbp["mean"][:2].copy(), sbp["variance"][:2] ** 0.5)
