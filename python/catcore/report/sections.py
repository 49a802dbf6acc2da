"""A section for each analysis. Each takes its result and the figures already drawn from it."""

from collections.abc import Mapping, Sequence

import numpy as np

from catcore.composition import CcaResult, SymmetryResult, Verdict, symmetry
from catcore.composition.verdict import Sum, stated_p
from catcore.data.tree import Tree
from catcore.figures import Figure
from catcore.figures.markup import Markup, element
from catcore.figures.traces import MEANINGS
from catcore.inference import TreeResult
from catcore.report.page import (
    Finding,
    Section,
    bullets,
    captioned,
    data_table,
    folded,
    number,
    numbers,
    paragraph,
)
from catcore.sampling import ProfilesResult
from catcore.sampling.convergence import MAX_KEFF_RMS, MAX_RHAT, MIN_ESS

Figures = Mapping[str, Figure]

_MAX_SPLITS_LISTED = 50
_MAX_TAXA_LISTED = 40


def convergence(result: ProfilesResult, figures: Figures) -> Section:
    verdict = result.verdict
    length = f"{result.sweeps:,} sweeps each, of which {result.burnin:,} are burn-in."
    if result.converged:
        finding = Finding("good", "The chains converged.", f"They ran {length}")
    else:
        remedy = "a higher --max-sweeps" if result.capped else "longer chains"
        detail = f"The chains ran {length} All results are provisional: run again with {remedy}."
        finding = Finding("warning", "Not converged.", detail)
    ess, rhat, rms = (
        number(value, format)
        for value, format in [
            (np.floor(verdict.ess.min()), ",.0f"),
            (verdict.rhat.max(), ".3f"),
            (verdict.keff_rms, ".2f"),
        ]
    )
    statistics = {
        "Statistic": [MEANINGS.get(name, name) for name in verdict.statistics],
        "Trace column": verdict.statistics,
        "Mean": [number(mean, ",.0f" if abs(mean) > 1000 else "#.4g") for mean in verdict.mean],
        "SD": [number(sd, ",.0f" if sd > 10 else "#.2g") for sd in verdict.sd],
        "ESS": numbers(np.floor(verdict.ess), ",.0f"),
        "R-hat": numbers(verdict.rhat, ".3f"),
    }
    body = [
        paragraph(
            f"The chains have {'' if result.converged else 'not '}converged. The least effective "
            f"sample size (ESS) is {ess}, and must be at least {MIN_ESS}. The largest split R-hat "
            f"is {rhat}, and must be at most {MAX_RHAT}. The sites' Keff differs between chains "
            f"by {rms} (root mean square), and the limit is {MAX_KEFF_RMS}."
        ),
        captioned(figures["traces"], "Each panel is scaled to the sweeps after the burn-in."),
        data_table(statistics, text_columns=2),
    ]
    return Section("Convergence", body, finding)


def trees(guide: Tree, final: TreeResult, outgroup: tuple[str, ...], figures: Figures) -> Section:
    gained, lost = final.tree.splits_not_in(guide), guide.splits_not_in(final.tree)
    if gained or lost:
        branches = len(final.tree.splits())
        detail = f"The guide lacks {len(gained):,} of the final tree's {branches:,} inner branches."
        finding = Finding("neutral", "The final tree differs from the guide.", detail)
    else:
        detail = "The site profiles changed no branch, so there are no two trees to weigh."
        finding = Finding("neutral", "The final tree has the guide's topology.", detail)
    caption = []
    if final.measures:
        caption.append(f"Numbers are {final.label_key()}, which take the site profiles as known.")
    if not outgroup:
        caption.append("The trees are unrooted: the root shown is only for display.")
    elif not final.tree.separates(outgroup):
        caption.append("The outgroup is not a clade, so the root is on the closest branch.")
    shape = "" if final.alpha is None else f", with a gamma shape of {final.alpha:.3f}"
    body = [
        paragraph(
            f"Under {final.model.name} the final tree has a log-likelihood of "
            f"{number(final.log_likelihood, ',.2f')}{shape}."
        ),
        captioned(figures["tree"], " ".join(["The final tree.", *caption])),
        captioned(figures["guide-vs-final"], "The two topologies, without branch lengths."),
        _splits("Groups only in the final tree", gained),
        _splits("Groups only in the guide", lost),
        folded("The final tree in Newick", element("blockquote", final.tree.newick())),
    ]
    return Section("Trees", body, finding)


def constraint(result: CcaResult, figures: Figures) -> Section:
    """For the first pair of hypotheses. The last model is taken as the one to trust."""
    a, b = pair = result.pairs[0]
    verdicts = [each for each in result.verdicts if (each.hypothesis_a, each.hypothesis_b) == pair]
    first, last = verdicts[0], verdicts[-1]
    leaning = last.sentences()[0] if last.is_tie else last.sentences()[1].partition(": ")[2]
    detail = f"Under {last.model}, {leaning}"
    if last.conflict:
        finding = Finding("warning", f"Sites still conflict under {last.model}.", detail)
    elif first.conflict:
        headline = f"Sites conflict under {first.model}, and not under {last.model}."
        finding = Finding("good", headline, detail)
    else:
        finding = Finding(
            "neutral", "No clear conflict between constrained and other sites.", detail
        )
    sums = {
        "Model": [each.model for each in verdicts],
        **keff_sums(verdicts),
        "AU p of the loser": [stated_p(each.au).removeprefix("= ") for each in verdicts],
    }
    tables = [result.rows("correlations", pair, each.model) for each in verdicts]
    correlations = {"Model": [each.model for each in verdicts]} | {
        method.title(): [
            f"{number(own['correlation'][row], '.3f')} (p = {number(own['p'][row], '.2g')})"
            for own in tables
        ]
        for row, method in enumerate(tables[0]["method"])
    }
    body = [
        paragraph(
            f"Δ is a site's log-likelihood under “{b}” minus that under “{a}”. Keff, from 1 to 20, "
            "is how many amino acids the site in effect tolerates. When a model underrates "
            "convergence at constrained sites, those of low Keff back the long-branch tree while "
            "the others oppose it. That is conflict: the sums below and above the median Keff "
            f"({last.median_keff:.1f}) have opposite signs, and both 95% intervals exclude zero."
        ),
        captioned(figures["cca"], "Bands are 95% intervals from resampling sites."),
        data_table(sums, text_columns=3),
        paragraph(
            f"Under {last.model}, {last.sentences()[0]} The intervals and AU take the site "
            "profiles as known, though they were fitted to these same data on one of the trees. "
            "They leave out that uncertainty, and the mixture test does not."
        ),
        folded("Correlations of Δ with Keff", data_table(correlations)),
    ]
    if "genes" in figures:
        body.append(captioned(figures["genes"], "Each gene's sum of Δ, with its 95% interval."))
        reversals = [each for each in verdicts if each.genes_to_reverse and each.winner]
        body.append(bullets(f"{each.model}: {each.sentences()[-1]}" for each in reversals))
    return Section("Constraint analysis", body, finding)


def keff_sums(verdicts: Sequence[Verdict]) -> dict[str, list[str]]:
    return {
        "Winner": [each.winner or "tie" for each in verdicts],
        "Conflict": ["yes" if each.conflict else "no" for each in verdicts],
        "Δ below the median": [_sum(each.below) for each in verdicts],
        "Δ above it": [_sum(each.above) for each in verdicts],
        "Δ in all": [_sum(each.total) for each in verdicts],
    }


def profiles(figures: Figures) -> Section:
    body = [
        captioned(figures["keff"], "Keff is 1/Σπ², for each site's posterior mean profile π."),
        captioned(figures["logos"], "Sites at even steps from the most constrained to the least."),
    ]
    return Section("Site profiles", body)


def composition(result: SymmetryResult, figures: Figures) -> Section:
    found, meaning = result.sentences()
    if result.rejected["p_holm"]:
        finding = Finding("warning", "Composition differs between lineages.", found)
    else:
        finding = Finding("good", "No sign that composition differs between lineages.", found)
    counts = {
        "Correction": [name[0].upper() + name[1:] for name in symmetry.CORRECTIONS.values()],
        "Pairs that fail at 5%": [f"{count:,}" for count in result.rejected.values()],
    }
    caption = "Bowker's test for each pair. The taxa that fail most often come last."
    body = [
        paragraph(found, " ", meaning),
        captioned(figures["symmetry"], caption),
        data_table(counts),
    ]
    return Section("Composition across taxa", body, finding)


def _splits(title: str, sides: list[tuple[str, ...]]) -> Markup | None:
    def cut(items: list[str], limit: int) -> list[str]:
        return items[:limit] + [f"and {len(items) - limit:,} more"] * (len(items) > limit)

    lines = [", ".join(cut(list(side), _MAX_TAXA_LISTED)) for side in sides]
    listing = bullets(cut(lines, _MAX_SPLITS_LISTED))
    return folded(f"{title} ({len(sides):,})", listing, is_open=len(sides) <= 4) if sides else None


def _sum(part: Sum) -> str:
    delta, low, high = numbers(np.array(part), ",.0f" if abs(part.high - part.low) > 20 else ".1f")
    return f"{delta} ({low} to {high})"
