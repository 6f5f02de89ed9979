"""Every named parameter, with its meaning and range. Python, notebooks and the command line share this table."""

import difflib
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


class InputError(ValueError):
    """A mistake in what the user gave. The message names it."""


class RunError(RuntimeError):
    """Some notebooks failed. The others' results are saved."""


@dataclass(frozen=True)
class Number:
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    meaning: str = ""

    def __str__(self) -> str:
        kind = "a whole number" if self.whole else "a number"
        return kind if self.low == -math.inf else f"{kind} from {self.low:,.12g} to {self.high:,.12g}"

    def read(self, value: Any) -> float:
        text = str(value).strip().removeprefix("£").strip()
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text):
            text = text.replace(",", "")
        if text.endswith("%") and self.high <= 1:
            text = text[:-1].strip() + "e-2"
        number = float(text)
        if not (math.isfinite(number) and self.low <= number <= self.high) or (self.whole and number % 1):
            raise ValueError
        return int(number) if self.whole else number


@dataclass(frozen=True)
class Choice:
    words: tuple[str, ...]
    meaning: str = ""

    def __str__(self) -> str:
        return "one of " + ", ".join(self.words)

    def read(self, value: Any) -> str:
        return self.words[self.words.index(str(value).strip().lower())]


@dataclass(frozen=True)
class Folder:
    meaning: str

    def __str__(self) -> str:
        return "a folder"

    def read(self, value: Any) -> str:
        # papermill turns a folder called 2027 into a number.
        return str(value) if type(value) is int else os.path.expanduser(value)


Kind = Number | Choice | Folder

SETTINGS: dict[str, Kind] = {
    "age": Number(30, 90, meaning="age at diagnosis, years"),
    "sex": Choice(("male", "female"), "sex of the cohort"),
    "sbp_mean": Number(120, 220, meaning="mean starting SBP, mmHg"),
    "sbp_sd": Number(2, 40, meaning="SD of starting SBP, mmHg"),
    "wtp": Number(0, 1e9, meaning="willingness to pay, GBP per QALY"),
    "discount_rate": Number(0, 0.2, meaning="economic discount rate per year, such as 0.035"),
    "periods": Number(1, 5, True, "three-month switching periods"),
    "structure": Choice(("thesis", "clinical"), "how a drug's benefit is credited"),
    "inputs": Folder("folder of inputs, as made by hsddp inputs"),
}
SWITCHES: dict[str, Kind] = {
    "rows": Choice(("outcomes", "drugs"), "what a Q-table row remembers: outcomes alone, or drugs too"),
    "start": Choice(("zero", "optimistic"), "the tables' first values"),
    "choice": Choice(("columns", "feasible"), "the options that a choice ranges over"),
    "infeasible": Choice(("zero", "keep"), "what an infeasible choice does to its entry"),
    "exploration": Choice(("decaying", "constant"), "chance of exploring: 1/ln(n+2), or one half"),
    "target": Choice(("columns", "feasible", "expected"), "the next row's best, or its expectation over outcomes"),
    "gamma": Number(0, 1, meaning="the learner's discount, the chapter's DR"),
    "step_size": Choice(("cases", "visits", "one"), "1/sqrt(n+2), visits^-0.8, or 1"),
    "steps": Number(1, 3, True, "look-ahead, the chapter's FR"),
    "lookahead": Choice(("mean", "plain"), "the mean of the 1- to FR-step returns, or the FR-step return"),
    "updates": Choice(("before", "backward"), "use later rows as they were before the case, or as just updated"),
    "early_end": Choice(("learn", "censor"), "learn from a period that ends in Event or Death, or leave it out"),
}
_THESIS = {
    "rows": "outcomes",
    "start": "zero",
    "choice": "columns",
    "infeasible": "zero",
    "exploration": "decaying",
    "target": "columns",
    "gamma": 0.8,
    "step_size": "cases",
    "steps": 1,
    "lookahead": "mean",
    "updates": "before",
    "early_end": "learn",
}
_REPAIRED = _THESIS | {"choice": "feasible", "target": "feasible", "gamma": 1.0, "step_size": "visits"}
_BACKWARD = _REPAIRED | {"updates": "backward"}
METHODS: dict[str, dict[str, Any]] = {
    "thesis": _THESIS,
    "repaired": _REPAIRED,
    "censored": _BACKWARD | {"early_end": "censor"},
    "planning": _BACKWARD | {"rows": "drugs", "start": "optimistic", "target": "expected", "step_size": "one"},
}
LEARNING: dict[str, Kind] = {
    "method": Choice(tuple(METHODS), "a preset of the learner's switches"),
    "cases": Number(1, 1e8, True, "simulated patients, the chapter's N"),
    "seed": Number(0, 2**32 - 1, True, "the first random seed"),
    "seeds": Number(1, 10_000, True, "how many seeds, counting up from seed"),
    **SWITCHES,
}
PARAMETERS: dict[str, Kind] = {
    **SETTINGS,
    **LEARNING,
    "draws": Number(1, 1e7, True, "draws of the probabilistic analysis"),
    "margin": Number(0, 1e9, meaning="GBP from the best that counts as near-optimal"),
    "repeats": Number(1, 1000, True, "repeats of each search"),
    "out": Folder("folder to write to"),
}
MOST_CASES = 10**10  # over all seeds; their mDiscrepancy takes 0.8 GB


def unknown(what: str, name: str, known: Iterable[str], rest: str = "") -> InputError:
    """The error for a name that is not among `known`, with the nearest that is."""
    names = {each.lower(): each for each in known}
    near = [names[each] for each in difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.7)]
    hint = f" Did you mean {near[0]}?" if near else ""
    return InputError(f"unknown {what} {name!r}.{hint} Allowed: {rest or ', '.join(names.values())}")


def read(name: str, value: Any, kind: Kind | None = None) -> Any:
    """The value meant by what was typed: `1e6` and `"1,000,000"` are both a million cases."""
    kind = kind or PARAMETERS[name]
    try:
        return kind.read(value)
    except (ValueError, TypeError):
        hint = " (one value, with a decimal point; a sweep's values are parted by spaces)" * ("," in str(value))
        raise InputError(f"{name} must be {kind}, not {str(value)!r}{hint}") from None


def learner(method: str = "thesis", cases: int = 1_000_000, seed: int = 0, seeds: int = 1, **switches: Any) -> dict:
    """A learner's parameters, checked and complete: a switch that is given beats the method's preset."""
    given: dict[str, Any] = {"method": method, "cases": cases, "seed": seed, "seeds": seeds} | present(switches)
    for name in given.keys() - LEARNING.keys():
        raise unknown("learning parameter", name, LEARNING)
    given = {name: read(name, value) for name, value in given.items()}
    whole = METHODS[given["method"]] | given
    if whole["cases"] * whole["seeds"] > MOST_CASES:
        raise InputError(f"cases times seeds must be at most {MOST_CASES:,}, not {whole['cases'] * whole['seeds']:,}")
    if whole["target"] == "expected" and (whole["steps"] > 1 or whole["early_end"] == "censor"):
        raise InputError(
            "target=expected (method planning) averages one step's outcomes: it needs steps=1 and early_end=learn"
        )
    return whole


def present(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those values that were given: None stands for the default."""
    return {name: value for name, value in values.items() if value is not None}
