"""Which values are possible together. The same limits judge one set of values and arrays of draws."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from hsddp.inputs.life_table import OLDEST
from hsddp.inputs.schema import EVENTS, share_name

if TYPE_CHECKING:
    from hsddp.inputs.values import Inputs

ONE = 1 + 1e-9  # with room for rounding


class Limit(NamedTuple):
    holds: Any  # true or false, or an array of those if the values are arrays
    words: str


def limits(inputs: "Inputs", varied: Mapping[str, Any]) -> Iterator[Limit]:
    """Every limit on several values together, with those in `varied` laid over the inputs'."""
    values = inputs.values() | dict(varied)
    age, final_age, sex, years = values["age"], values["final_age"], values["sex"], values["periods"] / 4
    yield Limit(
        final_age - age >= years, f"final_age must be at least {age + years:g}: age, plus the switching periods"
    )

    ages = range(int(age), min(math.ceil(final_age), OLDEST + 1))
    gaps = [each for each in ages if (sex, each) not in inputs.life_table]
    yield Limit(not gaps, f"life-table.csv has no rate for {sex} at {_ages(gaps)}")
    if inputs.uses("circulatory_share") and not gaps:
        gaps = [each for each in ages if inputs.life_table[sex, each][1] is None]
        lack = f"life-table.csv has no circulatory_share for {sex} at {_ages(gaps)}"
        yield Limit(not gaps, f"{lack}: the thesis structure needs it, and clinical does not")

    ordered = values["sbp_goal.high risk"] <= values["sbp_goal.otherwise"]
    yield Limit(ordered, "sbp_goal.high risk must not be above sbp_goal.otherwise")
    events = sum(values[f"share_of_cvd.{event}"] for event in EVENTS)
    yield Limit(events <= ONE, "the rows of share_of_cvd must sum to at most 1")
    for each, members in inputs.classes.items():
        shares = [share_name(member, each) for member in members[:-1]]
        yield Limit(sum(values[name] for name in shares) <= ONE, f"{' + '.join(shares)} must be at most 1")

    for option, offer in inputs.options.items():  # the rows' own ranges ensure this for up to three drugs
        parts = [part for each in offer.classes for part in inputs.mixture("sbp_fall", each, values).items()]
        fall = sum(share * values[name] for name, share in parts)
        yield Limit(fall < values["trial_sbp"], f"the rows of sbp_fall for {option} must sum to less than trial_sbp")

    base = values["utility_constant"] + (values["utility_male"] if sex == "male" else 0)
    within = True
    for year in range(int(age), int(final_age) + 1):
        within &= abs(base + values["utility_age"] * year + values["utility_age_squared"] * year**2) <= ONE
    rows = "utility_constant, utility_male, utility_age and utility_age_squared"
    yield Limit(within, f"{rows} must give a utility from -1 to 1 at every age from {age:g} to {final_age:g}")


def _ages(ages: list[int]) -> str:
    return f"{len(ages)} ages from {ages[0]} to {ages[-1]}" if len(ages) > 3 else f"age {', '.join(map(str, ages))}"
