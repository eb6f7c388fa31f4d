"""One pass over the input, which keeps a few columns of every row and the outlines of a few rows."""

from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError, blaming, whole_number
from invasion_core.fingerprints import Floats, Indices, as_spectra
from invasion_core.io.spool import SpooledTable
from invasion_core.pipeline.outlines.over_time import TimeOptions
from invasion_core.pipeline.report.aside import Aside
from invasion_core.pipeline.report.inputs import SCORE, Piece, Scored
from invasion_core.shape.spectra import spectrum_of_parts
from invasion_core.tables.columns import find_column, require_column
from invasion_core.tables.endpoints import Endpoint
from invasion_core.tables.frames import common_schema, concatenate
from invasion_core.tables.left_out import no_usable_rows
from invasion_core.tables.roles import columns_named
from invasion_core.values.arrays import from_numpy
from invasion_core.values.numeric import is_marked, numbers

SAMPLED_ROWS = 12_000
EXTREMES, MOST_FLAGGED = 6, 12
FLAGS = {"touches_border": "touches the border", "self_crossing": "crosses itself"}

_SAMPLED_VERTICES, _LEAST_SAMPLED = 8_000_000, 100


class _Kept(NamedTuple):
    rows: Indices
    values: Floats
    tickets: Floats
    """A random number for each row. The lowest make the sample."""
    flagged: NDArray[np.bool_]
    outlines: Contours | None
    spectra: pa.Table | None

    def take(self, chosen: Indices) -> "_Kept":
        outlines = None if self.outlines is None else self.outlines.take(chosen)
        spectra = None if self.spectra is None else self.spectra.take(from_numpy(chosen))
        return _Kept(
            self.rows[chosen], self.values[chosen], self.tickets[chosen], self.flagged[chosen], outlines, spectra
        )


@dataclass
class Gathered:
    source: Scored
    scores: SpooledTable
    """The wanted columns of every row that counts."""
    schema: pa.Schema
    """Of all the columns that were read."""
    rows: Indices
    """Ascending: a random sample, the extremes, and the first that are flagged or have no score."""
    random: Indices
    """The positions in `rows` of the random sample, which all have a score."""
    outlines: Contours | None
    given_spectra: pa.Table | None
    aside: Aside

    @cached_property
    def spectra(self) -> Floats:
        """For the random sample, with the published weights, on which fingerprints are defined."""
        if self.outlines is not None:
            parts, options = [self.outlines.take(self.random)], replace(self.source.request.shape, weights="published")
            return spectrum_of_parts(parts, options, self.source.request.threads)
        if self.given_spectra is None:
            raise InputError(
                "the table has no 'spectrum' column; give the outlines, or score them with `batch --spectrum`"
            )
        return as_spectra(self.given_spectra.take(from_numpy(self.random)))


def gather(
    source: Scored,
    wanted: Collection[str],
    seed: int,
    *,
    read_all: bool = False,
    keep_all: bool = False,
    endpoint: Endpoint | None = None,
) -> Gathered:
    """Which rows are sampled depends on their positions and the seed, and not on threads or on how rows are split.

    `keep_all` keeps every column of single values, since any could be part of a study's design. Rows that are yet
    to be tracked keep them too.
    """
    random = np.random.default_rng(whole_number("seed", seed, 0))
    reservoir, scores, schemas, n_rows = _Reservoir(), SpooledTable(), [], 0
    wanted, aside = [*wanted, source.request.value, *FLAGS], Aside(source.request.value, endpoint)
    with closing(source.pieces(None if read_all or keep_all else [*wanted, "spectrum"])) as pieces:
        for piece in filter(lambda piece: len(piece.scores), map(aside.counted_part, pieces)):
            schemas.append(piece.scores.schema)
            whole = keep_all or TimeOptions().tracks(piece.scores.column_names)
            flat = [field.name for field in piece.scores.schema if whole and not field.type.num_fields]
            scores.add(piece.scores.select(flat or columns_named(piece.scores.column_names, wanted)))
            with blaming(source.name):
                reservoir.add(_candidates(piece, n_rows, source.request.value, random))
            n_rows += len(piece.scores)
    if not n_rows:
        with blaming(source.name):
            raise no_usable_rows(aside.left_out)
    scores.finish()
    kept, sampled = reservoir.finish()
    # Arrow would hoard what the stream used, while NumPy asks for more.
    pa.default_memory_pool().release_unused()
    return Gathered(source, scores, common_schema(schemas), kept.rows, sampled, kept.outlines, kept.spectra, aside)


def gather_again(gathered: Gathered, endpoint: Endpoint, seed: int) -> Gathered:
    """Only the rows of one time. They are read again, since the sample and the extremes must be theirs."""
    source, notes = gathered.source, gathered.source.notes
    again = gather(source, [], seed, read_all=True, endpoint=endpoint)
    again.scores.hold(gathered.scores.read().filter(from_numpy(endpoint.rows)))
    source.notes = notes
    return again


def extremes(values: Floats) -> tuple[Indices, Indices]:
    """The positions of the lowest and of the highest values, the most extreme first."""
    scored = np.flatnonzero(np.isfinite(values))
    ascending = scored[np.argsort(values[scored], kind="stable")]
    descending = scored[np.argsort(-values[scored], kind="stable")]
    return ascending[:EXTREMES], descending[:EXTREMES]


def flag(table: pa.Table, name: str) -> NDArray[np.bool_]:
    return is_marked(table, find_column(table.column_names, name) or name)


def _candidates(piece: Piece, first_row: int, value: str, random: np.random.Generator) -> _Kept:
    scores, outlines, _ = piece
    name = find_column(scores.column_names, "spectrum") if outlines is None else None
    spectra = scores.select([name]) if name else None
    if spectra is not None and find_column(scores.column_names, value) is None and value == SCORE:
        values = as_spectra(spectra).sum(axis=1)
    else:
        values = numbers(scores, require_column(scores.column_names, value, "value"))
    flagged = np.logical_or.reduce([flag(scores, name) for name in FLAGS])
    return _Kept(first_row + np.arange(len(scores)), values, random.random(len(scores)), flagged, outlines, spectra)


class _Reservoir:
    """Rows wait here while they could still be among those that are kept."""

    def __init__(self) -> None:
        self.parts: list[_Kept] = []
        self.last_ticket, self.low, self.high = np.inf, np.inf, -np.inf
        self.room = {"flagged": MOST_FLAGGED, "unscored": MOST_FLAGGED}
        self.new_rows = self.new_vertices = 0

    def add(self, part: _Kept) -> None:
        scored = np.isfinite(part.values)
        wanted = scored & ((part.tickets < self.last_ticket) | (part.values < self.low) | (part.values > self.high))
        for kind, rows in (("flagged", part.flagged & scored), ("unscored", ~scored)):
            first = np.flatnonzero(rows)[: self.room[kind]]
            wanted[first] = True
            self.room[kind] -= len(first)
        part = part.take(np.flatnonzero(wanted))
        self.parts.append(part)
        self.new_rows += len(part.rows)
        self.new_vertices += 0 if part.outlines is None else len(part.outlines.x)
        if self.new_rows > 1.5 * SAMPLED_ROWS or self.new_vertices > _SAMPLED_VERTICES:
            self.parts, self.new_rows, self.new_vertices = [self.finish()[0]], 0, 0

    def finish(self) -> tuple[_Kept, Indices]:
        """What is kept, and the positions in it of the random sample."""
        rows, values, tickets, flagged, outlines, spectra = zip(*self.parts, strict=True)
        whole = _Kept(
            np.concatenate(rows),
            np.concatenate(values),
            np.concatenate(tickets),
            np.concatenate(flagged),
            None if outlines[0] is None else Contours.concatenate(outlines),
            None if any(each is None for each in spectra) else concatenate(spectra),
        )
        finite = np.isfinite(whole.values)
        scored = np.flatnonzero(finite)
        # An extreme that was kept past the cut-off is no part of the random sample.
        drawn = scored[whole.tickets[scored] <= self.last_ticket]
        drawn = drawn[np.argsort(whole.tickets[drawn], kind="stable")]
        count = SAMPLED_ROWS
        if whole.outlines is not None:
            fitting = int(whole.outlines.n_vertices[drawn].cumsum().searchsorted(_SAMPLED_VERTICES))
            count = min(count, max(fitting, _LEAST_SAMPLED))
        if len(drawn) > count:
            drawn, self.last_ticket = drawn[:count], whole.tickets[drawn[count - 1]]
        least, highest = extremes(whole.values)
        if len(least) == EXTREMES:
            self.low, self.high = whole.values[least[-1]], whole.values[highest[-1]]
        first = [np.flatnonzero(each)[:MOST_FLAGGED] for each in (whole.flagged & finite, ~finite)]
        chosen = np.unique(np.concatenate([drawn, least, highest, *first]))
        return whole.take(chosen), np.sort(chosen.searchsorted(drawn))
