"""The notebooks and the manual as pages that open offline. Mathematics becomes MathML, which needs no script."""

import json
import posixpath
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from hsddp.inputs.folder import Inputs
from hsddp.plumbing.files import DOCS

FINDINGS = {
    "What the replication shows": ("00", "06", "08", "14", "07", "09"),
    "What the decision analysis shows": ("10", "12", "11"),
}

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").use(anchors_plugin, max_level=4)
_MARKDOWN.use(
    dollarmath_plugin, renderer=lambda tex, how: convert(tex, display="block" if how["display_mode"] else "inline")
)


def _prose(text: str | list[str], folder: str, root: str, places: Mapping[str, str]) -> Markup:
    """Markdown that was written in `folder`. `places` says where a file is on the site: a link to another is text."""
    blocks = _MARKDOWN.parse("".join(text))
    for token in (token for block in blocks for token in block.children or []):
        attribute = "src" if token.type == "image" else "href"
        path, mark, anchor = str(token.attrs.pop(attribute, "")).partition("#")
        if place := places.get(posixpath.normpath(f"{folder}/{path}")):
            token.attrSet(attribute, root + place + mark + anchor)
        elif ":" in path or (mark and not path):  # elsewhere, or on this page
            token.attrSet(attribute, path + mark + anchor)
    return Markup(_MARKDOWN.renderer.render(blocks, _MARKDOWN.options, {}))


def _boxed(html: str) -> Markup:
    """Put each table cell's content in a box, since a style sheet cannot set the width of a cell itself."""
    return Markup(re.sub(r"(<t[dh]\b[^>]*>)(.*?)(</t[dh]>)", r'\1<div class="cell">\2</div>\3', str(html)))


def _pages(files: Mapping[str, bytes]) -> list[dict[str, Any]]:
    pages = []
    for path in sorted(map(Path, files)):
        answer = files.get(f"figures/{path.name[:2]}_answer.json")
        if path.suffix == ".ipynb" and answer:
            cells = json.loads(files[path.as_posix()])["cells"]
            title, question, *_ = "".join(cells[0]["source"]).split("\n\n")
            page = {"source": path.as_posix(), "name": path.stem, "number": path.name[:2], "cells": cells}
            pages.append(page | {"title": title.lstrip("# "), "question": question} | json.loads(answer))
    return pages


def site_files(files: Mapping[str, bytes], inputs: Inputs) -> dict[str, bytes]:
    """The pages for the executed notebooks and their figures among `files`."""
    pages, manual = _pages(files), []
    for path in sorted(DOCS.glob("*.md")):
        text = path.read_text("utf-8")
        title = text.partition("\n")[0].lstrip("# ")
        manual.append({"source": f"docs/{path.name}", "name": path.stem, "title": title, "text": text})
    places = {name: name for name in files} | {"README.md": "index.html"}
    places |= {page["source"]: f"pages/{page['name']}.html" for page in pages + manual}
    numbered, parts = {page["number"]: page for page in pages}, {}
    for heading, numbers in FINDINGS.items():
        parts[heading] = [numbered.pop(number) for number in numbers if number in numbered]
    parts["The other notebooks"] = list(numbered.values())

    templates = jinja2.Environment(loader=jinja2.PackageLoader("hsddp.runners"), autoescape=True, trim_blocks=True)
    templates.filters["prose"] = partial(_prose, places=places)
    templates.filters["python"] = lambda lines: Markup(highlight("".join(lines), PythonLexer(), HtmlFormatter()))
    templates.filters["cells"] = _boxed
    shared = {"pages": pages, "manual": manual, "code_style": HtmlFormatter().get_style_defs(".highlight")}
    site = {}
    for page in pages + manual:
        site[places[page["source"]]] = templates.get_template("page.html").render(shared, page=page, root="../")
    site["index.html"] = templates.get_template("index.html").render(shared, parts=parts, inputs=inputs, root="")
    return {name: text.encode() for name, text in site.items()}
