"""The compile cache, on a copy of the package with a tiny compiled function of its own."""

import ast
import shutil

import pytest
from helpers import run

from hsddp.plumbing import compiling
from hsddp.plumbing.files import PACKAGE

TINY = """from hsddp.inputs.constant import VALUE
from hsddp.plumbing.compiling import compiled

@compiled
def value():
    return VALUE
"""


@pytest.fixture
def package(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "hsddp", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "hypertension" / "tiny.py").write_text(TINY)
    (copy / "inputs" / "constant.py").write_text("VALUE = 1\n")
    (tmp_path / "script.py").write_text("from hsddp.hypertension.tiny import value\nprint(value())\n")
    return copy


def call(package, cache="cache"):
    """What the function gives in a new process, and whether that said that it was compiling."""
    done = run(package.parent, "script", NUMBA_CACHE_DIR=package.parent / cache, PYTHONDONTWRITEBYTECODE=1)
    assert done.returncode == 0, done.stderr
    return int(done.stdout), done.stderr.startswith("Compiling")


def test_it_compiles_when_it_must_and_says_so(package):
    assert call(package) == (1, True)
    assert call(package) == (1, False)
    for kind in ("nbi", "nbc"):
        (damaged,) = package.parent.glob(f"cache/**/*.{kind}")
        damaged.write_bytes(b"")
        assert call(package) == (1, True)
    (package / "inputs" / "constant.py").write_text("VALUE = 2\n")
    assert call(package) == (2, True)


def test_it_works_where_no_cache_can_be_written(package):
    assert call(package, "script.py/cache") == (1, True)


def test_an_edit_recompiles_only_what_depends_on_it(package, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(package.parent / "cache"))
    monkeypatch.setattr(compiling, "PACKAGE", package)
    sources = [path for path in package.rglob("*.py") if "\n@compiled\n" in path.read_text("utf-8")]

    def recompiled(name):
        before = {path: compiling.cache_folder.__wrapped__(path) for path in sources}
        with (package / name).open("a") as file:
            file.write("CHANGED = 1\n")
        return {path.stem for path in sources if compiling.cache_folder.__wrapped__(path) != before[path]}

    assert recompiled("runners/cli.py") == recompiled("figures/style.py") == set()
    assert recompiled("qlearning.py") == {"qlearning"}
    assert recompiled("plumbing/generator.py") >= {"qlearning"}
    assert recompiled("hypertension/risk.py") >= {"quarter", "lifetime"}
    assert "qlearning" not in recompiled("hypertension/risk.py")
    assert recompiled("plumbing/compiling.py") == {path.stem for path in sources}


def test_the_package_has_no_import_that_the_cache_would_miss():
    for path in PACKAGE.rglob("*.py"):
        imports = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
        assert not any(node.level for node in imports), f"{path} has a relative import"
