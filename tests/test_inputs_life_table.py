"""Life tables as statistics offices publish them."""

import math

import pytest
from helpers import edit, write_rows

from hsddp import InputError, copy_inputs
from hsddp.inputs.folder import resolve


def rate(age):
    return 2e-5 * 1.105**age


def chance(age):
    return 1 - math.exp(-rate(age))


@pytest.fixture
def folder(tmp_path):
    return copy_inputs(tmp_path / "mine")


def published(folder, column, value, last=100, label="{}", last_value=None, sex="Males"):
    rows = [[sex, age, value(age)] for age in range(last)]
    rows.append([sex, label.format(last), value(last) if last_value is None else last_value])
    footnotes = [[], ["Source: an office", "2020", "table 1", "revised"], ["1. Rates are provisional."]]
    write_rows(folder / "life-table.csv", [["Period life table"], ["Sex", "Age", column], *rows, *footnotes])


@pytest.mark.parametrize(("column", "value"), [("mortality_rate", rate), ("mx", rate), ("qx", chance)])
@pytest.mark.parametrize(("last", "label"), [(100, "{}"), (100, "{}+"), (110, "{}+"), (100, "{} years and over")])
def test_each_column_and_last_age_gives_the_same_rates(folder, column, value, last, label):
    published(folder, column, value, last, label)
    inputs = resolve(folder)
    for age in range(60, 132):
        assert inputs.deaths(age)[0] == pytest.approx(rate(min(age, 100)))
        assert math.isnan(inputs.deaths(age)[1])


def test_an_open_age_below_100_keeps_its_rate(folder):
    published(folder, "mx", rate, 90, "{} and over", 0.25)
    assert [resolve(folder).deaths(age)[0] for age in (89, 90, 131)] == pytest.approx([rate(89), 0.25, 0.25])


@pytest.mark.parametrize("last", [90, 100])
def test_a_last_qx_of_one_continues_the_rise_and_says_so(folder, last):
    published(folder, "qx", chance, last, "{}+", 1)
    inputs = resolve(folder)
    assert [inputs.deaths(age)[0] for age in (last, 100)] == pytest.approx([rate(last), rate(100)])
    assert f"qx of 1 for male at {last}" in inputs.notes[0]


def test_a_table_that_stops_short_serves_only_a_short_horizon(folder):
    published(folder, "mx", rate, 85)
    assert resolve(folder, final_age=86).deaths(131)[0] == pytest.approx(rate(85))
    with pytest.raises(InputError, match="no rate for male at 15 ages from 86 to 100"):
        resolve(folder)


@pytest.mark.parametrize("blank", ["", ".", ".."])
def test_ages_that_are_not_used_may_be_blank(folder, blank):
    published(folder, "mx", lambda age: rate(age) if 50 <= age <= 100 else blank, 110, "{}+")
    inputs = resolve(folder)
    assert [inputs.covers(49), inputs.covers(50), inputs.covers(60, "female")] == [False, True, False]


def test_only_the_thesis_structure_needs_a_circulatory_share(folder):
    edit(folder / "life-table.csv", ["male", "70"], circulatory_share="")
    assert resolve(folder).differences() == [("life table", "as shipped", "1 rows differ; unused under clinical")]
    assert not resolve(folder).covers(60, structure="thesis")
    with pytest.raises(InputError, match="no circulatory_share for male at age 70"):
        resolve(folder, structure="thesis")


@pytest.mark.parametrize("column", ["mortality_rate", "qx"])
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (lambda age: 1 - chance(age), "not the chance of surviving"),
        (lambda age: 1000 * rate(age), "not per 100 or 1,000"),
        (lambda age: 100 * rate(age), "not per 100 or 1,000"),
    ],
)
def test_another_quantity_is_one_fault(folder, column, value, cause):
    published(folder, column, value)
    with pytest.raises(InputError, match=f"^[^\n]*{cause}$"):
        resolve(folder)


def test_age_groups_and_a_misplaced_open_age_are_refused(folder):
    edit(folder / "life-table.csv", ["male", "85"], age="85+")
    with pytest.raises(InputError, match="only the last age may be open"):
        resolve(folder)
    groups = [["male", f"{age}-{age + 4}", rate(age)] for age in range(30, 105, 5)]
    write_rows(folder / "life-table.csv", [["sex", "age", "mx"], *groups])
    with pytest.raises(InputError, match="no rate for male at 32 ages"):
        resolve(folder)
