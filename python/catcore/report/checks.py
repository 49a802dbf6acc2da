"""The sections of the checks of a tree."""

from collections.abc import Iterable

from catcore.checks import Adequacy, Comparison, CrossValidation, MixtureTest
from catcore.checks.adequacy import FAILING_Z
from catcore.checks.change import Change
from catcore.checks.iteration import Iteration
from catcore.composition.verdict import stated_p
from catcore.figures.markup import Markup
from catcore.hypotheses.pvalues import LEVEL
from catcore.report.page import (
    Finding,
    Section,
    Tone,
    bullets,
    captioned,
    data_table,
    number,
    numbers,
    paragraph,
)
from catcore.report.sections import Figures, keff_sums

_MIXTURE_TEST = (
    "CAT-PMSF fits each site's profile to the same data that then choose the tree. This test does "
    "not: each site is scored with its profile integrated out, under a mixture that was fitted to "
    "the other sites. Each tree has its own chains, and Δ is the mean of what the two sets say. "
    "The standard error covers the choice of sites and the noise of the chains."
)
_NOT_CONVERGED = Finding(
    "warning", "Not converged.", "Some of the chains had not converged, so all this is provisional."
)


def change(result: Change) -> Section:
    body = [
        paragraph(_MIXTURE_TEST),
        _scores(result.test),
        paragraph(
            "The two trees are weighed as wholes. To test one clade, or to see whether CAT-PMSF's "
            "winner follows its guide, use the command catcore compare."
        ),
    ]
    tone: Tone = "good" if result.verdict == "supported" else "warning"
    return Section("Mixture test", body, Finding(tone, result.headline, result.detail))


def iteration(result: Iteration) -> Section:
    columns = result.columns()
    rounds = {
        "Round": numbers(columns["round"], "d"),
        "Splits that its guide lacks": numbers(columns["new_splits"], ",d"),
        "Sweeps": numbers(columns["sweeps"], ",d"),
        "Converged": _answers(columns["converged"]),
    }
    text = (
        "Each round sampled the site profiles on the tree of the round before, from the chains' "
        "last state. The final tree, the profiles and the traces here are the last round's."
    )
    finding = Finding("neutral" if result.outcome == "stable" else "warning", *result.sentences())
    return Section("Iteration", [paragraph(text), data_table(rounds)], finding)


def comparison(result: Comparison, figures: Figures) -> list[Section]:
    test, rivals = result.mixture, len(result.fits) - 1
    detail = " ".join(test.sentences())
    if len(test.rejected) == rivals:
        finding = Finding("good", f"The mixture test backs “{test.best}”.", detail)
    elif test.rejected:
        headline = f"The mixture test rejects {len(test.rejected)} of the {rivals + 1} hypotheses."
        finding = Finding("neutral", headline, detail)
    else:
        finding = Finding("neutral", "The mixture test does not tell the hypotheses apart.", detail)
    caption = "The intervals under CAT-PMSF take the site profiles as known."
    body = [paragraph(_MIXTURE_TEST), _scores(test), captioned(figures["guides"], caption)]
    by_keff = [
        paragraph(
            "Δ is a site's score under the second hypothesis minus that under the first, summed "
            "by Keff, the number of amino acids that the site in effect tolerates."
        ),
        *(
            captioned(figure, "Bands are 95% intervals from resampling sites.")
            for name, figure in figures.items()
            if name != "guides"
        ),
        data_table(
            {
                "Hypotheses": [f"{a}, {b}" for a, b in result.cca.pairs],
                **keff_sums(result.cca.verdicts),
            },
            text_columns=3,
        ),
    ]
    return [
        *([] if result.converged else [_chains(result)]),
        Section("Mixture test", body, finding),
        _guides(result),
        Section("Constraint analysis of the scores", by_keff),
        *([_chains(result)] if result.converged else []),
    ]


def adequacy(result: Adequacy, figures: Figures) -> Section:
    columns, failures = result.tables["adequacy"], result.failures
    passed = [model for model, failed in failures.items() if not failed]
    headline = f"Every check is passed by {len(passed)} of the {len(failures)} models."
    if len(failures) == 1:
        headline = f"The model {'passes' if passed else 'does not pass'} every check."
    rows: dict[str, Iterable[str]] = {
        "Model": columns["model"],
        "Statistic": columns["statistic"],
        "Observed": numbers(columns["observed"], "#.4g"),
        "Simulated": numbers(columns["mean"], "#.4g"),
        "SD": numbers(columns["sd"], "#.2g"),
        "z": numbers(columns["z"], ".1f"),
        "p": _p_values(columns["p"]),
    }
    meanings = [
        "Diversity is the mean number of distinct residues at a site. A model that simulates too "
        "many underrates convergence, which is the cause of long-branch attraction.",
        "Homoplasy is the mean number of parsimony changes at a site that repeat a residue.",
        "Composition is the largest deviation of one taxon's amino-acid frequencies from the "
        "mean. None of these models allows for differences between lineages.",
    ]
    body = [
        paragraph(
            "Alignments were simulated under each fitted model, with the real gaps. A model fails "
            f"a check if the real value is over {FAILING_Z} standard deviations (z) from their "
            "mean. On long alignments every model may fail, and the size of z then ranks them."
        ),
        bullets(meanings),
        captioned(figures["adequacy"], "Lines span the middle 95% of the simulated values."),
        data_table(rows, text_columns=2),
    ]
    if any("PMSF" in model for model in failures):
        text = (
            "A site's mean profile is broader than the profiles that it averages, so PMSF models "
            "simulate more diversity than the mixtures that they come from."
        )
        body.append(paragraph(text))
    detail = _provisional(result.sentences(), result.converged)
    tone: Tone = "good" if passed and result.converged else "warning"
    return Section("Adequacy", body, Finding(tone, headline, detail))


def crossval(result: CrossValidation, figures: Figures) -> Section:
    columns = result.tables["crossval"]
    rows: dict[str, Iterable[str]] = {
        "Model": columns["model"],
        "Score": numbers(columns["score"], ",.1f"),
        "Δ": numbers(columns["delta"], ",.1f"),
        "SE": numbers(columns["se"], ",.1f"),
        "p": _p_values(columns["p"]),
        "Replicates won": numbers(columns["wins"], "d"),
    }
    body = [
        paragraph(
            f"Each score is the log-likelihood of {columns['sites'][0]:,} sites, each predicted "
            "by a fit that had not seen it. A model gains nothing here by having more parameters, "
            "unless they help it to predict."
        ),
        captioned(
            figures["crossval"], "Intervals cover the choice of sites and the chains' noise."
        ),
        data_table(rows),
    ]
    is_clear = result.converged and (columns["p"] >= LEVEL).sum() == 1
    detail = _provisional(result.sentences(), result.converged)
    finding = Finding("good" if is_clear else "neutral", f"{result.best} predicts best.", detail)
    return Section("Cross-validation", body, finding)


def _guides(result: Comparison) -> Section:
    columns, names = result.guide_columns, list(result.fits)
    cells = [
        f"{number(delta, ',.1f')} (AU {stated_p(au)})"
        for delta, au in zip(columns["delta"], columns["au"], strict=True)
    ]
    rows = {"Profiles sampled on": names}
    rows |= {f"“{name}”": cells[at :: len(names)] for at, name in enumerate(names)}
    text = (
        f"Each row is {columns['model'][0]}, with the profiles from one hypothesis as the guide. "
        "Each cell is a hypothesis's log-likelihood minus the best of its row, with its AU p-value."
    )
    is_stable = len(set(result.winners.values())) == 1
    finding = Finding("good" if is_stable else "warning", *result.guide_verdict())
    return Section("Sensitivity to the guide", [paragraph(text), data_table(rows)], finding)


def _chains(result: Comparison) -> Section:
    own = [each.sampled for each in result.posteriors.values()]
    rows = {
        "Hypothesis": list(result.posteriors),
        "Converged": _answers(each.converged for each in result.posteriors.values()),
        "Sweeps": [f"{each.sweeps:,}" if each else "reused" for each in own],
        "Burn-in": [f"{each.burnin:,}" if each else "" for each in own],
        "Least ESS": [number(each.verdict.ess.min(), ",.0f") if each else "" for each in own],
    }
    return Section("Chains", [data_table(rows, 2)], None if result.converged else _NOT_CONVERGED)


def _scores(test: MixtureTest) -> Markup:
    columns = test.columns
    return data_table(
        {
            "Tree": columns["tree"],
            "Score": numbers(columns["score"], ",.1f"),
            "Δ": numbers(columns["delta"], ",.1f"),
            "SE": numbers(columns["se"], ",.1f"),
            "Monte Carlo part": numbers(columns["se_monte_carlo"], ",.1f"),
            "p": _p_values(columns["p"]),
            "Δ in its chains": numbers(columns["delta_own_chains"], ",.1f"),
            "Δ in the best's": numbers(columns["delta_best_chains"], ",.1f"),
        }
    )


def _provisional(sentences: list[str], converged: bool) -> str:
    return " ".join(sentences + [_NOT_CONVERGED.detail] * (not converged))


def _p_values(values: Iterable[float]) -> list[str]:
    return [stated_p(value).removeprefix("= ") for value in values]


def _answers(values: Iterable[bool]) -> list[str]:
    return ["yes" if value else "no" for value in values]
