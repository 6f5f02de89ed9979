"""The values of one input at which two policies change places."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from hsddp.analysis.economics import TIE
from hsddp.hypertension.model import Model, Policy
from hsddp.plumbing.kinds import InputError, Number


@dataclass(frozen=True, repr=False)
class Threshold:
    model: Model
    input: str
    sequences: tuple[str, str]  # the policy's and the rival's
    advantage: float  # the policy's net benefit less the rival's, as the inputs stand
    bounds: tuple[float, float]  # the range that was searched
    table: pd.DataFrame  # a row for each crossing, in order: its `value`, and the sequences `better_below` and `_above`

    @property
    def value(self) -> float | None:
        """The crossing nearest to the input's present value, or None if there is none."""
        return min(self.table.value, key=lambda value: abs(value - self.model.inputs[self.input]), default=None)

    def __repr__(self) -> str:
        inputs, (policy, rival) = self.model.inputs, self.sequences
        lines = [
            f"{self.model.heading}\n",
            f"{inputs.label(self.input)} ({self.input}) is {inputs[self.input]:,.6g}.",
            f"The advantage of {policy} over {rival} is {self.advantage:z,.0f} GBP.",
        ]
        for value, below, above in self.table.itertuples(index=False):
            lines.append(f"At {value:,.6g} they change places: {below} is better below, and {above} from there up.")
        verdict = "no other" if len(self.table) else "no"
        lines.append(f"There is {verdict} threshold in its range, from {self.bounds[0]:,.8g} to {self.bounds[1]:,.8g}.")
        return "\n".join(lines)


def threshold(model: Model, input: str, policy: Policy, rival: Policy) -> Threshold:
    """Search an input's whole possible range, with the others held. "best" and "guideline" mean the present ones."""
    from scipy.optimize import brentq  # slow to import

    name, first, second = model.inputs.spelling(input), model.policy(policy), model.policy(rival)
    sequences, (low, high) = (model.sequence(first), model.sequence(second)), model.inputs.bounds(name)
    if name == "periods":
        raise InputError("periods has no threshold, since a sequence has one line for each period")
    if first == second:
        raise InputError(f"a threshold needs two policies, and both are {sequences[0]}")

    def advantage(value: float) -> float:
        there = model.changed(**{name: value})  # a fresh model, whose quadrature suits this age and SBP
        benefit = there.net_benefit(there.totals())
        return float(benefit[first] - benefit[second])

    kind, present = model.inputs.rows[name].kind, model.inputs[name]
    whole = isinstance(kind, Number) and kind.whole
    scanned = {value: advantage(value) for value in (np.arange(low, high + 1) if whole else _scan(low, present, high))}
    decided = [value for value, lead in scanned.items() if abs(lead) > TIE]
    rows = []
    for below, above in pairwise(decided):
        if scanned[below] * scanned[above] < 0:
            value = above if whole else brentq(advantage, below, above, xtol=1e-9 * (above - below))
            rows.append((float(value), *(sequences if scanned[below] > 0 else sequences[::-1])))
    index = pd.Index([name] * len(rows), name="input")
    table = pd.DataFrame(rows, index, ["value", "better_below", "better_above"])
    return Threshold(model, name, sequences, advantage(present), (low, high), table)


def _scan(low: float, present: float, high: float) -> np.ndarray:
    """Even steps, and steps that double away from the present value, since a price may range over millions."""
    nearest = min(abs(present) or 1, high - low) / 50
    steps = nearest * 2.0 ** np.arange(40)
    return np.unique(np.r_[np.linspace(low, high, 31), present - steps, present, present + steps].clip(low, high))
