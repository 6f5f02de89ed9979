"""The frontier, the probabilistic analysis and the one-way analyses."""

import threading
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from heormodel import cea, voi
from heormodel.models import Outcomes
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

from hsddp import InputError, Model, copy_inputs, psa
from hsddp.analysis import economics, uncertainty
from hsddp.inputs import distributions

STATUS = {"ND": "frontier", "D": "dominated", "ED": "extendedly dominated"}
# Small whole numbers, so that ties and points in line are common.
strategies = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=10)


def frontier(points):
    return economics.frontier(pd.DataFrame(points, columns=["cost", "qalys"], dtype=float))


def test_extended_dominance_is_applied_until_none_is_left():
    table = frontier([(0, 0), (1000, 0.10), (2000, 0.19), (3000, 0.27), (3200, 0.50)])
    assert table.status.tolist() == ["frontier", *["extendedly dominated"] * 3, "frontier"]
    assert table.icer.dropna().to_dict() == approx({4: 6400})


@pytest.mark.parametrize(
    ("points", "on_frontier", "icers"),
    [
        ([(5, 1)], [0], []),
        ([(9, 1), (1, 3), (5, 2)], [1], []),
        ([(1, 1), (1, 1)], [0, 1], []),
        ([(0, 0), (10, 2), (10, 2), (10, 1)], [0, 1, 2], [5, 5]),
    ],
    ids=["one strategy", "one dominates all", "all tie", "two tie"],
)
def test_unusual_frontiers_are_valid(points, on_frontier, icers):
    table = frontier(points)
    assert table.index[table.status == "frontier"].tolist() == on_frontier
    assert table.icer.dropna().tolist() == icers


@pytest.mark.parametrize("blank", [None, np.nan, np.inf, "", "n/a"])
@pytest.mark.parametrize("column", ["cost", "qalys"])
def test_a_blank_is_refused(column, blank):
    table = pd.DataFrame({"cost": [0, 10], "qalys": [1, 2]} | {column: [1, blank]}, ["old", "new"])
    with pytest.raises(InputError, match="strategy new needs a finite number"):
        economics.frontier(table)


def test_increments_are_over_the_frontiers_previous_strategy():
    table = frontier([(0, 1), (100, 1.1), (200, 3), (250, 2), (600, 4)])
    assert_allclose(table.incremental_cost, [np.nan, 100, 200, 50, 400])
    assert_allclose(table.incremental_qalys, [np.nan, 0.1, 2, -1, 1])


def plain_status(point, points):
    cost, qalys = point
    if any(c <= cost and q >= qalys and (c, q) != point for c, q in points):
        return "dominated"
    mixtures = (
        c0 + (c1 - c0) * Fraction(qalys - q0, q1 - q0)
        for (c0, q0), (c1, q1) in product(points, points)
        if q0 < qalys < q1
    )
    return "extendedly dominated" if any(mixed < cost for mixed in mixtures) else "frontier"


@settings(max_examples=200)
@given(strategies)
def test_the_frontier_meets_its_definition(points):
    table = frontier([(100 * cost, 12 + qalys / 10) for cost, qalys in points]).sort_index()
    assert table.status.tolist() == [plain_status(point, points) for point in points]
    efficient = {point for point in points if plain_status(point, points) == "frontier"}
    for point, icer in zip(points, table.icer, strict=True):
        if point in efficient and (cheaper := [each for each in efficient if each < point]):
            assert icer == approx(1000 * (point[0] - max(cheaper)[0]) / (point[1] - max(cheaper)[1]))
        else:
            assert np.isnan(icer)


@given(strategies, st.data())
def test_the_order_of_strategies_changes_nothing(points, data):
    table = pd.DataFrame(points, columns=["cost", "qalys"], dtype=float)
    shuffled = table.iloc[data.draw(st.permutations(range(len(table))))]
    assert economics.frontier(shuffled).equals(economics.frontier(table))


@pytest.fixture(scope="module")
def analysis(model):
    """Few enough policies to keep every draw of each, and draws that do not fill the last batch or block."""
    small = model.changed(periods=2)
    return psa(small, 1013, keep=range(len(small.space) + 1))


@pytest.fixture(scope="module")
def outcomes(analysis):
    return Outcomes.from_tidy(analysis.draws, intervention="sequence", iteration="draw", effect="qalys")


def test_the_incremental_analysis_agrees_with_heormodel(analysis, outcomes):
    theirs, ours = cea.icer_table(outcomes), analysis.frontier.set_index("sequence")
    assert ours.index.tolist() == theirs.index.tolist()
    assert ours.status.tolist() == theirs.status.map(STATUS).tolist()
    assert_allclose(ours[["cost", "qalys", "icer"]], theirs[["cost", "effect", "icer"]], rtol=1e-6)


def test_no_treatment_wins_when_every_drug_is_dear(model):
    prices = {name: 3000 for name in model.inputs.rows if name.startswith("drug_price")}
    analysis = psa(model.changed(periods=2, **prices), 20, keep="none")
    assert (analysis.table.index[0], analysis.table.p_best[0]) == (0, 1)
    assert analysis.curves.loc[model.wtp, ["sequence", "evpi"]].tolist() == ["no treatment", approx(0, abs=1e-6)]
    assert analysis.acceptability()["no treatment"][model.wtp] == 1
    assert analysis.draws.net_benefit.mean() == approx(model.net_benefit(model.totals()[0]), rel=0.01)


def test_acceptability_agrees_with_heormodel(analysis, outcomes):
    space = analysis.model.space
    theirs = cea.ceac(outcomes, analysis.grid)[["no treatment", *space.sequences]]
    assert_allclose(analysis.acceptability(space.sequences), theirs, atol=1e-12)
    for first, ours in analysis.acceptability().items():
        assert_allclose(ours, theirs.filter(regex=f"^{first}( >|$)").sum(axis=1), atol=1e-12)


def test_the_acceptability_frontier_and_evpi_agree_with_heormodel(analysis, outcomes):
    theirs = cea.ceaf(outcomes, analysis.grid)
    assert analysis.curves.sequence.tolist() == theirs.intervention.tolist()
    assert_allclose(analysis.curves.p_best, theirs.prob, atol=1e-12)
    assert_allclose(analysis.curves.evpi, voi.evpi(outcomes, analysis.grid), atol=1e-6)


def test_all_policies_by_brute_force(model):
    analysis = psa(model.changed(wtp=23_456), 12, keep=range(5393))
    cost, qalys = (analysis.draws.pivot(index="draw", columns="policy", values=v).to_numpy() for v in ("cost", "qalys"))
    assert 23_456 in analysis.grid
    for wtp, p_best in zip(analysis.grid, analysis.p_best, strict=True):
        benefit = wtp * qalys - cost
        assert_allclose(p_best, np.bincount(benefit.argmax(axis=1), minlength=5393) / 12)
        assert analysis.curves.evpi[wtp] == approx(benefit.max(axis=1).mean() - benefit.mean(axis=0).max(), abs=1e-6)


def test_monte_carlo_errors_are_near_the_plain_formula(analysis):
    """They come from 40 batch means, so each is itself uncertain by about 11%."""
    benefit, table = (
        analysis.draws.pivot(index="draw", columns="policy", values="net_benefit"),
        analysis.table.sort_index(),
    )
    best = benefit[benefit.mean().idxmax()]
    assert_allclose(table.net_benefit, benefit.mean())
    assert_allclose(table.net_benefit_se, benefit.sem(), rtol=0.45)
    assert_allclose(table.loss_se, benefit.sub(best, axis=0).sem(), rtol=0.45)
    assert_allclose(table.p_best_se, benefit.eq(benefit.max(axis=1), axis=0).sem(), rtol=0.01)
    assert analysis.curves.evpi_se[30_000] == approx((benefit.max(axis=1) - best).sem(), rel=0.45)


def fixed(model):
    rows = {name: replace(row, distribution="fixed") for name, row in model.inputs.rows.items()}
    return Model(inputs=replace(model.inputs, rows=rows))


def test_with_every_input_fixed_the_analysis_is_the_solution(model):
    analysis, table, columns = psa(fixed(model), 3), model.solve().table, ["cost", "qalys", "net_benefit"]
    assert analysis.evppi.empty and analysis.inputs.shape == (3, 0)
    assert economics.tornado(analysis.model, "best", "none").empty
    assert_allclose(analysis.table.drop(0)[columns].sort_index(), table[columns].sort_index(), rtol=1e-12)
    assert analysis.table.p_best[table.index[0]] == 1
    assert analysis.curves.evpi.max() < 1e-6


def test_policies_that_tie_share_the_win(model):
    rows = filter(model.inputs.uses, model.inputs.rows)
    twins = {name: model.inputs[name[:-1] + "C"] for name in rows if name.endswith((".D", ".B"))}
    dear = {"drug_price.ACEI": 1e5, "periods": 1, "structure": "clinical"}
    p_best = psa(fixed(model.changed(**twins, **dear)), 2).table.p_best.sort_index()
    assert p_best.tolist() == approx([0, 1 / 3, 1 / 3, 1 / 3, 0])


@pytest.mark.parametrize("structure", ["thesis", "clinical"])
def test_a_draw_is_the_model_with_the_drawn_inputs(model, structure):
    model = model.changed(structure=structure)
    analysis = psa(model, 3, 5, [3720, "none"])
    for row in analysis.draws.itertuples():
        there = model.changed(**analysis.inputs.loc[row.draw])
        assert row.net_benefit == approx(there.net_benefit(there.totals())[row.policy], abs=10)


def test_the_result_is_the_same_on_any_number_of_threads(analysis):
    one, five = (psa(analysis.model, 520, keep=7, threads=threads) for threads in (1, 5))
    for name in ("table", "curves", "draws", "evppi"):
        assert getattr(one, name).equals(getattr(five, name)), name


def test_an_interruption_stops_the_threads(model, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(uncertainty, "tally", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        psa(model, 1e6, threads=3)
    assert caught.traceback  # which a notebook holds on to, as this does
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("draws")]


def test_draws_that_were_made_again_are_counted(model):
    near_limit = model.changed(periods=1, sbp_mean=216)
    first = next(distributions._attempts(distributions.uncertain(model.inputs), 0, 0, 250))["sbp_mean"]
    impossible = int((first[:200] - model.inputs["sbp_mean"] + 216 > 220).sum())
    analysis = psa(near_limit, 200)
    assert analysis.redrawn == impossible > 0
    assert f"of which {impossible} were impossible" in repr(analysis)
    assert analysis.inputs.sbp_mean.max() <= 220


def test_a_draw_depends_on_the_seed_and_not_on_how_many_follow(analysis):
    longer = analysis.draws.query("policy == 7").net_benefit.to_numpy()
    assert len(set(longer)) == 1013
    for draws in (1, 260):
        assert_array_equal(psa(analysis.model, draws, keep=[7]).draws.net_benefit, longer[:draws])
    assert psa(analysis.model, 1, seed=1, keep=[7]).draws.net_benefit[0] not in longer


@pytest.mark.parametrize("keep", [123, "123", "D > C > B > A"])
def test_one_policy_to_keep_need_not_be_in_a_list(model, keep):
    assert psa(model, 1, keep=keep).draws.policy.tolist() == [model.space.number(keep)]


@pytest.fixture(scope="module")
def samples(model):
    return pd.concat(pd.DataFrame(distributions.draw_block(model.inputs, 0, block)[0]) for block in range(100))


def test_every_row_with_a_distribution_is_drawn_independently(model, samples):
    assert list(samples) == list(filter(model.inputs.uses, model.input_table().query("distribution != 'fixed'").index))
    assert np.abs(np.corrcoef(samples.T) - np.eye(samples.shape[1])).max() < 5.5 / len(samples) ** 0.5


def test_samples_have_the_stated_centres_and_widths(model, samples):
    for name, drawn in samples.items():
        row, scale = model.inputs.rows[name], lambda x: x
        assert drawn.min() >= 0 and (row.distribution != "beta" or drawn.max() <= 1), name
        se = 2 if name == "sbp_mean" else 0.1 * (1 - row.value if "utility_multiplier" in name else row.value)
        if row.distribution == "lognormal":
            scale, se = np.log, 0.1
        if row.low is not None:
            se = (scale(row.high) - scale(row.low)) / 3.92
        assert scale(drawn).mean() == approx(scale(row.value), abs=5 * se / len(drawn) ** 0.5), name
        assert scale(drawn).std() == approx(se, rel=0.03), name
        assert drawn.between(*distributions.interval(model.inputs, name)).mean() == approx(0.95, abs=0.02), name


def test_the_tornado_is_the_model_solved_at_each_end(model):
    model = model.changed(periods=2)
    policy, rival = model.policy("best"), model.guideline()

    def advantage(**changes):
        benefit = model.changed(**changes).solve().table.net_benefit
        return benefit[policy] - benefit[rival]

    table = economics.tornado(model, "best", "guideline")
    assert set(table.index) == set(distributions.uncertain(model.inputs))
    assert table.swing.is_monotonic_decreasing
    assert table.loc["rr_per_10_mmhg.stroke", ["low", "high"]].tolist() == [0.68, 0.77]
    for name, row in table.iterrows():
        expected = [advantage(**{name: row.low}), advantage(**{name: row.high})]
        assert [row.at_low, row.at_high] == approx(expected, abs=1 if name == "sbp_mean" else 1e-6), name
    assert_allclose(table.base, advantage())


@pytest.mark.parametrize(("structure", "other"), [("thesis", "clinical"), ("clinical", "thesis")])
def test_scenarios_are_the_model_solved_with_their_changes(structure, other):
    model = Model(structure=structure)
    table, prices = economics.scenarios(model), {"D": 50.74, "B": 485.45, "C": 431.22, "ACEI": 163.08, "ARB": 263.71}
    expected = {
        "as set": {},
        "sex female": {"sex": "female"},
        "age 70": {"age": 70},
        f"structure {other}": {"structure": other},
        "dearest products": {f"drug_price.{drug}": price for drug, price in prices.items()},
    }
    assert ("gradual SBP effect" in table.index) == (structure == "thesis")
    if structure == "thesis":
        course = {f"effect_reached_quarter_{q}.{c}": (6 + q) / 10 for q in (1, 2, 3) for c in "BC"}
        expected["gradual SBP effect"] = course
    for name, changes in expected.items():
        best = model.changed(**changes).solve().best
        assert (table.best[name], table.net_benefit[name]) == (best.sequence, approx(best.net_benefit)), name
    assert table.success_rate["success rate as objective"] == model.solve().table.success_rate.max()


def test_scenarios_that_the_life_table_cannot_support_are_left_out(tmp_path):
    path = copy_inputs(tmp_path) / "life-table.csv"
    pd.read_csv(path).query("sex == 'male' and age >= 50").drop(columns="circulatory_share").to_csv(path, index=False)
    names = set(economics.scenarios(Model(inputs=tmp_path, periods=2)).index)
    assert "age 50" in names
    assert not names & {"age 40", "sex female", "structure thesis"}


def test_the_map_of_openings_is_the_model_solved_in_each_cell(model):
    cells = economics.openings(model, [40, 80], [150, 200])
    assert len(cells) == 4
    for cell in cells.itertuples():
        table = model.changed(age=cell.age, sbp_mean=cell.sbp_mean).solve().table
        assert table.sequence.iloc[0].startswith(f"{cell.opening} > ")
        first, second = table.groupby("first_line").net_benefit.max().nlargest(2)
        assert cell.lead == approx(first - second)
