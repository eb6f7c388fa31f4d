"""`invasion-core associate`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import invasion_core as ic
from invasion_core.errors import ParameterError, blaming

from . import options
from . import stats_options as shared
from .list_options import app_with_lists
from .printing import print_table
from .terminal import progress_bar

if TYPE_CHECKING:
    import pyarrow as pa

_FEW_FEATURES = 5
_MOST_ROWS = 25


app = app_with_lists()


@app.callback(invoke_without_command=True)
def associate(
    scores: shared.Scores,
    features: Annotated[
        list[str] | None,
        typer.Option("--feature", metavar="NAME...", help="What to test.", show_default="all of --feature-table"),
    ] = None,
    adjust: Annotated[list[str] | None, typer.Option(metavar="NAME...", help="Covariates to remove.")] = None,
    feature_table: Annotated[
        str | None, typer.Option(metavar="FILE", help="Features with a row per organoid, or a column per organoid.")
    ] = None,
    id: Annotated[str, typer.Option(metavar="NAME", help="The column that joins the two tables.")] = "organoid_id",
    output: shared.Output = None,
    tails: Annotated[str | None, typer.Option(metavar="FILE", help="Write the extreme-tail and pooled tests.")] = None,
    fractions: Annotated[
        list[float] | None,
        typer.Option("--fraction", metavar="F...", help="The shares in each tail.", show_default="0.05 to 0.5"),
    ] = None,
    min_size: Annotated[int, typer.Option(min=1, help="Leave out tumors with fewer organoids.")] = 5,
    rank: Annotated[bool, typer.Option(help="Use the ranks of features and covariates.")] = True,
    paper: Annotated[
        bool, typer.Option("--paper", help="Use the paper's degrees of freedom, which overstate significance.")
    ] = False,
    group: shared.Group = "tumor",
    value: shared.Value = "spectral_power",
    scale: shared.ScaleOption = shared.Scale.log10,
    threads: options.Threads = None,
) -> None:
    """Test which features go with invasion, between tumors and within them.

    Example: invasion-core associate scores.parquet --feature k14 perimeter --adjust area
    """
    from invasion_core.io.tables import read_table
    from invasion_core.stats.association import FRACTIONS

    features, adjust, inputs = features or [], adjust or [], [scores, *filter(None, [feature_table])]
    if not (features or feature_table):
        raise ParameterError("name at least one --feature, or give a --feature-table")
    shared.check_outputs([output, tails], inputs)
    own, keys = ([], [id]) if feature_table else (features, [])
    table = shared.read_scores(scores, group, [value, *adjust, *own], keys, only=True)
    second = read_table(feature_table, expect=features, text=keys, only=bool(features)) if feature_table else None
    settings: dict[str, Any] = {"group": group, "value": value, "scale": scale.value, "id": id, "adjust": adjust}
    settings |= {"rank": rank, "min_size": min_size, "paper": paper}
    with blaming(scores if second is None else " with ".join(inputs)), progress_bar("Testing features") as progress:
        study = ic.stats.Association(
            table, features, feature_table=second, threads=threads, progress=progress, **settings
        )
        results = [(study.tests(), output)]
        if tails or fractions or len(study.features) <= _FEW_FEATURES:
            results.append((study.tail_tests(fractions or FRACTIONS), tails))
    _print_tests(results[0][0])
    for tail_tests, _ in results[1:]:
        print()
        _print_columns(tail_tests, ["feature", "fraction", "n_obs", "tail_p", "pooled_p"], 40)
    recorded = {"features": features, "feature_table": feature_table, "fractions": fractions or FRACTIONS}
    shared.finish(results, inputs, command="associate", **settings, **recorded)


def _print_tests(tests: "pa.Table") -> None:
    shown = ["feature", "n_groups", "n_obs", "between_r2", "between_p", "within_slope", "within_r2", "within_p"]
    if any(tests["n_left_out"].to_pylist()):
        shown.insert(3, "n_left_out")
    if len(tests) > _MOST_ROWS:
        print("The strongest within-tumor associations:")
        tests = tests.sort_by([("within_neg_log10_p", "descending")])
    _print_columns(tests, [*shown, "within_q", "within_robust_p"], _MOST_ROWS)


def _print_columns(table: "pa.Table", names: list[str], most_rows: int) -> None:
    troubled = set(table["status"][:most_rows].to_pylist()) != {"ok"}
    print_table(table.select(names + ["status"] * troubled), most_rows)
