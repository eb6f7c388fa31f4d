"""Streaming a large list of GeoJSON features, on several threads and in flat memory.

The file is read twice. Its last feature may bring a new column, so the first pass learns the columns and their types.
"""

import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.io.discovery import InputFile
from invasion_core.io.failures import reading
from invasion_core.io.location import open_input
from invasion_core.io.outlines import records
from invasion_core.io.outlines.archives import DAMAGE, damaged_archive, gunzipped, wanted_members
from invasion_core.io.outlines.coco import is_coco
from invasion_core.io.outlines.geojson import PLANE_AXES, check_none_was_named, is_geojson
from invasion_core.io.outlines.properties import check_property_count, column_type
from invasion_core.io.outlines.records import NotStreamable, read_limited
from invasion_core.io.suffixes import JSON_SUFFIXES
from invasion_core.runtime.lookahead import block_bytes, map_ahead

if TYPE_CHECKING:
    from invasion_core.io.outlines.geojson_blocks import FeatureBlock, Template

# Less is read sooner than the kernels are loaded.
LEAST_BYTES = 2**20
_HEAD_BYTES = 2**20
_SKELETONS_KEPT, _LONGEST_KEPT = 1024, 2**16
_FEATURES = re.compile(rb'"features"\s*:\s*\[')
_LIST = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*")


class _Cut(NamedTuple):
    start: int
    size: int
    n_features: int


_Block = tuple[_Cut, NDArray[np.uint8]]


def is_large_geojson(file: InputFile) -> bool:
    if file.stamp[0] >= LEAST_BYTES and file.name.lower().endswith((*JSON_SUFFIXES, ".zip")):
        with suppress(NotStreamable, InputError), _opened(file) as stream:
            return bool(_opening(stream.read(_HEAD_BYTES)))
    return False


def stream_geojson(file: InputFile, geometry_key: str | None, threads: int) -> Iterator[Contours]:
    """Raises `NotStreamable`, if at all, before it yields."""
    from invasion_core.io.outlines.geojson_blocks import FeatureBlock, read_skeleton

    read = partial(read_skeleton, geometry_key=geometry_key)
    recall = lru_cache(_SKELETONS_KEPT)(read)

    def template_of(skeleton: bytes) -> "Template":
        return recall(skeleton) if len(skeleton) <= _LONGEST_KEPT else read(skeleton)

    def parsed(block: _Block) -> FeatureBlock:
        cut, text = block
        try:
            return FeatureBlock(text, cut.n_features, cut.start, template_of)
        except NotStreamable as error:
            # The reader of whole files is more lenient, and says more exactly what is wrong.
            if file.stamp[0] <= records.MOST_FILE_BYTES:
                raise
            raise InputError(f"{error}, between bytes {cut.start:,} and {cut.start + cut.size:,}") from error

    with _opened(file) as stream:
        opening = _opening(stream.read(_HEAD_BYTES))
    with _opened(file) as stream:
        cuts, types = _survey(_cut_blocks(stream, len(opening), block_bytes(threads)), parsed, geometry_key, threads)
    with _opened(file) as stream:
        stream.read(len(opening))
        blocks = ((cut, _read_padded(stream, cut.size)[0]) for cut in cuts)
        try:
            yield from map_ahead(lambda block: parsed(block).contours(types), blocks, threads)
        except NotStreamable as error:
            raise InputError("it changed while it was read") from error


@contextmanager
def _opened(file: InputFile) -> Iterator[Any]:
    with reading(file.place), open_input(file.path) as stream:
        if file.suffix.lower() != ".zip":
            yield gunzipped(stream, file)
            return
        try:
            with zipfile.ZipFile(stream) as archive:
                members = wanted_members(archive)
                if len(members) != 1 or members[0].filename.lower().endswith(".roi"):
                    raise NotStreamable("it is an archive of several files")
                with archive.open(members[0]) as member:
                    yield member
        except DAMAGE as error:
            raise damaged_archive(error) from error


def _opening(head: bytes) -> bytes:
    """The text up to the first feature of a collection or a bare list."""
    if found := _LIST.match(head):
        with suppress(ValueError, RecursionError):
            first, _ = json.JSONDecoder().raw_decode(head[found.end() :].decode(errors="replace"))
            if is_geojson([first]) and not is_coco([first]):
                return found[0]
        # An outline of a whole section may be longer than the head.
        if re.match(rb'\{\s*"type"\s*:\s*"Feature"', head[found.end() :]):
            return found[0]
    elif found := _FEATURES.search(head):
        with suppress(ValueError, RecursionError):
            json.loads(head[: found.end()] + b"]}")
            return head[: found.end()]
    raise NotStreamable("it is not a list of features")


def _read_padded(stream: IO[bytes], size: int, before: Any = ()) -> tuple[NDArray[np.uint8], int]:
    """`before`, up to `size` more bytes, and the zeros that kernels need; and how many were read."""
    from invasion_core.io.outlines.geojson_kernels import PADDING

    text = np.empty(len(before) + size + PADDING, np.uint8)
    text[: len(before)] = before
    n_read = stream.readinto(text[len(before) : -PADDING])  # type: ignore[attr-defined]
    text = text[: len(before) + n_read + PADDING]
    text[-PADDING:] = 0
    return text, n_read


def _cut_blocks(stream: IO[bytes], start: int, size: int) -> Iterator[_Block]:
    from invasion_core.io.outlines.geojson_kernels import PADDING, whole_features

    opening, rest, goes_on = stream.read(start), np.empty(0, np.uint8), True
    while goes_on:
        if len(rest) >= records.MOST_FILE_BYTES:
            raise InputError(f"the feature at byte {start:,} is damaged, or past the limit of 1 GiB for one feature")
        text, n_read = _read_padded(stream, min(max(size, len(rest)), records.MOST_FILE_BYTES - len(rest)), rest)
        if not n_read:
            raise InputError(f"the file is truncated or damaged: its features break off after byte {start:,}")
        n_features, end, goes_on = whole_features(text, start == len(opening))
        if n_features:
            yield _Cut(start, end, n_features), text
        start, rest = start + end, text[end:-PADDING]
    closing = rest.tobytes() + read_limited(stream)
    try:
        document = json.loads(opening + closing)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is truncated, damaged or not JSON after byte {start:,}") from error
    if document["features"] if isinstance(document, dict) else document:
        raise InputError(f"it is not valid GeoJSON: what follows byte {start:,} is not a feature")


def _survey(
    blocks: Iterator[_Block], parsed: Callable[[_Block], "FeatureBlock"], geometry_key: str | None, threads: int
) -> tuple[list[_Cut], dict[str, pa.DataType]]:
    """Where the blocks lie, and the type of each column."""

    def look(block: _Block) -> tuple[_Cut, dict[str, set[str]], set[str], bool]:
        features = parsed(block)
        return block[0], features.column_kinds(), features.axes, features.has_geometry

    cuts, kinds = [], defaultdict[str, set[str]](set)
    unstated_axes, any_geometry = set(PLANE_AXES), False
    for cut, own_kinds, axes, has_geometry in map_ahead(look, blocks, threads):
        cuts.append(cut)
        for name, each in own_kinds.items():
            kinds[name] |= each
        check_property_count(len(kinds))
        unstated_axes -= axes
        any_geometry |= has_geometry
    if not cuts:
        raise NotStreamable("it has no features")
    if not any_geometry:
        check_none_was_named(geometry_key)
    return cuts, {name: column_type(each) for name, each in kinds.items() if name not in unstated_axes}
