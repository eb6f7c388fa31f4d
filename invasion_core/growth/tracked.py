"""Scores of masks as readings: which rows are one organoid, and which are none."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.growth.options import StudyOptions
from invasion_core.imaging.series import clock_columns
from invasion_core.imaging.tracks import MERGED, tracked_with_notes, wants_tracks
from invasion_core.tables.left_out import left_out_notes, usable_rows
from invasion_core.tables.object_rules import TRACK
from invasion_core.tables.objects import judged, object_checks
from invasion_core.tables.results import take
from invasion_core.values.numeric import is_marked
from invasion_core.values.wording import counted, sentence


def tracked_objects(table: pa.Table, options: StudyOptions, notes: list[str]) -> pa.Table:
    """The rows that count as objects, with tracks if they are of masks and have none, as in a folder of scores."""
    if "spectral_power" not in table.column_names:
        return table
    time = None if clock_columns(table.column_names) else options.time
    if not options.id and wants_tracks(table.column_names, time):
        table, tracking = tracked_with_notes(table, time)
        notes += map(sentence, tracking)
    table = judged(table)
    counts, reasons = usable_rows(len(table), object_checks(table))
    notes += left_out_notes(reasons)
    return table if counts.all() else take(table, np.flatnonzero(counts))


def merged_rows(table: pa.Table, ids: list[str], notes: list[str]) -> NDArray[np.bool_]:
    """The readings of two organoids in one outline, which are those of neither."""
    if TRACK not in ids or MERGED not in table.column_names:
        return np.zeros(len(table), np.bool_)
    merged = is_marked(table, MERGED)
    if merged.any():
        notes.append(f"Readings of merged objects count as missing: {counted(int(merged.sum()), 'row')}.")
    return merged
