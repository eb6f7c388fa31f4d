"""Reading tables of scores for the statistics, and wording what a command and the report both say."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from invasion_core import stats
from invasion_core.errors import blaming
from invasion_core.io.location import PathLike
from invasion_core.io.tables import is_parquet, iter_table, parquet_columns, read_table
from invasion_core.runtime.threads import Progress
from invasion_core.stats.grouping import is_subject, unit_columns
from invasion_core.stats.observations import RELIABLE_SIZE
from invasion_core.tables.object_rules import LEFT_OUT, SERIES, TRACK, ObjectRules
from invasion_core.tables.objects import CORE_COLUMNS, DEFAULT_RULES, judged
from invasion_core.tables.results import OK
from invasion_core.tables.roles import Names, columns_with_roles

LEVEL = 0.05


def read_sums(
    scores: PathLike,
    group: str,
    value: str,
    scale: str,
    unit: Names = None,
    threads: int | None = None,
    progress: Progress | None = None,
    at: object = None,
) -> "stats.GroupSums":
    """Each group's sums, in flat memory."""
    labels = _label_columns(scores, group, unit)
    pieces: Iterable[pa.Table]
    if labels and (marks := streamed_columns(scores)) is not None:
        pieces = iter_table(scores, expect=[value, *marks, *_times(scores)], text=labels)
    else:
        pieces = [read_judged(scores, [value], labels or [group])]
    with blaming(scores):
        return stats.sum_tables(
            pieces, group=group, value=value, scale=scale, unit=unit, at=at, threads=threads, progress=progress
        )


def read_scores(
    scores: PathLike, group: str, numbers: Sequence[str], ids: Sequence[str], only: bool, unit: Names = None
) -> pa.Table:
    """The whole table, or `only` these columns and those that could hold replicates."""
    labels = _label_columns(scores, group, unit) if only else None
    if labels and (marks := streamed_columns(scores)) is not None:
        return read_table(scores, expect=[*numbers, *marks, *_times(scores)], text=[*labels, *ids], only=True)
    return read_judged(scores, numbers, [*(labels or [group]), *ids])


def _times(scores: PathLike) -> list[str]:
    return columns_with_roles(parquet_columns(scores), "time")


def streamed_columns(scores: PathLike, rules: ObjectRules = DEFAULT_RULES) -> list[str] | None:
    """The columns that say which rows count, or None if it takes the whole table to tell."""
    if not is_parquet(scores):
        return None
    names = parquet_columns(scores)
    if rules.judge(names) or CORE_COLUMNS["spectral_power"] in names:
        return None
    return [name for name in (LEFT_OUT, SERIES, TRACK) if name in names]


def read_judged(
    scores: PathLike,
    numbers: Sequence[str],
    labels: Sequence[str] = (),
    rules: ObjectRules = DEFAULT_RULES,
    used: set[int] | None = None,
) -> pa.Table:
    """A whole table of scores, or a summary per image, with the reasons for leaving rows out."""
    table = read_table(scores, expect=numbers, text=labels)
    with blaming(scores):
        return judged(table, rules, used)


def _label_columns(scores: PathLike, group: str, unit: Names) -> list[str] | None:
    """The group and the columns that could hold replicates, or None if it takes reading the whole file to tell."""
    if is_subject(group) and not unit:
        return [group]
    if not is_parquet(scores):
        return None
    names = parquet_columns(scores)
    with blaming(scores):
        return [group, *unit_columns(names, group, unit)]


def model_verdict(models: pa.Table, noun: str, means_differ: bool = False) -> str:
    """The best model, by the row with the most groups among those that small groups do not bias.

    BIC asks for more evidence than the F test does, so model 0 can win although that test says that `means_differ`.
    """
    sound = [row for row in models.to_pylist() if row["status"] == OK and not row["biased"]]
    if not sound:
        return (
            f"No model was chosen: that needs two or more {noun}s of at least {RELIABLE_SIZE} organoids whose scores "
            "vary, with smaller ones left out."
        )
    row = min(sound, key=lambda row: row["min_size"])
    kind = "posterior" if row["p_model0"] is None else "p"
    shares = [row[f"{kind}_model{model}"] for model in range(3)]
    wording = [
        f"all {noun}s share one mean and one variance",
        f"each {noun} has its own mean, and all share one variance",
        f"each {noun} has its own mean and its own variance",
    ]
    if means_differ:
        wording[0] = "the differences are small enough to do without"
    best, second, _ = sorted(range(3), key=lambda model: -shares[model])
    share = "over 99%" if shares[best] > 0.99 else f"{shares[best]:.0%}"
    groups = f"{row['n_groups']:,} {noun}s"
    if row["min_size"] > 1:
        groups += f" of at least {row['min_size']} organoids"
    text = f"In the best model for the {groups}, {wording[best]} (model {best}, probability {share})."
    if shares[second] >= LEVEL:
        text += f" It is also possible that {wording[second]} (model {second}, {shares[second]:.0%})."
    return text
