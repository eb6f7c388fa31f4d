"""`invasion-core compare`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

from invasion_core.values.wording import format_cell

from .. import options
from ..options import column, option
from ..parsing import shown_first
from ..printing import print_table, print_written
from ..terminal import progress_bar
from . import options as outlines, stats_options as stats

if TYPE_CHECKING:
    from invasion_core.stats import Comparison

_MOST_ROWS = 60


@shown_first("output", "treatment", "control", "unit", "value", "by", "at", "dose", others="The comparison")
def compare(
    scores: stats.Scores,
    *,
    output: stats.Output = None,
    treatment: stats.Treatment = None,
    control: stats.Control = None,
    unit: stats.Unit = None,
    value: Annotated[
        list[str] | None, option("The scores to compare.", metavar="COLUMN...", unset="spectral_power")
    ] = None,
    adjust: Annotated[list[str] | None, option("Covariates to remove.", metavar="COLUMN...")] = None,
    by: Annotated[list[str] | None, column("Analyse each cell line or day apart. Repeatable.", panel=None)] = None,
    at: stats.At = None,
    dose: stats.Dose = None,
    pairs: Annotated[Literal["all", "control"], option("Which arms to compare.")] = "control",
    scale: stats.ScaleOfEffect = None,
    confidence: options.Confidence = 0.95,
    objects: outlines.Objects,
    threads: options.Threads = None,
) -> None:
    """Test whether a treatment changed the scores, on the mice, donors or wells that were its replicates.

    Example: invasion-core compare treated.csv --treatment drug --control DMSO -o effects.csv
    """
    from invasion_core.io.outlines.choosing import exclusion_file, read_rules
    from invasion_core.io.results import check_outputs
    from invasion_core.pipeline.outlines.comparison import compare_file
    from invasion_core.stats.comparison import Question
    from invasion_core.tables.left_out import left_out

    values = value or "spectral_power"
    question = Question(treatment, control, unit, values, adjust, by, dose, pairs, scale, confidence, at)
    check_outputs(output, inputs=[scores, exclusion_file(objects)])
    rules = read_rules(objects)
    with progress_bar("Reading rows") as progress:
        result = compare_file(scores, question, threads, progress, rules)
    stats.save([(output, result.table)], "compare", asdict(result.question) | rules.recorded)
    _print_comparison(result, confidence)
    stats.print_left_out(left_out(result.table))
    print_written(output, notes=result.notes)


def _print_comparison(result: "Comparison", confidence: float) -> None:
    table = result.table
    names = table.column_names
    shown = [*names[: names.index("arm")], *names[names.index("control") + 1 : names.index("df")], "replicates"]
    if len(table) == 1:
        shown.remove("p_adjusted")
    stats.print_columns(table, shown, _MOST_ROWS)
    designs = dict.fromkeys(zip(table["unit"].to_pylist(), table["design"].to_pylist(), strict=True))
    found = " or ".join(f"{unit!r} ({design})" for unit, design in designs)
    print(format_cell(f"The replicates are told apart by {found}. Intervals are {100 * confidence:g}%."))
    if result.doses:
        print()
        print_table(result.doses, _MOST_ROWS)
