"""The model in the forms that other libraries take, for the tests and the benchmarks."""

import warnings

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse


def quantecon_problem(model):
    """The tree as a DiscreteDP over state-action pairs. State 0 is the root, and one more state absorbs every end."""
    space = model.space
    pairs, end = len(space.node), space.end
    successor = np.full((pairs + 1, 4), end)
    successor[space.parent[1:], space.kept[1:].astype(int)] = np.arange(1, end)
    probability = np.vstack([model.probability, [1, 0, 0, 0]])
    transitions = sparse.csr_matrix((probability.ravel(), (np.arange(pairs + 1).repeat(4), successor.ravel())))
    reward = np.append((model.probability * model.reward).sum(axis=1), 0)
    states, actions = np.append(space.node.astype(int), end), np.append(space.option.astype(int), 0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "infinite horizon")  # the rewards are discounted already, so beta is 1
        return DiscreteDP(reward, transitions, 1.0, states, actions)
