"""Knowing a moved input by its rows, where another program saved its part again without the list of inputs."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.io.failures import reading_parquet
from invasion_core.io.location import Location
from invasion_core.io.outlines.units import SOURCE
from invasion_core.io.parquet import open_parquet

_TELLING_COLUMNS = {"spectral_power": ("spectral_power", "area", "centroid_x", "centroid_y"), "x": ("x", "y")}
_SAMPLED_ROWS = 8
_SAMPLED_VERTICES = 16

Mark = tuple[Any, ...]


class Orphans(NamedTuple):
    """The inputs of an edited part that are no longer where its rows say."""

    part: Location
    columns: list[str]
    samples: dict[str, set[Mark]]
    """A few rows of each."""


def twice_error(part: Location, name: str) -> InputError:
    return InputError(
        f"{part} was saved again by another program, and holds the scores of "
        f"{name}, which would then be there twice. Move that part out of the folder"
    )


def find_orphans(parts: Iterable[Location], first_result: str, given: Collection[str]) -> list[Orphans]:
    found = []
    for part in parts:
        with reading_parquet(part), open_parquet(part) as file:
            names = file.schema_arrow.names
            if first_result not in names or SOURCE not in names:
                continue
            columns = [name for name in _TELLING_COLUMNS[first_result] if name in names]
            table = file.read([SOURCE, *columns])
        samples: dict[str, set[Mark]] = defaultdict(set)
        for source, mark in _marks(table, columns):
            if len(samples[source]) < _SAMPLED_ROWS:
                samples[source].add(mark)
        gone = {source: marks for source, marks in samples.items() if source not in given and _is_gone(source)}
        if gone:
            found.append(Orphans(part, columns, gone))
    return found


def refusing_repeats(tables: Iterable[pa.Table], orphans: Sequence[Orphans]) -> Iterator[pa.Table]:
    """Pass the tables on, and then stop if one input has given all the sampled rows of an orphan."""
    wanted = [set().union(*each.samples.values()) for each in orphans]
    seen: list[dict[str, set[Mark]]] = [defaultdict(set) for _ in orphans]
    for table in tables:
        for each, marks, by_source in zip(orphans, wanted, seen, strict=True):
            for source, mark in _marks(table, each.columns):
                if mark in marks:
                    by_source[source].add(mark)
        yield table
    for each, by_source in zip(orphans, seen, strict=True):
        for source, marks in by_source.items():
            if earlier := next((name for name, sample in each.samples.items() if sample <= marks), None):
                raise twice_error(each.part, f"{source} (under its earlier name, {earlier})")


def _is_gone(source: str) -> bool:
    return "://" not in source and not os.path.exists(source)


def _marks(table: pa.Table, columns: Sequence[str]) -> Iterator[tuple[str, Mark]]:
    """The source and the telling values of each row that has them all."""
    import pyarrow.compute as pc

    values = []
    for column in table.select(columns).columns:
        if pa.types.is_nested(column.type):
            values.append([tuple(start or ()) for start in pc.list_slice(column, 0, _SAMPLED_VERTICES).to_pylist()])
        else:
            values.append(column.to_pylist())
    for source, *mark in zip(table[SOURCE].to_pylist(), *values, strict=True):
        # NaN differs from itself.
        if all(value not in (None, ()) and value == value for value in mark):
            yield str(source), tuple(mark)
