"""The state space, the search space and the numbered policies."""

from itertools import combinations, permutations

import numpy as np
import pytest

from hsddp import InputError
from hsddp.tree import Space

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


def plain_sequences(classes, periods):
    options = ["+".join(each) for size in (1, 2, 3) for each in combinations(classes, size)]
    for lines in permutations(options, periods):
        sizes = [line.count("+") + 1 for line in lines]
        if sizes[0] == 1 and (3 not in sizes or 2 in sizes[: sizes.index(3)]):
            yield " > ".join(lines)


@pytest.mark.parametrize(("number", "sequence"), PRINTED.items())
def test_policies_have_the_numbers_that_the_thesis_prints(model, number, sequence):
    assert model.space.sequences[number - 1] == sequence
    assert model.space.number(sequence) == number


def test_there_are_4128_policies_over_14_options(model):
    assert len(model.space) == 4128
    assert " ".join(model.space.options) == "D B C A D+B D+C D+A B+C B+A C+A D+B+C D+B+A D+C+A B+C+A"


def test_health_and_search_spaces_have_the_chapters_sizes(model):
    assert [len(each) for each in model.space.health_spaces] == [1, 2, 4, 8, 16]
    assert model.space.health_spaces[2] == [(1, 1, 1), (1, 1, 2), (1, 2, 1), (1, 2, 2)]
    assert [len(each) for each in model.space.search_spaces] == [4, 10, 14, 14, 14]


def test_pairs_in_each_period_of_the_tree(model):
    shape = model.space.shape
    assert np.diff(shape.first_pair[shape.first_node]).tolist() == [4, 40, 460, 5392]


@pytest.mark.parametrize(("classes", "periods"), [(1, 1), (2, 2), (2, 3), (3, 5), (4, 1), (4, 4), (4, 5), (5, 3)])
def test_policies_equal_a_plain_enumeration(classes, periods):
    names = list("DBCAX"[:classes])
    assert Space(names, periods).sequences == list(plain_sequences(names, periods))


def test_five_classes_and_five_periods():
    assert len(Space(list("DBCAX"), 5)) == 637_620


@pytest.mark.parametrize("number", [1, 2000, 3720, 4128])
def test_failure_moves_to_the_next_line_and_success_stays(model, number):
    lines = model.space.sequences[number - 1].split(" > ")
    options = model.describe(model.space.plan(number)).option
    assert len(options) == 15
    for history, option in options.items():
        assert option == lines[history.split(",")[1:].count("1")]


def test_a_sequence_may_be_typed_in_any_case_and_order_of_classes(model):
    assert model.space.number("a>a+d > A + C + D>b+a+d") == model.space.number("3720") == 3720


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
def test_a_policy_outside_the_rules_is_refused(model, policy, message):
    with pytest.raises(InputError, match=message):
        model.space.number(policy)
