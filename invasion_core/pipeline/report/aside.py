"""Setting aside the rows that do not count, as they stream past."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.pipeline.report.inputs import Piece
from invasion_core.tables.endpoints import Endpoint
from invasion_core.tables.object_rules import OTHER_PLANE, REASONS
from invasion_core.tables.objects import AT_START, areas, has_reason, reason_codes, start_rows
from invasion_core.values.arrays import from_numpy

_MOST_SHOWN = 12


class Example(NamedTuple):
    area: float
    row: int
    cells: dict[str, Any]
    outline: Contours | None


@dataclass
class Aside:
    value: str | None = None
    endpoint: Endpoint | None = None
    """With an entry for each row that would otherwise count."""
    n_starts: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    closest: list[Example] = field(default_factory=list)
    """The largest, which are the likeliest to be organoids after all."""
    _rows: list[NDArray[np.intp]] = field(default_factory=list)
    _n_seen: int = 0
    _n_counting: int = 0

    @property
    def left_out(self) -> dict[str, int]:
        """The rows for each reason, in words."""
        counts = {wording: self.counts[reason] for reason, wording in REASONS.items()} | {AT_START: self.n_starts}
        if self.endpoint:
            counts[self.endpoint.reason] = int(np.count_nonzero(~self.endpoint.rows))
        return {wording: count for wording, count in counts.items() if count}

    def counted_part(self, piece: Piece) -> Piece:
        codes, first = reason_codes(piece.scores), self._n_seen
        self._n_seen += len(codes)
        rows, gone = np.flatnonzero(codes >= 0), (codes >= 0) | start_rows(piece.scores, self.value)
        self.n_starts += int(gone.sum()) - len(rows)
        if self.endpoint:
            counting = np.flatnonzero(~gone)
            gone[counting] = ~self.endpoint.rows[self._n_counting :][: len(counting)]
            self._n_counting += len(counting)
        if not gone.any():
            return piece
        self._rows.append(first + np.flatnonzero(gone))
        self.counts += Counter(dict(zip(REASONS, np.bincount(codes[rows]).tolist(), strict=False)))
        area = np.nan_to_num(areas(piece.scores))
        rows = rows[~has_reason(piece.scores, OTHER_PLANE)[rows]]
        for row in rows[np.argsort(-area[rows], kind="stable")[:_MOST_SHOWN]].tolist():
            outline = None if piece.outlines is None else piece.outlines.take([row])
            self.closest.append(Example(area[row], first + row, piece.scores.slice(row, 1).to_pylist()[0], outline))
        self.closest = sorted(self.closest, key=lambda each: (-each.area, each.row))[:_MOST_SHOWN]
        kept = np.flatnonzero(~gone)
        return Piece(piece.scores.take(from_numpy(kept)), None if piece.outlines is None else piece.outlines.take(kept))

    def input_rows(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """Where rows that count stood in the input."""
        gone = np.concatenate([np.empty(0, np.intp), *self._rows])
        return rows + (gone - np.arange(len(gone))).searchsorted(rows, side="right")
