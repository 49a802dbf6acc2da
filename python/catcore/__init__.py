"""Protein phylogenies free of long-branch attraction."""

from importlib import import_module
from typing import TYPE_CHECKING

from catcore._core import __version__ as __version__

if TYPE_CHECKING:
    from catcore.checks import Adequacy as Adequacy
    from catcore.checks import Comparison as Comparison
    from catcore.checks import CrossValidation as CrossValidation
    from catcore.clustering import MixtureResult as MixtureResult
    from catcore.clustering import cluster_profiles as cluster_profiles
    from catcore.composition import CcaResult as CcaResult
    from catcore.composition import SymmetryResult as SymmetryResult
    from catcore.data.alignment import Alignment as Alignment
    from catcore.data.mixture import Mixture as Mixture
    from catcore.data.model import Model as Model
    from catcore.data.profiles import Profiles as Profiles
    from catcore.data.profiles import keff as keff
    from catcore.data.tree import Tree as Tree
    from catcore.errors import InputError as InputError
    from catcore.errors import NumericalError as NumericalError
    from catcore.errors import Stopped as Stopped
    from catcore.hypotheses import TopologyTests as TopologyTests
    from catcore.hypotheses import test_topologies as test_topologies
    from catcore.inference import GuideProfiles as GuideProfiles
    from catcore.inference import TreeResult as TreeResult
    from catcore.inference import infer_tree as infer_tree
    from catcore.inference import pmsf_profiles as pmsf_profiles
    from catcore.io.alignments import read_alignment as read_alignment
    from catcore.io.mixtures import read_mixture as read_mixture
    from catcore.io.models import parse_model as parse_model
    from catcore.io.newick import parse_tree as parse_tree
    from catcore.io.newick import read_tree as read_tree
    from catcore.io.newick import read_trees as read_trees
    from catcore.io.profiles import read_profiles as read_profiles
    from catcore.io.published import published_file as published_file
    from catcore.likelihood import Likelihood as Likelihood
    from catcore.likelihood import site_log_likelihoods as site_log_likelihoods
    from catcore.pipeline import RunResult as RunResult
    from catcore.pipeline import run as run
    from catcore.pipeline.adequacy import check_adequacy as check_adequacy
    from catcore.pipeline.cca import cca as cca
    from catcore.pipeline.compare import compare_hypotheses as compare_hypotheses
    from catcore.pipeline.crossval import cross_validate as cross_validate
    from catcore.pipeline.heteropecilly import heteropecilly as heteropecilly
    from catcore.pipeline.study import felsenstein_study as felsenstein_study
    from catcore.pipeline.symtest import test_symmetry as test_symmetry
    from catcore.sampling import ProfilesResult as ProfilesResult
    from catcore.sampling import read_draws as read_draws
    from catcore.sampling import sample_profiles as sample_profiles
    from catcore.shifts import HeteropecillyResult as HeteropecillyResult
    from catcore.simulation import Simulation as Simulation
    from catcore.simulation import simulate as simulate
    from catcore.storage import Estimate as Estimate
    from catcore.storage import Progress as Progress
    from catcore.storage import estimate as estimate
    from catcore.study import StudyResult as StudyResult

# Each module is imported on first use, so that the command line starts quickly.
_EXPORTS = {
    "clustering": ["MixtureResult", "cluster_profiles"],
    "checks": ["Adequacy", "Comparison", "CrossValidation"],
    "composition": ["CcaResult", "SymmetryResult"],
    "data.alignment": ["Alignment"],
    "data.mixture": ["Mixture"],
    "data.model": ["Model"],
    "data.profiles": ["Profiles", "keff"],
    "data.tree": ["Tree"],
    "errors": ["InputError", "NumericalError", "Stopped"],
    "hypotheses": ["TopologyTests", "test_topologies"],
    "inference": ["GuideProfiles", "TreeResult", "infer_tree", "pmsf_profiles"],
    "io.alignments": ["read_alignment"],
    "io.mixtures": ["read_mixture"],
    "io.models": ["parse_model"],
    "io.newick": ["parse_tree", "read_tree", "read_trees"],
    "io.profiles": ["read_profiles"],
    "io.published": ["published_file"],
    "likelihood": ["Likelihood", "site_log_likelihoods"],
    "pipeline": ["RunResult", "run"],
    "pipeline.adequacy": ["check_adequacy"],
    "pipeline.cca": ["cca"],
    "pipeline.heteropecilly": ["heteropecilly"],
    "pipeline.compare": ["compare_hypotheses"],
    "pipeline.crossval": ["cross_validate"],
    "pipeline.study": ["felsenstein_study"],
    "pipeline.symtest": ["test_symmetry"],
    "sampling": ["ProfilesResult", "read_draws", "sample_profiles"],
    "simulation": ["Simulation", "simulate"],
    "shifts": ["HeteropecillyResult"],
    "storage": ["Estimate", "Progress", "estimate"],
    "study": ["StudyResult"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'catcore' has no attribute {name!r}")
        return getattr(import_module(f"catcore.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
