from .association import Association as Association, associate as associate
from .comparison import Comparison as Comparison, compare as compare, compare_arms as compare_arms
from .groups import GroupSums as GroupSums, sum_groups as sum_groups, sum_tables as sum_tables
from .models import compare_models as compare_models
from .multiplicity import benjamini_hochberg as benjamini_hochberg, holm as holm
from .observations import left_out as left_out
from .planning import plan_experiment as plan_experiment
from .pools import assign_pools as assign_pools
from .power import (
    critical_r2 as critical_r2,
    pooling_efficiency as pooling_efficiency,
    solve_power as solve_power,
    study_power as study_power,
)
from .variance import variance_components as variance_components, variance_ratio as variance_ratio
