"""CSV files as spreadsheets save them."""

import csv
import io
import re
from pathlib import Path
from statistics import mode
from typing import Any

from hsddp.plumbing.kinds import InputError, Kind, Number, fold, read

_EITHER_WAY = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")  # 1,200 or 1.200: a fraction, or over a thousand?


class Sheet:
    """The rows under a file's header, by row number. Faults go to `problems`, to be reported together."""

    def __init__(self, path: Path, required: list[str], numeric: list[str], problems: list[str]) -> None:
        self.path, self.problems = path, problems
        self.rows: dict[int, dict[str, str]] = {}
        try:
            self._read(path.read_text(encoding="utf-8-sig"), required)
        except UnicodeDecodeError as error:
            self.fault(error.object.count(b"\n", 0, error.start) + 1, 'the text is not UTF-8: save it as "CSV UTF-8"')
        except (OSError, csv.Error) as error:
            self.fault(None, getattr(error, "strerror", str(error)))
        cells = [row.get(column, "") for row in self.rows.values() for column in numeric]
        plain = [cell for cell in cells if not _EITHER_WAY.fullmatch(cell)]
        self.marks = {found[1] for cell in plain if (found := re.fullmatch(r"[^.,]*([.,])\d+[^.,]*", cell))}

    def _read(self, text: str, required: list[str]) -> None:
        def lacking(cells: list[str]) -> list[str]:
            return [name for name in required if name not in map(fold, cells)]

        tables = [list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)) for mark in ",;\t"]
        headers = [(table, top) for table in tables for top in range(min(len(table), 20))]
        table, top = min(headers, key=lambda found: len(lacking(found[0][found[1]])), default=([[]], 0))
        header = [fold(cell) for cell in table[top]]
        if missing := lacking(header):
            return self.fault(top + 1, f"the header has no column {', '.join(missing)}")
        if twice := {name for name in header if name and header.count(name) > 1}:
            return self.fault(top + 1, f"the column {', '.join(sorted(twice))} is given twice")
        width = max(len(header), mode(len(cells) for cells in table[top:] if cells))
        for number, typed in enumerate(table[top + 1 :], top + 2):
            cells = [" ".join(cell.split()) for cell in typed] + [""] * len(header)
            stray = any(cell for column, cell in enumerate(cells) if column >= len(header) or not header[column])
            if stray or (len(typed) > width and any(cells)):
                self.fault(number, "a cell lies under no heading: has an extra comma shifted the row?")
            elif any(cells):
                self.rows[number] = dict(zip(header, cells, strict=False))
        if not self.rows:
            self.fault(None, "there are no rows under the header")

    def fault(self, row: int | None, cause: str) -> None:
        self.problems.append(f"{self.path}{f', row {row}' if row else ''}: {cause}")

    def cell(self, row: int, column: str, kind: Kind, name: str = "") -> Any:
        """The cell's value, or None once its fault is noted. The file's other numbers tell its decimal mark."""
        text = typed = self.rows[row][column]
        if isinstance(kind, Number):
            if not _EITHER_WAY.fullmatch(text):
                comma = bool(re.fullmatch(r"[^,]*,[^.,]*", text))
            elif len(self.marks) > 1:
                return self.fault(row, f"{text!r} is ambiguous, since this file has both decimal points and commas")
            else:
                comma = self.marks == {","}
            text = text.translate(str.maketrans(",.", ".,")) if comma else text
        try:
            return read(name or column, text, kind)
        except InputError:
            return self.fault(row, f"{name or column} must be {kind}, not {typed!r}")
