"""`invasion-core associate`."""

from typing import TYPE_CHECKING, Annotated, Any

import invasion_core as ic
from invasion_core.errors import ParameterError, blaming

from .. import options
from ..options import column, option, path
from ..parsing import shown_first
from ..printing import print_written
from ..terminal import progress_bar
from . import stats_options as stats

if TYPE_CHECKING:
    import pyarrow as pa

_FEW_FEATURES = 5
_MOST_ROWS = 25


@shown_first("output", "features", "group", "adjust", "feature_table", others="The tests")
def associate(
    scores: stats.Scores,
    *,
    output: stats.Output = None,
    features: Annotated[
        list[str] | None, options.features("What to test against invasion.", unset="all of --feature-table")
    ] = None,
    adjust: Annotated[list[str] | None, option("Covariates to remove.", metavar="COLUMN...")] = None,
    degree: Annotated[
        int | None,
        option("Of the polynomial in each covariate; 1 is a straight line.", min=1, max=10, unset="by sample size"),
    ] = None,
    feature_table: Annotated[str | None, path("Features with a row per organoid, or a column per organoid.")] = None,
    tails: Annotated[str | None, path("Also write the extreme-tail and pooled tests.")] = None,
    fractions: Annotated[
        list[float] | None,
        option("The share of a tumor's organoids in each tail.", "--fraction", metavar="F...", unset="0.05 to 0.5"),
    ] = None,
    min_size: stats.MinSize = 5,
    rank: Annotated[bool, option("Use the ranks of features and covariates.")] = True,
    paper: stats.Paper = False,
    columns: stats.Columns,
    unit: stats.Unit = None,
    at: stats.OneTime = None,
    id: Annotated[str, column("What names an organoid, in both tables.", panel=stats.SCORES)] = "organoid_id",
    threads: options.Threads = None,
) -> None:
    """Test which features go with invasion, between tumors and within them.

    Example: invasion-core associate scores.parquet --feature k14 perimeter --adjust area
    """
    from invasion_core.io.results import check_outputs
    from invasion_core.io.tables import read_table
    from invasion_core.pipeline.outlines.statistics import read_scores
    from invasion_core.stats.association import FRACTIONS

    features, adjust = features or [], adjust or []
    inputs = [scores, feature_table] if feature_table else [scores]
    if not (features or feature_table):
        raise ParameterError("name at least one --feature, or give a --feature-table")
    check_outputs(output, tails, inputs=inputs)
    own, keys = ([], [id]) if feature_table else (features, [])
    table = read_scores(scores, columns["group"], [columns["value"], *adjust, *own], keys, only=True, unit=unit)
    second = read_table(feature_table, expect=features, text=keys, only=bool(features)) if feature_table else None
    settings: dict[str, Any] = {**columns, "id": id, "adjust": adjust, "degree": degree, "rank": rank}
    settings |= {"min_size": min_size, "paper": paper, "unit": unit, "at": at}
    with blaming(" with ".join(inputs)), progress_bar("Testing features") as progress:
        study = ic.stats.Association(
            table, features, feature_table=second, threads=threads, progress=progress, **settings
        )
        with_tails = tails or fractions or len(study.features) <= _FEW_FEATURES
        results = [(tails, study.tail_tests(fractions or FRACTIONS))] if with_tails else []
        results.insert(0, (output, study.tests()))
    recorded = {"features": features, "feature_table": feature_table, "fractions": fractions or FRACTIONS}
    stats.save(results, "associate", settings | recorded)
    _print_tests(results[0][1])
    for _, tail_tests in results[1:]:
        print()
        stats.print_columns(tail_tests, ["feature", "fraction", "n_obs", "tail_p", "pooled_p"], 40)
    stats.print_left_out(ic.stats.left_out(results[0][1]))
    print_written(output, tails)


def _print_tests(tests: "pa.Table") -> None:
    shown = ["feature", "n_groups", "n_obs", "between_r2", "between_p", "within_slope", "within_r2", "within_p"]
    if any(tests["n_left_out"].to_pylist()):
        shown.insert(3, "n_left_out")
    if len(tests) > _MOST_ROWS:
        print("The strongest within-tumor associations:")
        tests = tests.sort_by([("within_robust_neg_log10_p", "descending"), ("within_neg_log10_p", "descending")])
    stats.print_columns(tests, [*shown, "within_robust_p", "within_robust_q"], _MOST_ROWS)
    print("within_p is for these tumors alone. within_robust_p, and its q, are for tumors in general.")
