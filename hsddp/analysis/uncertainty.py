"""Probabilistic analysis: every policy valued in every draw, with summaries that accumulate as it goes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hsddp.analysis.economics import TIE, frontier
from hsddp.exact import printed
from hsddp.hypertension import record
from hsddp.hypertension.model import Model
from hsddp.inputs import distributions
from hsddp.inputs.settings import DRAWS
from hsddp.methods import LEARNING
from hsddp.plumbing import progress
from hsddp.plumbing.compiling import compiled
from hsddp.plumbing.kinds import InputError, read
from hsddp.tree import COST, QALYS

WTP_GRID = np.r_[0:2000:250, 2000:10_000:1000, 10_000:100_001:5000]
BATCHES = 40  # draws are dealt into batches in turn; the scatter of the batches' means gives each Monte Carlo error
MOST_KEPT = 5_000_000


@compiled
def tally(totals: np.ndarray, grid: np.ndarray, wins: np.ndarray, highest: np.ndarray, summed: np.ndarray) -> None:
    """Add one draw to the sums. At each willingness to pay, policies that tie share the win."""
    cost, qalys = totals[COST], totals[QALYS]
    cheapest = healthiest = 0
    for i in range(len(cost)):
        summed[COST, i] += cost[i]
        summed[QALYS, i] += qalys[i]
        cheapest = i if cost[i] < cost[cheapest] else cheapest
        healthiest = i if qalys[i] > qalys[healthiest] else healthiest
    # Only a policy on or under the chord from the cheapest to the healthiest can ever be the best.
    rise, run = cost[healthiest] - cost[cheapest], qalys[healthiest] - qalys[cheapest]
    contenders, count = np.empty(len(cost), np.uint32), 0
    for i in range(len(cost)):
        contenders[count] = i
        count += (cost[i] - cost[cheapest] - TIE) * run <= rise * (qalys[i] - qalys[cheapest] + TIE)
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


def psa(model: Model, draws: int = 5000, seed: int = 0, keep: int | str | Iterable[int | str] = ()) -> "Analysis":
    """Draw the uncertain inputs and value every policy in each draw. Single draws are kept only for `keep`."""
    draws, seed, rows = (
        read("draws", draws, DRAWS),
        read("seed", seed, LEARNING["seed"]),
        distributions.uncertain(model.inputs),
    )
    keep = [keep] if isinstance(keep, str) or not isinstance(keep, Iterable) else keep
    numbers = np.array(list(dict.fromkeys(model.space.number(policy) for policy in keep)), int)
    if len(numbers) * draws > MOST_KEPT:
        raise InputError(f"draws times kept policies must be at most {MOST_KEPT:,}, not {len(numbers) * draws:,}")
    grid, policies, batches = np.union1d(WTP_GRID, [model.wtp]), len(model.space), min(BATCHES, draws)
    wins, highest, summed = (
        np.zeros((len(grid), policies)),
        np.zeros((batches, len(grid))),
        np.zeros((batches, 2, policies)),
    )
    kept, untreated, scratch = np.empty((draws, 2, len(numbers))), np.zeros(3), model.values.copy()
    with progress.bar(draws, "draws") as bar:
        for block, first in enumerate(range(0, draws, distributions.BLOCK)):
            drawn = np.resize(
                record.records(model.inputs, distributions.draw_block(rows, seed, block)), distributions.BLOCK
            )
            for draw, p in enumerate(drawn[: draws - first], first):
                totals = model.value_tree(p, scratch)
                tally(totals, grid, wins, highest[draw % batches], summed[draw % batches])
                if len(numbers):
                    kept[draw] = totals[:2, numbers - 1]
                bar.update()
            # Apart from the loop above, whose data would push this one's out of the processor's cache.
            untreated += sum(map(model.untreated, drawn[: draws - first]))
    sizes = (draws - np.arange(batches) - 1) // batches + 1
    return Analysis(model, grid, sizes, wins / draws, highest, summed, untreated / draws, numbers, kept)


@dataclass(frozen=True, repr=False)
class Analysis:
    model: Model
    grid: np.ndarray  # of willingness to pay
    sizes: np.ndarray  # [batch] how many draws
    p_best: np.ndarray  # [wtp, policy]
    highest: np.ndarray  # [batch, wtp] the sum of each draw's highest net benefit
    summed: np.ndarray  # [batch, (cost, QALYs), policy]
    untreated: np.ndarray  # mean (cost, QALYs, life years)
    numbers: np.ndarray  # of the kept policies
    kept: np.ndarray  # [draw, (cost, QALYs), kept policy]

    def __repr__(self) -> str:
        evpi = self.curves.loc[self.model.wtp]
        closing = f"Draws: {len(self.kept):,}. EVPI: {evpi.evpi:,.0f} GBP a patient"
        closing += f", with a Monte Carlo error of {evpi.evpi_se:,.0f}" * (len(self.kept) > 1)
        return f"{printed(self.table)}\n\n{closing}"

    @cached_property
    def means(self) -> np.ndarray:
        return self.summed.sum(axis=0) / len(self.kept)

    def _error(self, sums: np.ndarray) -> np.ndarray:
        """The standard error of a mean over all draws, from its sums by batch."""
        sizes = self.sizes.reshape(-1, *[1] * (sums.ndim - 1))
        scatter = (sizes * (sums / sizes - sums.sum(axis=0) / sizes.sum()) ** 2).sum(axis=0)
        return np.sqrt(scatter / (len(sizes) - 1 or np.nan) / sizes.sum())

    def error_of_share(self, share: np.ndarray) -> np.ndarray:
        return np.sqrt(np.abs(share * (1 - share)) / len(self.kept))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every policy's means, best first. `loss` is the shortfall from the best; `_se` is Monte Carlo error."""
        table, benefit = self.model.policy_table(self.means), self.model.net_benefit(self.summed.swapaxes(0, 1))
        table["p_best"] = self.p_best[self.grid == self.model.wtp][0]
        table["loss"] = table.net_benefit.max() - table.net_benefit
        table["net_benefit_se"], table["p_best_se"] = self._error(benefit), self.error_of_share(table.p_best.to_numpy())
        table["loss_se"] = self._error(benefit[:, [table.net_benefit.argmax()]] - benefit)
        return table.sort_values("net_benefit", ascending=False, kind="stable")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """By willingness to pay: the policy of highest mean net benefit, its chance of being best, and EVPI."""
        best = np.array([np.argmax(wtp * self.means[QALYS] - self.means[COST]) for wtp in self.grid])
        loss = self.highest - (self.grid * self.summed[:, QALYS, best] - self.summed[:, COST, best])
        chance = self.p_best[np.arange(len(best)), best]
        columns = {"policy": best + 1, "sequence": [self.model.space.sequences[each] for each in best]}
        columns |= {"p_best": chance, "p_best_se": self.error_of_share(chance)}
        columns |= {"evpi": (loss.sum(axis=0) / len(self.kept)).clip(min=0), "evpi_se": self._error(loss)}
        return pd.DataFrame(columns, pd.Index(self.grid, name="wtp"))

    def acceptability(self, groups: Iterable | None = None) -> pd.DataFrame:
        """[wtp, group]: the chance that the best policy is in each group. Give a label for each policy, in order.

        The default groups are the first lines.
        """
        labels = self.model.space.first_lines if groups is None else np.array(list(groups), object)
        return pd.DataFrame(self.p_best.T, columns=pd.Index(self.grid, name="wtp")).groupby(labels, sort=False).sum().T

    @cached_property
    def frontier(self) -> pd.DataFrame:
        """The incremental analysis of the means. No treatment is policy 0."""
        table = self.table[["sequence", "cost", "qalys"]].copy()
        table.loc[0] = ["no treatment", *self.untreated[:2]]
        return frontier(table)

    @property
    def draws(self) -> pd.DataFrame:
        """A tidy row for each draw of each kept policy."""
        draw, which = np.divmod(np.arange(self.kept[:, 0].size), max(len(self.numbers), 1))
        totals, policy = self.kept[draw, :, which].T, self.numbers[which]
        columns = {
            "draw": draw + 1,
            "policy": policy,
            "sequence": np.array(self.model.space.sequences, object)[policy - 1],
        }
        return pd.DataFrame(
            columns | {"cost": totals[COST], "qalys": totals[QALYS], "net_benefit": self.model.net_benefit(totals)}
        )
