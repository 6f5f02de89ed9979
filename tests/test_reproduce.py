"""`reproduce` and its site, on tiny notebooks that stand in for the shipped ones."""

import json
import re
import shutil
from html.parser import HTMLParser

import nbformat
import pytest
from helpers import ANSWER, contents, figure, run, write_notebook, write_study

import hsddp
from hsddp import InputError, RunError
from hsddp.runners import kernels, notebooks, outputs, reproduction, running

LINKS = "See [the model](../docs/model.md#known-limits), [another](10_costs.ipynb) and [data](../data/inputs.csv)."


def write_notebooks(folder):
    failing = "import os\nassert not os.path.exists(os.environ['FAIL'])"
    thesis = "age = None\nstructure = 'thesis'\ninputs = None\nout = None"
    path = write_study(folder / "00_first.ipynb", figure("picture"), ANSWER, parameters=thesis)
    notebook = nbformat.read(path, 4)
    notebook.cells[0].source += f"\n\n{LINKS}"
    nbformat.write(notebook, path)
    write_study(folder / "10_costs.ipynb", failing, figure("picture"), ANSWER)
    setup = "import hsddp\nstudy = hsddp.Study('13_other', about='Made up')"
    write_notebook(folder / "13_other.ipynb", setup, "out = None", "study.start()\nstudy.conclude('Yes.')")


@pytest.fixture(scope="module", autouse=True)
def shelf(tmp_path_factory):
    """The stand-ins, and one kernel for them all."""
    folder, pool = tmp_path_factory.mktemp("shelf"), kernels.Kernels()
    write_notebooks(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(notebooks, "NOTEBOOKS", folder)
        patch.setattr("hsddp.plumbing.progress.cores", lambda: 1)
        patch.setattr(kernels, "Kernels", lambda: pool)
        patch.setattr(pool, "stop", lambda: None)
        patch.setenv("FAIL", str(folder / "fail"))
        yield folder
    pool.stop()


@pytest.fixture(scope="module")
def made(shelf, tmp_path_factory):
    return hsddp.reproduce(tmp_path_factory.mktemp("made")).parent


@pytest.fixture
def out(made, tmp_path):
    return shutil.copytree(made, tmp_path / "output")


def results(folder):
    return {name: content for name, content in contents(folder).items() if name != outputs.LEDGER}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links, self.ids = [], {""}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.links += [value for name, value in attributes if name in ("href", "src") and ":" not in value]
        self.ids |= {value for name, value in attributes if name == "id"}


def assert_links_hold(folder):
    pages = {path: Page(path) for path in folder.rglob("*.html")}
    for path, page in pages.items():
        for link in page.links:
            name, _, anchor = link.partition("#")
            target = (path.parent / (name or path.name)).resolve()
            assert target.is_file(), (path.name, link)
            assert not anchor or anchor in pages[target].ids, (path.name, link)


def test_the_site_explains_itself_and_cites_only_what_it_has(made, model):
    assert_links_hold(made)
    links = set(Page(made / "pages" / "00_first.html").links)
    assert {f"../figures/00_picture.{kind}" for kind in ("png", "pdf", "csv")} < links
    assert {"../pages/model.html#known-limits", "../pages/10_costs.html"} < links
    assert "&lt;td" not in (made / "pages" / "usage.html").read_text("utf-8")
    index = (made / "index.html").read_text("utf-8")
    assert all(name in index for name in model.inputs.names.values())
    assert re.search("replication shows.*thesis structure.*analysis shows.*clinical structure.*Made up", index, re.S)


def test_a_setting_goes_only_where_it_applies(out, model):
    hsddp.reproduce(out, age=70, periods=2, **{"rr_stroke.C": 0.5})
    first, costs, other = (json.loads(path.read_bytes()) for path in sorted(out.glob("figures/*_answer.json")))
    thesis = model.changed(structure="thesis", age=70, **{"rr_stroke.C": 0.5})
    assert first["results"]["optimum"] == pytest.approx(thesis.solve().optimum)
    assert costs["results"]["optimum"] == pytest.approx(model.changed(age=70, periods=2).solve().optimum)
    assert other["describes"] == "Made up"
    assert "Men of 60" not in (out / "index.html").read_text("utf-8")


def test_some_notebooks_join_the_others_of_the_same_run(made, tmp_path):
    hsddp.reproduce(tmp_path, notebooks=["00"])
    assert not list(tmp_path.glob("*/10_*"))
    assert_links_hold(tmp_path)
    hsddp.reproduce(tmp_path, notebooks=[10, "13_other"])
    assert results(tmp_path) == results(made)


def test_but_not_those_of_another_run(out, made):
    with pytest.raises(InputError, match="other settings or code"):
        hsddp.reproduce(out, notebooks=["00"], age=70)
    assert contents(out) == contents(made)


def test_a_failure_leaves_the_earlier_run_whole(out, made, shelf, tmp_path, request):
    (shelf / "fail").touch()
    request.addfinalizer((shelf / "fail").unlink)
    with pytest.raises(RunError, match="10_costs failed"):
        hsddp.reproduce(out, age=70)
    assert contents(out) == contents(made)
    with pytest.raises(RunError, match="10_costs failed"):
        hsddp.reproduce(tmp_path / "new")
    assert (tmp_path / "new" / "pages" / "00_first.html").is_file()


@pytest.mark.parametrize("name", ["index.html", "notebooks/00_first.ipynb", "figures/10_picture.csv"])
@pytest.mark.parametrize("earlier", [False, True])
def test_a_file_of_one_s_own_is_never_replaced(out, tmp_path, name, earlier):
    folder = out if earlier else tmp_path / "new"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("mine")
    before = contents(folder)
    with pytest.raises(InputError, match="will not be overwritten"):
        hsddp.reproduce(folder)
    assert contents(folder) == before


def test_a_folder_without_a_ledger_is_replaced_but_for_one_s_own_files(out, made, monkeypatch):
    """As release 0.1.0 left it: other notebooks, other figures, and no record of them but the answers."""
    (out / outputs.LEDGER).unlink()
    (out / reproduction.RUN).unlink()
    old = write_study(out / "notebooks" / "00_first.ipynb", "an_earlier_version")
    (out / "figures" / "00_answer.json").write_text('{"text": "", "results": {}, "figures": {"00_old": ""}}')
    for path in out.glob("figures/00_picture.*"):
        path.rename(path.with_stem("00_old"))
    (out / "figures" / "00_mine.png").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"00_first\.ipynb"):
        hsddp.reproduce(out)
    monkeypatch.setattr(reproduction, "RELEASED", [reproduction._cells(old.read_bytes())])
    hsddp.reproduce(out)
    assert results(out) == results(made) | {"figures/00_mine.png": b"mine"}


def test_a_clone_is_refreshed_and_keeps_its_edits(made, tmp_path, monkeypatch):
    for part in ("notebooks", "figures"):
        shutil.copytree(made / part, tmp_path / part)
    monkeypatch.setattr(notebooks, "NOTEBOOKS", tmp_path / "notebooks")
    monkeypatch.setattr(reproduction, "HOME", tmp_path)
    path = tmp_path / "notebooks" / "00_first.ipynb"
    path.write_text(path.read_text().replace("'picture'", "'renamed'"))
    hsddp.reproduce(tmp_path, notebooks=["00"])
    assert "'renamed'" in path.read_text()
    assert {path.stem for path in tmp_path.glob("figures/*")} >= {"00_renamed", "10_picture"}
    assert not list(tmp_path.glob("figures/00_picture.*"))
    assert (tmp_path / "pages" / "10_costs.html").is_file()
    with pytest.raises(InputError, match="committed figures"):
        hsddp.reproduce(tmp_path, age=70)

    def edited_meanwhile(*arguments, run_all=running.run_all):
        yield from run_all(*arguments)
        path.write_text(path.read_text().replace("Does it work", "A late edit"))

    monkeypatch.setattr(running, "run_all", edited_meanwhile)
    with pytest.raises(InputError, match="will not be overwritten"):
        hsddp.reproduce(tmp_path, notebooks=["00"])
    assert "A late edit" in path.read_text()


def test_plain_papermill_keeps_out_of_a_site(out, made, shelf):
    done = run(out.parent, "papermill", shelf / "00_first.ipynb", "run.ipynb")
    assert done.returncode == 0, done.stderr
    assert contents(made).items() < contents(out).items()
    assert len(list(out.glob("00_first_*/figures/00_answer.json"))) == 1
