"""What `run` does after the tree: its analyses of the change and of composition, and the report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from catcore import composition, figures
from catcore.arguments import ResolvedModel, resolve_model
from catcore.checks import iteration, mixture
from catcore.checks.change import follow_up, weigh_change
from catcore.composition import CcaResult, analyse_constraint, matched_pairs
from catcore.data.alignment import Alignment
from catcore.data.genes import Genes
from catcore.data.hypothesis import Hypothesis
from catcore.data.model import HOMOGENEOUS
from catcore.data.profiles import keff
from catcore.hypotheses import Contender, fit_hypotheses
from catcore.io.writers import convergence_note
from catcore.pipeline import reporting
from catcore.pipeline.result import RunResult
from catcore.report import Section, checks, methods, sections
from catcore.report.page import paragraph
from catcore.sampling import ProfilesResult
from catcore.storage import Session

_FIGURES = ("tree", "guide-vs-final", "traces", "keff", "logos", "cca", "genes", "symmetry")
OUTPUTS = (
    reporting.REPORT,
    *iteration.OUTPUTS,
    *(f"compare/{name}" for name in mixture.OUTPUTS),
    *(f"cca/{name}" for name in composition.result.OUTPUTS),
    *(f"symtest/{name}" for name in composition.symmetry.OUTPUTS),
    *(f"figures/{name}" for name in figures.patterns(*_FIGURES)),
)

#: Past this, the table of pairs would be the largest file of a run, so it is left to `symtest`.
_MAX_TAXA_PAIRED = 1000


@dataclass(frozen=True)
class Plan:
    """What the report must know of a run's options."""

    chains: int
    is_fixed: bool
    is_constrained: bool
    formats: Sequence[str]


def diagnosed(
    result: RunResult,
    alignment: Alignment,
    genes: Genes | None,
    chains: Sequence[ProfilesResult],
    session: Session,
) -> RunResult:
    """The mixture test reuses `chains`, and is left out if there are none."""
    if result.gained_splits and result.lost_splits:
        cca = _guide_against_final(result, alignment, genes, session)
        change = weigh_change(alignment, cca.fits[-1].trees, chains, session) if chains else None
        result = replace(result, cca=cca, change=change)
    if alignment.taxa <= _MAX_TAXA_PAIRED:
        result = replace(result, symmetry=matched_pairs(alignment, session))
    return result


def _guide_against_final(
    result: RunResult, alignment: Alignment, genes: Genes | None, session: Session
) -> CcaResult:
    profiles = result.sampling.profiles
    guide = result.iteration.rounds[0].guide if result.iteration else result.sampling.guide
    hypotheses = [
        Hypothesis.from_tree(name, tree, alignment.names)
        for name, tree in {"guide": guide, "final": result.tree}.items()
    ]
    # Steps 1 and 3 have each made one of the four fits.
    contenders = [
        Contender(
            resolve_model(alignment, HOMOGENEOUS, None),
            {"guide": result.guide_search} if result.guide_search else {},
        ),
        Contender(
            ResolvedModel(result.final.model, profiles, guide, result.converged),
            {"final": result.final},
        ),
    ]
    fits = [
        fit_hypotheses(alignment, hypotheses, contender, session.part(f"model{index}"))
        for index, contender in enumerate(contenders, 1)
    ]
    return analyse_constraint(
        fits, keff(profiles), session, genes=genes, converged=result.converged
    )


def write_report(result: RunResult, alignment: Alignment, plan: Plan, session: Session) -> None:
    """Also writes the diagnoses' tables, and each figure as a file."""
    sampled, cca, symmetry = result.sampling, result.cca, result.symmetry
    titles = (
        f"Guide tree ({result.guide_search.model.name if result.guide_search else 'supplied'})",
        f"Final tree ({result.final.model.name}{'' if result.converged else ', not converged'})",
    )
    note = convergence_note(result.converged)
    drawn = {
        "tree": figures.tree_figure(result.tree, result.outgroup, note),
        "guide-vs-final": figures.comparison_figure(
            result.guide, result.tree, titles, result.outgroup
        ),
        "traces": figures.trace_figure(sampled),
        "keff": figures.keff_figure(keff(sampled.profiles)),
        "logos": figures.logo_figure(sampled.profiles),
    }
    parts = [sections.trees(result.guide, result.final, result.outgroup, drawn)]
    sentences = [
        methods.opening(alignment, session.seed, result.guide_search),
        methods.sampling(sampled, plan.chains),
        methods.final_tree(result.final, plan.is_fixed, plan.is_constrained),
    ]
    if result.iteration:
        result.iteration.write(session, result.outgroup)
        parts.append(checks.iteration(result.iteration))
        sentences.append(methods.iteration(result.iteration))
    if result.change:
        result.change.test.write(session, "compare/")
        parts.append(checks.change(result.change))
    if cca:
        cca.write(session, result.outgroup, "cca/")
        drawn |= figures.cca_figures(cca)
        parts.append(sections.constraint(cca, drawn))
        sentences.append(methods.constraint(cca))
    if result.change:
        sentences.append(methods.change(follow_up(plan.chains, sampled.sweeps)))
    # A warning about the chains comes before everything that rests on them.
    parts.insert(len(parts) if result.converged else 0, sections.convergence(sampled, drawn))
    parts.append(sections.profiles(drawn))
    if symmetry:
        symmetry.write(session, "symtest/")
        drawn["symmetry"] = figures.symmetry_figure(symmetry)
        parts.append(sections.composition(symmetry, drawn))
        sentences.append(methods.composition(symmetry))
    else:
        text = f"Past {_MAX_TAXA_PAIRED:,} taxa, this test is left to the command catcore symtest."
        parts.append(Section("Composition across taxa", [paragraph(text)]))
    parts.append(methods.methods(sentences))
    title, model = "CAT-PMSF analysis", result.final.model.name
    reporting.write_report(session, title, alignment, parts, drawn, plan.formats, "figures/", model)
