"""What may be prescribed: the thesis's switching rule, and the menus that the model values."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from hsddp.inputs.tables import Offer
from hsddp.inputs.values import Inputs
from hsddp.space import SUCCESS, Space

Offers = dict[str, Offer]

# How a patient comes to each pair.
COURSE = np.dtype(
    [
        ("period", "u4"),
        ("option", "u4"),
        ("quarters", "u4"),  # already spent on this option; 0 if it is new
        ("parent", "u4"),  # after the first period: the pair before,
        ("after", "u4"),  # and how it ended
    ],
    align=True,
)


def allowed(offers: Offers, staying: bool, tried: tuple[str, ...], option: str) -> bool:
    """The switching rule: may `option` be the next line, after those `tried`?"""
    if option in tried:  # nothing is returned to, but under `clinical` a patient may stay
        return staying and option == tried[-1]
    if len(tried) + 1 < offers[option].from_line:  # as shipped, the first line is a single drug
        return False
    drugs = len(offers[option].classes)  # a triple needs some pair before it, and so on
    return drugs < 3 or any(len(offers[line].classes) == drugs - 1 for line in tried)


def in_search_space(offers: Offers, staying: bool, tried: tuple[str, ...], option: str) -> bool:
    """No rule at all, beyond the search space of the period. `staying` says only what a repeat means."""
    return len(tried) + 1 >= offers[option].from_line


class Menu(NamedTuple):
    """Options under a rule, in the form that the model values."""

    space: Space
    members: np.ndarray  # [option, class] whether the option holds the class
    price: np.ndarray  # [option] as a single pill, or NaN for the sum of its classes'
    course: np.ndarray  # [pair]
    first_pair: np.ndarray  # [period], with one more entry for the end


def ruled(inputs: Inputs) -> Menu:
    staying = inputs.structure == "clinical"
    return _menu(tuple(inputs.offers.items()), tuple(inputs.classes), inputs["periods"], allowed, staying)


def unruled(inputs: Inputs) -> Menu:
    """Any option may follow a Failure, and one that is repeated counts as new."""
    return _menu(tuple(inputs.offers.items()), tuple(inputs.classes), inputs["periods"], in_search_space, False)


def only(inputs: Inputs, classes: tuple[str, ...] = ()) -> Menu:
    """One option, kept whatever happens, as in an arm of a trial. With no classes it is no treatment."""
    offer = "+".join(classes) or "none", Offer(classes, 1, None)
    return _menu((offer,), tuple(inputs.classes), inputs["periods"], in_search_space, True)


@lru_cache(maxsize=6)
def _menu(
    offered: tuple[tuple[str, Offer], ...], classes: tuple[str, ...], periods: int, rule: Callable, staying: bool
) -> Menu:
    offers = dict(offered)
    from_period = [offer.from_line - 1 for offer in offers.values()]
    space = Space(list(offers), periods, partial(rule, offers, staying), from_period)
    members = np.array([[each in offer.classes for each in classes] for offer in offers.values()])
    price = np.array([offer.price for offer in offers.values()], float)

    course, parent, kept = np.zeros(len(space.node), COURSE), space.parent[space.node], space.kept[space.node]
    course["period"], course["option"] = space.period[space.node], space.option
    course["parent"], course["after"] = parent.clip(0), kept * SUCCESS
    continues = kept | (staying & (space.option == space.option[parent]))
    for period in range(1, periods):
        now = continues & (course["period"] == period)
        course["quarters"][now] = course["quarters"][parent[now]] + 1
    first_pair = np.searchsorted(course["period"], np.arange(periods + 1)).astype(np.uint32)
    return Menu(space, members, price, course, first_pair)
