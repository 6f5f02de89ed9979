"""The one rule for an output folder: hsddp replaces only what it wrote there, and replaces a run whole."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from hsddp.plumbing.files import digest, write_whole
from hsddp.plumbing.kinds import InputError

LEDGER = ".hsddp"  # a line "HASH NAME" for each file written. It only grows, so that processes can share it
FOOTER = b"<footer>Research software, not clinical advice. The method is from Eunju Kim's"


class Output:
    """A folder as it is now. `ours` names the files that are still as hsddp wrote them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, where a folder is needed")
        self.lines = set(self.read(LEDGER).decode(errors="replace").splitlines())
        self.recorded = {line.partition(" ")[2] for line in self.lines}
        self.ours = {name for name in self.recorded if _line(name, self.read(name)) in self.lines}
        self.ours |= self._recognised() - self.recorded

    def read(self, name: str) -> bytes:
        path = self.folder / name
        return path.read_bytes() if path.is_file() else b""

    def _names(self, pattern: str) -> list[str]:
        return [path.relative_to(self.folder).as_posix() for path in self.folder.glob(pattern)]

    def _recognised(self) -> set[str]:
        """A clone has no ledger, nor has a folder of release 0.1.0. But pages are signed, and answers list figures."""
        found = {name for name in ["index.html", *self._names("pages/*.html")] if FOOTER in self.read(name)}
        for name in set(self._names("figures/*_answer.json")) - self.recorded:
            with suppress(ValueError, KeyError, TypeError):
                stems = json.loads(self.read(name))["figures"]
                found |= {name, *(f"figures/{stem}.{kind}" for stem in stems for kind in ("png", "pdf", "csv"))}
        return found

    def check(self, names: Iterable[str]) -> None:
        """Refuse, if writing these files would lose anything."""
        for name in sorted(set(names) - self.ours):
            if self.read(name) or (self.folder / name).is_dir():
                raise InputError(
                    f"{self.folder / name} is not as hsddp left it, and will not be overwritten: "
                    "move it, or choose another folder"
                )

    def write(self, files: Mapping[str, bytes], replacing: Iterable[str] = (), record: bool = True) -> None:
        """Write all of `files` or none, and remove the rest of an earlier run: ours that match `replacing`."""
        changed = {name: content for name, content in files.items() if content != self.read(name) or not content}
        self.check(changed)
        self.folder.mkdir(parents=True, exist_ok=True)
        if record:
            lines = {_line(name, content) for name, content in files.items()} - self.lines
            with (self.folder / LEDGER).open("ab") as ledger:  # first, so that a kill leaves no file unaccounted for
                ledger.write("".join(f"{line}\n" for line in sorted(lines)).encode())
        for pattern in replacing:
            for name in self._names(pattern):
                if name in self.ours and name not in files:
                    (self.folder / name).unlink()
        for name, content in changed.items():
            write_whole(self.folder / name, content)


def _line(name: str, content: bytes) -> str:
    return f"{digest([content])} {name}"


def check_exports(paths: Iterable[str], inputs: Iterable[Path]) -> None:
    """A file that the user names may be replaced, unless it is an input or is named twice."""
    taken = {path.resolve(): "is one of the inputs, which are never overwritten" for path in inputs}
    for typed in paths:
        path = Path(typed).resolve()
        if path.is_dir() or typed.endswith(("/", "\\")):
            raise InputError(f"{typed} is a folder, where a CSV file's name is needed")
        for other, cause in taken.items():
            if path == other or (path.exists() and other.exists() and path.samefile(other)):
                raise InputError(f"{typed} {cause}")
        taken[path] = "is named for two tables"
