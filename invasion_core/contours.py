"""Outlines in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from invasion_core import status
from invasion_core.errors import InputError
from invasion_core.tables.frames import as_table, common_schema, conform, with_columns
from invasion_core.values.arrays import from_numpy, list_array, validity_bitmap

NO_ATTRIBUTES = pa.Table.from_arrays([], names=[])


@dataclass(frozen=True, eq=False, repr=False)
class Contours:
    """Closed outlines, stored end to end. Outline i is `x[offsets[i]:offsets[i + 1]]` and the same of `y`.

    Attributes
    ----------
    x, y : (V,) arrays of floats or integers
    offsets : (N + 1,) read-only int64 array
    attributes : pyarrow.Table
        A row per outline, or no columns at all. Scores carry these columns along.
    faults : (N,) uint8 array or None
        Codes of `invasion_core.status` for rows that were unusable before their shape was looked at.
    """

    x: NDArray[Any]
    y: NDArray[Any]
    offsets: NDArray[np.int64]
    attributes: pa.Table = field(default_factory=lambda: NO_ATTRIBUTES)
    faults: NDArray[np.uint8] | None = None

    def __post_init__(self) -> None:
        for name, values in (("x", self.x), ("y", self.y)):
            if values.ndim != 1 or values.dtype.kind not in "fiu":
                raise InputError(
                    f"{name} must be a flat array of real numbers, not {values.dtype} of shape {values.shape}"
                )
        if len(self.x) != len(self.y):
            raise InputError(f"x has {len(self.x):,} values and y has {len(self.y):,}")
        object.__setattr__(self, "offsets", _checked_offsets(self.offsets, len(self.x)))
        if self.attributes.num_columns and self.attributes.num_rows != len(self):
            raise InputError(f"{self.attributes.num_rows:,} rows of attributes for {len(self):,} outlines")
        if self.faults is not None and self.faults.shape != (len(self),):
            raise InputError(f"faults of shape {self.faults.shape} for {len(self):,} outlines")

    @classmethod
    def from_ragged(cls, x: ArrayLike, y: ArrayLike, offsets: ArrayLike, attributes: Any = None) -> Self:
        """Wrap flat coordinates without copying them. `attributes` is a table or a mapping of columns."""
        table = NO_ATTRIBUTES if attributes is None else as_table(attributes)
        return cls(_unmasked(x), _unmasked(y), np.asarray(offsets), table)

    @classmethod
    def from_arrays(cls, outlines: Iterable[ArrayLike], attributes: Any = None) -> Self:
        """Join outlines that are each a (V, 2) array of x and y, or take one (N, V, 2) array."""
        if isinstance(outlines, np.ndarray) and outlines.ndim == 3 and outlines.shape[2] == 2:
            points, lengths = _unmasked(outlines).reshape(-1, 2), [outlines.shape[1]] * len(outlines)
        else:
            arrays = [_vertices(outline, index) for index, outline in enumerate(outlines)]
            lengths = [len(array) for array in arrays]
            points = np.concatenate([array for array in arrays if len(array)] or [np.empty((0, 2))])
        return cls.from_ragged(points[:, 0], points[:, 1], offsets_of(lengths), attributes)

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        """Join sets. An attribute that a set lacks is null in its rows."""
        sets = list(parts) or [cls.from_arrays([])]
        if len(sets) == 1:
            return sets[0]
        x = np.concatenate([part.x[part.offsets[0] : part.offsets[-1]] for part in sets])
        y = np.concatenate([part.y[part.offsets[0] : part.offsets[-1]] for part in sets])
        offsets = offsets_of(np.concatenate([part.n_vertices for part in sets]))
        schema = common_schema([part.attributes.schema for part in sets])
        attributes = pa.concat_tables([conform(part.attributes, schema, len(part)) for part in sets])
        return cls(x, y, offsets, attributes, np.concatenate([part.known_faults() for part in sets]))

    @property
    def n_vertices(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def known_faults(self) -> NDArray[np.uint8]:
        """`faults`, or all OK where there are none."""
        return np.zeros(len(self), np.uint8) if self.faults is None else self.faults

    def with_attributes(self, attributes: pa.Table) -> Self:
        return replace(self, attributes=attributes)

    def take(self, rows: ArrayLike) -> Self:
        """A copy of the outlines at the given positions, or where a boolean mask is true."""
        chosen = np.arange(len(self))[np.asarray(rows) if np.size(rows) else []]
        lengths = self.n_vertices[chosen]
        vertices = span_indices(self.offsets[chosen], lengths)
        attributes = (
            as_table(self.attributes).take(from_numpy(chosen)) if self.attributes.num_columns else self.attributes
        )
        faults = self.known_faults()[chosen]
        return type(self)(self.x[vertices], self.y[vertices], offsets_of(lengths), attributes, faults)

    def to_table(self) -> pa.Table:
        """The attributes, then list columns `x` and `y`, which are null for rows with a known fault."""
        validity = validity_bitmap(self.known_faults() == status.OK)
        x, y = (list_array(self.offsets, values, validity) for values in (self.x, self.y))
        return with_columns(self.attributes, {"x": x, "y": y})

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[Any]:
        """One outline's vertices, as a (V, 2) array."""
        row = range(len(self))[index]
        span = slice(self.offsets[row], self.offsets[row + 1])
        return np.column_stack([self.x[span], self.y[span]])

    def __repr__(self) -> str:
        vertices = self.offsets[-1] - self.offsets[0]
        return f"Contours({len(self):,} outlines, {vertices:,} vertices, {self.attributes.column_names})"


def has_polygon(contours: Contours) -> NDArray[np.bool_]:
    """The rows that have three vertices or more, and no known fault."""
    return (contours.known_faults() == status.OK) & (contours.n_vertices >= 3)


def offsets_of(lengths: ArrayLike) -> NDArray[np.int64]:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def span_indices(starts: NDArray[np.integer], lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """Every index in each of the spans, one span after another."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def _unmasked(values: Any) -> NDArray[Any]:
    return values.astype(float).filled(np.nan) if hasattr(values, "filled") else np.asarray(values)


def _vertices(outline: ArrayLike, index: int) -> NDArray[Any]:
    try:
        array = _unmasked(outline)
    except ValueError as error:
        raise InputError(f"outline {index} is not a (V, 2) array: its rows differ in length") from error
    if array.shape[1:] == (1, 2):
        # As OpenCV's findContours gives them.
        array = array[:, 0]
    if array.shape != (0,) and (array.ndim != 2 or array.shape[1] != 2):
        raise InputError(f"outline {index} has shape {array.shape}; expected (V, 2)")
    return array


def _checked_offsets(offsets: NDArray[Any], n_values: int) -> NDArray[np.int64]:
    if offsets.ndim != 1 or len(offsets) == 0 or offsets.dtype.kind not in "iu":
        raise InputError("offsets must be a flat array of N + 1 integers")
    # A private copy: kernels trust these, so the caller must not be able to change them afterwards.
    checked = offsets.astype(np.int64)
    if checked[0] < 0 or checked[-1] > n_values or (checked[1:] < checked[:-1]).any():
        raise InputError(f"offsets must never decrease, and must lie between 0 and {n_values:,}")
    checked.flags.writeable = False
    return checked
