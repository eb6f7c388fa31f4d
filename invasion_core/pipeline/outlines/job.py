"""What is done to each unit of a run. The same job runs on threads, on processes and on Dask."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa

from invasion_core.errors import InputError, blaming
from invasion_core.io.location import Location, RemotePath
from invasion_core.io.outlines.plan import Reading, Unit
from invasion_core.io.outlines.units import SOURCE, ReadLog, read_unit
from invasion_core.io.outlines.workers import n_bytes, repays_processes
from invasion_core.pipeline.outlines.judging import judge_stream
from invasion_core.pipeline.outlines.over_time import TimeOptions
from invasion_core.runtime.threads import ordered_chain
from invasion_core.shape.options import ShapeOptions
from invasion_core.tables.columns import list_names
from invasion_core.tables.object_rules import EMPTY_IMAGE, LEFT_OUT, ObjectRules

# How far a lone decoder may work ahead of the kernel.
_BYTES_AHEAD = 48 * 2**20


@dataclass(frozen=True)
class Job:
    """Read outlines, and score them or, without `shape`, just turn them into rows of contour Parquet."""

    reading: Reading
    shape: ShapeOptions | None
    spectrum: bool = False
    strict: bool = False
    rules: ObjectRules = field(default_factory=ObjectRules)
    timing: TimeOptions = field(default_factory=TimeOptions)

    @property
    def scoring(self) -> ShapeOptions:
        return self.shape or ShapeOptions()

    @property
    def parameters(self) -> dict[str, Any]:
        if self.shape is None:
            return {"command": "convert", **self.reading.options.recorded}
        given = self.reading.options.recorded | self.rules.recorded
        return {"command": "batch", **self.shape.recorded, "spectrum": self.spectrum, **given}

    @property
    def first_result(self) -> str:
        """The column with which an input's own columns end."""
        return "spectral_power" if self.shape else "x"

    @property
    def trial(self) -> "Job":
        """A job that only finds out whether the inputs can be read."""
        return replace(self, shape=None, strict=False)

    def tables(self, unit: Unit, log: ReadLog, threads: int = 1) -> Iterator[pa.Table]:
        decode = partial(read_unit, unit, self.reading, log, threads)
        # With cores to spare, as for one huge row group, decoding gets a thread of its own.
        ahead = threads > 1 and not unit.is_small
        pieces = ordered_chain([decode], 1, n_bytes, _BYTES_AHEAD) if ahead else decode()
        scorers = max(threads // 4, 1) if ahead else threads
        with closing(pieces):
            for contours in pieces:
                if self.shape is None:
                    yield contours.to_table()
                    continue
                # Here, so that `convert` does not load Numba.
                from invasion_core.shape.scoring import score_parts

                with blaming(unit.sources[0].name):
                    scores = score_parts([contours], self.shape, self.spectrum, scorers)
                _note_renamed(contours.attributes.column_names, scores.column_names, log)
                yield scores
        if self.strict and log.skipped:
            raise log.first_error()

    def judged(self, results: Iterable[tuple[Unit, pa.Table]], used: set[int]) -> Iterator[tuple[Unit, pa.Table]]:
        """The results of `tables`, in order, with the reasons for leaving rows out."""
        if self.shape is None:
            return iter(results)
        pieces = ((unit, table, unit.sources[0].name if unit.streamed else None) for unit, table in results)
        return judge_stream(pieces, self.rules, used)

    def wants_processes(self, units: Sequence[Unit], target: Location, threads: int) -> bool:
        # Each process would open its own context on a GPU.
        on_cpu = self.shape is None or self.shape.device == "cpu"
        return on_cpu and not isinstance(target, RemotePath) and repays_processes(units, threads)


def _note_renamed(given: list[str], written: list[str], log: ReadLog) -> None:
    renamed = [name for name in written if name.startswith("input_") and name not in given]
    if len(renamed) == 1:
        log.notes[f"an input column is kept as {renamed[0]!r}, since the scores have one of its name"] = None
    elif renamed:
        log.notes[f"input columns are kept as {list_names(renamed)}, since the scores have their names"] = None


def refuse_unscored(scores: pa.Table, unit: Unit, earlier_rows: int) -> None:
    """For a strict run. `earlier_rows` of a streamed file came before these."""
    if not scores["spectral_power"].null_count:
        return
    causes = scores["status"].to_pylist()
    reasons = scores[LEFT_OUT].to_pylist() if LEFT_OUT in scores.column_names else [None] * len(scores)
    unscored = [row for row, cause in enumerate(causes) if cause != "ok" and reasons[row] != EMPTY_IMAGE]
    if not unscored:
        return
    row, cause = unscored[0], causes[unscored[0]]
    name, number = unit.sources[0].name, earlier_rows + row + 1
    if not unit.streamed:
        names = scores[SOURCE].to_pylist()
        name, number = names[row], row - names.index(names[row]) + 1
    raise InputError(f"{name}: outline {number:,} has no score ({cause}), and the run is strict")
