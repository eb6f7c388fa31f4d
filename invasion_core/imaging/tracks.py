"""A number for each object that lasts from frame to frame."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.imaging.series import Series, clock_columns, find_series
from invasion_core.tables.columns import find_column, require_column
from invasion_core.tables.frames import as_table, with_columns
from invasion_core.tables.groups import Rows, members, sorted_groups
from invasion_core.tables.object_rules import SERIES, TRACK
from invasion_core.tables.objects import reason_codes
from invasion_core.tables.results import take
from invasion_core.tables.roles import Names
from invasion_core.values.arrays import from_numpy, validity_bitmap
from invasion_core.values.labels import NearTwinsError
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

MERGED, MERGED_INTO = "merged", "merged_into"
TRACK_NAMES = (TRACK, "track_id")

_MOST_DISAGREEMENT = 0.02


def track(scores: Any, *, time: Names = None, series: Names = None) -> pa.Table:
    """Link objects over frames or files, allowing for drift of the stage and for missed frames.

    Parameters
    ----------
    scores : a table with a row per object and time, and with `centroid_x`, `centroid_y` and `area`
    time : the column of times, if its heading is not a usual one such as `t`, `frame` or `day`
    series : the columns that tell fields of view apart. By default, the labels that the images have

    Returns
    -------
    pyarrow.Table
        `scores`, then `image_series` (a number for the field), `track` (never shared between fields), `merged` (the
        outline holds another track's object too) and `merged_into` (in a track's last row before a merge).
        Rows without a score or a time have nulls.
    """
    return tracked_with_notes(as_table(scores), time, series, asked=True)[0]


def wants_tracks(names: Sequence[str], time: Names = None) -> bool:
    """Whether these are the columns of masks' scores with times, and without tracks."""
    # A mask's outlines keep their label and `touches_border` on their way through a viewer.
    of_masks = {"label", "centroid_x"}.issubset(names) and bool({"n_pixels", "touches_border"} & set(names))
    return of_masks and not find_column(names, *TRACK_NAMES) and bool(clock_columns(names, time))


def tracked_with_notes(
    table: pa.Table, time: Names = None, series: Names = None, *, asked: bool = False
) -> tuple[pa.Table, list[str]]:
    """`track`, with a note on what was done. Unless it was `asked` for, what stands in its way is a note too."""
    try:
        found = find_series(table, time, series)
    except InputError as error:
        if asked or time or series or isinstance(error, NearTwinsError):
            raise
        return table, [f"objects were not tracked: {error}"]
    if found is None:
        if asked:
            raise InputError(
                "tracking needs a column with two or more times. Name it with `time`, which is 'z' for a stack "
                "that does not name its axis"
            )
        return table, []
    if "z" in found.columns and not asked:
        return table, ["objects were not tracked, since each lies in several planes; `volumes=True` tracks them in 3D"]
    tracked = _with_tracks(table, found)
    counting = take(tracked.select([TRACK, MERGED_INTO]), np.flatnonzero(reason_codes(tracked) < 0))
    tracks = counted(len(counting[TRACK].drop_null().unique()), "track")
    n_merges = len(counting) - counting[MERGED_INTO].null_count
    merges = f", with {counted(n_merges, 'merge')}" if n_merges else ""
    return tracked, [f"objects were linked into {tracks} {found.description}{merges}"]


def _with_tracks(table: pa.Table, found: Series) -> pa.Table:
    from invasion_core.imaging.linking import Frame, link_frames

    names = table.column_names
    axes = ["centroid_x", "centroid_y", *(["centroid_z"] if find_column(names, "centroid_z") else [])]
    points = np.column_stack([numbers(table, require_column(names, axis)) for axis in axes])
    areas = numbers(table, require_column(names, "area"))
    labels = numbers(table, "label") if {"label", "n_pixels"}.issubset(names) else None
    usable = np.isfinite(points).all(axis=1) & np.isfinite(areas) & (areas > 0) & (found.steps >= 0)
    rows = np.flatnonzero(usable)

    tracks, hosts, merged = np.zeros(len(table), np.int64), np.zeros(len(table), np.int64), np.zeros(len(table), bool)
    n_tracks = 0
    for own in _split(rows, found.codes):
        frames = _split(own, found.steps)
        last_row = np.zeros(len(own), np.intp)
        for frame, links in zip(frames, link_frames(Frame(points[each], areas[each]) for each in frames), strict=True):
            tracks[frame], merged[frame] = n_tracks + 1 + links.tracks, links.merged
            hosts[last_row[links.absorbed]] = n_tracks + 1 + links.hosts
            last_row[links.tracks] = frame
        if labels is not None and _labels_last(labels, tracks, frames):
            host_rows = last_row[np.maximum(hosts[own] - n_tracks - 1, 0)]
            tracks[own] = n_tracks + 1 + sorted_groups(labels[own])[0]
            hosts[own] = np.where(hosts[own] > 0, tracks[host_rows], 0)
        n_tracks = tracks[own].max()
    added = {
        SERIES: found.numbers,
        TRACK: from_numpy(tracks, validity_bitmap(usable)),
        MERGED: from_numpy(merged, validity_bitmap(usable)),
        MERGED_INTO: from_numpy(hosts, validity_bitmap(hosts > 0)),
    }
    return with_columns(table, added)


def _split(rows: Rows, codes: Rows) -> list[Rows]:
    """The rows that have each code, in the codes' order."""
    if not len(rows):
        return []
    own, firsts = sorted_groups(codes[rows])
    return [rows[each] for each in members(own, len(firsts))]


def _labels_last(labels: NDArray[np.float64], tracks: NDArray[np.int64], frames: Sequence[Rows]) -> bool:
    """Whether a mask was tracked already: its frames are not each numbered from 1, and the links keep its labels."""
    if any(len(np.unique(labels[frame])) < len(frame) for frame in frames):
        return False
    if all(labels[frame].max() == len(frame) for frame in frames):
        return False
    for before, after in pairwise(frames):
        _, first, second = np.intersect1d(tracks[before], tracks[after], return_indices=True)
        if np.sum(labels[before[first]] != labels[after[second]]) > _MOST_DISAGREEMENT * len(first):
            return False
    return True
