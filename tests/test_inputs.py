"""An inputs folder, as a spreadsheet saves it and as a person edits it."""

import html
import io
import re
from contextlib import suppress

import pandas as pd
import pytest
from helpers import contents, edit, read_rows, write_rows, write_study
from hypothesis import example, given, seed
from hypothesis import strategies as st
from matplotlib.text import Text

import hsddp
from hsddp import InputError, figures
from hsddp.inputs.folder import resolve
from hsddp.inputs.sheets import Sheet
from hsddp.plumbing.files import csv_bytes
from hsddp.plumbing.kinds import COMMA_NUMBER, Number, read
from hsddp.runners.parameters import PARAMETERS

TABLES = ["inputs.csv", "classes.csv", "life-table.csv", "guideline.csv"]
# For each table, the start of one row and a column of numbers.
CELLS = {
    "inputs.csv": (["drug_price", "D"], "value"),
    "classes.csv": (["B"], "order"),
    "life-table.csv": (["male", "70"], "mortality_rate"),
    "guideline.csv": (["1", "55"], "from_age"),
}
AWKWARD = ["NA", "=SUM(A1)", "$x$", "<b", "_x"]
each_table = pytest.mark.parametrize("table", TABLES)


@pytest.fixture
def folder(tmp_path):
    return hsddp.copy_inputs(tmp_path / "mine")


def refusal(folder, **settings):
    with pytest.raises(InputError) as caught:
        hsddp.Model(inputs=folder, **settings)
    return str(caught.value)


def meaning(inputs):
    rows = {name: (row.value, row.low, row.high, row.distribution) for name, row in inputs.rows.items()}
    return list(rows.items()), list(inputs.classes.items()), inputs.names, inputs.life_table, inputs.guideline


def add_classes(folder, *codes):
    """Each new class is a twin of B."""
    classes, rows = read_rows(folder / "classes.csv"), read_rows(folder / "inputs.csv")
    write_rows(folder / "classes.csv", classes + [[code, "made up", 5 + n] for n, code in enumerate(codes)])
    twins = [[row[0], code, *row[2:]] for code in codes for row in rows if row[1] == "B"]
    write_rows(folder / "inputs.csv", rows + twins)


def decimal_commas(rows):
    return [[cell.replace(".", ",") if re.fullmatch(r"[-\d.]+", cell) else cell for cell in row] for row in rows]


HARMLESS = {
    "byte-order mark": (list, {"encoding": "utf-8-sig"}),
    "Unicode Text": (list, {"encoding": "utf-16", "delimiter": "\t"}),
    "footnote": (lambda rows: [*rows, [], ["Source: my notes, 2020"]], {}),
    "old Mac line ends": (list, {"lineterminator": "\r"}),
    "tabs": (list, {"delimiter": "\t"}),
    "semicolons": (list, {"delimiter": ";"}),
    "semicolons and decimal commas": (decimal_commas, {"delimiter": ";"}),
    "quoted decimal commas": (decimal_commas, {}),
    "blank rows": (lambda rows: [each for row in rows for each in ([], row, [""] * len(row))], {}),
    "blank columns": (lambda rows: [["", row[0], "", *row[1:], "", ""] for row in rows], {}),
    "title": (lambda rows: [["My inputs; draft 2, March"], [], *rows], {}),
    "capital headings": (lambda rows: [[cell.upper() for cell in rows[0]], *rows[1:]], {}),
    "stray spaces": (lambda rows: [[f" {cell}\xa0 " for cell in row] for row in rows], {}),
    "rows reversed": (lambda rows: [rows[0], *rows[:0:-1]], {}),
    "columns reversed": (lambda rows: [row[::-1] for row in rows], {}),
}


@each_table
@pytest.mark.parametrize("form", HARMLESS)
def test_a_harmless_form_reads_as_the_clean_file(folder, table, form):
    change, options = HARMLESS[form]
    write_rows(folder / table, change(read_rows(folder / table)), **options)
    assert meaning(resolve(folder)) == meaning(resolve())
    assert resolve(folder).differences() == []


@pytest.mark.parametrize("table", ["inputs.csv", "life-table.csv"])
def test_letter_case_changes_nothing(folder, table):
    write_rows(folder / table, [[cell.swapcase() for cell in row] for row in read_rows(folder / table)])
    assert meaning(resolve(folder)) == meaning(resolve())


def test_the_guideline_may_be_typed_loosely(folder, model):
    edit(folder / "guideline.csv", ["2"], option="a + c")
    assert hsddp.Model(inputs=folder).guideline() == model.guideline()


def test_row_order_changes_neither_solve_nor_psa(folder, model):
    for table in TABLES:
        header, *rows = read_rows(folder / table)
        write_rows(folder / table, [header, *rows[::-1]])
    mine = hsddp.Model(inputs=folder)
    assert mine.solve().table.equals(model.solve().table)
    assert hsddp.psa(mine, 20).table.equals(hsddp.psa(model, 20).table)


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("discount_rate", "3.5%", 0.035),
        ("discount_rate", "1,5 %", 0.015),
        ("visit_cost", "£1,200", 1200),
        ("visit_cost", "£1,200.50", 1200.5),
        ("visit_cost", "1,5", 1.5),
        ("visit_cost", "1 200,50 £", 1200.5),
        ("visit_cost", "1.200,50", 1200.5),
        ("visit_cost", "1,200,000", 1_200_000),
        ("utility_age", "\N{MINUS SIGN}0.001", -0.001),
        ("visit_cost", "1.2E+03", 1200),
    ],
)
def test_a_formatted_number_is_the_number_meant(folder, name, typed, value):
    edit(folder / "inputs.csv", [name], value=typed)
    assert resolve(folder)[name] == value


def test_the_file_decides_what_a_comma_before_three_digits_means(folder):
    path = folder / "inputs.csv"
    row = edit(path, ["visit_cost"], value="1,200")
    clean = read_rows(path)
    write_rows(path, decimal_commas(clean), delimiter=";")
    assert resolve(folder)["visit_cost"] == 1.2
    write_rows(path, clean)
    edit(path, ["check_up_cost"], value="56,5")
    assert f"inputs.csv, row {row}: '1,200' is ambiguous" in refusal(folder)


@each_table
@pytest.mark.parametrize("typed", ["#N/A", "", "NaN", "about 3", "-1"])
def test_a_cell_without_a_possible_number_is_named(folder, table, typed):
    start, column = CELLS[table]
    row = edit(folder / table, start, **{column: typed})
    if (table, typed) == ("life-table.csv", ""):
        assert refusal(folder) == "life-table.csv has no rate for male at age 70"
    else:
        assert re.search(rf"{table}, row {row}: \S+ must be a .*number.*, not '{typed}'", refusal(folder))


def test_a_spreadsheet_error_in_the_guideline_is_named(folder):
    row = edit(folder / "guideline.csv", ["2"], option="#N/A")
    with pytest.raises(InputError, match=rf"guideline.csv, row {row}: .*#N/A"):
        hsddp.Model(inputs=folder).guideline()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_a_pound_sign_and_an_accent_survive_each_encoding(folder, encoding):
    edit(folder / "inputs.csv", ["visit_cost"], value="£1,200")
    edit(folder / "classes.csv", ["D"], name="diurétique")
    write_rows(folder / "options.csv", [["option", "from_line", "price"], ["D", 1, "£12"]])
    for table in ("inputs.csv", "classes.csv", "options.csv"):
        write_rows(folder / table, read_rows(folder / table), encoding=encoding)
    inputs = resolve(folder)
    assert (inputs["visit_cost"], inputs.names["D"], inputs.offers["D"].price) == (1200, "diurétique", 12)


def test_a_workbook_under_a_csv_name_is_refused(folder):
    (folder / "classes.csv").write_bytes(b"PK\x03\x04" + bytes(range(256)) * 4)
    assert "classes.csv" in refusal(folder)


def test_a_total_row_among_the_classes_is_named(folder):
    write_rows(folder / "classes.csv", [*read_rows(folder / "classes.csv"), ["Total", "", 10]])
    assert re.fullmatch(r".*classes\.csv: if Total is a class, .* delete its row", refusal(folder))


@each_table
def test_an_extra_comma_is_named(folder, table):
    rows = read_rows(folder / table)
    rows[2].insert(2, "")
    write_rows(folder / table, rows)
    assert re.search(rf"{table}, row 3: .*extra comma", refusal(folder))


def test_an_extra_comma_is_named_where_the_last_cell_is_empty(folder):
    path = folder / "life-table.csv"
    row = edit(path, ["male", "70"], circulatory_share="HERE", source="")
    path.write_bytes(path.read_bytes().replace(b"HERE", b"0,27"))
    assert f"life-table.csv, row {row}: " in refusal(folder)


@each_table
def test_a_row_or_a_column_given_twice_is_named(folder, table):
    rows = read_rows(folder / table)
    write_rows(folder / table, [*rows, rows[1]])
    assert re.search(rf"{table}, row {len(rows) + 1}: .*twice, first in row 2", refusal(folder))
    write_rows(folder / table, [[*row, row[0].upper()] for row in rows])
    assert f"{table}, row 1: the column {rows[0][0]} is given twice" in refusal(folder)


@each_table
def test_a_missing_column_or_file_is_named(folder, table):
    rows = read_rows(folder / table)
    write_rows(folder / table, [row[1:] for row in rows])
    assert f"{table}, row 1: the header has no column {rows[0][0]}" in refusal(folder)
    (folder / table).unlink()
    assert f"{table}: " in refusal(folder)


def test_rows_are_numbered_as_the_spreadsheet_shows_them(folder):
    path = folder / "inputs.csv"
    edit(path, ["age"], source="two\nlines")
    row = edit(path, ["visit_cost"], value="#N/A")
    write_rows(path, [["Title"], [], *read_rows(path)])
    assert f"inputs.csv, row {row + 2}: visit_cost" in refusal(folder)


def test_impossible_values_are_reported_together(folder):
    price = edit(folder / "inputs.csv", ["drug_price", "C"], value="-4")
    chance = edit(folder / "inputs.csv", ["adverse_effect", "D"], value="9.9")
    life = edit(folder / "life-table.csv", ["female", "77"], mortality_rate="?")
    count, *faults = refusal(folder).splitlines()
    assert count.startswith("3 faults")
    assert f"inputs.csv, row {price}: drug_price.C must be" in faults[0]
    assert f"inputs.csv, row {chance}: adverse_effect.D must be a number from 0 to 1, not '9.9'" in faults[1]
    assert f"life-table.csv, row {life}: mortality_rate must be" in faults[2]


def test_a_misspelt_row_is_named_with_the_row_it_leaves_out(folder):
    row = edit(folder / "inputs.csv", ["visit_cost"], parameter="vist_cost")
    assert f"row {row}: unknown input 'vist_cost'. Did you mean visit_cost?" in refusal(folder)
    assert "no row for visit_cost" in refusal(folder)


def test_a_value_outside_its_interval_is_refused_only_by_psa(folder, model):
    row = edit(folder / "inputs.csv", ["rr_diabetes", "D"], value="0.3")
    mine = hsddp.Model(inputs=folder)
    assert mine.solve().optimum > model.solve().optimum
    with pytest.raises(InputError, match=rf"row {row}: rr_diabetes.D .*outside its interval"):
        hsddp.psa(mine, 5)


def test_six_classes_are_refused_with_the_limit(folder):
    add_classes(folder, "X", "Y")
    assert "6 classes, and the limit is 5" in refusal(folder)


def test_too_many_periods_are_refused_with_the_limit(folder):
    assert "periods must be a whole number from 1 to 5" in refusal(folder, periods=6)


def test_a_fifth_class_called_na_is_worth_what_its_twin_is(folder):
    add_classes(folder, "NA")
    five = hsddp.Model(inputs=folder)
    value = five.solve().table.set_index("sequence").net_benefit
    assert len(five.space.options) == 25
    assert value["NA > D+NA > D+C+NA > D+A+NA"] == pytest.approx(value["B > D+B > D+B+C > D+B+A"], abs=0.01)
    assert hsddp.learn(five, cases=1000).table.net_benefit.iloc[0] <= five.solve().optimum


def test_five_periods(model):
    five = model.changed(periods=5)
    best = five.solve().best
    assert best.sequence.count(">") == 4
    assert hsddp.trace(five, best.sequence).net_benefit.sum() == pytest.approx(best.net_benefit, abs=10)
    assert list(hsddp.learn(five, cases=1000).OptSeq) == ["t1", "t2", "t3", "t4", "t5"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Five classes with names that a spreadsheet, Matplotlib, Markdown or a browser would act on."""
    folder = hsddp.copy_inputs(tmp_path_factory.mktemp("awkward"))
    add_classes(folder, *AWKWARD)
    header, *classes = read_rows(folder / "classes.csv")
    write_rows(folder / "classes.csv", [header, *([code, "=1+1", order] for code, _, order in classes[4:])])
    rows = [row for row in read_rows(folder / "inputs.csv") if row[1] not in ("D", "B", "C", "A", "ACEI", "ARB")]
    write_rows(folder / "inputs.csv", [row for row in rows if row[0] != "acei_share_of_A"])
    write_rows(folder / "guideline.csv", [["line", "from_age", "option"], [1, 0, "NA"], [2, 0, "$x$"]])
    edit(folder / "inputs.csv", ["periods"], value="2")
    return folder


def formulas(content):
    cells = pd.read_csv(io.BytesIO(content), header=None, dtype=str, keep_default_na=False).to_numpy().ravel()
    return [cell for cell in cells if cell.startswith("=")]


def test_names_stay_text_in_a_csv(awkward):
    content = csv_bytes(hsddp.Model(inputs=awkward).solve().table)
    assert formulas(content) == []
    first_lines = set(pd.read_csv(io.BytesIO(content), keep_default_na=False).first_line)
    assert first_lines == {"NA", "'=SUM(A1)", "$x$", "<b", "_x"}


@pytest.mark.parametrize(
    "draw",
    [
        figures.state_space,
        lambda model: figures.ranking(model.solve()),
        lambda model: figures.first_lines(hsddp.learn(model, cases=100, seeds=40)),
        lambda model: figures.acceptability(hsddp.psa(model, 50), model.solve().near_optimal()),
    ],
    ids=["state_space", "ranking", "first_lines", "acceptability"],
)
def test_names_stay_text_in_a_figure(awkward, draw):
    chart = draw(hsddp.Model(inputs=awkward))
    assert chart.png
    assert formulas(csv_bytes(chart.data)) == []
    texts = [text for text in chart.figure.findobj(Text) if not text.get_text().startswith("Edited inputs")]
    assert not [text for text in texts if "$" in text.get_text() and text.get_parse_math()]
    assert set(AWKWARD) <= {word.removesuffix(":") for text in texts for word in text.get_text().split()}


def test_a_sequence_that_starts_with_an_underscore_keeps_its_place_in_a_legend(awkward):
    model = hsddp.Model(inputs=awkward)
    chart = figures.plane(hsddp.psa(model, 20, keep=["NA > $x$", "_x > NA"]), model.space.number("NA > $x$"))
    assert any("_x > NA" in text.get_text() for text in chart.figure.findobj(Text))


def test_names_stay_text_in_the_site(awkward, tmp_path, monkeypatch):
    notebook = write_study(
        tmp_path / "notebooks" / "01_names.ipynb",
        "study.table(model.solve().table.groupby('first_line')[['cost']].min())",
        "study.show(hsddp.figures.control(model, '$x$'), 'control')",
        "study.conclude('Classes: {names}.', names=' '.join(model.inputs.classes))",
    )
    monkeypatch.setattr("hsddp.runners.notebooks.NOTEBOOKS", notebook.parent)
    index = hsddp.reproduce(tmp_path / "site", inputs=awkward)
    for path in (index, index.parent / "pages" / "01_names.html"):
        page = path.read_text(encoding="utf-8")
        assert not re.search(r"<b\b|<math", page)
        assert f"<code>{html.escape(' '.join(AWKWARD))}</code>" in page
        assert "edited inputs" in page
        assert "&lt;b (=1+1)" in page


def test_copy_inputs_never_overwrites(tmp_path):
    (tmp_path / "guideline.csv").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"already holds guideline\.csv"):
        hsddp.copy_inputs(tmp_path)
    assert contents(tmp_path) == {"guideline.csv": b"mine"}


def test_edits_are_reported_whatever_their_status_says(folder):
    assert hsddp.Model(inputs=folder).edits.empty
    edit(folder / "inputs.csv", ["drug_price", "D"], value="99", status="published")
    edit(folder / "inputs.csv", ["rr_stroke", "D"], low="0.5")
    edit(folder / "life-table.csv", ["male", "70"], mortality_rate="0.5")
    edit(folder / "guideline.csv", ["2"], option="D+A")
    mine = hsddp.Model(inputs=folder)
    assert set(mine.edits.index) == {"drug_price.D", "rr_stroke.D", "life table", "guideline"}
    assert list(mine.edits.loc["drug_price.D"]) == ["11.86", "99"]
    assert set(mine.input_table().query("status == 'edited'").index) == {"drug_price.D", "rr_stroke.D"}
    assert "Edited inputs" in figures.state_space(mine).figure.get_suptitle()


def test_an_explicit_value_beats_the_folder(folder):
    edit(folder / "inputs.csv", ["age"], value="70")
    assert [hsddp.Model(inputs=folder, age=age).inputs["age"] for age in (None, 60, 45)] == [70, 60, 45]


def test_an_unknown_format_is_refused(folder):
    (folder / "format.txt").write_bytes(b"99\n")
    assert re.search("format.txt: .*format 1, not '99'", refusal(folder))


@seed(1)
@given(whole=st.integers(0, 9999), fraction=st.from_regex(r"[0-9]{1,2}|[0-9]{4,6}", fullmatch=True))
@example(whole=1, fraction="5")
def test_a_decimal_comma_is_never_another_number(tmp_path_factory, whole, fraction):
    typed, meant = f"{whole},{fraction}", float(f"{whole}.{fraction}")
    with suppress(InputError):
        assert read("wtp", typed, PARAMETERS["wtp"]) == meant
    path = tmp_path_factory.getbasetemp() / "decimal-comma.csv"
    for text in (f"name;value\na;{typed}", f'name,value\na,"{typed}"\nb,2.5'):
        path.write_bytes(text.encode())
        assert Sheet(path, ["name", "value"], ["value"], []).cell(2, "value", Number()) == meant
    path.write_bytes(f"name,value\na,{typed}".encode())
    sheet = Sheet(path, ["name", "value"], ["value"], [])
    assert not sheet.rows
    assert "row 2" in sheet.problems[0]


def test_a_number_that_a_comma_has_split_is_noticed():
    with pytest.raises(InputError, match="without commas, as in 100000"):
        read("cases", (100, 0), PARAMETERS["cases"])
    assert all(map(COMMA_NUMBER.search, ["[10,000]", "[1, 100,000]", "[0,8]"]))
    assert not any(map(COMMA_NUMBER.search, ["[50,60,70]", "[0.6,0.8]", "['10,000']"]))


@seed(2)
@given(number=st.integers(1, 10**8), form=st.sampled_from(["{}", "{:,}", "{:.8e}", " {:,.2f} ", "{:_}"]))
def test_a_whole_number_reads_back_however_it_is_typed(number, form):
    found = read("cases", form.format(number), PARAMETERS["cases"])
    assert (found, type(found)) == (number, int)


@seed(3)
@given(st.text("0123456789.,-+e%£ naif", max_size=8))
@example("nan")
@example("1e999")
def test_any_text_gives_a_number_in_range_or_a_message(text):
    with suppress(InputError):
        assert 0 <= read("gamma", text, PARAMETERS["gamma"]) <= 1
