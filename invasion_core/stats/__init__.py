"""Tumor heterogeneity: model selection, variance components, association and study design."""

from typing import TYPE_CHECKING

from invasion_core.lazy import lazy_attributes

if TYPE_CHECKING:
    from invasion_core.stats.association import Association, associate
    from invasion_core.stats.groups import GroupSums, sum_groups, sum_tables
    from invasion_core.stats.models import compare_models
    from invasion_core.stats.multiplicity import benjamini_hochberg, holm
    from invasion_core.stats.output import left_out
    from invasion_core.stats.pools import assign_pools
    from invasion_core.stats.power import critical_r2, pooling_efficiency, solve_power, study_power
    from invasion_core.stats.variance import variance_components, variance_ratio

__all__ = [
    "Association",
    "GroupSums",
    "assign_pools",
    "associate",
    "benjamini_hochberg",
    "compare_models",
    "critical_r2",
    "holm",
    "left_out",
    "pooling_efficiency",
    "solve_power",
    "study_power",
    "sum_groups",
    "sum_tables",
    "variance_components",
    "variance_ratio",
]

# Loaded on first use, so that a correction for multiplicity costs neither Numba nor SciPy.
_MODULES = {
    "association": ("Association", "associate"),
    "groups": ("GroupSums", "sum_groups", "sum_tables"),
    "models": ("compare_models",),
    "multiplicity": ("benjamini_hochberg", "holm"),
    "output": ("left_out",),
    "pools": ("assign_pools",),
    "power": ("critical_r2", "pooling_efficiency", "solve_power", "study_power"),
    "variance": ("variance_components", "variance_ratio"),
}


__getattr__ = lazy_attributes(__name__, {name: module for module, names in _MODULES.items() for name in names})


def __dir__() -> list[str]:
    return __all__
