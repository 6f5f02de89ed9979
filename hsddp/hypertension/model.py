"""The model as its users see it: inputs in, a valued tree and its exact solution out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hsddp import exact
from hsddp.hypertension import lifetime, quadrature, record
from hsddp.hypertension import quarter as evaluation
from hsddp.hypertension.risk import COST, QALYS, SBP_FLOOR
from hsddp.inputs.folder import resolve
from hsddp.methods import MARGIN
from hsddp.plumbing.kinds import InputError, read
from hsddp.tree import DEATH, EVENT, FAILURE, SUCCESS, Space, child, history_label

NEAR_OPTIMAL = 500


def printed(table: pd.DataFrame) -> str:
    """A table's first ten rows, with money in whole pounds."""
    money: Any = dict.fromkeys(["cost", "net_benefit", "regret", "loss", "net_benefit_se", "loss_se"], "{:,.0f}".format)
    return table.head(10).round(3).to_string(formatters=money)


class Model:
    """The decision problem for one population.

    Keywords are settings (`age`, `sex`, `sbp_mean`, `sbp_sd`, `wtp`, `discount_rate`, `periods`, `structure`,
    `inputs`) or any other input by its row's name: `Model(age=70, **{"drug_price.D": 10})`.
    """

    def __init__(self, **settings: Any) -> None:
        self.inputs = resolve(**settings)
        self.wtp: float = self.inputs["wtp"]
        self.space = Space(list(self.inputs.classes), self.inputs["periods"])
        self.record = record.records(self.inputs)[0]
        self.mortality = record.mortality(self.inputs)
        self.basis, self.rules = self._precision()

    def __repr__(self) -> str:
        shown = {name: self.inputs[name] for name in ("age", "sex", "sbp_mean", "sbp_sd", "wtp", "structure")}
        return f"Model({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    def _precision(self) -> tuple[quadrature.Basis, quadrature.Rules]:
        """Polynomials that span every SBP within reach, and the effort to spend on quadrature.

        An error in GBP grows with the discounted years at stake and with SBP, and so must the number of points.
        """
        age, mean, clinical = self.inputs["age"], self.inputs["sbp_mean"], self.inputs.structure == "clinical"
        years = sum((1 + self.inputs["discount_rate"]) ** -year for year in range(max(85 - int(age), 8)))
        stakes = max(math.log2(years / 17), 0)
        sd = math.hypot(self.inputs["sbp_sd"], 2 * self.inputs["maintenance_sd"])
        extra = 2 * stakes + (self.inputs["sex"] == "female")  # women's risk rises more steeply with SBP
        if clinical:
            basis = quadrature.hermite_basis(0.85 * mean, math.hypot(0.8 * sd, 10), math.ceil(6 + sd / 5 + extra))
        else:
            points = max((mean + 4 * sd - SBP_FLOOR) / 36, 5.5) + extra
            basis = quadrature.chebyshev_basis(SBP_FLOOR, mean + 4 * sd, math.ceil(points))
        return basis, quadrature.rules()._replace(effort=max(mean / 175, 1) ** 2 + 0.6 * stakes)

    def changed(self, **settings: Any) -> "Model":
        """This model with some settings or inputs changed."""
        return Model(**{"inputs": self.inputs} | settings)

    def value_tree(self, p: Any, out: np.ndarray) -> np.ndarray:
        """Fill `out` for the record of inputs `p`, and give every policy's (cost, QALYs, life years)."""
        evaluation.evaluate(p, self.mortality, self.space.shape, self.basis, self.rules, out)
        return exact.enumerate_policies(self.space.shape, out)

    @cached_property
    def _valued(self) -> tuple[np.ndarray, np.ndarray]:
        values = np.empty(len(self.space.shape.node), evaluation.PAIR)
        return values, self.value_tree(self.record, values)

    @property
    def values(self) -> np.ndarray:
        """A record for each pair of the tree: see `evaluation.PAIR`."""
        return self._valued[0]

    @cached_property
    def probability(self) -> np.ndarray:
        """[pair, outcome]"""
        return np.ascontiguousarray(self.values["probability"])

    @property
    def totals(self) -> np.ndarray:
        """[(cost, QALYs, life years), policy - 1], discounted."""
        return self._valued[1]

    def net_benefit(self, totals: np.ndarray) -> np.ndarray:
        return self.wtp * totals[QALYS] - totals[COST]

    @cached_property
    def reward(self) -> np.ndarray:
        """[pair, outcome] net benefit, discounted to the start."""
        return self.net_benefit(np.moveaxis(self.values["payoff"], -1, 0))

    def untreated(self, p: Any = None) -> np.ndarray:
        """(cost, QALYs, life years) with no treatment."""
        return lifetime.untreated(self.record if p is None else p, self.mortality, self.basis)

    def guideline(self) -> int:
        """The number of the policy that follows the guideline's steps at this age."""
        steps = {line: option for (line, age), option in self.inputs.guideline.items() if age <= self.inputs["age"]}
        try:
            return self.space.number(" > ".join(steps.get(line + 1, "") for line in range(self.space.periods)))
        except InputError as error:
            raise InputError(f"guideline.csv does not give a feasible policy: {error}") from None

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

    def solve(self) -> "Solution":
        """Value every sequence, and find the optimum that may adapt to the outcome history."""
        value, best = exact.backward_induction(self.space.shape.first_pair, self.probability, self.reward)
        return Solution(self, float(value[0]), self.follow(lambda node: best[node]))

    def follow(self, choose: Any) -> np.ndarray:
        """The plan, a pair for each outcome history, of a rule that picks a pair at each node."""
        plan = np.zeros(2**self.space.periods, int)
        for history in range(1, len(plan)):
            plan[history] = choose(child(plan[history // 2], history % 2) if history > 1 else 0)
        return plan

    def describe(self, plan: np.ndarray) -> pd.DataFrame:
        """A plan's option in each outcome history, and the share of the cohort that gets there."""
        reach = np.ones(len(plan))
        for history in range(2, len(plan)):
            reach[history] = reach[history // 2] * self.probability[plan[history // 2], history % 2]
        histories = pd.Index(map(history_label, range(1, len(plan))), name="history")
        options = [self.space.options[option] for option in self.space.shape.option[plan[1:]]]
        return pd.DataFrame({"option": options, "reach": reach[1:]}, histories)

    def policy_table(self, totals: np.ndarray) -> pd.DataFrame:
        numbers = pd.RangeIndex(1, len(self.space) + 1, name="policy")
        columns = {"cost": totals[COST], "qalys": totals[QALYS], "net_benefit": self.net_benefit(totals)}
        return pd.DataFrame({"sequence": self.space.sequences, **columns}, numbers)


@dataclass(frozen=True, repr=False)
class Solution:
    model: Model
    optimum: float  # net benefit of the best adaptive plan: what regret is measured from
    plan: np.ndarray

    def __repr__(self) -> str:
        return f"{printed(self.table)}\n\nAdaptive optimum: {self.optimum:,.0f} GBP"

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every sequence, best first."""
        model, shape = self.model, self.model.space.shape
        table = model.policy_table(model.totals)
        ends_well = np.zeros_like(model.values)  # pays 1 for a Success in the last period
        ends_well["probability"] = model.probability
        ends_well["payoff"][shape.first_pair[shape.first_node[-2]] :, SUCCESS] = 1
        table["regret"] = self.regret(table.net_benefit)
        table["life_years"] = model.totals[2]
        table["success_rate"] = exact.enumerate_policies(shape, ends_well)[0]
        table["first_line"] = model.space.first_lines
        return table.sort_values("net_benefit", ascending=False, kind="stable")

    def regret(self, net_benefit: Any) -> Any:
        return np.round(self.optimum - net_benefit, 6) + 0.0  # or rounding error alone would make it 1e-10, or -0

    @property
    def best(self) -> pd.Series:
        return self.table.iloc[0]

    def near_optimal(self, margin: float = NEAR_OPTIMAL) -> pd.DataFrame:
        return self.table[self.table.net_benefit >= self.best.net_benefit - read("margin", margin, MARGIN)]


class State(NamedTuple):
    """A node: the chapter's dHist (1 at the start, then 1 for Failure and 2 for Success) and tHist."""

    outcomes: Sequence[int] = (1,)
    drugs: Sequence[str] = ()


class Step(NamedTuple):
    IR: float  # expected net benefit of the period, discounted to the start
    fProb: np.ndarray  # Failure or Event, Success, Death
    fSBP: np.ndarray  # mean SBP after Failure, after Success
    fSBPSD: np.ndarray


def EvModelDC(model: Model, state: State, option: str) -> Step:
    """The chapter's one-period evaluation: `EvModelDC(model, State((1, 1), ["A"]), "D+A")`."""
    (outcomes, drugs), node = state, 0
    if tuple(outcomes) not in [each for space in model.space.health_spaces[:-1] for each in space]:
        raise InputError(f"outcomes must be 1 and then at most {model.space.periods - 1} of 1 or 2, not {outcomes}")
    if len(drugs) != len(outcomes) - 1:
        raise InputError(f"the outcomes {outcomes} need {len(outcomes) - 1} drugs before them, not {drugs}")
    for drug, outcome in zip(drugs, outcomes[1:], strict=True):
        node = child(model.space.pair(node, drug), outcome - 1)
    pair = model.space.pair(node, option)
    p, mean, variance = model.probability[pair], model.values["sbp"][pair, :2], model.values["variance"][pair, :2]
    return Step(
        float(p @ model.reward[pair]),
        np.array([p[FAILURE] + p[EVENT], p[SUCCESS], p[DEATH]]),
        mean.copy(),
        variance**0.5,
    )
