"""The learner's switches, and the methods that are presets of them."""

from typing import Any

from hsddp.plumbing.kinds import Choice, InputError, Kind, Number, present, read, unknown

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
MOST_CASES = 10**10  # over all seeds; their mDiscrepancy takes 0.8 GB
MARGIN = Number(0, 1e9, meaning="GBP from the best that counts as near-optimal")
REPEATS = Number(1, 1000, True, "repeats of each search")


def preset(method: str = "thesis", cases: int = 1_000_000, seed: int = 0, seeds: int = 1, **switches: Any) -> dict:
    """A learner's parameters, checked and complete: a switch that is given beats the method's preset."""
    given: dict[str, Any] = {"method": method, "cases": cases, "seed": seed, "seeds": seeds} | present(switches)
    for name in given.keys() - LEARNING.keys():
        raise unknown("learning parameter", name, LEARNING)
    given = {name: read(name, value, LEARNING[name]) for name, value in given.items()}
    whole = METHODS[given["method"]] | given
    if whole["cases"] * whole["seeds"] > MOST_CASES:
        raise InputError(f"cases times seeds must be at most {MOST_CASES:,}, not {whole['cases'] * whole['seeds']:,}")
    if whole["target"] == "expected" and (whole["steps"] > 1 or whole["early_end"] == "censor"):
        raise InputError(
            "target=expected (method planning) averages one step's outcomes: it needs steps=1 and early_end=learn"
        )
    return whole
