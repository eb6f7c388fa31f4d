from .association import Association, associate
from .groups import GroupSums, sum_groups, sum_tables
from .models import compare_models
from .multiplicity import benjamini_hochberg, holm
from .observations import left_out
from .pools import assign_pools
from .power import critical_r2, pooling_efficiency, solve_power, study_power
from .variance import variance_components, variance_ratio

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
