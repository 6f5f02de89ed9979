"""Each result that the thesis reports, beside ours, with a verdict by a stated rule.

Only tests that could fail are scored. Its net benefits are not: even no treatment is within a few per cent of them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hsddp.analysis.reported import comparable, in_our_names, reported, thesis_best
from hsddp.analysis.uncertainty import psa
from hsddp.hypertension.model import Model
from hsddp.results import Run

CRITERIA = pd.DataFrame(
    {
        "amount": ["is within 10% of the thesis's", "is within 25%"],
        "share": ["holds for at least 90% of the items, seeds or repeats", "holds for at least half"],
        "single run": ["occurs in most of our seeds", "occurs clearly more often than a random pick would give it"],
        "winner": ["is our best sequence too", "is near-optimal for us"],
        "finding": ["is what we find too, beyond chance", "(does not apply)"],
    },
    ["replicated if it", "partly if it"],
).T.rename_axis("criterion")
VERDICTS = ["not replicated", "partly", "replicated", "not comparable"]


class Line(NamedTuple):
    result: str
    thesis: str
    ours: str
    criterion: str
    replicated: bool
    partly: bool = False


def _amount(result: str, theirs: float, ours: float) -> Line:
    gap = abs(ours / theirs - 1)
    return Line(result, f"{theirs:,.0f}", f"{ours:,.0f}", "amount", gap <= 0.1, gap <= 0.25)


def _share(result: str, theirs: str, holds: "pd.Series | Sequence[bool]", of: str) -> Line:
    share = sum(holds) / len(holds)
    return Line(result, theirs, f"{sum(holds)} of {len(holds)} {of}", "share", share >= 0.9, share >= 0.5)


def _single_run(result: str, theirs: str, ours: pd.Series, chance: float) -> Line:
    share, by_luck = (ours == theirs).mean(), chance + 2 * (chance * (1 - chance) / len(ours)) ** 0.5
    found = f"{theirs} in {share:.0%} of seeds; by chance {chance:.0%}"
    return Line(result, theirs, found, "single run", share > max(0.5, by_luck), share > by_luck)


def _tie() -> float:
    """GBP between the thesis's best sequence and the last that it could not tell from it."""
    return max(map(float, reported("best").values())) - min(map(float, reported("tied").values()))


def _enumeration(model: Model, margin: float, seed: int) -> Iterator[Line]:
    table, theirs = model.solve().table, in_our_names(model, thesis_best())
    printed = {number: in_our_names(model, sequence) for number, sequence in reported("sequence").items()}
    best, count = table.iloc[0], reported("policies")[""]
    behind = best.net_benefit - table.set_index("sequence").net_benefit
    yield Line("Number of policies", f"{int(count):,}", f"{len(table):,}", "finding", int(count) == len(table))
    matches = [table.sequence.get(int(number)) == sequence for number, sequence in printed.items()]
    yield _share("Printed policy numbers", "all", matches, "match")
    near = behind.get(theirs, np.inf) <= margin
    yield Line("Best sequence", theirs, best.sequence, "winner", theirs == best.sequence, near)
    close = behind.reindex([printed[number] for number in reported("tied")]) <= _tie()
    yield _share("Sequences that tie with the best", f"{len(close)} named", close, f"are within {_tie():.0f} GBP")
    their_lead = float(*reported("best").values()) - np.mean([*map(float, reported("mean_by_first_line").values())])
    yield _amount("The best's lead over the mean sequence, GBP", their_lead, behind.mean())
    draws = psa(model, int(reported("replications")[""]), seed, best.sequence).draws
    yield _amount("The best's SD over replications, GBP", float(reported("best_sd")[""]), draws.net_benefit.std())


def _first_lines(model: Model, seed: int) -> Iterator[Line]:
    table = model.solve().table
    means = table.groupby("first_line").net_benefit.mean()
    theirs = pd.Series(
        {in_our_names(model, drug): float(mean) for drug, mean in reported("mean_by_first_line").items()}
    )
    their_order, order = (", ".join(each.sort_values(ascending=False).index) for each in (theirs, means))
    yield Line("Order of the means by first drug", their_order, order, "finding", order == their_order)
    # A permutation test of the variance between first lines: one-way analysis of variance without its tables.
    random, groups, benefit = np.random.default_rng(seed), pd.factorize(table.first_line)[0], table.net_benefit.values
    between = np.array([np.bincount(groups, random.permutation(benefit) if n else benefit).var() for n in range(1000)])
    p = np.mean(between >= between[0])
    ours = f"p = {p:.3f}" if p > 0.001 else "p <= 0.001"
    yield Line("They do not differ significantly", f"p = {reported('first_line_p')['']}", ours, "finding", p > 0.05)


def _learning(model: Model, runs: dict[int, Run]) -> Iterator[Line]:
    history = runs[1].history[runs[1].history.cases.astype(str).isin(reported("first_line"))]
    if history.empty:
        return
    missed = history.groupby("seed").net_benefit.max() < model.solve().best.net_benefit - 0.01
    yield _share("Q-learning misses the best sequence at every N", "yes", missed, "seeds")
    for line, result in enumerate(["first_line", "second_line"][: model.space.periods]):
        at_random = model.space.named(model.space.policies[:, line])
        for cases, printed in reported(result).items():
            theirs, chosen = in_our_names(model, printed), history.sequence[history.cases == int(cases)]
            if len(chosen):
                name = f"Its {result.replace('_', ' ')} at N = {int(cases):,}"
                yield _single_run(name, theirs, chosen.str.split(" > ").str[line], np.mean(at_random == theirs))
    later = history.sequence.str.split(" > ").str[2:].str.join(" ")
    yield _share("Its later lines vary with N", "yes", later.groupby(history.seed).nunique() > 1, "seeds")
    fast = [in_our_names(model, drug) for drug in reported("fast_acting").values()]
    pull = {steps: run.table.first_line.isin(fast).astype(float) for steps, run in runs.items()}
    for steps in list(pull)[1:]:
        ours = f"{' or '.join(fast)} first in {pull[steps].mean():.0%} of seeds, against {pull[1].mean():.0%}"
        change = pull[steps] - pull[1]
        weaker = change.mean() + 2 * change.sem() < 0
        yield Line(f"Weaker pull to fast drugs with {steps} steps", "yes", ours, "finding", weaker)


def _searches(searches: pd.DataFrame) -> Iterator[Line]:
    """The genetic algorithm's counts of evaluations are not scored, since our reading of it was fitted to them."""
    low, high = map(int, reported("annealing").values())
    counts = searches[searches.method == "annealing"].policies.between(low, high)
    yield _share("Policies evaluated: annealing", f"{low:,} to {high:,}", counts, "runs in that range")
    found = searches[searches.method == "genetic"].behind_best <= _tie()
    yield _share("Genetic search finds the best or a tie", "always", found, f"runs end within {_tie():.0f} GBP")


def scorecard(model: Model, runs: dict[int, Run], searches: pd.DataFrame, margin: float, seed: int) -> pd.DataFrame:
    """Disagreements come first. `runs` holds the chapter's learner by look-ahead."""
    parts = {
        "the model": [*_enumeration(model, margin, seed), *_first_lines(model, seed)],
        "our reading of the learner": list(_learning(model, runs)),
        "our reading of the searches": list(_searches(searches)),
    }
    table = pd.DataFrame([line._asdict() | {"rests on": part} for part, lines in parts.items() for line in lines])
    verdict = np.select([table.pop("replicated").astype(bool), table.pop("partly").astype(bool)], [2, 1], 0)
    if not comparable(model):
        verdict[:] = VERDICTS.index("not comparable")
    table.insert(0, "verdict", np.array(VERDICTS)[verdict])
    return table.iloc[verdict.argsort(kind="stable")].set_index("result")
