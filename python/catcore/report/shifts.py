"""The report of the heteropecilly protocol."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from catcore import __version__
from catcore.data.tables import Table
from catcore.figures.axes import MINUS
from catcore.figures.markup import Markup
from catcore.figures.shifts import PIP_LABEL, top_sites
from catcore.report import methods
from catcore.report.page import Finding, Section, bullets, captioned, data_table, folded, paragraph
from catcore.report.sections import Figures
from catcore.shifts import HeteropecillyResult, Steps, recoding
from catcore.shifts.removal import ORDERS, STEP_PERCENT
from catcore.shifts.steps import RESERVE_NOTE

_MAX_ROWS = 120


def shift_sections(result: HeteropecillyResult, steps: Steps, figures: Figures) -> list[Section]:
    parts = [
        _pip(result, figures),
        _fdp(result, figures),
        _sites(result, figures),
        _profiles(result, figures),
        _recoded(result, figures),
        _removal(result, figures),
        _clades(result),
        _checks(result),
    ]
    # A warning about the chains comes before everything that rests on them.
    parts.insert(len(parts) if result.converged else 0, _convergence(result))
    return [*filter(None, parts), methods.methods(_methods(result, steps))]


def _pip(result: HeteropecillyResult, figures: Figures) -> Section:
    verdict, *details = result.sentences()
    finding = Finding(
        "warning" if result.comparison.is_significant else "good",
        verdict,
        " ".join(details).replace("-ln", f"{MINUS}ln"),
    )
    cells = result.tables["associations"]
    classes = {f"Class {at}": (f"pip_class_{at}", ",d") for at in range(1, 6)}
    tests = {
        "Test": ("test", ""),
        "Statistic": ("statistic", ",.4g"),
        "df": ("df", "d"),
        "p": ("p", ".2g"),
        "Null: mean": ("statistic_null", ",.4g"),
        "Null: highest": ("statistic_null_high", ",.4g"),
    }
    edges = {"Variable": ("variable", ""), "Up to": ("up_to", ".3g")}
    body = [
        paragraph(
            f"PIP is the probability that a site has the same profile in all clades. A high "
            f"{PIP_LABEL} comes from a shift, but also from a fast site or one with few data. So "
            "the data are set against replicates that were simulated with no shift, and each "
            "site's p-value is against null sites of like rate and coverage."
        ),
        captioned(figures["pip"], f"The last bar of {PIP_LABEL} also holds all higher values."),
        paragraph(
            "PIP goes with rate even in the null, so judge each statistic by its values there "
            "rather than by its p-value alone."
        ),
        _table(result.tables["tests"], tests),
        folded(
            "Sites by class of PIP, from the highest PIP to the lowest",
            _table(cells, edges | classes),
        ),
    ]
    return Section("Probability of an identical profile", body, finding)


def _fdp(result: HeteropecillyResult, figures: Figures) -> Section:
    own = result.comparison.summary()
    crossing = _cells([own["crossing_share"], own["crossing_share_null"]], ".0%")
    columns = {
        "Clade": ("clade_a", ""),
        "Other clade": ("clade_b", ""),
        "Identical": ("identical", ",d"),
        "Different": ("different", ",d"),
        "FDP": ("fdp", ".1%"),
        "Null": ("fdp_null", ".1%"),
        "Across classes": ("crossing_share", ".0%"),
    }
    body = [
        paragraph(
            "FDP is the share of sites with different profiles in two clades, among those that "
            "are stably affiliated and have at least two substitutions in each. Of the changes, "
            f"{crossing[0]} cross between classes of profile (small, aliphatic, aromatic, charged "
            f"and other), and {crossing[1]} in the null. Roure and Philippe found an FDP of 24 to "
            "48% in nuclear animal proteins, and 40 to 80% in mitochondrial ones."
        ),
        captioned(
            figures["fdp"],
            "The distance is half the summed differences between two clades' amino-acid "
            "frequencies. The null shows its range of FDP, and its mean distance.",
        ),
        folded(
            "Each pair", _table(result.tables["fdp"], columns, 2), is_open=len(result.trees) < 7
        ),
        paragraph(
            "A whole clade that drifts in composition also raises FDP and lowers PIP. Suspect that "
            "where the pairs with the highest FDP are also the furthest apart in composition."
        ),
        captioned(figures["composition"], "Amino-acid frequencies at the tested sites."),
    ]
    return Section("Frequency of different profiles", body)


def _sites(result: HeteropecillyResult, figures: Figures) -> Section:
    own, chosen = result.comparison, top_sites(result)
    rows = {name: values[chosen] for name, values in own.site_columns().items()}
    # An index of -1, for no stable profile, takes the last name.
    names = np.array([*own.profiles.names, "?"], dtype=object)[own.observed.stable(own.threshold)]
    rows["profiles"] = np.array([", ".join(names[:, site]) for site in chosen], dtype=object)
    columns = {
        "Site": ("site", "d"),
        "Stable profile in each clade": ("profiles", ""),
        PIP_LABEL: ("neg_log_pip", ".1f"),
        "Substitutions": ("substitutions", ".1f"),
        "p": ("p_value", ".2g"),
        "FDR": ("fdr", ".2g"),
    }
    caption = "The posterior mean profile of the sites with the least p-values. ? is no data."
    return Section(
        "Top sites", [captioned(figures["top-sites"], caption), _table(rows, columns, 2)]
    )


def _profiles(result: HeteropecillyResult, figures: Figures) -> Section:
    caption = (
        "The sites that each clade gives to a profile, minus the mean of the clades. Profiles run "
        "from the most hydrophobic to the least."
    )
    return Section("Excess and lack of profiles", [captioned(figures["excess"], caption)])


def _recoded(result: HeteropecillyResult, figures: Figures) -> Section | None:
    if result.recoding is None or "recoded" not in figures:
        return None
    body = [
        paragraph(
            "Each clade becomes one sequence, with a letter for each stable profile. If shifts are "
            f"inherited, its tree under {recoding.MODEL} groups related clades. Inherited residues "
            "can do that too, so a group that most null replicates have says nothing about shifts."
        ),
        captioned(figures["recoded"], "The tree is unrooted. Its unit is changes of profile."),
    ]
    if groups := result.tables.get("recoded-groups"):
        columns = {
            "Group": ("group", ""),
            "In the tree of all taxa": ("in_whole_tree", ""),
            "Support (%)": ("support", ".0f"),
            f"Null trees that have it, of {len(result.recoding.null_trees)}": ("null_trees", "d"),
        }
        body.append(_table(groups, columns, 2))
    return Section("Recoded tree", body)


def _removal(result: HeteropecillyResult, figures: Figures) -> Section | None:
    if (removal := result.removal) is None:
        return None
    model, first = removal.models[1], removal.steps[0]
    lines = []
    for group in removal.groups:
        ends = {order: removal.series(order)[-1].support[model][group] for order in ORDERS}
        after = ", ".join(f"{ends[order]:.0f}% for {label}" for order, label in ORDERS.items())
        lines.append(
            f"{group}: {first.support[model][group]:.0f}% with all sites, and with "
            f"{removal.steps[-1].percent}% removed {after} sites."
        )
    body = [
        paragraph(
            "If shifts mislead the tree, support changes when the sites of lowest PIP go, and not "
            f"when as many other sites do. Under {model}:"
        ),
        bullets(lines),
        captioned(
            figures["removal"], "Ultrafast bootstrap support, from a new analysis each time."
        ),
    ]
    if "shared" in figures:
        caption = "The sites left that are stably affiliated to the same profile in two clades."
        body.append(captioned(figures["shared"], caption))
    return Section("Progressive removal", body)


def _clades(result: HeteropecillyResult) -> Section:
    own, names = result.comparison, result.clades.names
    columns = {
        "Clade": names,
        "Taxa": [f"{len(taxa):,}" for taxa in result.clades.taxa.values()],
        "Tested sites with data": [f"{n:,}" for n in (own.observed.residues > 0).sum(axis=1)],
        "Stably affiliated": [
            f"{n:,}" for n in (own.observed.stable(own.threshold) >= 0).sum(axis=1)
        ],
    }
    if result.stable:
        columns["Stable profiles"] = [f"{len(result.stable[name]):,}" for name in names]
    finding = Finding("neutral", "Mind the clades.", " ".join(result.notes))
    body = [bullets(result.notes) if result.notes else None, data_table(columns)]
    return Section("Clades", body, finding if result.notes else None)


def _checks(result: HeteropecillyResult) -> Section:
    own = result.comparison
    levels = np.unique(result.tables["thresholds"]["threshold"])
    rows = [own.overall_fdp(level) for level in levels]
    thresholds = {
        "Threshold of stability": _cells(levels, "g"),
        "FDP over all pairs": _cells((row[0] for row in rows), ".1%"),
        "Null": _cells((row[1] for row in rows), ".1%"),
    }
    body = [data_table(thresholds)]
    if checks := result.tables.get("checks"):
        columns = {
            "Analysis": ("check", ""),
            "FDP": ("fdp", ".1%"),
            "Null": ("fdp_null", ".1%"),
            "KS p": ("ks_p", ".2g"),
            "Sites with p < 0.05": ("share_p_below_5_percent", ".1%"),
            "Rank correlation of PIP": ("pip_correlation", ".2f"),
        }
        body.append(_table(checks, columns))
    return Section("Checks", body)


def _convergence(result: HeteropecillyResult) -> Section:
    count = len(result.verdicts)
    finding = Finding("good", "The chains converged.", f"All {count} runs met the stopping rule.")
    if not result.converged:
        failed = sum(not verdict["converged"] for verdict in result.verdicts)
        remedy = "a higher --max-sweeps" if result.capped else "longer chains"
        detail = f"{failed} of {count} runs fell short, so all results are provisional."
        finding = Finding("warning", "Not converged.", f"{detail} Run again with {remedy}.")
    columns = {
        "Step": ("step", ""),
        "Run": ("job", ""),
        "Converged": ("converged", ""),
        "Sweeps": ("sweeps", ",d"),
        "Least ESS": ("min_ess", ",.0f"),
        "R-hat": ("max_rhat", ".3f"),
    }
    return Section("Convergence", [_table(result.tables["convergence"], columns, 3)], finding)


def _methods(result: HeteropecillyResult, steps: Steps) -> list[str]:
    own, settings, alignment = result.comparison, steps.settings, result.alignment

    def sampled(sites: int, taxa: int, kind: str) -> str:
        most = settings.sampled_sites(taxa) or sites
        return f"at most {most:,} {kind} drawn at random" if most < sites else f"all {kind}"

    smallest = min(map(len, result.clades.taxa.values()))
    used = sampled(len(own.observed.sites), smallest, "such sites")
    trees = "cut from a supplied tree"
    if steps.given_tree is None:
        trees = f"inferred by maximum likelihood under {steps.model.name}"
    profiles = f"{len(own.profiles)} common profiles were taken from a given set."
    if result.stable and RESERVE_NOTE not in result.notes:
        profiles = (
            "The CAT model (Lartillot and Philippe 2004) was run on each clade, on "
            f"{used}, and the stable profiles were "
            f"clustered by UPGMA into {len(own.profiles)} common profiles."
        )
    if own.profiles.held_out:
        profiles += " Each clade was given their averages over the other clades."
    sentences = [
        f"The alignment ({alignment.taxa:,} taxa, {alignment.sites:,} amino-acid sites) was tested "
        f"for heteropecilly (Roure and Philippe 2011) in catcore {__version__}, with random seed "
        f"{steps.session.seed}, in {len(own.clades)} clades and at {len(own.observed.sites):,} "
        f"parsimony-informative sites. Each clade's topology was {trees}.",
        profiles,
        "Each site's affiliation to those profiles was averaged over posterior draws in each "
        "clade, with Poisson exchangeabilities and four gamma rates, and was called stable above "
        f"{own.threshold:g}. The null was {len(own.nulls)} alignments simulated from posterior "
        f"draws of {steps.null_model.name} on all taxa, fitted to "
        f"{sampled(alignment.sites, result.whole_tree.tips, 'columns')}. Each site's PIP was "
        "compared with that of null sites of like rate and coverage, with Benjamini-Hochberg "
        "control of the false-discovery rate.",
    ]
    if result.removal:
        sentences.append(
            f"Sites were removed in steps of {STEP_PERCENT}% of those tested, and each tree was "
            f"inferred again under {result.removal.models[1]} (Szánthó et al. 2023)."
        )
    return sentences + ["Some chains did not converge."] * (not result.converged)


def _table(rows: Table, columns: Mapping[str, tuple[str, str]], text_columns: int = 1) -> Markup:
    """`columns` gives each title its column and its format. The files have any further rows."""
    cells = {title: _cells(rows[name][:_MAX_ROWS], spec) for title, (name, spec) in columns.items()}
    if (more := len(next(iter(rows.values()))) - _MAX_ROWS) > 0:
        for at, column in enumerate(cells.values()):
            column.append("" if at else f"and {more:,} more")
    return data_table(cells, text_columns)


def _cells(values: Iterable[Any], spec: str) -> list[str]:
    return [_cell(value, spec) for value in values]


def _cell(value: Any, spec: str) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or isinstance(value, str):
        return value or ""
    if not math.isfinite(value):
        return "unknown" if math.isnan(value) else "any"
    if spec == ".2g" and value == 0:
        return "< 1e-300"
    return format(value, ",.0f" if spec.endswith("g") and value >= 1000 else spec)
