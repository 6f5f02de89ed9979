"""Figures can be read, say what they describe, and are saved as a journal asks."""

import io
import os
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import run, write_study
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import hsddp
from hsddp import InputError, figures
from hsddp.figures.chart import collisions
from hsddp.inputs.folder import copy_inputs
from hsddp.plumbing.files import HOME

LONG = {"D": "thiazide diureti", "B": "beta blocker", "C": "calcium channels", "A": "ACE inhibitor"}


def renamed(folder, names, options=None):
    copy_inputs(folder)
    if options:
        (folder / "options.csv").write_text(options)
    for path in folder.glob("*.csv"):
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        for column in {"class", "for", "option"} & set(table):
            table[column] = table[column].str.replace(r"\b[DBCA]\b", lambda found: names[found[0]], regex=True)
        table.replace("acei_share_of_A", f"acei_share_of_{names['A']}").to_csv(path, index=False)
    return folder


def problem(options, periods, scale=1.0, outcomes=("Success", "Failure", "Death")):
    def step(state, option, period):
        random = np.random.default_rng([options.index(option), period])
        chances = random.dirichlet(np.ones(len(outcomes)))
        return {name: hsddp.Outcome(p, scale * random.random()) for name, p in zip(outcomes, chances, strict=True)}

    return hsddp.Problem(options, periods, step, allowed=lambda tried, option: True)


def every_figure(tree):
    exact = tree.solve()
    runs = {method: hsddp.learn(tree, method=method, cases=2000, seeds=4) for method in ("thesis", "planning")}
    yield "state_space", figures.state_space(tree)
    yield "q_tables", figures.q_tables(runs["thesis"])
    yield "policy_tree", figures.policy_tree(runs["planning"])
    yield "sequence_tree", figures.sequence_tree(exact, 500)
    yield "sequences", figures.sequences(exact)
    yield "ranking", figures.ranking(exact)
    yield "first_lines", figures.first_lines(runs)
    yield "convergence", figures.convergence(runs)
    yield "regret_by_cases", figures.regret_by_cases(runs)
    yield "regret_by_run", figures.regret_by_run(tree, runs, log=True)
    yield "race", figures.race(tree, hsddp.search.race(tree, hsddp.search.compare(tree, 1), runs))


def words(chart):
    chart.figure.draw_without_rendering()
    return "\n".join(text.get_text() for text in chart.figure.findobj(Text))


def pixels(png):
    return Image.open(io.BytesIO(png)).size


PAIRS_FIRST = "option,from_line,price\nA,1,\nC,1,\nC+A,1,\nD+C+A,2,\nD+B+C+A,3,\n"
TREES = {
    "long_names": lambda folder: hsddp.Model(inputs=renamed(folder, LONG), structure="thesis"),
    "pairs_first": lambda folder: hsddp.Model(inputs=renamed(folder, LONG, PAIRS_FIRST)),
    "wide": lambda _: problem([f"a rather long name for the treatment number {n}" for n in range(32)], 1, 1e6),
    "deep": lambda _: problem(["SSRI", "CBT"], 10, 0.5),
    "never_succeeds": lambda _: problem(["SSRI", "SNRI", "CBT"], 3, 900, ("Failure", "Death")),
}


@pytest.mark.parametrize("make", TREES.values(), ids=TREES)
def test_every_figure_names_its_tree_and_no_labels_collide(make, tmp_path):
    tree = make(tmp_path / "inputs")
    for name, chart in every_figure(tree):
        assert chart.figure.get_suptitle() == tree.title
        with matplotlib.style.context(chart.style):
            assert collisions(chart.figure) == [], name
        if isinstance(tree, hsddp.Problem):
            assert not re.search("SBP|Months|quarter|guideline|thesis:", words(chart) + chart.caption), name


def test_collisions_are_found():
    figure = Figure()
    for x, text in ((0.5, "one"), (0.51, "other"), (0.1, "alone"), (0.99, "off the page")):
        figure.text(x, 0.5, text)
    assert collisions(figure) == ["one", "other", "off the page"]


@pytest.mark.parametrize("structure", ["thesis", "clinical"])
def test_the_thesis_results_are_marked_under_any_names_and_only_on_its_structure(structure, tmp_path):
    model = hsddp.Model(
        inputs=renamed(tmp_path / "inputs", {each: each.lower() for each in "DBCA"}), structure=structure
    )
    assert ("the thesis's best" in words(figures.ranking(model.solve()))) == (structure == "thesis")
    assert ("(thesis: b)" in words(figures.first_lines(hsddp.learn(model, cases=1000)))) == (structure == "thesis")


@pytest.mark.parametrize("policy", ["best", "none"])
@pytest.mark.parametrize("settings", [{}, {"final_age": 61}, {"final_age": 63, "periods": 2, "structure": "thesis"}])
def test_the_cohort_is_those_who_have_not_died(policy, settings):
    model = hsddp.Model(**settings)
    trace = hsddp.trace(model, policy)
    alive = figures.cohort(model, trace).data.sum(axis=1)
    assert alive.index[0] == 60
    assert model.inputs["final_age"] - 1 <= alive.index[-1] < model.inputs["final_age"]
    length = np.where(trace.phase == "switching", 0.25, 1)
    for age in alive.index:
        tolerance = 1e-6 if age < model.inputs["final_age"] - 0.75 else 0.01
        elapsed = np.clip((age - trace.age) / length, 0, 1)
        assert alive[age] == pytest.approx(100 - 100 * elapsed @ trace.deaths, abs=tolerance)


def test_a_method_keeps_its_colour():
    tree = problem(["SSRI", "CBT"], 2)
    runs = {method: hsddp.learn(tree, method=method, cases=100) for method in ("thesis", "repaired")}
    together = figures.regret_by_cases(runs).figure.axes[0].lines
    alone = figures.convergence(runs["repaired"]).figure.axes[0].lines
    assert together[0].get_color() != together[1].get_color() == alone[0].get_color()


def test_a_sweep_names_inputs_in_words():
    results = pd.DataFrame({"drug_price.D": [1, 2, 1, 2], "sbp_mean": [150, 150, 170, 170], "net_benefit": range(4)})
    text = words(figures.sweep_summary(results, ["drug_price.D", "sbp_mean"], "A sweep"))
    assert "thiazide" in text and "Mean starting SBP" in text and "_" not in text


@pytest.fixture
def environment(monkeypatch):
    """So that what a test configures ends with it."""
    for name in ("DPI", "WIDTH", "STYLE"):
        monkeypatch.setenv(f"HSDDP_FIGURE_{name}", "")


def test_files_embed_truetype_and_ignore_the_users_settings():
    files = figures.schedules(100).files("x")
    assert b"/FontFile2" in files["x.pdf"] and b"/Type3" not in files["x.pdf"]
    with matplotlib.rc_context({"font.size": 20, "savefig.bbox": "tight"}):
        assert figures.schedules(100).files("x") == files


def test_saving_at_another_size_leaves_the_chart_as_it_was(tmp_path):
    chart = figures.schedules(100)
    chart.save(tmp_path / "small", dpi=300, size=(3.5, 2))
    assert pixels((tmp_path / "small.png").read_bytes()) == (1050, 600)
    assert b"/MediaBox [ 0 0 252 144 ]" in (tmp_path / "small.pdf").read_bytes()
    assert chart.files("x") == figures.schedules(100).files("x")


def test_labels_on_bars_follow_a_change_of_size():
    run = hsddp.learn(problem(["SSRI", "CBT"], 2), cases=100)
    assert pixels(figures.first_lines(run).files("x", dpi=100, size=(4, 2))["x.png"]) == (400, 200)


@pytest.mark.parametrize("choice", [{"dpi": 0}, {"dpi": "fine"}, {"size": 3}, {"size": (90, 60)}, {"size": (2, 2)}])
def test_a_bad_choice_writes_nothing(choice, tmp_path):
    with pytest.raises(InputError, match=next(iter(choice))):
        figures.state_space(hsddp.Model()).save(tmp_path / "x", **choice)
    assert not list(tmp_path.iterdir())


def test_choices_hold_for_later_charts(environment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "matplotlibrc").write_text("backend: agg\naxes.facecolor: yellow\npdf.fonttype: 3\nsavefig.bbox: tight")
    figures.configure(dpi=200, width=6, style="matplotlibrc")
    chart = figures.schedules(100)
    assert pixels(chart.png) == (1200, 600)
    assert chart.figure.axes[0].get_facecolor() == (1, 1, 0, 1)
    assert b"/Type3" not in chart.files("x")["x.pdf"]


@pytest.mark.parametrize("choice", [{"dpi": -1}, {"width": 180}, {"style": "no such style"}])
def test_a_bad_choice_configures_nothing(environment, choice):
    before = dict(os.environ)
    with pytest.raises(InputError, match=next(iter(choice))):
        figures.configure(**{"dpi": 300} | choice)
    assert dict(os.environ) == before


def test_the_command_line_chooses_resolution_and_width_and_never_reuses_runs_made_otherwise(tmp_path):
    shown = "study.show(hsddp.figures.schedules(100), 'picture')\nstudy.conclude('', periods_run=periods)"
    notebook = write_study(tmp_path / "99_picture.ipynb", shown)
    for flags, runs, pixels in (([], 1, 990), (["--dpi", 50, "--width", 7], 2, 350)):
        done = run(tmp_path, "hsddp", "sweep", notebook, "-p", "periods", 1, "--out", "out", *flags)
        assert done.returncode == 0, done.stderr
        widths = [Image.open(path).width for path in tmp_path.glob("out/runs/*/figures/99_picture.png")]
        assert len(widths) == runs and pixels in widths
    refused = run(tmp_path, "hsddp", "reproduce", "01", "--dpi", 50, "--out", HOME)
    assert refused.returncode == 2 and "would overwrite the committed figures" in refused.stderr
