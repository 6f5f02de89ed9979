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
    if args.inputs_csv:
        from hsddp.analysis.uncertainty import check_listed

        check_listed(parameters.get("draws", 0))  # before the wait
    result = hsddp.psa(model, keep=args.policies, **parameters)
    tables = {"csv": result.table, "draws_csv": result.draws}
    if args.inputs_csv:
        tables["inputs_csv"] = result.inputs
    if args.evppi_csv:
        tables["evppi_csv"] = result.evppi
        return f"{result}\n\n{result.evppi.head(5).to_string(float_format='{:,.0f}'.format)}", tables
    return result, tables


def compare(model: "Model", args: Namespace) -> Report:
    table = hsddp.compare(model, args.policies)
    money = {name: "{:z,.0f}".format for name in table if name.endswith(("cost", "net_benefit", "icer"))}
    parts = [table.loc[:, :"status"], table.loc[:, "drug_cost":]]  # type: ignore[misc]
    shown = [part.to_string(formatters=money, float_format="{:.3f}".format, na_rep="") for part in parts]
    return "\n\n".join([model.heading, *shown]), {"csv": table}


def threshold(model: "Model", args: Namespace) -> Report:
    result = hsddp.threshold(model, args.input, *args.policies)
    return result, {"csv": result.table}


def trace(model: "Model", args: Namespace) -> Report:
    table = hsddp.trace(model, args.policy)
    totals = table.pivot_table(["cost", "qalys", "net_benefit"], "phase", aggfunc="sum", sort=False, margins=True)
    money = dict.fromkeys(["cost", "net_benefit"], "{:,.0f}".format)
    shown = totals.round(3).to_string(formatters=money)  # type: ignore[arg-type]
    return f"{model.heading}\n{model.sequence(args.policy)}\n{shown}", {"csv": table}


ANALYSES = {
    "solve": Analysis("value every sequence exactly", solve),
    "learn": Analysis("run Q-learning, and show it beside the optimum", learn, LEARNING),
    "psa": Analysis(
        "probabilistic analysis of every sequence and no treatment",
        psa,
        ("draws", "seed"),
        {"--policies": {"nargs": "+", "default": [], "metavar": "POLICY", "help": f"for --draws-csv: each {POLICY}"}},
        {
            "draws_csv": "every draw of --policies",
            "inputs_csv": "every draw of the uncertain inputs",
            "evppi_csv": "what knowing each input would be worth",
        },
    ),
    "compare": Analysis(
        "the base-case table: increments, ICERs, and costs and events by kind",
        compare,
        arguments={"policies": {"nargs": "+", "metavar": "POLICY", "help": f"each {POLICY}"}},
    ),
    "threshold": Analysis(
        "the values of an input at which two policies change places",
        threshold,
        arguments={
            "input": {"metavar": "INPUT", "help": "a setting, or any row of inputs.csv as PARAMETER.FOR"},
            "policies": {"nargs": 2, "metavar": "POLICY", "help": f"each {POLICY}"},
        },
    ),
    "trace": Analysis(
        "follow one policy's cohort, period by period and year by year", trace, arguments={"policy": {"help": POLICY}}
    ),
}
