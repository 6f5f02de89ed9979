"""CSV files as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from statistics import mode
from typing import Any

from charset_normalizer import from_path

from hsddp.plumbing.kinds import Kind, Number, decimal_marks, fold

# Left to choose among all code pages, the library takes a lone pound sign for a Polish or Japanese letter.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Sheet:
    """The rows under a file's header, by row number. Faults go to `problems`, to be reported together."""

    def __init__(self, path: Path, required: list[str], numeric: list[str], problems: list[str]) -> None:
        self.path, self.problems = path, problems
        self.rows: dict[int, dict[str, str]] = {}
        self.header: list[str] = []
        self.marks: set[str] = set()  # the decimal marks that its numbers show
        try:
            if (text := from_path(path, cp_isolation=ENCODINGS, threshold=1).best()) is None:
                self.fault(None, 'this is not a text file: save it as "CSV UTF-8"')
            else:
                self._read(str(text), required, numeric)
        except (OSError, csv.Error) as error:
            self.fault(None, getattr(error, "strerror", str(error)))

    def _read(self, text: str, required: list[str], numeric: list[str]) -> None:
        delimiter, top, table = _find_header(text, required)
        header = [fold(cell) for cell in table[top]]
        if missing := [name for name in required if name not in header]:
            return self.fault(top + 1, f"the header has no column {', '.join(missing)}")
        if twice := {name for name in header if name and header.count(name) > 1}:
            return self.fault(top + 1, f"the column {', '.join(sorted(twice))} is given twice")
        self.header = header
        width = max(len(header), mode(len(cells) for cells in table[top:] if cells))
        for number, typed in enumerate(table[top + 1 :], top + 2):
            cells = [" ".join(cell.split()) for cell in typed] + [""] * len(header)
            row = dict(zip(header, cells, strict=False))
            if not any(cells) or self.is_note(row):
                continue
            if len(typed) > width or any(cell for n, cell in enumerate(cells) if n >= len(header) or not header[n]):
                self.fault(number, "a cell lies under no heading: has an extra comma shifted the row?")
                continue
            self.rows[number] = row
            self.marks.update(*(decimal_marks(row.get(column, "")) for column in numeric))
        if not self.marks and delimiter == ",":
            self.marks = {"."}
        if not self.rows:
            self.fault(None, "there are no rows under the header")

    def is_note(self, row: dict[str, str]) -> bool:
        """Whether a row is a remark, such as "Source: ...", with no other cell."""
        filled = [cell for cell in row.values() if cell]
        return len(filled) == 1 and bool(re.match(r"(?i)(sources?|notes?):|[#*] ", filled[0]))

    def place(self, row: int | None) -> str:
        return f"{self.path}, row {row}" if row else str(self.path)

    def fault(self, row: int | None, cause: str) -> None:
        self.problems.append(f"{self.place(row)}: {cause}")

    def cell(self, row: int, column: str, kind: Kind, name: str = "") -> Any:
        """The cell's value, or None once its fault is noted. The file's other numbers tell what 1,200 means."""
        text = self.rows[row][column]
        try:
            if not isinstance(kind, Number) or not re.search(r"\d[.,]|[.,]\d", text):
                return kind.read(text)
            if len(marks := decimal_marks(text) or self.marks) == 1:
                return kind.read(text, *marks)
            return self.fault(row, f"{text!r} is ambiguous, since this file does not show one decimal mark")
        except ValueError:
            return self.fault(row, f"{name or column} must be {kind}, not {text!r}")

    def keyed(self, key: Callable[[int], Any]) -> Iterator[tuple[int, Any]]:
        """Each row's number and key, leaving out rows whose key is faulty (None) or was given before."""
        first: dict[Hashable, int] = {}
        for number in self.rows:
            found = key(number)
            if found is None or (isinstance(found, tuple) and None in found):
                continue
            if first.setdefault(found, number) == number:
                yield number, found
            else:
                self.fault(number, f"{found} is given twice, first in row {first[found]}")


def _find_header(text: str, required: list[str]) -> tuple[str, int, list[list[str]]]:
    """The delimiter and the row that give most of the required columns, and the table as that delimiter parts it."""
    best, most = (",", 0, [[""]]), 0
    for delimiter in ",;\t":
        table = list(csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True))
        for top, cells in enumerate(table[:20]):
            if (found := len(set(required) & set(map(fold, cells)))) > most:
                best, most = (delimiter, top, table), found
    return best
