"""The command line. It parses and prints, and holds no science. Heavy imports wait until the arguments are good."""

import argparse
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

import hsddp
from hsddp.inputs.folder import FILES, resolve
from hsddp.inputs.settings import SETTINGS
from hsddp.plumbing.files import DATA, csv_bytes, write_whole
from hsddp.plumbing.kinds import InputError, RunError, fold, present, read, unknown
from hsddp.runners.analyses import ANALYSES, Analysis
from hsddp.runners.outputs import check_exports
from hsddp.runners.parameters import PARAMETERS

COMMANDS = {
    "reproduce": "run the notebooks, and write the figures and a site to read them in",
    **{name: analysis.meaning for name, analysis in ANALYSES.items()},
    "sweep": "run a notebook for each combination of parameter values",
    "inputs": "make an editable copy of the inputs",
}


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
    sub["reproduce"].add_argument("notebooks", nargs="*", metavar="NOTEBOOK", help="names or numbers; default: all")
    sub["reproduce"].add_argument("--out", default="output", metavar="DIR", help="default: output")
    sub["sweep"].add_argument("notebook", help="a file, or a shipped notebook's name or number")
    sub["sweep"].add_argument(
        "-p", nargs="+", action="append", default=[], metavar=("NAME", "VALUE"), help="a parameter and its values"
    )
    sub["sweep"].add_argument("--grid", metavar="FILE", help="parameters and their values, in YAML")
    sub["sweep"].add_argument("--out", required=True, metavar="DIR", help="run again with the same folder to resume")
    sub["sweep"].add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run on")
    for name in ("reproduce", "sweep"):
        figures = sub[name].add_argument_group("the figures")
        figures.add_argument("--dpi", metavar="X", help="their resolution, in dots per inch")
        figures.add_argument("--width", metavar="X", help="their width, in inches")
        figures.add_argument("--style", metavar="NAME", help='"matplotlibrc", or a Matplotlib style\'s name or file')
    sub["inputs"].add_argument("folder")
    for name, analysis in ANALYSES.items():
        _add_flags(sub[name], analysis.parameters)
        for argument, options in analysis.arguments.items():
            sub[name].add_argument(argument, **options)
        for export, holds in ({"csv": "the whole table"} | analysis.exports).items():
            sub[name].add_argument(_flag(export), metavar="FILE", help=f"write {holds}")
    for name in COMMANDS.keys() - {"inputs"}:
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

    from_file = read_grid(args.grid) if args.grid else {}
    grid = _once([*from_file.items(), *((name, values) for name, *values in args.p), *settings.items()])
    results = hsddp.sweep(args.notebook, grid, args.out, args.scheduler)
    table = results.round(3).to_string(index=False, max_rows=40)
    print(results.attrs["title"], table, f"Saved in {Path(args.out, 'results.csv')}", sep="\n\n")


def _analyse(analysis: Analysis, args: argparse.Namespace, settings: dict[str, Any]) -> None:
    typed = present({name: getattr(args, name) for name in analysis.parameters})
    parameters = {name: read(name, value, PARAMETERS[name]) for name, value in typed.items()}
    files = present({name: getattr(args, name) for name in ("csv", *analysis.exports)})
    folder = Path(settings.get("inputs", DATA))
    check_exports(files.values(), [*(folder / name for name in FILES), *DATA.rglob("*.*")])
    inputs = resolve(**settings)  # before Numba loads, so that a refusal is quick
    printed, tables = analysis.run(hsddp.Model(inputs=inputs), args, **parameters)
    edits = "; ".join(f"{name}: {used} (shipped: {was})" for name, was, used in inputs.differences())
    beyond_heading = any(name not in ("age", "sex", "sbp_mean") for name, _, _ in inputs.differences())
    lines, screen = [f"From edited inputs. {edits}\n\n{printed}" if beyond_heading else printed], sys.stdout
    for export, path in files.items():
        table = tables[export]
        if export != "inputs_csv":  # whose readers take every column for an input
            table = table.assign(structure=inputs.structure, inputs="edited" if edits else "shipped", edits="")
            table.iloc[:1, -1] = edits  # once, since it may be long
        if os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(1)):  # such as /dev/stdout
            sys.stdout.buffer.write(csv_bytes(table))
            screen = sys.stderr
        else:
            write_whole(Path(path), csv_bytes(table))
            lines.append(f"Saved {path}")
    print(*lines, sep="\n", file=screen)


def main(words: list[str] | None = None) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        args = _parse(words)
        if choices := present({name: getattr(args, name, None) for name in ("dpi", "width", "style")}):
            hsddp.figures.configure(**choices)
        if args.command == "inputs":
            print(f"Edit the CSV files in {hsddp.copy_inputs(args.folder)}, then give that folder to --inputs.")
        elif args.command == "reproduce":
            print(f"Open {hsddp.reproduce(args.out, args.notebooks, **_settings(args))}")
        elif args.command == "sweep":
            _sweep(args, _settings(args))
        else:
            _analyse(ANALYSES[args.command], args, _settings(args))
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, RunError, OSError) as error:
        print(f"hsddp: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        print("hsddp: stopped", file=sys.stderr)
        sys.exit(130)
