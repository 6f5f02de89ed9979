"""Probabilistic analysis: every policy valued in every draw, with summaries that accumulate as it goes."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hsddp.analysis import information, sampling
from hsddp.analysis.economics import NO_TREATMENT, TIE, frontier, numbered
from hsddp.exact import printed
from hsddp.hypertension.model import Model, Policy
from hsddp.inputs.settings import DRAWS
from hsddp.methods import LEARNING
from hsddp.plumbing import progress
from hsddp.plumbing.compiling import compiled
from hsddp.plumbing.kinds import InputError, Number, read
from hsddp.tree import COST, QALYS

WTP_GRID = np.r_[0:2000:250, 2000:10_000:1000, 10_000:100_001:5000]
BATCHES = 40  # draws are dealt into batches in turn; the scatter of the batches' means gives each Monte Carlo error
MOST_KEPT = 5_000_000  # draws times kept policies
MOST_LISTED = 500_000  # draws in a table of the inputs


@compiled
def tally(totals: np.ndarray, grid: np.ndarray, wins: np.ndarray, highest: np.ndarray, summed: np.ndarray) -> None:
    """Add one draw to the sums. At each willingness to pay, policies that tie share the win."""
    cost, qalys = totals[:, COST], totals[:, QALYS]
    cheapest, healthiest, least_cost, most_qalys = 0, 0, np.inf, -np.inf
    for i in range(len(cost)):
        summed[i, COST] += cost[i]
        summed[i, QALYS] += qalys[i]
        if cost[i] < least_cost:
            cheapest, least_cost = i, cost[i]
        if qalys[i] > most_qalys:
            healthiest, most_qalys = i, qalys[i]
    # Only a policy on or under the chord from the cheapest to the healthiest can ever be the best.
    rise, run = cost[healthiest] - least_cost, most_qalys - qalys[cheapest]
    contenders, count = np.empty(len(cost), np.uint32), 0
    for i in range(len(cost)):
        if (cost[i] - least_cost - TIE) * run <= rise * (qalys[i] - qalys[cheapest] + TIE):
            contenders[count], count = i, count + 1
    for w in range(len(grid)):
        top, ties = -np.inf, 0
        for i in contenders[:count]:
            top = max(top, grid[w] * qalys[i] - cost[i])
        for i in contenders[:count]:
            ties += grid[w] * qalys[i] - cost[i] >= top - TIE
        for i in contenders[:count]:
            if grid[w] * qalys[i] - cost[i] >= top - TIE:
                wins[w, i] += 1 / ties
        highest[w] += top


def psa(
    model: Model, draws: int = 5000, seed: int = 0, keep: Policy | Iterable[Policy] = (), threads: int | None = None
) -> "Analysis":
    """Draw the uncertain inputs, and value every sequence and no treatment in each draw.

    Single draws are kept for the policies in `keep`. The result is the same on any number of `threads`.
    """
    draws, seed = read("draws", draws, DRAWS), read("seed", seed, LEARNING["seed"])
    threads = progress.cores() if threads is None else read("threads", threads, Number(1, 1024, whole=True))
    numbers = np.array(numbered(model, keep), int)
    if len(numbers) * draws > MOST_KEPT:
        raise InputError(f"draws times kept policies must be at most {MOST_KEPT:,}, not {len(numbers) * draws:,}")

    grid, policies, batches = np.union1d(WTP_GRID, [model.wtp]).astype(float), len(model.space) + 1, min(BATCHES, draws)
    wins, highest = np.zeros((len(grid), policies)), np.zeros((batches, len(grid)))
    summed, kept = np.zeros((batches, policies, 2)), np.empty((draws, len(numbers), 2))
    sample, shortlist = sampling.Sample(model.inputs, draws, seed), information.Shortlist(model, draws)
    with progress.bar(draws, "draws") as bar, closing(sampling.valued(model, sample.records(), threads)) as valued:
        for draw, totals in enumerate(valued):
            tally(totals, grid, wins, highest[draw % batches], summed[draw % batches])
            kept[draw] = totals[numbers, :2]
            shortlist.add(draw, totals)
            bar.update()
    sizes = (draws - np.arange(batches) - 1) // batches + 1
    return Analysis(model, sample, shortlist, grid, sizes, wins / draws, highest, summed, numbers, kept)


def check_listed(draws: int) -> None:
    if draws > MOST_LISTED:
        raise InputError(f"the inputs can be listed for at most {MOST_LISTED:,} draws, not {draws:,}")


@dataclass(frozen=True, repr=False)
class Analysis:
    """What `psa` found. Along every axis of policies, 0 is no treatment."""

    model: Model
    sample: sampling.Sample
    shortlist: information.Shortlist
    grid: np.ndarray  # of willingness to pay
    sizes: np.ndarray  # [batch] how many draws
    p_best: np.ndarray  # [wtp, policy]
    highest: np.ndarray  # [batch, wtp] the sum of each draw's highest net benefit
    summed: np.ndarray  # [batch, policy, (cost, QALYs)]
    numbers: np.ndarray  # of the kept policies
    kept: np.ndarray  # [draw, kept policy, (cost, QALYs)]

    def __repr__(self) -> str:
        evpi = self.curves.loc[self.model.wtp]
        summary = f"Draws: {len(self.kept):,}"
        if self.redrawn:
            summary += f", of which {self.redrawn:,} were impossible and drawn again"
        summary += f". EVPI: {evpi.evpi:,.0f} GBP a patient"
        if len(self.kept) > 1:
            summary += f", with a Monte Carlo error of {evpi.evpi_se:,.0f}"
        return f"{self.model.heading}\n\n{printed(self.table)}\n\n{summary}"

    @property
    def redrawn(self) -> int:
        """How many draws were impossible at first, and were drawn again."""
        return self.sample.redrawn

    @cached_property
    def means(self) -> np.ndarray:
        return self.summed.sum(axis=0) / len(self.kept)

    @cached_property
    def _sequences(self) -> np.ndarray:
        return np.array([NO_TREATMENT, *self.model.space.sequences], object)

    @cached_property
    def _first_lines(self) -> np.ndarray:
        space = self.model.space
        return np.insert(space.named(space.policies[:, 0]), 0, NO_TREATMENT)

    def _error(self, sums: np.ndarray) -> np.ndarray:
        """The standard error of a mean over all draws, from its sums by batch."""
        sizes = self.sizes[:, None]
        scatter = (sizes * (sums / sizes - sums.sum(axis=0) / sizes.sum()) ** 2).sum(axis=0)
        return np.sqrt(scatter / (len(sizes) - 1 or np.nan) / sizes.sum())

    def error_of_share(self, share: np.ndarray) -> np.ndarray:
        return np.sqrt(np.abs(share * (1 - share)) / len(self.kept))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every policy's means, best first. `loss` is the shortfall from the best; `_se` is Monte Carlo error."""
        mean, by_batch = self.model.net_benefit(self.means), self.model.net_benefit(self.summed)
        p_best = self.p_best[self.grid == self.model.wtp][0]
        columns = {
            "sequence": self._sequences,
            "cost": self.means[:, COST],
            "qalys": self.means[:, QALYS],
            "net_benefit": mean,
            "p_best": p_best,
            "loss": mean.max() - mean,
            "net_benefit_se": self._error(by_batch),
            "p_best_se": self.error_of_share(p_best),
            "loss_se": self._error(by_batch[:, [mean.argmax()]] - by_batch),
        }
        return pd.DataFrame(columns).rename_axis("policy").sort_values("net_benefit", ascending=False, kind="stable")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """By willingness to pay: the policy of highest mean net benefit, its chance of being best, and EVPI."""
        best = np.array([np.argmax(wtp * self.means[:, QALYS] - self.means[:, COST]) for wtp in self.grid])
        loss = self.highest - (self.grid * self.summed[:, best, QALYS] - self.summed[:, best, COST])
        chance = self.p_best[np.arange(len(best)), best]
        columns = {
            "policy": best,
            "sequence": self._sequences[best],
            "p_best": chance,
            "p_best_se": self.error_of_share(chance),
            "evpi": (loss.sum(axis=0) / len(self.kept)).clip(min=0),
            "evpi_se": self._error(loss),
        }
        return pd.DataFrame(columns, pd.Index(self.grid, name="wtp"))

    def acceptability(self, groups: Iterable | None = None) -> pd.DataFrame:
        """[wtp, group]: the chance that the best policy is in each group. Give a label for each sequence, in order.

        The default groups are the first lines. No treatment is always a group of its own.
        """
        labels = self._first_lines if groups is None else np.array([NO_TREATMENT, *groups], object)
        if len(labels) != len(self.means):
            raise InputError(f"groups needs a label for each of the {len(self.model.space):,} sequences")
        return pd.DataFrame(self.p_best.T, columns=pd.Index(self.grid, name="wtp")).groupby(labels, sort=False).sum().T

    @cached_property
    def frontier(self) -> pd.DataFrame:
        """The incremental analysis of the means."""
        return frontier(self.table[["sequence", "cost", "qalys"]])

    @property
    def draws(self) -> pd.DataFrame:
        """A tidy row for each draw of each kept policy."""
        totals, policy = self.kept.reshape(-1, 2), np.tile(self.numbers, len(self.kept))
        columns = {
            "draw": np.arange(1, len(self.kept) + 1).repeat(len(self.numbers)),
            "policy": policy,
            "sequence": self._sequences[policy],
            "cost": totals[:, COST],
            "qalys": totals[:, QALYS],
            "net_benefit": self.model.net_benefit(totals),
        }
        return pd.DataFrame(columns)

    @property
    def inputs(self) -> pd.DataFrame:
        """[draw, uncertain input]: the values behind `draws`."""
        check_listed(len(self.kept))
        return self.sample.table(len(self.kept))

    @cached_property
    def _regressors(self) -> pd.DataFrame:
        return self.sample.table(len(self.shortlist.benefit))

    @cached_property
    def evppi(self) -> pd.DataFrame:
        """What knowing each uncertain input alone would be worth, in GBP a patient, largest first."""
        worth = information.of_each(self._regressors, self.shortlist.benefit)
        return worth.rename_axis("input").sort_values(ascending=False, kind="stable").to_frame("evppi")

    def evppi_of(self, inputs: str | Iterable[str]) -> float:
        """What knowing a group of uncertain inputs together would be worth, in GBP a patient."""
        names = [self._uncertain(name) for name in ([inputs] if isinstance(inputs, str) else inputs)]
        return information.of_group(self._regressors, self.shortlist.benefit, names)

    def nested_evppi(self, input: str, outer: int = 40, inner: int = 40) -> float:
        """One input's EVPPI by nested Monte Carlo over all policies. It values the model `outer` x `inner` times."""
        sizes = Number(1, len(self._regressors), whole=True)
        outer, inner = read("outer", outer, sizes), read("inner", inner, sizes)
        means = self.model.net_benefit(self.means)
        return information.nested(self.model, self._regressors, means, self._uncertain(input), outer, inner)

    def _uncertain(self, name: str) -> str:
        if (name := self.model.inputs.spelling(name)) not in self._regressors:
            raise InputError(f"{name} is not drawn: it is fixed, or the structure does not use it")
        return name
