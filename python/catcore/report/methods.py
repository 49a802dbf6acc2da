"""A methods paragraph that says what was really run, and the references that it cites."""

from catcore import __version__
from catcore.checks import Adequacy, Comparison, CrossValidation
from catcore.checks.iteration import Iteration
from catcore.composition import CcaResult, SymmetryResult
from catcore.composition.constraint import INTERVAL_REPLICATES
from catcore.data.alignment import Alignment
from catcore.figures.markup import element
from catcore.hypotheses import DEFAULT_REPLICATES
from catcore.inference import TreeResult
from catcore.report.page import Section
from catcore.sampling import ProfilesResult, SamplerSettings

#: Each is listed if the text holds its key.
REFERENCES = {
    "Abascal et al. 2007": "Abascal F, Posada D, Zardoya R. 2007. MtArt: a new model of amino acid "
    "replacement for Arthropoda. Mol Biol Evol 24:1-5.",
    "Adachi and Hasegawa 1996": "Adachi J, Hasegawa M. 1996. doi:10.1007/BF02498640.",
    "Felsenstein 1985": "Felsenstein J. 1985. Confidence limits on phylogenies: an approach using "
    "the bootstrap. Evolution 39:783-791.",
    "Guindon et al. 2010": "Guindon S, Dufayard J-F, Lefort V, Anisimova M, Hordijk W, Gascuel O. "
    "2010. New algorithms and methods to estimate maximum-likelihood phylogenies: assessing the "
    "performance of PhyML 3.0. Syst Biol 59:307-321.",
    "Holm 1979": "Holm S. 1979. A simple sequentially rejective multiple test procedure. Scand J "
    "Stat, pages 65-70. jstor.org/stable/4615733.",
    "Jones et al. 1992": "Jones DT, Taylor WR, Thornton JM. 1992. The rapid generation of mutation "
    "data matrices from protein sequences. Comput Appl Biosci 8:275-282.",
    "Lartillot and Philippe 2004": "Lartillot N, Philippe H. 2004. A Bayesian mixture model for "
    "across-site heterogeneities in the amino-acid replacement process. Mol Biol Evol "
    "21:1095-1109.",
    "Le and Gascuel 2008": "Le SQ, Gascuel O. 2008. An improved general amino acid replacement "
    "matrix. Mol Biol Evol 25:1307-1320.",
    "Minh et al. 2013": "Minh BQ, Nguyen MAT, von Haeseler A. 2013. Ultrafast approximation for "
    "phylogenetic bootstrap. Mol Biol Evol 30:1188-1195.",
    "Rota-Stabelli et al. 2009": "Rota-Stabelli O, Yang Z, Telford MJ. 2009. MtZoa: a general "
    "mitochondrial amino acid substitutions model for animal evolutionary studies. Mol Phylogenet "
    "Evol. doi:10.1016/j.ympev.2009.01.011.",
    "Roure and Philippe 2011": "Roure B, Philippe H. 2011. Site-specific time heterogeneity of the "
    "substitution process and its impact on phylogenetic inference.",
    "Shimodaira 2002": "Shimodaira H. 2002. An approximately unbiased test of phylogenetic tree "
    "selection. Syst Biol 51:492-508.",
    "Szánthó et al. 2023": "Szánthó LL, Lartillot N, Szöllősi GJ, Schrempf D. 2023. "
    "Compositionally constrained sites drive long-branch attraction. Syst Biol. "
    "doi:10.1093/sysbio/syad013.",
    "Wang et al. 2018": "Wang H-C, Minh BQ, Susko E, Roger AJ. 2018. Modeling site heterogeneity "
    "with posterior mean site frequency profiles accelerates accurate phylogenomic estimation. "
    "Syst Biol 67:216-235.",
    "Whelan and Goldman 2001": "Whelan S, Goldman N. 2001. A general empirical model of protein "
    "evolution derived from multiple protein families using a maximum-likelihood approach. Mol "
    "Biol Evol 18:691-699.",
    "Yang 1994": "Yang Z. 1994. Maximum likelihood phylogenetic estimation from DNA sequences with "
    "variable rates over sites: approximate methods. J Mol Evol 39:306-314.",
}
_MATRICES = {
    "GTR": "free (GTR) exchangeabilities",
    "Poisson": "equal (Poisson) exchangeabilities",
    "LG": "LG exchangeabilities (Le and Gascuel 2008)",
    "WAG": "WAG exchangeabilities (Whelan and Goldman 2001)",
    "JTT": "JTT exchangeabilities (Jones et al. 1992)",
    "mtREV": "mtREV exchangeabilities (Adachi and Hasegawa 1996)",
    "mtZoa": "mtZoa exchangeabilities (Rota-Stabelli et al. 2009)",
    "mtArt": "mtArt exchangeabilities (Abascal et al. 2007)",
}


def methods(sentences: list[str]) -> Section:
    text = " ".join(sentences)
    cited = (element("li", full) for key, full in REFERENCES.items() if key in text)
    return Section(
        "Methods", [element("blockquote", text), element("ul", *cited, class_="references")]
    )


def opening(alignment: Alignment, seed: int, guide_search: TreeResult | None) -> str:
    guide = "The guide tree was supplied."
    if guide_search:
        guide = (
            "A guide tree was inferred by maximum likelihood under "
            f"{guide_search.model.name} (Le and Gascuel 2008)."
        )
    return (
        f"The alignment ({alignment.taxa:,} taxa, {alignment.sites:,} amino-acid sites) was "
        f"analysed by CAT-PMSF (Szánthó et al. 2023) in catcore {__version__}, with random seed "
        f"{seed}. {guide}"
    )


def sampling(result: ProfilesResult, chains: int) -> str:
    model, verdict = result.model, result.verdict
    matrix = _MATRICES.get(model.matrix, f"the exchangeabilities of {model.matrix}")
    shape = "" if model.shape is None else f" of shape {model.shape:g}"
    subject = "one Markov chain was" if chains == 1 else f"{chains} Markov chains were each"
    outcome = "The run did not converge."
    if result.converged:
        outcome = (
            f"Every trace statistic had an effective sample size of at least "
            f"{int(verdict.ess.min()):,}, and the largest split R-hat was {verdict.rhat.max():.3f}."
        )
    return (
        f"On that topology, {subject} run for {result.sweeps:,} sweeps under the CAT model "
        f"(Lartillot and Philippe 2004), with {matrix} and {model.rate_categories} gamma rate "
        f"categories{shape} (Yang 1994), and the first {result.burnin:,} sweeps were discarded. "
        f"{outcome}"
    )


def final_tree(result: TreeResult, is_fixed: bool, is_constrained: bool) -> str:
    means = (
        "site profiles and exchangeabilities" if result.model.matrix == "GTR" else "site profiles"
    )
    done = (
        "branch lengths were fitted to a supplied topology" if is_fixed else "the tree was inferred"
    )
    text = (
        f"With the {means} fixed at their posterior means (PMSF; Wang et al. 2018), {done} by "
        f"maximum likelihood{', under a topological constraint' if is_constrained else ''}."
    )
    if result.replicates:
        text += (
            f" Support was estimated from {len(result.replicates):,} ultrafast bootstrap "
            "replicates (after Minh et al. 2013)."
        )
    if result.alrt_replicates:
        text += (
            " Branches were tested by the SH-like approximate likelihood-ratio test (Guindon et "
            f"al. 2010) with {result.alrt_replicates:,} replicates."
        )
    if result.standard_replicates:
        text += (
            f" The standard bootstrap (Felsenstein 1985) had {len(result.standard_replicates):,} "
            "replicates, in which each site kept its profile."
        )
    return text


def constraint(result: CcaResult) -> str:
    models = " and ".join(fits.model for fits in result.fits)
    return (
        "The guide and the final topology were compared by compositional constraint analysis "
        f"(Szánthó et al. 2023) under {models}, with intervals from {INTERVAL_REPLICATES:,} "
        "bootstrap samples of the sites, and by the approximately unbiased test (Shimodaira 2002) "
        f"with {DEFAULT_REPLICATES:,} replicates at each of ten scales."
    )


def iteration(result: Iteration) -> str:
    end = "until the topology repeated" if result.outcome != "unsettled" else "without settling"
    return (
        f"Sampling and search were iterated, each time on the last tree found, {end} "
        f"({len(result.rounds)} in all); the figures above are those of the last round."
    )


def change(settings: SamplerSettings) -> str:
    return (
        f"The guide and the final topology were also compared {_by_scores()} A topology "
        f"without chains got {settings.limit:,} sweeps from the last state of the others, of "
        f"which {settings.burnin:,} were discarded."
    )


def comparison(result: Comparison, alignment: Alignment, seed: int) -> str:
    return (
        f"{_analysed(alignment, seed)} Markov chains were run on each of {len(result.fits)} "
        f"topologies under {result.mixture.model} (Lartillot and Philippe 2004)"
        f"{_converged(result.converged)}. With the site profiles from each, every hypothesis was "
        "fitted under CAT-PMSF (Szánthó et al. 2023) and tested by the approximately unbiased "
        f"test (Shimodaira 2002). The topologies were then compared {_by_scores()}"
    )


def adequacy(result: Adequacy, replicates: int, alignment: Alignment, seed: int) -> str:
    text = (
        f"{_analysed(alignment, seed)} The adequacy of {', '.join(result.failures)} was checked "
        f"on a fixed topology, by comparing its diversity per site, its homoplasy and its "
        f"composition across taxa with those of {replicates:,} alignments simulated under each "
        "model with the same missing cells."
    )
    if result.posteriors:
        text += (
            " The CAT model (Lartillot and Philippe 2004) was sampled by Markov chains"
            f"{_converged(result.converged)}, and its replicates were posterior predictive."
        )
    if sum(name.count("+CAT+") for name in result.failures) < len(result.failures):
        text += " The replicates of each maximum-likelihood fit were a parametric bootstrap."
    return text


def crossval(
    result: CrossValidation, folds: int, replicates: int, alignment: Alignment, seed: int
) -> str:
    columns = result.tables["crossval"]
    text = (
        f"{_analysed(alignment, seed)} The models {', '.join(columns['model'])} were compared by "
        f"cross-validation on a fixed topology. The sites were dealt at random into {folds} folds, "
        f"of which {replicates} were each scored after fitting to the other sites."
    )
    if any(verdict is not None for verdict in columns["converged"]):
        text += (
            " Under CAT (Lartillot and Philippe 2004), each site's likelihood was summed over the "
            f"mixture and averaged over draws of Markov chains{_converged(result.converged)}."
        )
    return text


def _analysed(alignment: Alignment, seed: int) -> str:
    return (
        f"The alignment ({alignment.taxa:,} taxa, {alignment.sites:,} amino-acid sites) was "
        f"analysed in catcore {__version__}, with random seed {seed}."
    )


def _converged(converged: bool) -> str:
    return ", which converged" if converged else ", not all of which converged"


def _by_scores() -> str:
    return (
        "by their leave-one-out site log-likelihoods under the CAT mixture. Each difference "
        "was the mean of those from the two topologies' own chains, and had a two-sided normal "
        "test whose standard error includes the Monte Carlo error."
    )


def composition(result: SymmetryResult) -> str:
    return (
        "Compositional homogeneity across taxa was tested by Bowker's matched-pairs test of "
        "symmetry with a sequential correction (Holm 1979), which rejected "
        f"{result.rejected['p_holm']:,} of {len(result.columns['p']):,} pairs at the 5% level."
    )
