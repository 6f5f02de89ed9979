"""The command line. It parses and prints, and holds no science. Heavy imports wait until the arguments are good."""

import argparse
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

import hsddp
from hsddp.inputs.settings import SETTINGS
from hsddp.methods import LEARNING, preset
from hsddp.plumbing.files import write_csv
from hsddp.plumbing.kinds import InputError, RunError, fold, present, read, unknown
from hsddp.runners.parameters import PARAMETERS

COMMANDS = {
    "reproduce": "run every notebook, and write the figures and a site to read them in",
    "solve": "value every sequence exactly",
    "learn": "run Q-learning, and show it beside the optimum",
    "sweep": "run a notebook for each combination of parameter values",
    "psa": "probabilistic analysis of every sequence",
    "trace": "follow one policy's cohort, period by period and year by year",
    "inputs": "make an editable copy of the inputs",
}
FLAGS = {"learn": LEARNING, "psa": ("draws", "seed")}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _add_flags(parser: Any, names: Iterable[str]) -> None:
    for name in names:
        kind = PARAMETERS[name]
        parser.add_argument(_flag(name), metavar="DIR" if name == "inputs" else "X", help=f"{kind.meaning}: {kind}")
        if "_" in name:
            parser.add_argument(f"--{name}", help=argparse.SUPPRESS)


def _parse(words: list[str] | None) -> argparse.Namespace:
    parser = _Parser(
        "hsddp",
        description="Q-learning for sequences of blood-pressure drugs. Not clinical advice.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    sub = {
        name: commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in COMMANDS.items()
    }
    sub["reproduce"].add_argument("--out", default="output", metavar="DIR", help="default: output")
    sub["sweep"].add_argument("notebook", help="a file, or a shipped notebook's name or number")
    sub["sweep"].add_argument(
        "-p", nargs="+", action="append", default=[], metavar=("NAME", "VALUE"), help="a parameter and its values"
    )
    sub["sweep"].add_argument("--grid", metavar="FILE", help="parameters and their values, in YAML")
    sub["sweep"].add_argument("--out", required=True, metavar="DIR", help="run again with the same folder to resume")
    sub["sweep"].add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run on")
    sub["psa"].add_argument(
        "--policies", nargs="+", default=[], metavar="POLICY", help="those whose single draws to export"
    )
    sub["psa"].add_argument("--draws-csv", metavar="FILE", help="write every draw of --policies")
    sub["trace"].add_argument("policy", help='a number, a sequence in quotes, "guideline" or "none"')
    sub["inputs"].add_argument("folder")
    for name in COMMANDS.keys() - {"inputs"}:
        _add_flags(sub[name], FLAGS.get(name, ()))
        if name not in ("reproduce", "sweep"):
            sub[name].add_argument("--csv", metavar="FILE", help="write the whole table")
        settings = sub[name].add_argument_group("the model")
        _add_flags(settings, SETTINGS)
        settings.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="a setting, or any row of inputs.csv as PARAMETER.FOR",
        )
    args, extra = parser.parse_known_args(words)
    if extra:
        flags = [word for word in sub[args.command].format_usage().replace("[", " ").split() if word.startswith("--")]
        raise unknown("argument", extra[0], flags or ["--help"])
    return args


def _once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if fold(name) in map(fold, found):
            raise InputError(f"{name} is given twice")
        found[name] = value
    return found


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    if wrong := [text for text in args.set if "=" not in text]:
        raise InputError(f"--set needs NAME=VALUE, not {wrong[0]!r}")
    typed = [(name.strip(), value) for name, _, value in (text.partition("=") for text in args.set)]
    settings = _once([*present({name: getattr(args, name) for name in SETTINGS}).items(), *typed])
    return {name: read(name, value, SETTINGS[name]) if name in SETTINGS else value for name, value in settings.items()}


def _sweep(args: argparse.Namespace, settings: dict[str, Any]) -> None:
    from hsddp.runners.grids import read_grid

    grid = _once(
        [
            *(read_grid(args.grid).items() if args.grid else []),
            *((name, rest) for name, *rest in args.p),
            *settings.items(),
        ]
    )
    results = hsddp.sweep(args.notebook, grid, args.out, args.scheduler)
    print(f"{results.round(3).to_string(index=False, max_rows=40)}\n\nSaved in {Path(args.out, 'results.csv')}")


def _analyse(args: argparse.Namespace, settings: dict[str, Any]) -> None:
    from hsddp.inputs.folder import resolve

    typed = present({name: getattr(args, name) for name in FLAGS.get(args.command, ())})
    given = (
        preset(**typed)
        if args.command == "learn"
        else {name: read(name, typed[name], PARAMETERS[name]) for name in typed}
    )
    if args.command == "psa" and bool(args.policies) != bool(args.draws_csv):
        raise InputError("--policies and --draws-csv go together")
    files = present({"table": args.csv, "draws": getattr(args, "draws_csv", None)})
    if len({Path(path).resolve() for path in files.values()}) < len(files):
        raise InputError(f"--csv and --draws-csv cannot both be {args.csv}")
    for path in files.values():
        if Path(path).is_dir():
            raise InputError(f"{path} is a folder, where a CSV file's name is needed")
    inputs = resolve(**settings)  # before Numba loads, so that a refusal is quick
    model, edits = hsddp.Model(inputs=inputs), inputs.differences()
    policy = getattr(args, "policy", "none")
    policy = None if policy == "none" else model.guideline() if policy == "guideline" else model.space.number(policy)
    result = {
        "solve": model.solve,
        "learn": lambda: hsddp.learn(model, **given),
        "psa": lambda: hsddp.psa(model, keep=args.policies, **given),
        "trace": lambda: hsddp.trace(model, policy),
    }[args.command]()
    note = "; ".join(f"{name}: {used} (shipped: {was})" for name, was, used in edits)
    for part, path in files.items():
        table = getattr(result, part, result).assign(inputs="edited" if edits else "shipped", edits="")
        table.iloc[0, -1] = note  # once, since it may be long
        write_csv(table, path)
    if args.command == "trace":
        result = result.pivot_table(["cost", "qalys", "net_benefit"], "phase", aggfunc="sum", sort=False, margins=True)
        result = f"{model.space.sequences[policy - 1] if policy else 'No treatment'}\n{result.round(3)}"
    print(
        f"From edited inputs. {note}\n\n{result}" if edits else result,
        *(f"Saved {f}" for f in files.values()),
        sep="\n",
    )


def main(words: list[str] | None = None) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        args = _parse(words)
        if args.command == "inputs":
            print(f"Edit the CSV files in {hsddp.copy_inputs(args.folder)}, then give that folder to --inputs.")
        elif args.command == "reproduce":
            print(f"Open {hsddp.reproduce(args.out, **_settings(args))}")
        else:
            (_sweep if args.command == "sweep" else _analyse)(args, _settings(args))
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, RunError, OSError) as error:
        print(f"hsddp: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        print("hsddp: stopped", file=sys.stderr)
        sys.exit(130)
