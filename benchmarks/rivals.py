"""hsddp beside other implementations, in one process."""

import os
import sys
from functools import cache, partial

import mdptoolbox.mdp
import numba
import numpy as np
import pandas as pd
from heormodel.models import CohortSpec, MarkovModel
from quantecon.markov import backward_induction
from timing import POPULATION, ROOT, best, ratio

import hsddp
from hsddp import exact
from hsddp.methods import METHODS, preset
from hsddp.plumbing import progress

sys.path.insert(0, str(ROOT / "tests"))
import plain_learner
from peers import quantecon_problem

plain_numba, jitted = numba.njit(plain_learner.learn), cache(numba.njit)


@numba.njit
def random():
    return np.random.random()  # noqa: NPY002


def plain(model, **given):
    settings = preset(**given)
    schedules = map(jitted, plain_learner.schedules(settings))
    run = partial(plain_numba, plain_learner.problem(model, settings), plain_learner.switches(settings), *schedules)
    run(1, random)
    return partial(run, settings["cases"], random)


def learners(model):
    for method in [name for name, switches in METHODS.items() if switches["target"] != "expected"]:
        for steps, cases in ((1, 10**6), (3, 10**6), (1, 10**7)):
            given = {"method": method, "steps": steps, "cases": cases}
            works = partial(hsddp.learn, model, **given), plain(model, **given)
            times = best(*works, repeats=10 if cases < 10**7 else 2)
            yield ratio(f"`{method}`, {steps}-step, {cases:,} cases; plain Numba", *times)
    run = plain(model)
    times = best(partial(hsddp.learn, model, seeds=40), lambda: [run() for _ in range(40)], repeats=1)
    yield ratio(f"`thesis`, 40 seeds on {progress.cores()} cores; plain Numba on one", *times)


def toolbox(model):
    """pymdptoolbox has no infeasible actions: they end the episode with no reward, and each end restarts."""
    small = model.changed(periods=2)  # its best case, since its time grows with the number of states
    problem = plain_learner.problem(small, preset())
    nodes, options = problem.feasible.shape
    transitions = np.zeros((options, nodes, nodes))
    for node, option in zip(*np.nonzero(problem.feasible), strict=True):
        if problem.child[node, option, 0] >= 0:
            transitions[option, node, problem.child[node, option]] = problem.probability[node, option, :2]
    transitions[:, :, 0] = 1 - transitions.sum(axis=2)
    rival = mdptoolbox.mdp.QLearning(transitions, (problem.probability * problem.reward).sum(axis=2), 0.8, 20_000)
    ours, theirs = best(partial(hsddp.learn, small), rival.run, repeats=2)
    updates = hsddp.learn(small).table.evaluations.iloc[0]
    yield ratio(f"One update, {nodes:,} nodes; pymdptoolbox", ours / updates, theirs / 20_000)


def induction(model):
    for each in (model, model.changed(periods=5)):
        problem, arrays = (
            quantecon_problem(each),
            (each.space.first_pair, each.space.child, each.probability, each.reward),
        )
        works = partial(exact.backward_induction, *arrays), partial(backward_induction, problem, each.space.periods)
        assert np.isclose(works[0]()[0][0], works[1]()[0][0, 0], rtol=1e-12)
        yield ratio(f"Backward induction, {len(each.reward):,} pairs; QuantEcon", *best(*works, repeats=200))


def on_one_core(function, *arguments):
    """One thread is not enough, since the summing up would still have a core to itself."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    function(*arguments)
    os.sched_setaffinity(0, cores)


def cohorts(model):
    """heormodel cannot express the switching year. It gets a ready-made, constant matrix, which flatters it."""
    transition = np.triu(np.ones((11, 11)))
    spec = CohortSpec(transition / transition.sum(axis=1, keepdims=True), np.arange(11.0), np.ones(11))
    rival = MarkovModel(
        states=[f"state {n}" for n in range(11)],
        interventions=["none", *model.space.sequences],
        transitions_and_rewards=lambda _draw, _policy: spec,
        n_cycles=50,
    )
    draws = pd.DataFrame({"input": [0.0]}, pd.RangeIndex(1, name="iteration"))
    ours, theirs = best(lambda: hsddp.psa(model, 5000), lambda: rival.evaluate(draws), repeats=3)
    yield ratio(f"A probabilistic draw, {len(model.space) + 1:,} policies; heormodel", ours / 5000, theirs)
    times = best(partial(hsddp.psa, model, 5000), partial(on_one_core, hsddp.psa, model, 5000), repeats=3)
    yield ratio(f"5,000 draws on {progress.cores()} cores; on one", *times)


def measure():
    model = hsddp.Model(**POPULATION)
    yield "Work; the alternative", "hsddp", "Alternative", "Ratio"
    yield from learners(model.changed(structure="thesis"))
    for part in (toolbox, induction, cohorts):
        yield from part(model)
