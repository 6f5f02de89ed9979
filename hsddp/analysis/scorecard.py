"""Each result that the thesis reports, beside ours, with a verdict by a rule that is fixed in advance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hsddp.analysis.reported import reported, thesis_best
from hsddp.analysis.uncertainty import psa
from hsddp.hypertension.model import Model
from hsddp.results import Run

CRITERIA = pd.DataFrame(
    {
        "amount": ["is within 2% of the thesis's", "is within 10%"],
        "share": ["holds for at least 90% of the items, seeds or repeats", "holds for at least half"],
        "single run": ["occurs in most of our seeds", "occurs in at least a tenth of the seeds"],
        "winner": ["is our best sequence too", "is near-optimal for us"],
        "direction": ["is what we find too", "(does not apply)"],
    },
    ["replicated if it", "partly if it"],
).T.rename_axis("criterion")
VERDICTS = ["not replicated", "partly", "replicated"]

Line = tuple[str, str, str, str, bool, bool]  # result, the thesis's, ours, criterion, replicated, partly


def _amount(result: str, theirs: float, ours: float) -> Line:
    gap = ours / theirs - 1
    return result, f"{theirs:,.0f}", f"{ours:,.0f} ({gap:+.1%})", "amount", abs(gap) <= 0.02, abs(gap) <= 0.1


def _share(result: str, theirs: str, holds: "pd.Series | list[bool]", of: str) -> Line:
    share = sum(holds) / len(holds)
    return result, theirs, f"{sum(holds)} of {len(holds)} {of}", "share", share >= 0.9, share >= 0.5


def _direction(result: str, theirs: str, ours: str, same: bool) -> Line:
    return result, theirs, ours, "direction", same, False


def _single_run(result: str, theirs: str, ours: pd.Series) -> Line:
    shares = ours.value_counts(normalize=True).sort_index()
    share = shares.get(theirs, 0)
    found = f"{theirs} in {share:.0%} of seeds" + (
        f", {shares.idxmax()} in {shares.max():.0%}" if share < shares.max() else ""
    )
    return result, theirs, found, "single run", share > 0.5, share >= 0.1


def _tie() -> float:
    """GBP between the thesis's best sequence and the last that it could not tell from it."""
    return max(map(float, reported("best").values())) - min(map(float, reported("tied").values()))


def _enumeration(model: Model, margin: float, seed: int) -> Iterator[Line]:
    exact, printed, theirs = model.solve(), reported("sequence"), thesis_best()
    benefit, best = exact.table.set_index("sequence").net_benefit, exact.best
    behind = best.net_benefit - benefit
    matches = [exact.table.sequence.get(int(number)) == sequence for number, sequence in printed.items()]
    yield _amount("Number of policies", int(reported("policies")[""]), len(benefit))
    yield _share("Printed policy numbers", "all", matches, "match")
    yield (
        "Best sequence",
        theirs,
        best.sequence,
        "winner",
        theirs == best.sequence,
        behind.get(theirs, np.inf) <= margin,
    )
    yield _amount("Best net benefit, GBP", float(*reported("best").values()), best.net_benefit)
    draws = psa(model, int(reported("replications")[""]), seed, best.sequence).draws
    yield _amount("Its SD over replications, GBP", float(reported("best_sd")[""]), draws.net_benefit.std())
    tied = pd.Series({printed[number]: float(value) for number, value in reported("tied").items()})
    close = behind.reindex(tied.index) <= _tie()
    yield _share("Sequences that tie with the best", f"{len(tied)} named", close, f"are within {_tie():.0f} GBP")
    yield _amount("Their mean net benefit, GBP", tied.mean(), benefit.reindex(tied.index).mean())


def _first_lines(model: Model, seed: int) -> Iterator[Line]:
    table, theirs = model.solve().table, pd.Series(reported("mean_by_first_line")).astype(float)
    means = table.groupby("first_line").net_benefit.mean()
    for drug, mean in theirs.items():
        yield _amount(f"Mean with {drug} first, GBP", mean, means.get(drug, np.nan))
    their_order, order = (", ".join(each.sort_values(ascending=False).index) for each in (theirs, means))
    yield _direction("Order of those means", their_order, order, order == their_order)
    # A permutation test of the variance between first lines: one-way analysis of variance without its tables.
    random, groups, benefit = np.random.default_rng(seed), pd.factorize(table.first_line)[0], table.net_benefit.values
    between = np.array([np.bincount(groups, random.permutation(benefit) if n else benefit).var() for n in range(1000)])
    p = np.mean(between >= between[0])
    ours = f"p {'=' if p > 0.001 else '<='} {p:.3f}"
    yield _direction("They do not differ significantly", f"p = {reported('first_line_p')['']}", ours, bool(p > 0.05))


def _learning(runs: dict[int, Run]) -> Iterator[Line]:
    history, best = runs[1].history, runs[1].model.solve().best
    history = history[history.cases.astype(str).isin(reported("first_line"))]
    if history.empty:
        return
    missed = history.groupby("seed").net_benefit.max() < best.net_benefit - 0.01
    yield _share("Q-learning misses the best sequence at every N", "yes", missed, "seeds")
    for line, result in enumerate(("first_line", "second_line")):
        for cases, theirs in reported(result).items():
            if len(chosen := history[history.cases == int(cases)].sequence.str.split(" > ").str[line].dropna()):
                yield _single_run(f"Its {result.replace('_', ' ')} at N = {int(cases):,}", theirs, chosen)
    later = history.sequence.str.split(" > ").str[2:].str.join(" ")
    yield _share("Its later lines vary with N", "yes", later.groupby(history.seed).nunique() > 1, "seeds")
    fast = list(reported("fast_acting").values())
    pull = {steps: run.table.first_line.isin(fast).mean() for steps, run in runs.items()}
    for steps in list(pull)[1:]:
        ours = f"{' or '.join(fast)} first in {pull[steps]:.0%} of seeds, against {pull[1]:.0%}"
        yield _direction(f"Weaker pull to fast drugs with {steps} steps", "yes", ours, pull[steps] < pull[1])


def _searches(searches: pd.DataFrame) -> Iterator[Line]:
    """The genetic algorithm's counts of evaluations are not scored, since our reading of it was fitted to them."""
    low, high = map(int, reported("annealing").values())
    counts = searches[searches.method == "annealing"].policies.between(low, high)
    yield _share("Policies evaluated: annealing", f"{low:,} to {high:,}", counts, "runs in that range")
    found = searches[searches.method == "genetic"].behind_best <= _tie()
    yield _share("Genetic search finds the best or a tie", "always", found, f"runs end within {_tie():.0f} GBP")


def scorecard(model: Model, runs: dict[int, Run], searches: pd.DataFrame, margin: float, seed: int) -> pd.DataFrame:
    """Disagreements come first. `runs` holds the chapter's learner by look-ahead."""
    lines = [*_enumeration(model, margin, seed), *_first_lines(model, seed), *_learning(runs), *_searches(searches)]
    rows = [(VERDICTS[2 if fully else int(partly)], *texts) for *texts, fully, partly in lines]
    table = pd.DataFrame(rows, columns=["verdict", "result", "thesis", "ours", "criterion"])
    return table.sort_values("verdict", key=lambda each: each.map(VERDICTS.index), kind="stable").set_index("result")
