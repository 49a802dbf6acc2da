"""Maximum-likelihood trees and their support."""

from catcore.inference.checks import check_guide_profiles, check_search
from catcore.inference.result import OUTPUTS, GuideProfiles, TreeResult
from catcore.inference.search import default_guide, guide_profiles, search_tree
from catcore.inference.support import with_support
from catcore.inference.tree import DEFAULT_REPLICATES, infer_tree, pmsf_profiles

__all__ = [
    "DEFAULT_REPLICATES",
    "OUTPUTS",
    "GuideProfiles",
    "TreeResult",
    "check_guide_profiles",
    "check_search",
    "default_guide",
    "guide_profiles",
    "infer_tree",
    "pmsf_profiles",
    "search_tree",
    "with_support",
]
