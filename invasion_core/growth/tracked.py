"""Scores of masks as readings: which rows are one organoid, and which are none."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.growth.options import StudyOptions
from invasion_core.imaging.series import clock_columns
from invasion_core.imaging.tracks import MERGED, tracked_with_notes, wants_tracks
from invasion_core.tables.groups import group_rows
from invasion_core.tables.left_out import left_out_notes, usable_rows
from invasion_core.tables.object_rules import SERIES, TRACK
from invasion_core.tables.objects import judged, object_checks
from invasion_core.tables.results import take
from invasion_core.tables.roles import named_columns
from invasion_core.values.numeric import is_marked
from invasion_core.values.wording import counted, sentence


def tracked_objects(table: pa.Table, options: StudyOptions, notes: list[str]) -> pa.Table:
    """The rows that count as objects, with tracks if they are of masks and have none, as in a folder of scores."""
    if "spectral_power" not in table.column_names:
        return table
    time = None if clock_columns(table.column_names) else options.time
    ids = named_columns(table.column_names, options.id, "id")
    by_label = "label" in ids and TRACK not in ids
    if (by_label or not ids) and wants_tracks(table.column_names, time):
        table, tracking = tracked_with_notes(table, time)
        notes += map(sentence, tracking)
    table = judged(table)
    counts, reasons = usable_rows(len(table), object_checks(table))
    notes += left_out_notes(reasons)
    table = table if counts.all() else take(table, np.flatnonzero(counts))
    if by_label and {SERIES, TRACK} <= set(table.column_names):
        _refuse_passing_labels(table)
    return table


def _refuse_passing_labels(table: pa.Table) -> None:
    """Most masks are numbered afresh at each time, and a label's curve would then jump between organoids."""
    tracks = group_rows(table, [SERIES, "label", TRACK]).labels
    if len(group_rows(tracks, [SERIES, "label"]).firsts) < len(tracks):
        raise InputError(
            "a mask's 'label' passes from one object to another over time. Leave out `id`, and the objects' tracks "
            "are followed. If the labels are right, rename their column"
        )


def merged_rows(table: pa.Table, ids: list[str], notes: list[str]) -> NDArray[np.bool_]:
    """The readings of two organoids in one outline, which are those of neither."""
    if TRACK not in ids or MERGED not in table.column_names:
        return np.zeros(len(table), np.bool_)
    merged = is_marked(table, MERGED)
    if merged.any():
        notes.append(f"Readings of merged objects count as missing: {counted(int(merged.sum()), 'row')}.")
    return merged
