"""When two labels are the same: the one rule, for every command and library function.

Outer spaces and the way that an accent is stored cannot be seen, so they make no difference. Any other spelling is
another label: `1.1` is not `1.10`, nor `7` `007`. One column may not hold labels as close as `T1` and `t1`, which
could be one group or two. A name from elsewhere, such as an option or another table, finds its label even so.

`pyarrow.compute` is imported where it is used, since `batch` needs only the rules for file names.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.values.arrays import from_numpy, from_strings, is_text, single_chunk, to_numpy, without_view
from invasion_core.values.wells import canonical_well
from invasion_core.values.wording import natural_key


class NearTwinsError(InputError):
    """Only the user can settle such labels, so a step that is otherwise optional does not pass over them."""


class Labels(NamedTuple):
    """A code per row, -1 where the label is missing, and the distinct labels in their own type."""

    codes: NDArray[np.int32]
    values: pa.Array

    @property
    def names(self) -> list[str]:
        return label_texts(self.values)

    def find(self, name: object) -> int | None:
        """The code of the label that a user means by `name`."""
        code = int(match_labels([label_text(name)], self.names)[0])
        return None if code < 0 else code


def label_text(value: object) -> str:
    """A label as text, which is empty for a missing one. The number 7.0 is `7`."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text).strip()


def label_texts(column: pa.Array | pa.ChunkedArray) -> list[str]:
    return [label_text(value) for value in column.to_pylist()]


def read_labels(column: pa.Array | pa.ChunkedArray, name: str, *, wells: bool = False, ids: bool = False) -> Labels:
    """The labels of the column `name`, in order of appearance. With `wells`, `a1` and `A01` are both `A01`.

    `ids` come from a catalogue and not from a hand, so they may differ in case alone: `ACTB` is human, `Actb` mouse.
    """
    codes, values = label_codes(column)
    if not is_text(values.type):
        return Labels(codes, values)
    if wells or not _is_tidy(values):
        texts = label_texts(values)
        if wells:
            texts = [canonical_well(text) or text for text in texts]
        merged, values = label_codes(from_strings([text or None for text in texts]).cast(values.type))
        codes = np.append(merged, np.int32(-1))[codes]
    if not ids:
        refuse_near_twins(values, name)
    return Labels(codes, values)


def _is_tidy(texts: pa.Array) -> bool:
    """Whether `label_text` would change nothing, which spares a million ids a loop in Python."""
    import pyarrow.compute as pc

    return bool(pc.all(pc.match_substring_regex(texts, "^[!-~]([ -~]*[!-~])?$")).as_py())


def match_labels(wanted: Sequence[str], known: Sequence[str], *, shared: bool = False) -> NDArray[np.intp]:
    """For each of the distinct labels `wanted`, its position in `known`, or -1.

    The same spelling wins. Failing that, letter case and the zeros round a whole number (`007`, `7.0`) may differ,
    if that leaves no doubt.
    With `shared`, each label is looked up by itself, so several may find the same one.
    """
    position = {text: index for index, text in enumerate(known)}
    matches = np.array([position.get(text, -1) for text in wanted], np.intp)
    if (matches >= 0).all():
        return matches
    wanted_keys, known_keys = _loose_keys(wanted), _loose_keys(known)
    wanted_counts, known_counts = Counter(wanted_keys), Counter(known_keys)
    position = {key: index for index, key in enumerate(known_keys)}
    for index in np.flatnonzero(matches < 0):
        key = wanted_keys[index]
        if (shared or wanted_counts[key] == 1) and known_counts[key] == 1:
            matches[index] = position[key]
    return matches


def _loose_keys(texts: Sequence[str]) -> list[str]:
    import pyarrow.compute as pc

    folded = _folded(from_strings(texts))
    return list(pc.replace_substring_regex(folded, r"^(-?)0*(\d+)(\.0+|,00?)?$", r"\1\2").to_pylist())


def natural_order(values: pa.Array) -> NDArray[np.intp]:
    """The order in which people list these labels. Numbers and dates go by their value."""
    import pyarrow.compute as pc

    if not is_text(values.type):
        return to_numpy(pc.sort_indices(values)).astype(np.intp)
    keys = [natural_key(text) for text in values.to_pylist()]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)


def label_codes(column: pa.Array | pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array]:
    """A code per row, -1 for a null, and the distinct values exactly as stored, in order of appearance."""
    import pyarrow.compute as pc

    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_null(column.type):
        return np.full(len(column), -1, np.int32), pa.nulls(0)
    if pa.types.is_dictionary(column.type) and column.num_chunks == 1 and not column.null_count:
        # Hashing the indices spares hashing the text of every row.
        codes, used = label_codes(column.chunk(0).indices)
        merged, labels = label_codes(plain_column(column.chunk(0).dictionary).take(used))
        return codes if len(labels) == len(used) else merged[codes], labels
    column = plain_column(column)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), pa.nulls(1, column.type)[0], column)
    try:
        encoded = pc.dictionary_encode(column)
    except pa.ArrowException as error:
        raise InputError(f"values of type {column.type} cannot serve as labels") from error
    if not encoded.num_chunks:
        return np.empty(0, np.int32), pa.nulls(0, column.type)
    # The chunks share one dictionary.
    indices = single_chunk(pa.chunked_array([chunk.indices for chunk in encoded.chunks]))
    # `fill_null(-1)` would import pandas.
    absent = from_numpy(np.array([-1], np.int32))[0]
    return to_numpy(indices.fill_null(absent) if indices.null_count else indices), encoded.chunks[-1].dictionary


def plain_column(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """In a type that Arrow can take from and compare."""
    if pa.types.is_dictionary(column.type):
        kind = without_view(column.type.value_type)
        return column.cast(pa.dictionary(column.type.index_type, kind)).cast(kind)
    return column.cast(without_view(column.type))


def _folded(texts: pa.Array) -> pa.Array:
    """Without what a slip of the hand changes: letter case, repeated spaces and a final full stop."""
    import pyarrow.compute as pc

    upper = pc.utf8_upper(pc.utf8_normalize(texts.cast(pa.string()), "NFKD"))
    # Arrow's capital of a sharp s is one letter, where people type two.
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pc.replace_substring(upper, "\u1e9e", "SS")))
    return pc.utf8_rtrim(pc.binary_join(words, from_strings([" "])[0]), ".")


def refuse_near_twins(labels: pa.Array, name: str, kind: str = "column") -> None:
    """Distinct labels such as `T1` and `t1` are more likely a slip of the hand than two groups, but could be either."""
    if not is_text(labels.type):
        return
    codes, folded = label_codes(_folded(labels))
    if len(folded) < len(labels):
        second = (codes != np.arange(len(codes))).argmax()
        raise NearTwinsError(
            f"{kind} {name!r} has both {labels[codes[second]].as_py()!r} and {labels[second].as_py()!r}. "
            "Spell them alike if they are one group, or rename one if they are two"
        )
