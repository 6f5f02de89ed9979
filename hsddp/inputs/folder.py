"""An inputs folder: opened whole or refused, and copied for editing."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from hsddp.inputs import tables
from hsddp.inputs.life_table import read_life_table
from hsddp.inputs.schema import CLASSES, ROWS, row_name, share_name
from hsddp.inputs.settings import SETTINGS
from hsddp.inputs.tables import Classes, Offer, Row
from hsddp.inputs.values import Inputs, refuse
from hsddp.plumbing.files import DATA
from hsddp.plumbing.kinds import InputError, fold, read

FORMAT = "1"
FILES = ("format.txt", "inputs.csv", "classes.csv", "life-table.csv", "guideline.csv", "options.csv")
BORROWABLE = ("class_effect_", "typical_")  # the rows that a folder made by release 0.1.0 lacks


def resolve(inputs: str | Path | Inputs | None = None, **changes: Any) -> Inputs:
    """The shipped inputs or a folder of them, with explicit values laid over."""
    if inputs is None:
        inputs = shipped()
    elif not isinstance(inputs, Inputs):
        inputs = _load(Path(read("inputs", inputs, SETTINGS["inputs"])), shipped())
    return inputs.changed(changes)


@cache
def shipped() -> Inputs:
    inputs = _load(DATA, None)
    rows = {name: replace(row, place="the shipped inputs") for name, row in inputs.rows.items()}  # not for editing
    inputs = replace(inputs, rows=rows)
    return replace(inputs, shipped=inputs)


def copy_inputs(folder: str | Path, source: str | Path = DATA) -> Path:
    """Make an editable copy of the inputs. It never overwrites."""
    folder = Path(folder)
    if taken := [name for name in FILES if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {', '.join(taken)}: choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name in reversed(FILES):  # format.txt last, since it marks the copy as whole
        if name != "options.csv" or (Path(source) / name).exists():
            shutil.copyfile(Path(source) / name, folder / name)
    return folder


def _load(folder: Path, lender: Inputs | None) -> Inputs:
    """A folder's inputs. `lender` is the shipped ones, unless those are being loaded."""
    marker, advice = folder / "format.txt", "`hsddp inputs DIR` makes one"
    if folder.is_file():
        raise InputError(f"inputs: {folder} is a file. Give the folder that holds it")
    if not folder.is_dir():
        raise InputError(f"inputs: there is no folder {folder.absolute()}. {advice}")
    if not marker.is_file():
        raise InputError(f"inputs: {folder.absolute()} is not a folder of inputs (no {marker.name}). {advice}")
    if (version := marker.read_text("utf-8-sig", "replace").strip()) != FORMAT:
        raise InputError(f"{marker}: this hsddp reads format {FORMAT}, not {version!r}")
    problems: list[str] = []
    notes: list[str] = []
    classes, names = tables.read_classes(folder, problems)
    rows: dict[str, Row] = {}
    options: dict[str, Offer] = {}
    if not problems:  # these two are read against the classes
        rows, options = tables.read_rows(folder, classes, problems), tables.read_options(folder, classes, problems)
    life_table, guideline = read_life_table(folder, problems, notes), tables.read_guideline(folder, problems)
    if rows:
        problems += _omissions(folder, rows, classes, ("scenario_", *BORROWABLE) if lender else ("scenario_",))
    refuse(problems)
    borrowed, borrowing = _borrow(rows, classes, names)
    rows = dict(sorted((rows | borrowed).items()))
    by_structure = {"thesis": notes, "clinical": notes + borrowing}
    return Inputs(rows, classes, names, life_table, guideline, options, by_structure, lender)


def _omissions(folder: Path, rows: dict[str, Row], classes: Classes, optional: tuple[str, ...]) -> Iterator[str]:
    needed = []
    for parameter, (subjects, _) in ROWS.items():
        if subjects is not CLASSES and not parameter.startswith(optional):
            needed += [row_name(parameter, subject) for subject in subjects]
    for each, members in classes.items():
        if not any(name.partition(".")[2] in (each, *members) for name in rows):
            yield f"{folder / 'classes.csv'}: if {each} is a class, give it rows in inputs.csv; if not, delete its row"
            continue
        needed += [share_name(member, each) for member in members[:-1]]
        for parameter in [name for name, (subjects, _) in ROWS.items() if subjects is CLASSES]:
            own, theirs = row_name(parameter, each), [row_name(parameter, member) for member in members]
            if any(name in rows for name in theirs):
                needed += theirs
                if own in rows:
                    yield f"{rows[own].place}: {own} is given both for the class and for its members"
            elif not parameter.startswith(optional):
                needed.append(own)
    yield from (f"{folder / 'inputs.csv'}: there is no row for {name}" for name in needed if name not in rows)


def _borrow(rows: dict[str, Row], classes: Classes, names: dict[str, str]) -> tuple[dict[str, Row], list[str]]:
    """Stand-ins for the borrowable rows that a folder lacks, and notes that say so."""
    borrowed, taken, neutral = {}, [], []
    for parameter in [name for name in ROWS if name.startswith(BORROWABLE)]:
        subjects, kind = ROWS[parameter]
        for subject in classes if subjects is CLASSES else subjects:
            if any(row_name(parameter, each) in rows for each in (subject, *classes.get(subject, ()))):
                continue
            twin = shipped_class(subject, names[subject]) if subject else ""
            if twin is None:
                row = Row(1.0, None, None, "fixed", "relative risk", "assumed", "no class effect", kind, "")
                neutral.append(subject)
            else:
                row = shipped().rows[row_name(parameter, twin)]
                taken.append(f"class_effect_*.{subject}" if subject else "typical_*")
            borrowed[row_name(parameter, subject)] = replace(row, borrowed=True)
    notes = []
    if taken:
        notes.append(f"Rows that inputs.csv lacks are taken as shipped: {', '.join(dict.fromkeys(taken))}.")
    if neutral:
        notes.append(f"Class effects that inputs.csv lacks are taken as 1 for {', '.join(dict.fromkeys(neutral))}.")
    return borrowed, notes


def shipped_class(short: str, full: str) -> str | None:
    """The shipped class of the same full name, or else of the same short name."""
    matches = [each for each, name in shipped().names.items() if fold(name) == fold(full)]
    matches += [each for each in shipped().names if fold(each) == fold(short)]
    return matches[0] if matches else None
