"""A slow, obvious second implementation of the evaluation model. It shares only the data files with the package."""

import csv
import itertools
import math
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

DATA = Path(__file__).resolve().parents[1] / "data"
EVENTS = ["unstable angina", "MI", "stroke", "heart failure"]
KINDS = ["coronary", "coronary", "stroke", "heart failure"]
WELL, DIABETES, FIRST, LATER, DEAD = 0, 1, 2, 6, 10  # FIRST + e and LATER + e are the states of EVENTS[e]
Z = np.linspace(-8, 8, 3201)  # a standard Normal, as points Z with weights W
W = np.exp(-(Z**2) / 2) / np.exp(-(Z**2) / 2).sum()


def read(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def normal_tail(mean, sd, limit, side):
    """E[X^p; X in the tail] for p = 0, 1, 2, where side is -1 for below the limit and 1 for above."""
    z = (limit - mean) / sd
    mass = np.array([math.erfc(side * x / math.sqrt(2)) / 2 for x in z])
    edge = side * sd * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return np.array([mass, mean * mass + edge, (mean**2 + sd**2) * mass + (mean + limit) * edge])


def mean_and_sd(moments):
    mean = moments[1] / moments[0]
    return mean, math.sqrt(max(moments[2] / moments[0] - mean**2, 0))


def compete(hazards, years):
    """The chance of leaving by each cause (the rows of hazards) within the given time."""
    total = np.maximum(hazards.sum(axis=0), 1e-300)
    return hazards * (-np.expm1(-total * years) / total)


class Plain:
    """Values are (cost, QALYs, life years), discounted to the start. `time` is in years since the start.

    `only` lists the options, in place of all. `staying` says whether a repeated line is the old option or a new one.
    """

    def __init__(self, folder=DATA, structure="clinical", only=None, staying=None, **changes):
        folder = Path(folder)
        rows = {".".join(filter(None, (r["parameter"], r["for"]))): r["value"] for r in read(folder / "inputs.csv")}
        if unknown := changes.keys() - rows.keys():
            raise KeyError(f"no such input: {sorted(unknown)}")
        self.p = p = {key: value if key == "sex" else float(value) for key, value in (rows | changes).items()}
        self.clinical = {"thesis": False, "clinical": True}[structure]
        self.staying = self.clinical if staying is None else staying
        self.periods, self.horizon = int(p["periods"]), p["final_age"] - p["age"]
        self.life = {int(r["age"]): r for r in read(folder / "life-table.csv") if r["sex"] == p["sex"]}
        classes = sorted(read(folder / "classes.csv"), key=lambda r: int(r["order"]))
        self.members = {r["class"]: r["members"].split("/") for r in classes}
        self.options = ["+".join(c) for size in (1, 2, 3) for c in itertools.combinations(self.members, size)]
        offered = read(folder / "options.csv") if (folder / "options.csv").exists() else []
        self.pills = {r["option"]: float(r["price"]) for r in offered if r["price"]}
        self.options = only or [r["option"] for r in offered] or self.options
        self.fatal = np.array([p[f"fatal_share.{e}"] for e in EVENTS])
        # Under "thesis" nothing varies below 60 mmHg, and np.interp holds the end value there.
        self.grid = np.arange(-200, 600, 0.2) if self.clinical else np.geomspace(60, 650, 700)
        self.drug, self.well, self.ill = cache(self.drug), cache(self.well), cache(self.ill)
        self.calibrated = self.calibrate() if self.clinical else None

    def calibrate(self):
        """By year of age, the rate of other deaths at which the typical cohort dies as the life table does."""
        p, rates = self.p, {}
        typical = {name: p[f"typical_{name}"] for name in ("total_cholesterol", "hdl_cholesterol")} | {"smoker": 0}
        ratios = np.array([p[f"mortality_ratio.{e}"] for e in EVENTS])
        split = np.array([p[f"share_of_cvd.{e}"] for e in EVENTS])

        def a_year_on(share, age, years, table, other):
            cvd = self.framingham(age - 5, p["typical_sbp"], **typical) / 10 * split
            well = compete(np.array([p["diabetes_incidence"], *cvd, other]), years)
            ill = compete(
                np.array([0, *cvd * math.exp(self.beta("diabetes")), other * p["mortality_ratio.diabetes"]]), years
            )
            events = (share[0] * well + share[1] * ill)[1:5] * (1 - self.fatal)
            after = share[2:] * np.exp(-table * ratios * years) + events
            return np.array([share[0] * (1 - well.sum()), share[1] * (1 - ill.sum()) + share[0] * well[0], *after])

        share = np.array([1.0, 0, 0, 0, 0, 0])
        for year in range(int(p["age"]), 133):
            age, table = max(year, p["age"]), float(self.life[min(year, 100)]["mortality_rate"])
            step = share / share.sum(), age, year + 1 - age, table

            def too_many_alive(other, step=step):
                return a_year_on(*step, other).sum() - math.exp(-step[2] * step[3])

            rates[year] = brentq(too_many_alive, 0, 50) if too_many_alive(0) > 0 else 0
            share = a_year_on(*step, rates[year])
        return rates

    def cycles(self, entry):
        """The start of each yearly cycle, and the part of it that lies within the horizon."""
        return [(time, min(self.horizon - time, 1)) for time in np.arange(entry, self.horizon - 1e-9)]

    def each(self, name, option):
        """The input's value for each class in the option; None is no treatment."""
        values = []
        for c in option.split("+") if option else []:
            if f"{name}.{c}" in self.p:
                values.append(self.p[f"{name}.{c}"])
            else:
                shares = [self.p[f"{m.lower()}_share_of_{c}"] for m in self.members[c][:-1]]
                values.append(np.dot([*shares, 1 - sum(shares)], [self.p[f"{name}.{m}"] for m in self.members[c]]))
        return np.array(values)

    def drug(self, option):
        """Yearly cost, then the relative risk of diabetes, then that of each event."""
        cost = self.pills.get(option, self.each("drug_price", option).sum()) + self.p["check_up_cost"] if option else 0
        prefix = "class_effect_" if self.clinical else "rr_"
        risks = [self.each(prefix + kind.replace(" ", "_"), option).prod() for kind in KINDS]
        return np.array([cost, self.each("rr_diabetes", option).prod(), *risks])

    def fall(self, option, quarters):
        """The mean relative fall in SBP after so many quarters on the option."""
        building = 1 <= quarters <= 4 and not self.clinical
        reached = self.each(f"effect_reached_quarter_{quarters}", option) if building else min(quarters, 1)
        return (self.each("sbp_fall", option) * reached).sum() / self.p["trial_sbp"]

    def adverse(self, option, k):
        return 1 - (1 - self.each("adverse_effect", option)).prod() if k == 0 else 0

    def spread(self, option):
        """The log-scale SD of a patient's response."""
        return math.sqrt(math.log(1 + self.p["response_cv"] ** 2 / ((option or "").count("+") + 1)))

    def discount(self, time):
        return (1 + self.p["discount_rate"]) ** -time

    def utility(self, time):
        p, age = self.p, self.p["age"] + time
        male = p["utility_male"] * (p["sex"] == "male")
        return p["utility_constant"] + male + p["utility_age"] * age + p["utility_age_squared"] * age**2

    def mortality(self, time, whole_year):
        """All-cause and non-circulatory death rates, at a moment or over the year that starts then."""
        age, part = divmod(self.p["age"] + time, 1)
        every = other = 0
        for year, weight in [(age, 1 - part), (age + 1, part)] if whole_year else [(age, 1)]:
            row = self.life[min(int(year), 100)]
            every += weight * float(row["mortality_rate"])
            if self.clinical:
                other += weight * self.calibrated[int(year)]
            else:
                other += weight * float(row["mortality_rate"]) * (1 - float(row["circulatory_share"]))
        return every, other

    def beta(self, name):
        return self.p[f"framingham_{name}.{self.p['sex']}"]

    def framingham(self, age, sbp, **otherwise):
        """The ten-year cumulative hazard without diabetes."""
        p, b = self.p | otherwise, self.beta
        x = b("ln_age") * math.log(age) + b("smoker") * p["smoker"] + b("ln_sbp") * np.log(np.maximum(sbp, 60))
        x += b("ln_total_cholesterol") * math.log(p["total_cholesterol"]) + b("ln_hdl") * math.log(p["hdl_cholesterol"])
        return -math.log(b("survival")) * np.exp(x - b("mean"))

    def goal(self, period):
        p = self.p
        sbp = np.linspace(p["sbp_goal.high risk"], p["sbp_goal.otherwise"], 2001)
        return np.interp(p["high_risk"], 1 - np.exp(-self.framingham(p["age"] + period / 4, sbp)), sbp)

    def hazards(self, time, sbp, drug, other_death, diabetic=False):
        """Rows: diabetes, the four events, other death. Columns: the given SBPs."""
        p = self.p
        cvd = self.framingham(p["age"] + time - 5, p["sbp_mean"] if self.clinical else sbp) / 10
        cvd = cvd * (math.exp(self.beta("diabetes")) if diabetic else 1)
        rows = np.empty((6, len(sbp)))
        rows[0] = 0 if diabetic else p["diabetes_incidence"] * drug[1]
        for e, (event, kind) in enumerate(zip(EVENTS, KINDS, strict=True)):
            rows[1 + e] = cvd * p[f"share_of_cvd.{event}"] * drug[2 + e]
            if self.clinical:
                rows[1 + e] *= p[f"rr_per_10_mmhg.{kind}"] ** ((p["sbp_mean"] - sbp) / 10)
        rows[5] = other_death * (p["mortality_ratio.diabetes"] if diabetic else 1)
        return rows

    def states(self):
        """For each living state: its utility multiplier, running cost and cost on entry."""
        p = self.p
        rows = [(1, 0, 0), (p["utility_multiplier_later.diabetes"], p["cost_later.diabetes"], 0)]
        for e in EVENTS:
            entry = p[f"cost_first_6_months.{e}"] + p[f"cost_later.{e}"] / 2
            rows.append((p[f"utility_multiplier_first_year.{e}"], 0, entry))
        rows += [(p[f"utility_multiplier_later.{e}"], p[f"cost_later.{e}"], 0) for e in EVENTS]
        return np.array(rows).T

    def cohort(self, entry, option, start, sbp):
        """Lifetime values, one column for each pair of starting state and SBP."""
        drug, (multiplier, running, on_entry) = self.drug(option), self.states()
        ratios = np.array([[self.p[f"mortality_ratio.{e}"]] for e in EVENTS])
        share, total = np.zeros((DEAD, len(sbp))), np.zeros((3, len(sbp)))
        share[start, np.arange(len(sbp))] = 1
        for time, part in self.cycles(entry):
            every, other = self.mortality(time, whole_year=True)
            new, alive = np.zeros_like(share), np.zeros_like(share)  # alive is by the state the cycle began in
            for state in (WELL, DIABETES):
                if share[state].any():
                    leave = share[state] * compete(self.hazards(time, sbp, drug, other, state == DIABETES), 1)
                    new[state] += share[state] - leave.sum(axis=0)
                    new[DIABETES] += leave[0]
                    new[FIRST:LATER] += leave[1:5] * (1 - self.fatal[:, None])
                    alive[state] = share[state] - self.fatal @ leave[1:5] - leave[5]
            alive[FIRST:] = share[FIRST:] * np.tile(np.exp(-every * ratios), (2, 1))
            new[LATER:] = alive[FIRST:LATER] + alive[LATER:]
            per_year = np.array([drug[0] + running, self.utility(time) * multiplier, np.ones(DEAD)])
            total += part * self.discount(time + 0.5) / 2 * per_year @ (share + alive)
            total[0] += part * self.discount(time) * on_entry @ share
            share = new
        return total

    def well(self, entry, option):
        return self.cohort(entry, option, WELL, self.grid)

    def ill(self, entry, option):
        """Columns: Diabetes at each SBP of the grid, then the four events, after which SBP is irrelevant."""
        start = [DIABETES] * len(self.grid) + list(range(FIRST, LATER))
        return self.cohort(entry, option, start, np.append(self.grid, [140] * 4))

    def average(self, table, mean, sd):
        return np.array([np.interp(mean + sd * Z, self.grid, row) @ W for row in table])

    def later(self, option):
        """The equally likely lifelong options of a patient who does not finish controlled."""
        return [option] if self.clinical else self.options

    def children(self, sequence, line, k, success, failure):
        """The (line, k, noisy, mean, sd) that follow Success and Failure."""
        if self.staying and list(sequence[line + 1 : line + 2]) == [sequence[line]]:
            return (line, k + 1, True, *success), (line + 1, k + 1, False, *failure)
        kept = 1 - min(self.fall(sequence[line], k + 1), self.p["largest_fall"]) if self.clinical else 1
        return (line, k + 1, True, *success), (line + 1, 0, False, failure[0] / kept, failure[1] / kept)

    def quarter(self, period, mean, sd, option, k, noisy):
        """The controlled share, and the (mean, SD) of everyone, the controlled and the rest."""
        p, s = self.p, self.spread(option)
        fall = (self.fall(option, k + 1) - self.fall(option, k)) * np.exp(s * Z - s**2 / 2)
        left = 1 - np.minimum(fall, p["largest_fall"])
        sds = np.hypot(sd * left, p["maintenance_sd"] if noisy else 0) + 1e-12  # given the fall, the new SBP is Normal
        below, above = (normal_tail(mean * left, sds, self.goal(period), side) @ W for side in (-1, 1))
        whole, adverse = below + above, 0 if self.clinical else self.adverse(option, k)
        good, bad = below * (1 - adverse), above + below * adverse
        return good[0], *(mean_and_sd(m if m[0] > 1e-12 else whole) for m in (whole, good, bad))

    def quarter_value(self, period, option, adverse):
        p = self.p
        utility = self.utility(period / 4) * (1 - p["adverse_effect_disutility"] * adverse)
        value = np.array([self.drug(option)[0] / 4 + (p["visit_cost"] if option else 0), utility / 4, 1 / 4])
        return value * self.discount(period / 4 + 1 / 8)

    def node(self, sequence, period, line, k, noisy, mean, sd):
        option, time, end = sequence[line], period / 4, (period + 1) / 4
        controlled, whole, success, failure = self.quarter(period, mean, sd, option, k, noisy)
        other = self.mortality(time, whole_year=False)[1]
        leave = compete(self.hazards(time, whole[0] + whole[1] * Z, self.drug(option), other) @ W, 1 / 4)
        death = self.fatal @ leave[1:5] + leave[5]
        total = self.quarter_value(period, option, self.adverse(option, k)) * (1 - death / 2)
        ill = np.mean([self.ill(end, o) for o in self.later(option)], axis=0)
        total += leave[0] * self.average(ill[:, :-4], *whole) + ill[:, -4:] @ (leave[1:5] * (1 - self.fatal))
        if period + 1 < self.periods:
            good, bad = (
                self.node(sequence, period + 1, *c) for c in self.children(sequence, line, k, success, failure)
            )
        else:
            good = self.average(self.well(end, option), *success)
            bad = self.average(np.mean([self.well(end, o) for o in self.later(option)], axis=0), *failure)
        return total + (1 - leave.sum()) * (controlled * good + (1 - controlled) * bad)

    def value(self, sequence):
        return self.node(sequence, 0, 0, 0, False, self.p["sbp_mean"], self.p["sbp_sd"])

    def draw_quarter(self, rng, n, period, mean, sd, option, k, noisy):
        """Each patient's adverse effect and control, then the (mean, SD) of everyone, the controlled and the rest."""
        p, s = self.p, self.spread(option)
        fall = (self.fall(option, k + 1) - self.fall(option, k)) * rng.lognormal(-(s**2) / 2, s, n)
        sbp = rng.normal(mean, sd, n) * (1 - np.minimum(fall, p["largest_fall"]))
        sbp += rng.normal(0, p["maintenance_sd"] if noisy else 0, n)
        adverse = np.any([rng.random(n) < chance for chance in self.each("adverse_effect", option)], axis=0) & (k == 0)
        controlled = (sbp < self.goal(period)) & (self.clinical | ~adverse)
        groups = [group if len(group) else sbp for group in (sbp, sbp[controlled], sbp[~controlled])]
        return adverse, controlled, *((group.mean(), group.std()) for group in groups)

    def sample_quarter(self, rng, n, period, mean, sd, option, k, noisy):
        _, controlled, _, success, failure = self.draw_quarter(rng, n, period, mean, sd, option, k, noisy)
        names = ["controlled", "failure_mean", "failure_sd", "success_mean", "success_sd"]
        return dict(zip(names, (controlled.mean(), *failure, *success), strict=True))

    def draw_state(self, rng, state, hazards, years, counted=1):
        """The next state of patients in Well or Diabetes, from an exponential clock for each cause."""
        with np.errstate(divide="ignore"):
            clocks = rng.exponential(size=hazards.shape) / hazards
        cause = clocks.argmin(axis=0)
        dies = rng.random(len(cause)) < np.array([0, *self.fatal, 1])[cause]
        happened = clocks.min(axis=0) <= years
        events = [*np.bincount(cause[happened], minlength=6)[:5], (dies & happened).sum()]
        self.tally["lifetime" if years == 1 else "switching"] += counted * np.array(events)
        return np.where(clocks.min(axis=0) > years, state, np.where(dies, DEAD, DIABETES + cause))

    def draw_life(self, rng, entry, state, sbp, drug):
        """Each patient's lifetime values; drug has a column for each patient."""
        multiplier, running, on_entry = self.states()
        ratios = np.array([0, 0] + [self.p[f"mortality_ratio.{e}"] for e in EVENTS] * 2)
        total, who = np.zeros((3, len(state))), np.arange(len(state))
        for time, part in self.cycles(entry):
            who, state = who[state != DEAD], state[state != DEAD]
            every, other = self.mortality(time, whole_year=True)
            new = np.where((state >= FIRST) & (state < LATER), state + 4, state)
            new[rng.random(len(who)) > np.exp(-every * ratios[state])] = DEAD
            self.tally["lifetime"][-1] += part * ((new == DEAD) & (state >= FIRST)).sum()
            for s in (WELL, DIABETES):
                here = who[state == s]
                hazards = self.hazards(time, sbp[here], drug[:, here], other, s == DIABETES)
                new[state == s] = self.draw_state(rng, s, hazards, 1, part)
            years = part * np.where(new == DEAD, 0.5, 1) * self.discount(time + 0.5)
            total[0, who] += years * (drug[0, who] + running[state]) + part * self.discount(time) * on_entry[state]
            total[1, who] += years * self.utility(time) * multiplier[state]
            total[2, who] += years
            state = new
        return total.T

    def simulate(self, sequence, n, rng):
        """One row for each patient. A node's patients share its sampled moments, so rows are slightly dependent."""
        total, state, entry = np.zeros((n, 3)), np.full(n, WELL), np.zeros(n)
        sbp, drug = np.zeros(n), np.zeros((n, 6))
        self.tally = {"switching": np.zeros(6), "lifetime": np.zeros(6)}  # diabetes, the four events, and deaths

        def finish(who, time, normal, options):
            entry[who], sbp[who] = time, rng.normal(*normal, len(who))
            drug[who] = rng.choice([self.drug(o) for o in options], len(who))

        def visit(who, period, line, k, noisy, mean, sd):
            if len(who) == 0:
                return
            option, time, end = sequence[line], period / 4, (period + 1) / 4
            adverse, controlled, whole, success, failure = self.draw_quarter(
                rng, len(who), period, mean, sd, option, k, noisy
            )
            other = self.mortality(time, whole_year=False)[1]
            hazards = self.hazards(time, rng.normal(*whole, len(who)), self.drug(option), other).mean(axis=1)
            state[who] = self.draw_state(rng, WELL, np.tile(hazards[:, None], len(who)), 1 / 4)
            reward = np.array([self.quarter_value(period, option, a) for a in (0, 1)])[adverse.astype(int)]
            total[who] += reward * np.where(state[who] == DEAD, 0.5, 1)[:, None]
            free = state[who] == WELL
            finish(who[~free], end, whole, self.later(option))
            if period + 1 < self.periods:
                good, bad = self.children(sequence, line, k, success, failure)
                visit(who[free & controlled], period + 1, *good)
                visit(who[free & ~controlled], period + 1, *bad)
            else:
                finish(who[free & controlled], end, success, [option])
                finish(who[free & ~controlled], end, failure, self.later(option))

        visit(np.arange(n), 0, 0, 0, False, self.p["sbp_mean"], self.p["sbp_sd"])
        for time in np.unique(entry):
            who = entry == time
            total[who] += self.draw_life(rng, time, state[who], sbp[who], drug[who].T)
        return total


def untreated(**settings):
    """No treatment is an empty option that is never changed."""
    plain = Plain(only=[None], staying=True, **settings)
    return plain.value([None] * plain.periods)
