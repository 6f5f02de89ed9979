"""The kinds of value that a user may give, how each is read, and the errors for what cannot be."""

import difflib
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# Where commas also part the items of a list, 10,000 and 0,8 may each be one number or two.
COMMA_NUMBER = re.compile(r"(?<![\d.'\"])(\d{1,2},\d{3}|\d{3},0\d\d|0,\d+)(?![\d.'\"])")
_EITHER_WAY = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")  # 1,200 or 1.200: a fraction, or over a thousand?
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?")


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

    def spans(self, number: Any) -> Any:
        """Whether a number is in range, or which of an array's are."""
        return (self.low <= number) & (number <= self.high)

    def read(self, value: Any, decimal_mark: str = ".") -> float:
        text = str(value).replace("\N{MINUS SIGN}", "-").strip().strip("£ ")
        if decimal_mark == ",":
            text = text.translate(str.maketrans(",.", ".,"))
        if _THOUSANDS.fullmatch(text):
            text = re.sub("[, ']", "", text)
        if text.endswith("%") and self.high <= 1:
            text = text[:-1].strip() + "e-2"
        number = float(text)
        if not (math.isfinite(number) and self.spans(number)) or (self.whole and number % 1):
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


def decimal_marks(text: str) -> set[str]:
    """The decimal mark that a typed number shows: a comma in 1,5 and 1.200,5, and none in 12 or 1,200."""
    marks = re.findall("[.,]", text)
    if not marks or _EITHER_WAY.fullmatch(text) or not re.search(r"[.,]\d", text):
        return set()
    return {".", ","} - {marks[-1]} if marks.count(marks[-1]) > 1 else {marks[-1]}


def unknown(what: str, name: str, known: Iterable[str], rest: str = "") -> InputError:
    """The error for a name that is not among `known`, with the nearest that is."""
    names = {each.lower(): each for each in known}
    near = [names[each] for each in difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.7)]
    hint = f" Did you mean {near[0]}?" if near else ""
    return InputError(f"unknown {what} {name!r}.{hint} Allowed: {rest or ', '.join(names.values())}")


def read(name: str, value: Any, kind: Kind) -> Any:
    """The value meant by what was typed: `1e6` and `"1,000,000"` are both a million cases."""
    try:
        return kind.read(value)
    except (ValueError, TypeError):
        hint = ""
        if isinstance(value, tuple):  # what Python makes of 100,000
            hint = " (type a number without commas, as in 100000 or 0.5)"
        elif "," in str(value):
            hint = " (one value, with a decimal point; a sweep's values are parted by spaces)"
        raise InputError(f"{name} must be {kind}, not {str(value)!r}{hint}") from None


def present(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those values that were given: None stands for the default."""
    return {name: value for name, value in values.items() if value is not None}


def fold(text: str) -> str:
    """A name without the case and spacing that people vary."""
    return "_".join(text.lower().split())
