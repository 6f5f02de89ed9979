"""The state space, the search space and the numbered policies."""

from dataclasses import replace
from itertools import combinations, groupby, product

import numpy as np
import pytest

from hsddp import InputError
from hsddp.hypertension import rules
from hsddp.inputs.folder import resolve

PRINTED = {
    1: "D > B > C > A",
    621: "D > D+A > D+C+A > B+A",
    622: "D > D+A > D+C+A > C+A",
    623: "D > D+A > D+C+A > D+B+C",
    624: "D > D+A > D+C+A > D+B+A",
    625: "D > D+A > D+C+A > B+C+A",
    3719: "A > D+A > D+C+A > D+B+C",
    3720: "A > D+A > D+C+A > D+B+A",
    3721: "A > D+A > D+C+A > B+C+A",
    4128: "A > C+A > B+C+A > D+C+A",
}


def plain_sequences(classes, periods, staying):
    options = ["+".join(each) for size in (1, 2, 3) for each in combinations(classes, size)]
    changing, repeating = [], []
    for lines in product(options, repeat=periods):
        spells = [option for option, _ in groupby(lines)]
        sizes = [line.count("+") + 1 for line in lines]
        if len(set(spells)) == len(spells) and sizes[0] == 1 and (3 not in sizes or 2 in sizes[: sizes.index(3)]):
            (changing if len(spells) == periods else repeating).append(" > ".join(lines))
    return changing + repeating if staying else changing


def space_of(classes, periods, structure):
    inputs = resolve(periods=periods, structure=structure)
    return rules.ruled(replace(inputs, classes=dict.fromkeys(classes, ()))).space


@pytest.mark.parametrize(("number", "sequence"), PRINTED.items())
def test_policies_have_the_numbers_that_the_thesis_prints(model, thesis, number, sequence):
    for space in (thesis.space, model.space):
        assert space.sequences[number - 1] == sequence
        assert space.number(sequence) == number


def test_there_are_4128_policies_over_14_options(thesis):
    assert len(thesis.space) == 4128
    assert " ".join(thesis.space.options) == "D B C A D+B D+C D+A B+C B+A C+A D+B+C D+B+A D+C+A B+C+A"


def test_health_and_search_spaces_have_the_chapters_sizes(thesis):
    assert [len(each) for each in thesis.space.health_spaces] == [1, 2, 4, 8, 16]
    assert thesis.space.health_spaces[2] == [(1, 1, 1), (1, 1, 2), (1, 2, 1), (1, 2, 2)]
    assert [len(each) for each in thesis.space.search_spaces] == [4, 10, 14, 14, 14]


def test_pairs_in_each_period_of_the_tree(thesis):
    assert np.bincount(thesis.space.period[thesis.space.node]).tolist() == [4, 40, 460, 5392]


@pytest.mark.parametrize(("classes", "periods"), [(1, 1), (2, 2), (2, 3), (3, 5), (4, 1), (4, 4), (5, 3)])
@pytest.mark.parametrize("structure", ["thesis", "clinical"])
def test_policies_equal_a_plain_enumeration(classes, periods, structure):
    names = "DBCAX"[:classes]
    assert space_of(names, periods, structure).sequences == plain_sequences(names, periods, structure == "clinical")


def test_five_classes_and_five_periods():
    assert len(space_of("DBCAX", 5, "thesis")) == 637_620


def test_staying_adds_policies_after_the_thesiss(model, thesis):
    assert (len(model.space), len(model.space.node)) == (5392, 7488)
    assert model.space.sequences[:4128] == thesis.space.sequences
    with pytest.raises(InputError, match="infeasible option 'A'"):
        model.policy("A > A > C > A")


def test_a_policy_has_several_names(model):
    assert [model.policy(name) for name in (None, "None", 0, "best", " 12 ")] == [0, 0, 0, 5391, 12]
    assert model.sequence("guideline") == "C > C+A > D+C+A > D+C+A"


@pytest.mark.parametrize("number", [1, 2000, 3720, 4128])
def test_failure_moves_to_the_next_line_and_success_stays(thesis, number):
    lines = thesis.space.sequences[number - 1].split(" > ")
    options = thesis.describe(thesis.space.plan(number)).option
    assert len(options) == 15
    for history, option in options.items():
        assert option == lines[history.split(",")[1:].count("1")]


def test_a_sequence_may_be_typed_in_any_case_and_order_of_classes(thesis):
    assert thesis.space.number("a>a+d > A + C + D>b+a+d") == thesis.space.number("3720") == 3720


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (0, "from 1 to 4,128"),
        (4129, "from 1 to 4,128"),
        ("D > B > C", "4 lines"),
        ("D+B > B > C > A", r"infeasible option 'D\+B'"),
        ("D > B > D > A", "infeasible option 'D'"),
        ("D > B > D+B+C > A", r"infeasible option 'D\+B\+C'"),
    ],
)
def test_a_policy_outside_the_rules_is_refused(thesis, policy, message):
    with pytest.raises(InputError, match=message):
        thesis.space.number(policy)
