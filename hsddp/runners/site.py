"""The notebooks as pages that open offline. Mathematics becomes MathML, which browsers draw without a script."""

import json
import re
from pathlib import Path

import jinja2
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from hsddp.plumbing.files import write_whole
from hsddp.runners.running import Outcome

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_MARKDOWN.use(
    dollarmath_plugin, renderer=lambda tex, how: convert(tex, display="block" if how["display_mode"] else "inline")
)


def _prose(text: str | list[str]) -> Markup:
    return Markup(_MARKDOWN.render(re.sub(r"\]\((\w+)\.ipynb\)", r"](\1.html)", "".join(text))))


def write_site(out: Path, outcomes: dict[str, Outcome], edits: list[tuple[str, str, str]]) -> None:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("hsddp.runners"), autoescape=True, trim_blocks=True)
    templates.filters |= {
        "prose": _prose,
        "python": lambda lines: Markup(highlight("".join(lines), PythonLexer(), HtmlFormatter())),
    }
    pages = []
    for name, outcome in outcomes.items():
        cells = json.loads(outcome.notebook)["cells"]
        title, question, *_ = "".join(cells[0]["source"]).split("\n\n")
        pages.append(
            {"name": name, "title": title.lstrip("# "), "question": question, "cells": cells, **outcome.answer}
        )
    shared = {"pages": pages, "edits": edits, "code_style": HtmlFormatter().get_style_defs(".highlight")}
    for page in pages:
        write_whole(
            out / "pages" / f"{page['name']}.html",
            templates.get_template("page.html").render(shared, page=page, root="../").encode(),
        )
    write_whole(out / "index.html", templates.get_template("index.html").render(shared, root="").encode())
