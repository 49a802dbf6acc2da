"""Maximum-likelihood trees, with ultrafast bootstrap support."""

from catcore.inference.result import OUTPUTS, TreeResult
from catcore.inference.tree import DEFAULT_REPLICATES, check_search, infer_tree, search_tree

__all__ = [
    "DEFAULT_REPLICATES",
    "OUTPUTS",
    "TreeResult",
    "check_search",
    "infer_tree",
    "search_tree",
]
