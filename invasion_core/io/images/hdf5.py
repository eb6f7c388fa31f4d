"""HDF5, as ilastik exports it."""

import io
import json
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from invasion_core.errors import InputError, NoOutlinesError, require
from invasion_core.io.images.model import Contents, Image, name_channels, stated_size
from invasion_core.io.images.planes import bare_axes, is_plain_stack, planes_of
from invasion_core.tables.columns import list_names

MAX_ENTRIES = 10_000
_HEAP_HEADER = struct.Struct("<H6xQ")
_MASK_NAME = re.compile(r"exported_data|mask|label|seg", re.IGNORECASE)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Contents]:
    with require("h5py", "formats").File(path, "r", locking=False) as file:
        yield [("", partial(_image, _only_image(file)))]


def _image(array: Any) -> Image:
    if array.external or array.is_virtual:
        raise InputError("its pixels are stored in other files. Export it as one file")
    # A chunk whose entry in the index turned to zeros would read as background.
    if array.chunks and array.id.chunk_iter(lambda chunk: not (chunk.size and chunk.byte_offset) or None):
        raise InputError("the HDF5 file is cut short or damaged")
    if "axistags" in array.attrs:
        axes = "".join(axis["key"] for axis in json.loads(_axis_tags(array))["axes"]).upper()
    else:
        axes = bare_axes(array.shape, array.dtype)
    data = planes_of(array, axes)
    # Fiji's HDF5 plugin states z, y and x.
    stated = [stated_size(size, "um") for size in array.attrs.get("element_size_um", ())]
    z, y, x = [None, None, None, *stated][-3:]
    names = name_channels(data.shape[2], False)
    return Image(data, names, (x, y, z), "hdf5", plain_stack=is_plain_stack(array.shape, axes))


def _axis_tags(array: Any) -> Any:
    with _HeapChecked(array.file.filename) as stream, require("h5py", "formats").File(stream, "r") as file:
        return file[array.name].attrs["axistags"]


class _HeapChecked(io.FileIO):
    """Text lies in a heap of sized entries, and the HDF5 library never returns from one that claims no room."""

    def readinto(self, buffer: Any) -> int | None:
        count = super().readinto(buffer)
        block = bytes(memoryview(buffer)[:count])
        if block.startswith(b"GCOL") and len(block) >= _HEAP_HEADER.size:
            _, end = _HEAP_HEADER.unpack_from(block)
            place = _HEAP_HEADER.size
            while place + _HEAP_HEADER.size <= min(end, len(block)):
                index, size = _HEAP_HEADER.unpack_from(block, place)
                if not (index or size):
                    raise InputError("the HDF5 file is cut short or damaged")
                # Entry 0 is the free room, and its size includes its header.
                place += _HEAP_HEADER.size + (size + 7) // 8 * 8 if index else size
        return count


def _only_image(file: Any) -> Any:
    """The one array of two axes or more or, among several, the one that is named as a mask."""
    entries: list[str] = []

    def enter(name: str) -> bool | None:
        entries.append(name)
        return True if len(entries) > MAX_ENTRIES else None

    # The visit follows no link to another file, and ends at the first answer that is not None.
    if file.visit(enter):
        raise InputError(f"it has more groups and arrays than the limit of {MAX_ENTRIES:,}")
    names = [name for name in entries if getattr(file[name], "ndim", 0) >= 2]
    if not names:
        raise NoOutlinesError("it holds no array that could be an image")
    chosen = names if len(names) == 1 else [name for name in names if _MASK_NAME.search(name)]
    if len(chosen) != 1:
        raise InputError(f"it holds several arrays, {list_names(chosen or names)}. Save the mask in a file of its own")
    return file[chosen[0]]
