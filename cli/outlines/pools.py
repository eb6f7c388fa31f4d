"""`invasion-core pools`."""

from typing import Annotated, Any

import invasion_core as ic
from invasion_core.errors import blaming
from invasion_core.values.wording import counted

from ..options import column
from ..printing import print_table, print_written
from . import stats_options as stats


def pools(
    scores: stats.Scores,
    *,
    output: stats.Output = None,
    fraction: stats.Fraction = 0.27,
    columns: stats.Columns,
    at: stats.OneTime = None,
    unit: stats.Unit = None,
    id: Annotated[str | None, column("What names an organoid.", unset="organoid_id", panel=stats.SCORES)] = None,
) -> None:
    """List the organoids for each tumor's lower and upper pool.

    Example: invasion-core pools scores.parquet -o pools.csv
    """
    from invasion_core.io.results import check_outputs
    from invasion_core.pipeline.outlines.statistics import read_scores
    from invasion_core.tables.columns import require_column
    from invasion_core.tables.roles import find_role, usual_names

    check_outputs(output, inputs=[scores])
    table = read_scores(scores, columns["group"], [columns["value"]], [id] if id else usual_names("id"), only=False)
    settings: dict[str, Any] = {"fraction": fraction, **columns, "unit": unit, "at": at}
    with blaming(scores):
        names = table.column_names
        label = find_role(names, "id", id)
        listed = ic.stats.assign_pools(table, **settings)
        shown = [listed.column_names[0], "pool", label or "input_row", require_column(names, columns["value"])]
    stats.save([(output, listed)], "pools", settings)
    # Without a file, the printed list is the one that goes to the bench.
    print_table(listed.select([name for name in shown if name in listed.column_names]), 25 if output else len(listed))
    print(f"\nPooled {len(listed):,} of {counted(len(table), 'organoid')}")
    stats.print_left_out(ic.stats.left_out(listed))
    print_written(output)
