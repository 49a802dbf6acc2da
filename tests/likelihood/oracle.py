"""Slow and obvious pruning in NumPy, and random inputs for it."""

import numpy as np
from scipy import special, stats

from catcore.data.alignment import Alignment
from catcore.data.profiles import Profiles
from catcore.data.tree import Tree

ALLOWED = np.vstack([np.eye(20), np.zeros((3, 20)), np.ones(20)])
ALLOWED[[20, 20, 21, 21, 22, 22], [2, 3, 5, 6, 9, 10]] = 1


def gamma_rates(shape, categories):
    edges = stats.gamma.ppf(np.linspace(0, 1, categories + 1), shape)
    return categories * np.diff(special.gammainc(shape + 1, edges))


def rate_matrices(exchangeabilities, frequencies):
    """A matrix for each row of frequencies, scaled to one substitution."""
    matrices = exchangeabilities * frequencies[:, None, :]
    exits = matrices.sum(axis=2)
    matrices -= exits[:, :, None] * np.eye(20)
    return matrices / (frequencies * exits).sum(axis=1)[:, None, None]


def frequencies_of(alignment, model, profiles):
    if profiles is not None:
        return profiles.values
    own = alignment.empirical_frequencies() if model.empirical_frequencies else model.frequencies
    return own[None]


def transitions(matrices, time):
    """exp(Q t) by a series of positive terms and squaring, so tiny entries are accurate too."""
    fastest = -np.einsum("sii->si", matrices).min(axis=1)[:, None, None]
    halvings = int(np.ceil(np.log2(max(8 * time * fastest.max(), 1))))
    jumps = (matrices + fastest * np.eye(20)) * (time / 2**halvings)
    total = np.eye(20)
    for order in range(12, 0, -1):
        total = np.eye(20) + jumps @ total / order
    for _ in range(halvings):
        total /= total.sum(axis=2, keepdims=True)
        total = total @ total
    return total / total.sum(axis=2, keepdims=True)


def site_log_likelihoods(alignment, tree, model, profiles=None, shape=None):
    return special.logsumexp(by_component(alignment, tree, model, profiles, shape), axis=0)


def by_component(alignment, tree, model, profiles=None, shape=None):
    """The log of each component's weight times its likelihood, at each site."""
    if model.components is None:
        return [
            one_matrix(alignment, tree, model, frequencies_of(alignment, model, profiles), shape)
        ]
    return [
        np.log(weight) + one_matrix(alignment, tree, model, profile[None], shape)
        for weight, profile in zip(model.components.weights, model.components.profiles, strict=True)
    ]


def one_matrix(alignment, tree, model, frequencies, shape):
    tree = tree.for_taxa(alignment.names)
    matrices = rate_matrices(model.exchangeabilities, frequencies)
    rates = gamma_rates(shape or model.shape or 1, model.rate_categories)
    weights = np.full(len(rates), 1 / len(rates))
    if model.categories:
        weights, rates = np.array(model.categories).T
    weights, rates = weights * (1 - model.invariant), rates / (1 - model.invariant)
    by_rate = []
    for rate in rates:
        logs = np.zeros((tree.root + 1, alignment.sites, 20))
        with np.errstate(divide="ignore"):
            logs[: tree.tips] = np.log(ALLOWED[alignment.codes])
            for node, parent in enumerate(tree.parents):
                top = logs[node].max(axis=1, keepdims=True)
                scaled = np.exp(logs[node] - top)[:, None, :]
                step = transitions(matrices, rate * tree.lengths[node])
                logs[parent] += np.log((step * scaled).sum(axis=2)) + top
        by_rate.append(special.logsumexp(logs[-1] + np.log(frequencies), axis=1))
    constant = (ALLOWED[alignment.codes].prod(axis=0) * frequencies).sum(axis=1)
    with np.errstate(divide="ignore"):
        never = np.log(model.invariant * constant)
    return special.logsumexp([*(by_rate + np.log(weights)[:, None]), never], axis=0)


def names(taxa):
    return tuple(f"t{tip}" for tip in range(taxa))


def random_tree(rng, taxa, mean_length=0.2, children=(2,)):
    """A rooted tree, each of whose nodes has one of the given numbers of children."""
    parents, waiting = {}, list(range(taxa))
    node = taxa
    while len(waiting) > 1:
        rng.shuffle(waiting)
        count = rng.choice(children)
        parents |= dict.fromkeys(waiting[:count], node)
        waiting = [*waiting[count:], node]
        node += 1
    lengths = rng.exponential(mean_length, len(parents))
    return Tree(names(taxa), np.array([parents[at] for at in range(len(parents))]), lengths)


def ladder(taxa, length):
    parents = [taxa, *range(taxa, 2 * taxa - 1), *range(taxa + 1, 2 * taxa - 1)]
    return Tree(names(taxa), np.array(parents), np.full(len(parents), length))


def random_profiles(rng, sites, concentration=0.5):
    return Profiles(rng.dirichlet(np.full(20, concentration), sites), "paml")


def random_alignment(rng, taxa, sites):
    """Related columns, with every code among them."""
    codes = np.tile(rng.integers(20, size=sites), (taxa, 1))
    codes = np.where(rng.random(codes.shape) < 0.5, rng.integers(24, size=codes.shape), codes)
    return Alignment(names(taxa), codes.astype(np.uint8))


def evolve(rng, tree, model, sites, shape=0.8):
    """An alignment simulated under the model's own frequencies."""
    matrix = rate_matrices(model.exchangeabilities, model.frequencies[None])
    rates, category = gamma_rates(shape, 4), rng.integers(4, size=sites)
    states = np.empty((tree.root + 1, sites), dtype=np.uint8)
    states[-1] = rng.choice(20, sites, p=model.frequencies)
    for node in reversed(range(tree.root)):
        steps = transitions(matrix * rates[:, None, None], tree.lengths[node]).cumsum(axis=2)
        rows = steps[category, states[tree.parents[node]], :-1]
        states[node] = (rows < rng.random((sites, 1))).sum(axis=1)
    return Alignment(tree.names, states[: tree.tips])
