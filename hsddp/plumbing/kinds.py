"""The kinds of value that a user may give, how each is read, and the errors for what cannot be."""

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
        hint = " (one value, with a decimal point; a sweep's values are parted by spaces)" * ("," in str(value))
        raise InputError(f"{name} must be {kind}, not {str(value)!r}{hint}") from None


def present(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those values that were given: None stands for the default."""
    return {name: value for name, value in values.items() if value is not None}


def fold(text: str) -> str:
    """A name without the case and spacing that people vary."""
    return "_".join(text.lower().split())
