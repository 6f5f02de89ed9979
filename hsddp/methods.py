"""The learner's parameters, and the methods that are presets of its switches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hsddp.plumbing.kinds import Choice, InputError, Kind, Number, present, read, unknown


@dataclass(frozen=True)
class NameOrNumber(Choice):
    number: Number = Number(0, 1)  # noqa: RUF009
    functions: bool = True  # whether Python may also give a function of n

    def __str__(self) -> str:
        return f"{super().__str__()}, or {self.number}"

    def read(self, value: Any) -> Any:
        if self.functions and callable(value):
            return value
        try:
            return super().read(value)
        except ValueError:
            return self.number.read(value)


Schedule = str | float | Callable[[Any], Any]

MOST_STEPS = 5

SWITCHES: dict[str, Kind] = {
    "rows": Choice(("outcomes", "drugs"), "what a Q-table row remembers: outcomes alone, or drugs too"),
    "start": NameOrNumber(("zero", "optimistic"), "the tables' first values, GBP", Number(-1e12, 1e12), False),
    "choice": Choice(("columns", "feasible"), "the options that a choice ranges over"),
    "infeasible": Choice(("zero", "keep", "penalty", "end"), "what becomes of an infeasible choice"),
    "reward": Choice(("drawn", "expected", "weighted"), "the drawn outcome's reward, the mean IR, or IR x cProb"),
    "exploration": NameOrNumber(("decaying", "constant"), "chance of exploring: 1/ln(n+2), one half, or a number"),
    "target": Choice(("columns", "feasible", "expected"), "the next row's best, or its expectation over outcomes"),
    "gamma": Number(0, 1, meaning="the learner's discount, the chapter's DR"),
    "step_size": NameOrNumber(("cases", "visits", "one"), "1/sqrt(n+2), visits^-0.8, 1, or a number"),
    "count": Choice(("cases", "visits"), "what the step size's n counts"),
    "steps": Number(1, MOST_STEPS, True, "look-ahead, the chapter's FR"),
    "lookahead": Choice(("mean", "plain"), "the mean of the 1- to FR-step returns, or the FR-step return"),
    "updates": Choice(("before", "backward"), "use later rows as they were before the case, or as just updated"),
    "early_end": Choice(("learn", "censor"), "learn from a period that ends in Event or Death, or leave it out"),
}
_THESIS = {
    "rows": "outcomes",
    "start": "zero",
    "choice": "columns",
    "infeasible": "zero",
    "reward": "drawn",
    "exploration": "decaying",
    "target": "columns",
    "gamma": 0.8,
    "step_size": "cases",
    "count": "cases",
    "steps": 1,
    "lookahead": "mean",
    "updates": "before",
    "early_end": "learn",
}
_REPAIRED = _THESIS | {
    "choice": "feasible",
    "target": "feasible",
    "gamma": 1.0,
    "step_size": "visits",
    "count": "visits",
}
_BACKWARD = _REPAIRED | {"updates": "backward"}
METHODS: dict[str, dict[str, Any]] = {
    "thesis": _THESIS,
    "repaired": _REPAIRED,
    "censored": _BACKWARD | {"early_end": "censor"},
    "remembering": _BACKWARD | {"early_end": "censor", "rows": "drugs", "exploration": "constant"},
    "planning": _BACKWARD | {"rows": "drugs", "start": "optimistic", "target": "expected", "step_size": "one"},
}
LEARNING: dict[str, Kind] = {
    "method": Choice(tuple(METHODS), "a preset of the learner's switches"),
    "cases": Number(1, 1e8, True, "simulated patients, the chapter's N"),
    "seed": Number(0, 2**32 - 1, True, "the first random seed"),
    "seeds": Number(1, 10_000, True, "how many seeds, counting up from seed"),
    **SWITCHES,
}
MOST_CASES = 10**10  # over all seeds; their mDiscrepancy takes 0.8 GB
MARGIN = Number(0, 1e9, meaning="GBP from the best that counts as near-optimal")
REPEATS = Number(1, 1000, True, "repeats of each search")


def preset(**parameters: Any) -> dict[str, Any]:
    """A learner's parameters, checked and complete: a switch that is given beats the method's preset."""
    for name in parameters.keys() - LEARNING.keys():
        raise unknown("learning parameter", name, LEARNING)
    given = {"method": "thesis", "cases": 1_000_000, "seed": 0, "seeds": 1} | present(parameters)
    given = {name: read(name, value, LEARNING[name]) for name, value in given.items()}
    if given.get("step_size") in ("cases", "visits"):  # each is named after what it counts
        given.setdefault("count", given["step_size"])
    whole: dict[str, Any] = METHODS[str(given["method"])] | given
    if whole["cases"] * whole["seeds"] > MOST_CASES:
        raise InputError(f"cases times seeds must be at most {MOST_CASES:,}, not {whole['cases'] * whole['seeds']:,}")
    if whole["target"] == "expected" and (whole["steps"] > 1 or whole["early_end"] == "censor"):
        raise InputError(
            "target=expected (method planning) averages one step's outcomes: it needs steps=1 and early_end=learn"
        )
    if whole["infeasible"] == "end" and whole["rows"] == "drugs":
        raise InputError("infeasible=end learns outside the rules, so it needs rows=outcomes")
    return whole
