"""Simulated annealing, the genetic algorithm and their control."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal

from hsddp import learn, search

EVERY_SETTING = [(method, setting) for method, settings in search.TRIED.items() for setting in settings]


@pytest.fixture(scope="module")
def value(thesis):
    return thesis.net_benefit(thesis.totals())[1:]


@pytest.fixture(scope="module")
def searches(thesis):
    return search.compare(thesis, repeats=5)


def test_the_genetic_algorithm_makes_the_thesiss_counts_of_evaluations(value):
    counts = [len(search.evolve(value, default_rng(0), **setting)) for setting in search.TRIED["genetic"]]
    assert (min(counts), max(counts)) == (235, 2730)


def test_each_of_the_thesiss_searches_has_nine_settings(searches):
    assert searches.groupby("method").setting.nunique().to_dict() == {"annealing": 9, "genetic": 9, "random search": 1}
    assert (searches.groupby(["method", "setting"]).size() == 5).all()


@pytest.mark.parametrize("setting", search.TRIED["annealing"], ids=str)
def test_annealing_starts_at_the_worst_and_moves_within_reach(value, setting):
    tried = search.anneal(value, default_rng(0), **setting)
    assert tried[0] == value.argmin()
    assert all(np.abs(tried[:n] - tried[n]).min() <= 1000 for n in range(1, len(tried)))
    assert value[tried].max() > value[tried[0]]


def test_annealing_mostly_takes_short_steps():
    """On level ground every step is accepted, so the steps can be seen."""
    walks = [search.anneal(np.zeros(4128), default_rng(seed), 0.9, 50) for seed in range(3)]
    steps = np.abs(np.concatenate([np.diff(walk) for walk in walks]))
    assert 900 < steps.max() <= 1000
    assert (steps > 50).mean() == pytest.approx(1 / 30, abs=0.01)


@pytest.mark.parametrize("size", [1, 2, 5, 36, 4128])
def test_every_search_stays_among_the_policies(size):
    for value in (np.arange(size) * 1.0, np.arange(size) * -1.0):  # the best and the worst lie at the ends
        for method, setting in EVERY_SETTING:
            tried = search.SEARCHES[method](value, default_rng(size), **setting)
            assert tried.min() >= 0 and tried.max() < size, (method, setting)


def test_the_genetic_algorithm_improves_its_population(value):
    runs = np.array([value[search.evolve(value, default_rng(seed), 50, 50)] for seed in range(10)])
    assert runs[:, -45:].mean() > runs[:, :50].mean() + value.std() / 4


def test_random_search_never_repeats_a_policy(value):
    assert len(set(search.at_random(value, default_rng(0), 2730))) == 2730


def test_searches_repeat_by_seed(thesis, searches):
    again, other = (search.compare(thesis, repeats=2, seed=seed) for seed in (0, 1))
    for first, second in zip(searches.query("repeat < 2").path, again.path, strict=True):
        assert_array_equal(first, second)
    assert not again.regret.equals(other.regret)


def test_regret_falls_along_a_search_and_is_measured_from_the_optimum(thesis, searches):
    for run in searches.itertuples():
        assert len(run.path) == run.policies
        assert (np.diff(run.path) <= 0).all()
    assert searches.behind_best.min() == 0
    assert_allclose(searches.regret - searches.behind_best, thesis.solve().best.regret, atol=1e-6)


def test_the_race_counts_one_period_evaluations(thesis, searches):
    run = learn(thesis, cases=1000, seeds=3)
    effort = search.race(thesis, searches, {"thesis": run}).groupby("method").evaluations
    assert (effort.min()["random search"], effort.max()["random search"]) == (15, 15 * 2730)
    assert 3800 < effort.max()["Q-learning, thesis"] < 4000  # four periods a case, less those lost to events and deaths
