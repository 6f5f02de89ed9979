"""Which inputs each structure uses, what a released folder borrows, options, labels and ranges."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import edit, read_rows, write_rows

from hsddp import InputError, copy_inputs
from hsddp.inputs.folder import resolve
from hsddp.inputs.tables import Offer

RELEASED = Path(__file__).parent / "released" / "0.1.0" / "inputs"


@pytest.fixture
def folder(tmp_path):
    return copy_inputs(tmp_path / "mine")


def shipped_values_with_released_edits():
    released = resolve(RELEASED, structure="thesis")
    edited = [name for name, _, _ in released.differences()]
    return resolve().values() | {name: released[name] for name in edited}


def test_a_released_folder_borrows_the_new_rows_and_says_so():
    inputs = resolve(RELEASED)
    assert inputs.values() == shipped_values_with_released_edits()
    assert inputs["class_effect_stroke.B"] == 1.14
    (note,) = inputs.notes
    assert "class_effect_*.B" in note and "typical_*" in note
    assert not [name for name, _, _ in inputs.differences() if name.startswith(("class_effect", "typical"))]
    assert resolve(RELEASED, structure="thesis").notes == resolve().notes == []
    assert ("typical_sbp", "135", "140") in inputs.changed({"typical_sbp": 140}).differences()


@pytest.mark.parametrize(
    ("short", "full", "effect"), [("b", "mine", 1.14), ("BB", "Beta-blocker", 1.14), ("X", "mine", 1)]
)
def test_class_effects_are_borrowed_by_name_or_else_are_one(tmp_path, short, full, effect):
    folder = shutil.copytree(RELEASED, tmp_path / "old")
    edit(folder / "classes.csv", ["B"], **{"class": short, "name": full})
    rows = read_rows(folder / "inputs.csv")
    write_rows(folder / "inputs.csv", [[row[0], short, *row[2:]] if row[1] == "B" else row for row in rows])
    inputs = resolve(folder)
    assert inputs[f"class_effect_stroke.{short}"] == effect
    assert ("taken as 1 for X" in inputs.notes[-1]) == (effect == 1)


def test_the_guideline_depends_on_the_structure():
    assert resolve(periods=5).guideline_lines() == ["C", "C+A", "D+C+A", "D+C+A", "D+C+A"]
    assert resolve(periods=5, age=50, structure="thesis").guideline_lines() == ["A", "C+A", "D+C+A", "B+C+A", "D+B+A"]
    assert resolve(RELEASED, periods=4).guideline_lines()[3] == "B+C+A"


def test_only_guideline_rows_that_apply_count_as_edits(folder):
    edit(folder / "guideline.csv", ["4"], option="D+B+A")
    assert resolve(folder).differences() == []
    assert [name for name, _, _ in resolve(folder, structure="thesis").differences()] == ["guideline"]


def test_a_guideline_row_for_one_structure_beats_one_for_both(folder):
    header, *rows = read_rows(folder / "guideline.csv")
    write_rows(folder / "guideline.csv", [header, [2, 0, "D+A", "Clinical"], *rows])
    assert [resolve(folder, structure=each).guideline_lines()[1] for each in ("clinical", "thesis")] == ["D+A", "C+A"]


def test_a_horizon_shorter_than_the_switching_periods_is_refused():
    assert resolve(final_age=60.5, periods=2).covers(60)
    assert not resolve(final_age=61).covers(60.5)
    with pytest.raises(InputError, match=r"final_age must be at least 61\.25"):
        resolve(final_age=61, periods=5)


@pytest.mark.parametrize(
    ("structure", "other", "name", "instead"),
    [
        ("clinical", "thesis", "rr_stroke.C", "class_effect_stroke"),
        ("clinical", "thesis", "effect_reached_quarter_1.D", "sbp_fall"),
        ("thesis", "clinical", "class_effect_stroke.C", "rr_stroke"),
        ("thesis", "clinical", "rr_per_10_mmhg.stroke", "framingham_ln_sbp"),
    ],
)
def test_an_unused_override_is_refused_and_a_leftover_is_listed(structure, other, name, instead):
    with pytest.raises(InputError, match=f"{structure} structure does not use {name}: set {instead}"):
        resolve(**{name: 0.6}, structure=structure)
    used = resolve(**{name: 0.6}, structure=other)
    assert "unused" not in used.differences()[0][2]
    assert used.changed({"structure": structure}).differences()[0][2].endswith(f"unused under {structure}")


def test_each_unit_says_whether_only_one_structure_uses_the_row():
    for structure, other in [("thesis", "clinical"), ("clinical", "thesis")]:
        inputs = resolve(structure=structure)
        for name, row in inputs.rows.items():
            assert inputs.uses(name) != row.unit.endswith(f"structure={other} only"), name


def test_every_input_has_a_short_label_of_its_own():
    inputs = resolve()
    labels = [inputs.label(name) for name in [*inputs.rows, "structure"]]
    assert len(set(labels)) == len(labels)
    assert max(map(len, labels)) <= 70 and "_" not in "".join(labels)
    assert inputs.label("class_effect_stroke.B") == "Relative risk of stroke beyond SBP, beta-blocker"


def test_bounds_are_the_last_values_accepted():
    inputs = resolve(final_age=80)
    assert inputs.bounds("share_of_cvd.MI") == pytest.approx((0, 1 - 0.34 - 0.16 - 0.1))
    assert inputs.bounds("age") == pytest.approx((30, 79))
    assert inputs.bounds("sbp_goal.otherwise") == pytest.approx((140, 250))
    assert resolve(final_age=60.75, periods=1).bounds("periods") == (1, 3)
    for name in filter(inputs.uses, inputs.rows.keys() - {"sex"}):
        for end, outward in zip(inputs.bounds(name), (-1e-6, 1e-6), strict=True):
            inputs.changed({name: end})
            with pytest.raises(InputError):
                inputs.changed({name: end + outward})


def with_options(folder, *rows):
    write_rows(folder / "options.csv", [["option", "from_line", "price"], *rows])
    return resolve(folder)


def test_without_options_every_single_pair_and_triple_is_offered(folder):
    assert not (folder / "options.csv").exists()
    offers = resolve(folder).offers
    assert len(offers) == 14 and offers["D+C+A"] == Offer(("D", "C", "A"), 3, None)


def test_options_are_numbered_by_size_then_class_and_are_copied(folder, tmp_path):
    inputs = with_options(folder, ["a + c + b + d", 4], ["A+C", 1, "£60.50"], ["A", 1], ["C+D+A", 2], ["D", 3, 0])
    assert list(inputs.offers) == ["D", "A", "C+A", "D+C+A", "D+B+C+A"]
    assert (inputs.offers["C+A"], inputs.offers["D"]) == (Offer(("C", "A"), 1, 60.5), Offer(("D",), 3, 0))
    ((name, _, used),) = inputs.differences()
    assert name == "options" and "C+A from line 1 at 60.5" in used
    assert resolve(copy_inputs(tmp_path / "copy", folder)).offers == inputs.offers


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["A", 1], ["A+S", 2]], ", row 3: unknown class 'S'"),
        ([["A", 1], ["A+a", 2]], r", row 3: A\+a holds a class twice"),
        ([["A+C", 1], ["C+A", 2]], r", row 3: C\+A is given twice, first in row 2"),
        ([["A", 2]], ": there is no option for line 1"),
        ([["A+C", 2], ["D+C+A", 1]], ": there is no option for line 1"),
        ([["A", 1], ["D+C+A", 2]], r": D\+C\+A must follow an option of 2 drugs"),
        ([["A", ""]], ", row 2: from_line must be a whole number from 1 to 5"),
        ([["A", 1, -3]], ", row 2: price must be a number from 0"),
        ([], ": there are no rows"),
    ],
)
def test_a_fault_in_the_options_is_named(folder, rows, cause):
    with pytest.raises(InputError, match=rf"^\S+options\.csv{cause}"):
        with_options(folder, *rows)


def test_a_lone_price_that_could_be_read_two_ways_is_refused(folder):
    (folder / "options.csv").write_text("option;from_line;price\nA;1;1.200\n")
    with pytest.raises(InputError, match=r"row 2: '1\.200' is ambiguous"):
        resolve(folder)


def test_prices_under_another_heading_are_not_ignored(folder):
    (folder / "options.csv").write_text("option,from_line,cost\nA,1,12\n")
    with pytest.raises(InputError, match="one called price"):
        resolve(folder)


def test_four_drugs_cannot_take_away_all_blood_pressure(folder):
    inputs = with_options(folder, ["C+A", 1], ["D+C+A", 2], ["D+B+C+A", 3])
    with pytest.raises(InputError, match=r"sbp_fall for D\+B\+C\+A must sum to less than trial_sbp"):
        inputs.changed({name: 40 for name in inputs.rows if name.startswith("sbp_fall")})


def test_reading_inputs_loads_no_heavy_library():
    code = "import sys, hsddp.inputs.folder as f; f.resolve(); print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
