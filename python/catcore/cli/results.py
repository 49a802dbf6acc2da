"""What each command prints when it has finished."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from catcore.arguments import OutgroupLike, as_outgroup
from catcore.cli.drawing import draw_tree, printable, say, show_report

if TYPE_CHECKING:
    from catcore.composition import CcaResult, SymmetryResult
    from catcore.data.tree import Tree
    from catcore.hypotheses import TopologyTests
    from catcore.inference import TreeResult
    from catcore.pipeline import RunResult
    from catcore.sampling import ProfilesResult

_MAX_TAXA_DRAWN = 200
_MAX_SPLITS_LISTED = 20


def show_tree(result: TreeResult, out: str, outgroup: OutgroupLike | None) -> None:
    _tree(result, as_outgroup(outgroup, result.tree.names))
    _profiles_warning(result.converged)
    _folder(out)


def show_profiles(result: ProfilesResult, out: str) -> None:
    _verdict(result)
    _folder(out)


def show_run(result: RunResult, out: str) -> None:
    _tree(result.final, result.outgroup)
    gained, lost = result.gained_splits, result.lost_splits
    if not gained and not lost:
        print("\nThe final tree has the guide's topology.")
    _splits("Splits of the final tree that the guide lacks", gained)
    _splits("Splits of the guide that the final tree lacks", lost)
    if result.cca:
        _constraint(result.cca)
    if result.iteration:
        say(*result.iteration.sentences())
    if result.change:
        say(result.change.headline, result.change.detail)
    elif result.cca:
        say("AU and the bootstrap take the profiles as known; `catcore compare` does not.")
    _verdict(result.sampling)
    show_report(False, out)


def show_cca(result: CcaResult, out: str) -> None:
    _constraint(result)
    _profiles_warning(result.converged)
    _folder(out)


def show_topology_tests(result: TopologyTests, out: str) -> None:
    from catcore.hypotheses.pvalues import TESTS

    columns, rejected = result.columns, set(result.rejected)
    names = list(map(printable, columns["tree"]))
    width = max(4, *map(len, names))
    heads = "".join(f"{test.upper():>7}" for test in TESTS)
    print(f"\n{'Tree':{width}} {'lnL':>15} {'behind':>10}{heads}")
    for row, name in enumerate(names):
        fit = f"{columns['log_likelihood'][row]:15.2f} {columns['behind'][row]:10.2f}"
        values = "".join(f"{columns[test][row]:7.3f}" for test in TESTS)
        mark = "  rejected" if columns["tree"][row] in rejected else ""
        print(f"{name:{width}} {fit}{values}{mark}")
    model = f" under {printable(result.fits.model)}" if result.trees else ""
    print(
        f"\nThe best{model} is {printable(result.best)}. "
        f"AU rejects {len(rejected)} of the {len(names)} at 5%."
    )
    _profiles_warning(result.fits.converged)
    _folder(out)


def show_symmetry(result: SymmetryResult, out: str) -> None:
    from catcore.composition.symmetry import CORRECTIONS

    print("\nPairs that fail at 5%:")
    for column, count in result.rejected.items():
        print(f"  {CORRECTIONS[column]:20}{count:10,}")
    say(*result.sentences())
    _folder(out)


def show_truth(result: RunResult, truth: Tree) -> None:
    print("\nThese data were simulated, so the true tree is known.")
    for name, tree in [("guide", result.guide), ("final", result.tree)]:
        if missed := truth.splits_not_in(tree):
            count = f"{len(missed)} of the {len(truth.splits())}"
            print(f"The {name} tree is wrong: it misses {count} true splits.")
        else:
            print(f"The {name} tree is right.")


def _tree(result: TreeResult, outgroup: tuple[str, ...]) -> None:
    shape = "" if result.alpha is None else f", gamma shape {result.alpha:.3f}"
    if invariant := result.fitted.invariant:
        shape += f", {invariant:.1%} invariant sites"
    print(f"\n{printable(result.model.name)}: log-likelihood {result.log_likelihood:.3f}{shape}")
    if result.tree.tips <= _MAX_TAXA_DRAWN:
        print(f"\n{draw_tree(result.tree)}\n")
    if result.measures:
        print(f"Labels are {result.label_key()}.")
    if not outgroup:
        print("The tree is unrooted.")
    elif not result.tree.separates(outgroup):
        print("The outgroup is not a clade, so the root is on the branch that comes closest.")


def _constraint(result: CcaResult) -> None:
    for pair in result.pairs:
        a, b = map(printable, pair)
        print(f"\nConstraint analysis of {a} and {b}, with Δ = lnL({b}) - lnL({a})")
        for verdict in result.verdicts:
            if (verdict.hypothesis_a, verdict.hypothesis_b) == pair:
                print(f"\n  {printable(verdict.model)}")
                for sentence in verdict.sentences():
                    print(textwrap.indent(textwrap.fill(printable(sentence), 96), "    "))


def _profiles_warning(converged: bool | None) -> None:
    if converged is False:
        print("\nNOT CONVERGED: this rests on profiles from chains that had not converged.")
    else:
        print()


def _splits(title: str, sides: list[tuple[str, ...]]) -> None:
    if sides:
        print(f"\n{title}, each as its smaller side:")
    for side in sides[:_MAX_SPLITS_LISTED]:
        names = ", ".join(map(printable, side))
        print(textwrap.fill(names, 100, initial_indent="  - ", subsequent_indent="    "))
    if len(sides) > _MAX_SPLITS_LISTED:
        print(f"  and {len(sides) - _MAX_SPLITS_LISTED} more, which summary.json lists")


def _verdict(result: ProfilesResult) -> None:
    chains = f"{result.sweeps:,} sweeps per chain, with a burn-in of {result.burnin:,}"
    if result.converged:
        print(f"\nConverged after {chains}.")
        return
    print(f"\nNOT CONVERGED after {chains}: see convergence.tsv.")
    if result.capped:
        print("Run the same command with a higher --max-sweeps to continue the chains.")


def _folder(out: str) -> None:
    print(f"The results are in {printable(out)}")
