"""Heteropecilly: sites whose profile shifts over time (Roure and Philippe 2011).

`catcore.heteropecilly` runs the whole protocol. `Steps` runs any part of it, and the functions
here work on arrays.
"""

from catcore.data.clades import Clades
from catcore.shifts.comparison import Comparison
from catcore.shifts.inputs import as_clades
from catcore.shifts.measures import Affiliations, Measures, heterotachy, neg_log_pip
from catcore.shifts.profiles import (
    ProfileSet,
    Stability,
    common_profiles,
    profile_class,
    profile_name,
    stable_profiles,
)
from catcore.shifts.recoding import Recoding, recode
from catcore.shifts.removal import Removal, remove_progressively
from catcore.shifts.result import OUTPUTS, HeteropecillyResult
from catcore.shifts.settings import Settings
from catcore.shifts.sites import informative_sites
from catcore.shifts.steps import Steps

__all__ = [
    "OUTPUTS",
    "Affiliations",
    "Clades",
    "Comparison",
    "HeteropecillyResult",
    "Measures",
    "ProfileSet",
    "Recoding",
    "Removal",
    "Settings",
    "Stability",
    "Steps",
    "as_clades",
    "common_profiles",
    "heterotachy",
    "informative_sites",
    "neg_log_pip",
    "profile_class",
    "profile_name",
    "recode",
    "remove_progressively",
    "stable_profiles",
]
