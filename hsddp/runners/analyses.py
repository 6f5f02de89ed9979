"""The commands that analyse one model. Each is a function and an entry in ANALYSES."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import hsddp
from hsddp.methods import LEARNING
from hsddp.plumbing.kinds import InputError

if TYPE_CHECKING:
    from hsddp.hypertension.model import Model

POLICY = 'a number, a sequence in quotes, "best", "guideline" or "none"'
Report = tuple[object, dict[str, Any]]  # what to print, and a table for "csv" and for each of the other exports


@dataclass(frozen=True)
class Analysis:
    meaning: str
    run: Callable[..., Report]  # of the model, the arguments, and the `parameters` that were given, checked
    parameters: Iterable[str] = ()
    arguments: dict[str, dict[str, Any]] = field(default_factory=dict)  # for add_argument
    exports: dict[str, str] = field(default_factory=dict)  # files beside --csv, and what each holds


def solve(model: "Model", args: Namespace) -> Report:
    solution = model.solve()
    return solution, {"csv": solution.table}


def learn(model: "Model", args: Namespace, **parameters: Any) -> Report:
    run = hsddp.learn(model, **parameters)
    return run, {"csv": run.table}


def psa(model: "Model", args: Namespace, **parameters: Any) -> Report:
    if bool(args.policies) != bool(args.draws_csv):
        raise InputError("--policies and --draws-csv go together")
    result = hsddp.psa(model, keep=args.policies, **parameters)
    return result, {"csv": result.table, "draws_csv": result.draws if args.policies else None}


def trace(model: "Model", args: Namespace) -> Report:
    table = hsddp.trace(model, args.policy)
    totals = table.pivot_table(["cost", "qalys", "net_benefit"], "phase", aggfunc="sum", sort=False, margins=True)
    return f"{model.heading}\n{model.sequence(model.policy(args.policy))}\n{totals.round(3)}", {"csv": table}


ANALYSES = {
    "solve": Analysis("value every sequence exactly", solve),
    "learn": Analysis("run Q-learning, and show it beside the optimum", learn, LEARNING),
    "psa": Analysis(
        "probabilistic analysis of every sequence",
        psa,
        ("draws", "seed"),
        {"--policies": {"nargs": "+", "default": [], "metavar": "POLICY", "help": f"for --draws-csv: each {POLICY}"}},
        {"draws_csv": "every draw of --policies"},
    ),
    "trace": Analysis(
        "follow one policy's cohort, period by period and year by year", trace, arguments={"policy": {"help": POLICY}}
    ),
}
