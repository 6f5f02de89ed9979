"""The manual and the code agree."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_imports_run_one_way():
    layout = (ROOT / "docs" / "maintaining.md").read_text("utf-8").split("## Checks")[0]
    order = re.findall(r"`(\w+)`", "".join(line for line in layout.splitlines() if line.startswith("|")))[1:]
    for path in (ROOT / "hsddp").rglob("[a-z]*.py"):
        own = path.relative_to(ROOT / "hsddp").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("hsddp"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert order.index(name) <= order.index(own), f"{own} imports {name}"


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text("utf-8").lower(), anchor
