"""The heteropecilly protocol on simulations whose truth is known.

`python validation/heteropecilly.py STORE CASE... --pool MIXTURE` prints the figures of
docs/heteropecilly.md. Each case keeps its run folder in STORE, and resumes.
"""

import argparse
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

import catcore
from catcore import _core
from catcore.arguments import as_mixture
from catcore.data.alphabet import PAML_ORDER, STATES
from catcore.shifts import HeteropecillyResult
from catcore.shifts.removal import ORDERS
from catcore.simulation import evolve

CASES = ("none", "shifts", "drift", "lg", "removal")
CLADES = "ABCD"
SHAPE, STEM, SHIFTED_SHARE = 0.8, 0.5, 0.2
#: Drift towards AT-rich codons multiplies the first residues' frequencies, and divides the others'.
GAINED, LOST, DRIFT = "FYMINK", "GARP", 2.0


@dataclass(frozen=True)
class Simulated:
    alignment: catcore.Alignment
    tree: catcore.Tree
    clades: dict[str, list[str]]
    pool: catcore.Mixture
    shifted: NDArray[np.bool_]


def clade_newick(taxa: list[str], random: np.random.Generator) -> str:
    """Random joins. Tip branches average 0.25 and inner ones 0.06."""
    loose = [f"{taxon}:{random.gamma(4, 0.25 / 4):.4f}" for taxon in taxa]
    while len(loose) > 2:
        a, b = (loose.pop(random.integers(len(loose))) for _ in range(2))
        loose.append(f"({a},{b}):{random.gamma(4, 0.06 / 4):.4f}")
    return f"({','.join(loose)}):{STEM}"


def simulated(case: str, pool: catcore.Mixture, seed: int, sites: int) -> Simulated:
    """Four clades on ((A,B),(C,D)), with profiles from the pool and four gamma rates."""
    random = np.random.default_rng([seed, CASES.index(case)])
    size, middle = (12, 0.05) if case == "removal" else (20, 0.05)
    clades = {name: [f"{name}{at}" for at in range(1, size + 1)] for name in CLADES}
    a, b, c, d = (clade_newick(taxa, random) for taxa in clades.values())
    tree = catcore.parse_tree(f"(({a},{b}):{middle},({c},{d}):{middle});")
    nodes = [tree.clades().index(tree.mask(taxa)) for taxa in clades.values()]
    # Two clades that shift to a broad profile seldom hit the same residue, so mislead no tree.
    targets = pool.weights * (catcore.keff(pool.profiles) < (3 if case == "removal" else np.inf))
    before = random.choice(pool.components, sites, p=pool.weights)
    after = before.copy()
    while (is_same := before == after).any():
        after[is_same] = random.choice(pool.components, is_same.sum(), p=targets / targets.sum())
    shifted = random.random(sites) < SHIFTED_SHARE * (case in ("shifts", "removal"))
    profiles, changes = pool.profiles, {}
    if case == "shifts":
        where = random.choice(nodes, sites)
        changes = {node: np.where(shifted & (where == node), after, before) for node in nodes}
    elif case == "removal":
        changes = dict.fromkeys((nodes[0], nodes[2]), np.where(shifted, after, before))
    elif case == "drift":
        tilted = profiles * DRIFT ** np.array([(a in GAINED) - (a in LOST) for a in PAML_ORDER])
        profiles = np.concatenate([profiles, tilted / tilted.sum(axis=1, keepdims=True)])
        changes = {nodes[0]: before + pool.components}
    matrix = catcore.parse_model("LG" if case == "lg" else "Poisson").exchangeabilities
    rates = random.choice(_core.gamma_rates(SHAPE, 4), sites)
    evolved = evolve(tree, matrix, profiles, rates, allocation=before, shifts=changes, seed=seed)
    return Simulated(evolved.alignment, tree, clades, pool, shifted)


def true_likelihood_ratios(truth: Simulated, sites: NDArray[np.intp]) -> NDArray[np.float64]:
    """ln of the ratio of a shift in one random clade to none, with all the true parameters."""
    tree, profiles, weights = truth.tree, truth.pool.profiles, truth.pool.weights
    stems = [tree.clades().index(tree.mask(taxa)) for taxa in truth.clades.values()]
    children, speeds = tree.children(), 1 / (1 - (profiles**2).sum(axis=1, keepdims=True))
    others = weights * (1 - np.eye(len(weights))) / (1 - weights[:, None])

    def message(node: int, rate: float, known: dict[int, Any]) -> Any:
        """Site by profile by the state at the top of the node's branch."""
        if node in known:
            return known[node]
        if node < tree.tips:
            below = np.eye(STATES)[truth.alignment.codes[node, sites]][:, None]
        else:
            first, second = (message(child, rate, known) for child in children[node])
            below = first * second
        stays = 1 if node == tree.root else np.exp(-rate * tree.lengths[node] * speeds)
        return stays * below + (1 - stays) * (below * profiles).sum(axis=2, keepdims=True)

    logs = []
    for rate in _core.gamma_rates(SHAPE, 4):
        same = {stem: message(stem, rate, {}) for stem in stems}
        cases = [same] + [same | {stem: others @ same[stem]} for stem in stems]
        roots = (message(tree.root, rate, case) for case in cases)
        logs.append([np.log((root * profiles).sum(axis=2) @ weights) for root in roots])
    totals = special.logsumexp(logs, axis=0)
    return special.logsumexp(totals[1:], axis=0) - np.log(len(stems)) - totals[0]


def auc(scores: NDArray[np.float64], is_positive: NDArray[np.bool_]) -> float:
    ordered = stats.mannwhitneyu(scores[is_positive], scores[~is_positive]).statistic
    return float(ordered / is_positive.sum() / (~is_positive).sum())


def show_power(result: HeteropecillyResult, truth: Simulated) -> None:
    own, columns = result.comparison.observed, result.comparison.site_columns()
    shifted = truth.shifted[own.sites]
    for name, scores in {
        "-ln PIP": own.neg_log_pip,
        "the p-value": -columns["p_value"],
        "the true model's likelihood ratio": true_likelihood_ratios(truth, own.sites),
        "rate alone": own.site_substitutions,
    }.items():
        print(f"  AUC of {name}: {auc(scores, shifted):.3f}")
    is_low, found = columns["p_value"] < 0.05, columns["fdr"] <= 0.05
    print(
        f"  p < 0.05 at {is_low[shifted].mean():.1%} of {shifted.sum()} shifted sites, and "
        f"{is_low[~shifted].mean():.1%} of the others; {(found & ~shifted).sum()} of "
        f"{found.sum()} discoveries are false"
    )


def show_calibration(result: HeteropecillyResult) -> None:
    own = result.comparison
    thirds = np.array_split(np.argsort(own.observed.site_substitutions), 3)
    shares = ", ".join(f"{(own.p_values[third] < 0.05).mean():.1%}" for third in thirds)
    print(f"  p < 0.05 among the slow, middle and fast thirds: {shares}")
    columns = ["clade_a", "clade_b", "fdp", "fdp_null_low", "fdp_null_high", "composition_distance"]
    for row in result.fdp.select(columns).rows():
        print("  {}, {}: FDP {:.1%}, null {:.1%} to {:.1%}, composition {:.1%}".format(*row))


def show_removal(result: HeteropecillyResult, truth: Simulated) -> None:
    removal = result.removal
    assert removal is not None
    for order in ORDERS:
        steps = removal.series(order)
        gone = (truth.shifted[step.removed].sum() / truth.shifted.sum() for step in steps)
        print(f"  {order}, shifted sites gone:", *(f"{share:.0%}" for share in gone))
        for model in removal.models:
            cells = ("{true:.0f}/{false:.0f}".format(**step.support[model]) for step in steps)
            print(f"    support for true/false under {model}:", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--pool", required=True, help="the true profiles, such as UDM0064LCLR")
    parser.add_argument("--sites", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sample", type=int, default=4000)
    parser.add_argument("--null-model", default="GTR+G4")
    parser.add_argument("--max-sweeps", type=int)
    parser.add_argument("--removal-sweeps", type=int, help="caps the chains after each removal")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    for case in given.cases:
        truth, started = (
            simulated(case, as_mixture(given.pool), given.seed, given.sites),
            time.process_time(),
        )
        run = partial(
            catcore.heteropecilly,
            truth.alignment,
            truth.clades,
            tree=truth.tree,
            sample=given.sample,
            null_model=given.null_model,
            max_sweeps=given.max_sweeps,
            out=given.store / f"{case}-{given.sites}-{given.sample}-{given.seed}",
            seed=given.seed,
            threads=given.threads,
        )
        result = run()
        if case == "removal":
            follow = {"true": "A,B", "false": "A,C"}
            result = run(follow=follow, removal_steps=3, max_sweeps=given.removal_sweeps)
        print(f"{case}: {time.process_time() - started:.0f} CPU s, converged: {result.converged}")
        print(*(f"  {sentence}" for sentence in result.sentences()), sep="\n")
        show_calibration(result)
        if case == "shifts":
            show_power(result, truth)
        if case == "removal":
            show_removal(result, truth)


if __name__ == "__main__":
    main()
