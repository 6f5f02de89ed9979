"""Where the shipped files are, and how a file is fingerprinted or written whole."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds data/, docs/ and notebooks/ inside the package, a checkout beside it.
HOME = PACKAGE if (PACKAGE / "data").is_dir() else PACKAGE.parent
DATA = HOME / "data"
NOTEBOOKS = HOME / "notebooks"
DOCS = HOME / "docs"


def digest(parts: Iterable[bytes]) -> str:
    """A short hash of a sequence of byte strings."""
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]


def write_whole(path: Path, content: bytes) -> None:
    """Write so that an interruption leaves the old file or the new one, never a part. A link is written through."""
    if path.exists() and not path.is_file():  # a pipe or a device
        path.write_bytes(content)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def label(values: Mapping[str, object], *more: str) -> str:
    """A folder's name for a set of parameters: readable, safe on any system, and ending in a hash of them all."""
    text = ",".join(f"{name}={values[name]}" for name in sorted(values))
    return f"{re.sub(r'[^A-Za-z0-9=,._-]', '_', text)[:60]}-{digest(part.encode() for part in (text, *more))}"


def json_bytes(content: object) -> bytes:
    return json.dumps(content, indent=1).encode() + b"\n"


def csv_bytes(table: "pd.DataFrame") -> bytes:
    """A table as CSV. An apostrophe before text that starts like a formula keeps it text in a spreadsheet."""

    def inert(value: Any) -> Any:
        return "'" + value if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

    table = table.reset_index(drop=table.index.names == [None])
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    table[text] = table[text].map(inert)
    return table.rename(columns=inert).to_csv(index=False, lineterminator="\n", float_format="%.12g").encode()
