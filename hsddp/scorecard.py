"""Each result that the thesis reports, beside ours, with a verdict by a rule that is fixed in advance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hsddp.model import Model
from hsddp.reported import reported
from hsddp.results import Run
from hsddp.uncertainty import psa

CRITERIA = pd.DataFrame(
    {
        "amount": ["is within 2% of the thesis's", "is within 10%"],
        "share": ["holds for at least 90% of the items, seeds or repeats", "holds for at least half"],
        "single run": ["is our commonest result over seeds", "occurs in at least a tenth of the seeds"],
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
    return (
        result,
        theirs,
        f"{sum(holds)} of {len(holds)} {of}",
        "share",
        bool(np.mean(holds) >= 0.9),
        bool(np.mean(holds) >= 0.5),
    )


def _single_run(result: str, theirs: str, ours: pd.Series) -> Line:
    shares = ours.value_counts(normalize=True).sort_index()
    share = shares.get(theirs, 0)
    found = f"{theirs} in {share:.0%} of seeds" + (
        f", {shares.idxmax()} in {shares.max():.0%}" if share < shares.max() else ""
    )
    return result, theirs, found, "single run", share == shares.max(), share >= 0.1


def _enumeration(model: Model, margin: float, seed: int) -> Iterator[Line]:
    exact, printed = model.solve(), reported("sequence")
    table, near = exact.table.set_index("sequence"), set(exact.near_optimal(margin).sequence)
    yield _amount("Number of policies", int(reported("policies")[""]), len(table))
    yield _share(
        "Printed policy numbers", "all", [exact.table.sequence.get(int(n)) == s for n, s in printed.items()], "match"
    )
    ((number, value),) = reported("best").items()
    yield (
        "Best sequence",
        printed[number],
        exact.best.sequence,
        "winner",
        printed[number] == exact.best.sequence,
        printed[number] in near,
    )
    yield _amount("Best net benefit, GBP", float(value), exact.best.net_benefit)
    draws = psa(model, int(reported("replications")[""]), seed, [exact.best.sequence]).draws
    yield _amount("Its SD over replications, GBP", float(reported("best_sd")[""]), draws.net_benefit.std())
    tied = {printed[n]: float(value) for n, value in reported("tied").items()}
    yield _share(
        "Sequences that tie with the best", f"{len(tied)} named", [each in near for each in tied], "are near-optimal"
    )
    yield _amount("Their mean net benefit, GBP", pd.Series(tied).mean(), table.net_benefit.reindex(tied).mean())
    means, theirs = (
        table.groupby("first_line").net_benefit.mean(),
        pd.Series(reported("mean_by_first_line")).astype(float),
    )
    for drug, mean in theirs.items():
        yield _amount(f"Mean with {drug} first, GBP", mean, means.get(drug, np.nan))
    orders = [", ".join(each.sort_values(ascending=False).index) for each in (theirs, means)]
    yield "Order of those means", orders[0], orders[1], "direction", orders[0] == orders[1], False
    # A permutation test of the variance between first lines: one-way analysis of variance without its tables.
    random, (groups, _), benefit = (
        np.random.default_rng(seed),
        pd.factorize(table.first_line),
        table.net_benefit.to_numpy(),
    )
    between = [np.var(np.bincount(groups, random.permutation(benefit) if n else benefit)) for n in range(1000)]
    p = np.mean(np.array(between) >= between[0])
    yield (
        "They do not differ significantly",
        f"p = {reported('first_line_p')['']}",
        f"p {'=' if p > 0.001 else '<='} {p:.3f}",
        "direction",
        bool(p > 0.05),
        False,
    )


def _learning(runs: dict[int, Run]) -> Iterator[Line]:
    history, best = runs[1].history, runs[1].model.solve().best
    history = history[history.cases.astype(str).isin(reported("first_line"))]
    if history.empty:
        return
    yield _share(
        "Q-learning misses the best sequence at every N",
        "yes",
        history.groupby("seed").net_benefit.max() < best.net_benefit - 0.01,
        "seeds",
    )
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
        yield f"Weaker pull to fast drugs with {steps} steps", "yes", ours, "direction", pull[steps] < pull[1], False


def _searches(searches: pd.DataFrame, margin: float) -> Iterator[Line]:
    for method in ("annealing", "genetic"):
        low, high = map(int, reported(method).values())
        counts = searches[searches.method == method].policies
        yield _share(
            f"Policies evaluated: {method}", f"{low:,} to {high:,}", counts.between(low, high), "runs in that range"
        )
    found = searches[searches.method == "genetic"].behind_best <= margin
    yield _share("Genetic search finds the best or a tie", "always", found, "runs end near-optimal")


def scorecard(model: Model, runs: dict[int, Run], searches: pd.DataFrame, margin: float, seed: int) -> pd.DataFrame:
    """Disagreements come first. `runs` holds the chapter's learner by look-ahead."""
    lines = [*_enumeration(model, margin, seed), *_learning(runs), *_searches(searches, margin)]
    rows = [(VERDICTS[2 if fully else int(partly)], *texts) for *texts, fully, partly in lines]
    table = pd.DataFrame(rows, columns=["verdict", "result", "thesis", "ours", "criterion"])
    return table.sort_values("verdict", key=lambda each: each.map(VERDICTS.index), kind="stable").set_index("result")
