"""`invasion-core pools`."""

from typing import Annotated, Any

import typer

import invasion_core as ic
from invasion_core.errors import blaming
from invasion_core.wording import counted

from . import stats_options as shared
from .printing import print_table

_IDS = ("organoid_id", "id", "name")


def pools(
    scores: shared.Scores,
    output: shared.Output = None,
    fraction: shared.Fraction = 0.27,
    group: shared.Group = "tumor",
    value: shared.Value = "spectral_power",
    scale: shared.ScaleOption = shared.Scale.log10,
    id: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column that names organoids.", show_default="organoid_id")
    ] = None,
) -> None:
    """List the organoids for each tumor's lower and upper pool.

    Example: invasion-core pools scores.parquet -o pools.csv
    """
    from invasion_core.columns import find_column, require_column

    shared.check_outputs([output], [scores])
    table = shared.read_scores(scores, group, [value], [id] if id else _IDS, only=False)
    settings: dict[str, Any] = {"fraction": fraction, "group": group, "value": value, "scale": scale.value}
    with blaming(scores):
        names = table.column_names
        label = require_column(names, id, "--id") if id else find_column(names, *_IDS)
        listed = ic.stats.assign_pools(table, **settings)
        shown = [listed.column_names[0], "pool", label or "input_row", require_column(names, value)]
    # Without a file, the printed list is the one that goes to the bench.
    print_table(listed.select([name for name in shown if name in listed.column_names]), 25 if output else len(listed))
    print(f"\nPooled {len(listed):,} of {counted(len(table), 'organoid')}")
    shared.finish([(listed, output)], [scores], command="pools", **settings)
