"""Figures of the model and its exact solution."""

from statistics import NormalDist
from textwrap import fill

import numpy as np
import pandas as pd

from hsddp.analysis.reported import in_our_names, thesis_best
from hsddp.exact import Solution
from hsddp.figures.style import COLOURS, GREY, INK, Chart, canvas, class_colours, class_key, key, plain_numbers, styled
from hsddp.hypertension import risk
from hsddp.hypertension.model import EvModelDC, Model, State
from hsddp.space import SUCCESS


@styled
def control(model: Model, option: str) -> Chart:
    step, mean, sd = EvModelDC(model, State(), option), model.inputs["sbp_mean"], model.inputs["sbp_sd"]
    sbp = np.linspace(min(step.fSBP.min() - 3 * step.fSBPSD.max(), mean - 4 * sd), mean + 4 * sd, 200)
    parts = {"before treatment": (1, mean, sd)}
    parts |= {
        name: (model.probability[model.space.pair(0, option), i], step.fSBP[i], step.fSBPSD[i])
        for i, name in ((0, "Failure"), (SUCCESS, "Success"))
    }
    table = pd.DataFrame(
        {name: [100 * share * NormalDist(m, s).pdf(x) for x in sbp] for name, (share, m, s) in parts.items()},
        pd.Index(sbp, name="sbp"),
    )
    figure, axes = canvas(model, 3.3)
    for (name, (share, *_)), colour in zip(parts.items(), (GREY, COLOURS[0], COLOURS[2]), strict=True):
        axes.fill_between(sbp, table[name], color=colour, alpha=0.45, linewidth=0, label=f"{name}: {share:.0%}")
    axes.axvline(
        risk.threshold(model.setting.p, model.inputs["age"]), color=INK, linestyle=":", label="threshold of control"
    )
    axes.set(title=f"The first quarter on {option}", xlabel="SBP, mmHg", ylabel="Patients, % per mmHg", ylim=(0, None))
    axes.legend()
    return Chart(figure, table, "One quarter splits the cohort in two, and each part is carried forward as a Normal.")


@styled
def cohort(model: Model, trace: pd.DataFrame) -> Chart:
    years = trace[trace.phase == "lifetime"]
    # Those who left early enter up to three quarters ahead of the rest: each is counted in the same year of age.
    age = model.inputs["age"] + np.ceil(years.start)
    table = 100 * years.groupby(
        [age.rename("age"), years.state.str.split(",").str[0]], sort=False
    ).cohort.sum().unstack(fill_value=0)
    table = table.sort_index().loc[model.inputs["age"] + np.ceil(years.period.max() / 4) :]
    table = table[sorted(table, key=lambda state: state != "Well")]
    figure, axes = canvas(model, 3.5)
    axes.stackplot(table.index, table.T, labels=table.columns, colors=COLOURS[5:6] + COLOURS[:5])
    axes.set(xlabel="Age, years", ylabel="Starting cohort, %", ylim=(0, 100), xmargin=0)
    axes.legend()
    return Chart(
        figure, table, "The cohort's states after the switching year. The white area above is those who have died."
    )


@styled
def ranking(exact: Solution) -> Chart:
    model, table = exact.tree, exact.table[["sequence", "first_line", "net_benefit"]]
    figure, (left, right) = canvas(model, 4, columns=2, sharey=True, width_ratios=[2, 1])
    left.scatter(
        table.index, table.net_benefit, 3, table.first_line.map(class_colours(model)), linewidths=0, rasterized=True
    )
    right.plot(np.arange(len(table)) + 1, table.net_benefit, color=INK)
    marks = {"best": table.index[0], "guideline": model.guideline()}
    marks |= dict(
        zip(["the thesis's best"], table.index[table.sequence == in_our_names(model, thesis_best())], strict=False)
    )
    for (name, number), marker in zip(marks.items(), "*Ds", strict=False):
        rank, style = (
            table.index.get_loc(number) + 1,
            {"marker": marker, "color": INK, "fillstyle": "none", "linestyle": "", "markersize": 8},
        )
        left.plot(number, table.net_benefit[number], **style)
        right.plot(rank, table.net_benefit[number], label=f"{name}: rank {rank:,}", **style)
    left.set(title="By policy number", xlabel="Policy number", ylabel="Net benefit, GBP per patient")
    right.set(title="By rank", xlabel="Rank", xscale="log")
    right.legend(loc="lower left")
    plain_numbers(left.yaxis, right.xaxis)
    class_key(figure, model)
    return Chart(figure, table, f"All {len(table):,} sequences, coloured by their first drug.")


@styled
def sequences(exact: Solution, count: int = 8) -> Chart:
    model, table = exact.tree, exact.table.head(count)[["sequence", "first_line", "net_benefit"]]
    figure, axes = canvas(model, 3.2)
    behind = table.net_benefit.max() - table.net_benefit
    axes.bar_label(
        axes.barh(table.sequence, behind, color=table.first_line.map(class_colours(model))), fmt="{:,.0f}", padding=3
    )
    age, sex, sbp = (model.inputs[name] for name in ("age", "sex", "sbp_mean"))
    axes.set(title=f"Age {age:g}, {sex}, SBP {sbp:g} mmHg, {model.wtp:,.0f} GBP per QALY")
    axes.set(xlabel="Behind the best, GBP per patient", yinverted=True, xlim=(0, None))
    class_key(figure, model)
    return Chart(figure, table, "The best sequences, coloured by their first drug.")


@styled
def tornado(model: Model, table: pd.DataFrame, title: str, count: int = 12) -> Chart:
    top, base = table.head(count), table.base.iloc[0]
    labels = [f"{name} [{row.status}]  {row.low:.3g} to {row.high:.3g}" for name, row in top.iterrows()]
    figure, axes = canvas(model, 4.2)
    for end, colour, shift in (("low", COLOURS[5], -0.18), ("high", COLOURS[1], 0.18)):
        axes.barh(np.arange(len(top)) + shift, top[f"at_{end}"] - base, 0.36, left=base, color=colour)
    axes.axvline(0, color=INK, linestyle=":")
    axes.set_yticks(range(len(top)), labels)
    axes.set(title=title, xlabel="Advantage in net benefit, GBP per patient", yinverted=True)
    plain_numbers(axes.xaxis)
    key(figure, {"input at its lower limit": COLOURS[5], "input at its upper limit": COLOURS[1]})
    return Chart(
        figure,
        table,
        "The inputs that move the advantage most, each with its status. Left of the dotted line it is lost.",
    )


@styled
def openings(model: Model, table: pd.DataFrame) -> Chart:
    figure, axes = canvas(model, 4.4)
    (row, ages), (column, sbps) = pd.factorize(table.age), pd.factorize(table.sbp_mean)
    tiles = axes.bar(column, 0.95, 0.97, row - 0.475, color=table.first_line.map(class_colours(model)))
    texts = [
        f"{fill(opening, 11)}\n+{lead:,.0f}" for opening, lead in zip(table.opening, table.lead.fillna(0), strict=True)
    ]
    axes.bar_label(tiles, texts, label_type="center", color="white", size=8, weight="bold", in_layout=False)
    axes.set_xticks(range(len(sbps)), sbps)
    axes.set_yticks(range(len(ages)), ages)
    axes.set(
        xlabel="Mean starting SBP, mmHg",
        ylabel="Age, years",
        xlim=(-0.5, len(sbps) - 0.5),
        ylim=(-0.5, len(ages) - 0.5),
    )
    axes.spines[:].set_visible(False)
    class_key(figure, model)
    return Chart(
        figure, table, "The best first two lines by age and SBP, with the lead in GBP over the best other first drug."
    )
