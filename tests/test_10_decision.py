"""The base-case table, the value of information and thresholds, with their commands and figures."""

from dataclasses import replace
from math import pi, sqrt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from test_figures import LONG, renamed

import hsddp
from hsddp import InputError, Model, economics, figures
from hsddp.analysis import information
from hsddp.figures.chart import collisions
from hsddp.hypertension import record
from hsddp.runners.cli import main

EVENTS = ["unstable_angina", "mi", "stroke", "heart_failure"]


@pytest.fixture(scope="module")
def small(model):
    return model.changed(periods=2)


@pytest.mark.parametrize("structure", ["clinical", "thesis"])
def test_the_parts_of_the_base_case_sum_to_its_totals(structure):
    model = Model(structure=structure)
    table, solved = hsddp.compare(model, ["best", 77, "none", "guideline", "77"]), model.solve().table
    assert set(table.index) == {0, 77, model.guideline(), solved.index[0]} and table.cost.is_monotonic_increasing
    assert_allclose(table.drug_cost + table.monitoring_cost + table.care_cost, table.cost, rtol=1e-9)
    assert_allclose(table[EVENTS].sum(axis=1), [hsddp.trace(model, each).cvd_events.sum() for each in table.index])
    assert_allclose(table.drop(0).net_benefit, solved.net_benefit[table.drop(0).index])
    assert table.drug_cost[0] == table.monitoring_cost[0] == 0
    assert_allclose(table.icer.dropna(), (table.incremental_cost / table.incremental_qalys)[table.icer.notna()])


def test_a_single_pill_changes_the_cost_of_drugs_and_nothing_else(tmp_path):
    path, tables = hsddp.copy_inputs(tmp_path) / "options.csv", []
    for price in ("", 200):
        path.write_text(f"option,from_line,price\nC+A,1,{price}\nD+C+A,2,\nD+B+C+A,3,\n")
        policies = ["C+A > C+A > C+A", "C+A > D+C+A > D+B+C+A"]
        tables.append(hsddp.compare(Model(inputs=tmp_path, periods=3), policies).set_index("sequence").loc[policies])
    loose, pill = tables
    assert pill.drug_cost.iloc[0] / loose.drug_cost.iloc[0] == approx(200 / (18.64 + 0.8 * 20.73 + 0.2 * 25.94))
    assert_allclose(pill[["qalys", "monitoring_cost", "care_cost"]], loose[["qalys", "monitoring_cost", "care_cost"]])
    assert loose.stroke.iloc[1] < loose.stroke.iloc[0]


def test_evppi_meets_known_answers():
    """With two policies that differ by a normal of mean 0, knowing it is worth its SD over the root of 2 pi."""
    drawn = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 4)), columns=list("abcd"))
    a, b, c, _ = drawn.to_numpy().T

    def against_nothing(difference):
        return np.c_[np.zeros(len(drawn)), difference - difference.mean()]

    added = against_nothing(300 * a + 400 * b)
    assert information.of_each(drawn, added).tolist() == approx(np.array([300, 400, 0, 0]) / sqrt(2 * pi), abs=4)
    assert information.of_group(drawn, added, ["a", "b"]) == approx(500 / sqrt(2 * pi), abs=4)
    multiplied = against_nothing(100 * a * b)
    assert information.of_each(drawn, multiplied).max() < 2
    assert information.of_group(drawn, multiplied, ["a", "b"]) == approx(100 / pi, abs=2)
    curved = against_nothing(100 * c**2)
    assert information.of_each(drawn, curved).c == approx(100 * sqrt(2 / pi / np.e), abs=2)


def test_an_irrelevant_input_gets_nothing_even_among_many_tied_policies():
    random = np.random.default_rng(1)
    drawn = pd.DataFrame(random.normal(size=(2000, 21)))
    benefit = drawn.to_numpy()[:, 1:] @ random.normal(0, 200, (20, 200)) + random.normal(0, 20, (2000, 200))
    worth = information.of_each(drawn, benefit - benefit.mean(axis=0))
    assert worth[0] < 3 and worth[1:].min() > 300


@pytest.fixture(scope="module")
def analysis(small):
    return hsddp.psa(small, 2000)


def test_the_two_largest_agree_with_nested_monte_carlo(analysis):
    model, drawn = analysis.model, analysis.inputs
    # Pairs of inner draws that mirror each other's ranks leave little noise.
    ranks = drawn.head(30).rank(pct=True) - 1 / 60
    inner = {name: drawn[name].quantile([*ranks[name], *(1 - ranks[name])]).to_numpy() for name in drawn}
    for name, regression in analysis.evppi.evppi.head(2).items():
        curves = []
        for value in np.sort(drawn[name]).reshape(20, -1).mean(axis=1):
            records = record.records(model.inputs, inner | {name: np.full(60, value)})
            curves.append(np.mean([model.net_benefit(model.totals(each)) for each in records], axis=0))
        plain = np.max(curves, axis=1).mean() - np.mean(curves, axis=0).max()
        assert regression > 20
        assert regression == approx(plain, rel=0.25), name
        assert regression == approx(analysis.nested_evppi(name, 20, 20), rel=0.1), name


def test_evppi_runs_from_nothing_to_evpi(analysis):
    worth = analysis.evppi.evppi
    assert worth["visit_cost"] == approx(0, abs=0.1)  # every sequence pays for much the same visits
    assert analysis.evppi_of(worth.index[0].upper()) == approx(worth.iloc[0])
    assert analysis.evppi_of(worth.index) == approx(analysis.curves.evpi[analysis.model.wtp], rel=0.02)
    with pytest.raises(InputError, match="wtp is not drawn"):
        analysis.evppi_of(["wtp"])
    with pytest.raises(InputError, match=r"at least \d+ draws"):
        hsddp.psa(analysis.model, 10).evppi_of("visit_cost")


def test_the_shortlist_loses_next_to_nothing(model):
    analysis = hsddp.psa(model.changed(periods=3), 900, keep=range(len(model.changed(periods=3).space) + 1))
    every = analysis.model.net_benefit(analysis.kept)
    assert len(analysis.shortlist.policies) < every.shape[1]
    assert_allclose(
        analysis.evppi.evppi[analysis.inputs.columns], information.of_each(analysis.inputs, every), atol=0.5
    )


def test_the_threshold_of_willingness_to_pay_is_the_icer(model):
    assert hsddp.threshold(model, "wtp", "best", "none").value == approx(hsddp.compare(model, ["best", 0]).icer.max())


@pytest.mark.parametrize(
    ("name", "changes", "rival"),
    [("drug_price.ACEI", {}, "guideline"), ("sbp_mean", {"wtp": 2500}, "none"), ("age", {"wtp": 1800}, "none")],
)
def test_the_policies_change_places_at_each_threshold(small, name, changes, rival):
    model, policy = small.changed(**changes), "A > C+A"
    table = hsddp.threshold(model, name, policy, rival).table
    assert len(table)
    for value, below, above in table.itertuples(index=False):
        for side, better in ((-0.01, below), (0.01, above)):
            there = hsddp.compare(model.changed(**{name: value + side}), [policy, model.policy(rival)])
            assert there.sequence[there.net_benefit.idxmax()] == better


def test_every_crossing_is_found(small):
    """Treatment is worth least to the young, whose risk is far off, and to the old, who have few years to gain."""
    icers = {age: hsddp.compare(small.changed(age=age), ["A > C+A", 0]).icer.max() for age in (30, 60, 90)}
    wtp = (icers[60] + min(icers[30], icers[90])) / 2
    found = hsddp.threshold(small.changed(wtp=wtp), "age", "A > C+A", "none").table
    assert found.value.min() < 60 < found.value.max()
    assert found.better_below.iloc[0] == found.better_above.iloc[-1] == "no treatment"


def test_a_whole_number_changes_at_a_whole_number(small):
    icers = [hsddp.compare(small.changed(smoker=each), ["A > C+A", 0]).icer.max() for each in (0, 1)]
    assert hsddp.threshold(small.changed(wtp=np.mean(icers)), "smoker", "A > C+A", "none").value == 1


def test_an_input_that_moves_neither_policy_has_no_threshold(small):
    result = hsddp.threshold(small, "drug_price.B", "A > C+A", "C > C+A")
    assert result.value is None
    assert "no threshold in its range, from 0 to 10,000,000" in repr(result)


@pytest.mark.parametrize(
    ("name", "rival", "message"),
    [("sex", 2, "not a number"), ("periods", 2, "no threshold"), ("rr_stroke.C", 2, "does not use"), ("wtp", 1, "two")],
)
def test_a_threshold_that_cannot_exist_is_refused(small, name, rival, message):
    with pytest.raises(InputError, match=message):
        hsddp.threshold(small, name, 1, rival)


def test_the_commands_export_what_python_gives(small, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["compare", "best", "none", "--periods=2", "--csv=base.csv"])
    base = pd.read_csv("base.csv", index_col="policy")
    assert list(base)[:8] == [
        *("sequence", "cost", "qalys", "net_benefit", "incremental_cost", "incremental_qalys", "icer", "status")
    ]
    expected = hsddp.compare(small, ["best", 0])
    pd.testing.assert_frame_equal(base[expected.columns], expected, check_dtype=False)
    assert small.heading in capsys.readouterr().out

    main(["threshold", "wtp", "best", "none", "--periods=2", "--csv=threshold.csv"])
    assert pd.read_csv("threshold.csv").value.tolist() == [approx(base.icer.max())]
    main(["threshold", "smoker", "best", "none", "--periods=2", "--csv=threshold.csv"])
    assert pd.read_csv("threshold.csv").empty

    main(["psa", "--draws=300", "--periods=2", "--inputs-csv=inputs.csv", "--evppi-csv=evppi.csv"])
    analysis = hsddp.psa(small, 300)
    pd.testing.assert_frame_equal(pd.read_csv("inputs.csv"), analysis.inputs.reset_index())
    assert_allclose(pd.read_csv("evppi.csv", index_col="input").evppi, analysis.evppi.evppi)


def test_the_figures_can_be_read_with_long_names(tmp_path):
    model = Model(inputs=renamed(tmp_path, LONG), periods=3)
    near = model.solve().near_optimal()
    analysis = hsddp.psa(model, 150, keep=[*near.index[:5], "guideline"])
    title = f"{model.sequence('best')} over {model.sequence('guideline')}"
    for chart in (
        figures.plane(analysis, "guideline"),
        figures.frontier(analysis),
        figures.acceptability(analysis, near),
        figures.evpi(analysis),
        figures.evppi(analysis),
        figures.tornado(model, economics.tornado(model, "best", "guideline"), title),
        figures.openings(model, economics.openings(model, [40, 60])),
    ):
        assert collisions(chart.figure) == [], chart.caption


def test_with_every_input_fixed_there_is_no_tornado_to_draw(small):
    rows = {name: replace(row, distribution="fixed") for name, row in small.inputs.rows.items()}
    model = Model(inputs=replace(small.inputs, rows=rows))
    with pytest.raises(InputError, match="every input is fixed"):
        figures.tornado(model, economics.tornado(model, 1, 2), "")
