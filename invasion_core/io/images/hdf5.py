"""HDF5, as ilastik exports it."""

import json
import re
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
_MASK_NAME = re.compile(r"exported_data|mask|label|seg", re.IGNORECASE)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Contents]:
    with require("h5py", "formats").File(path, "r", locking=False) as file:
        yield [("", partial(_image, _only_image(file)))]


def _image(array: Any) -> Image:
    if array.external or array.is_virtual:
        raise InputError("its pixels are stored in other files. Export it as one file")
    if "axistags" in array.attrs:
        axes = "".join(axis["key"] for axis in json.loads(array.attrs["axistags"])["axes"]).upper()
    else:
        axes = bare_axes(array.shape, array.dtype)
    data = planes_of(array, axes)
    # Fiji's HDF5 plugin states z, y and x.
    z, y, x = (stated_size(size, "um") for size in [None, None, None, *array.attrs.get("element_size_um", ())][-3:])
    names = name_channels(data.shape[2], False)
    return Image(data, names, (x, y, z), "hdf5", plain_stack=is_plain_stack(array.shape, axes))


def _only_image(file: Any) -> Any:
    """The one array of two axes or more or, among several, the one that is named as a mask."""
    entries: list[str] = []
    # The visit follows no link to another file, and ends at the first answer that is not None.
    if file.visit(lambda name: entries.append(name) or len(entries) > MAX_ENTRIES or None):  # type: ignore[func-returns-value]
        raise InputError(f"it has more groups and arrays than the limit of {MAX_ENTRIES:,}")
    names = [name for name in entries if getattr(file[name], "ndim", 0) >= 2]
    if not names:
        raise NoOutlinesError("it holds no array that could be an image")
    chosen = names if len(names) == 1 else [name for name in names if _MASK_NAME.search(name)]
    if len(chosen) != 1:
        raise InputError(f"it holds several arrays, {list_names(chosen or names)}. Save the mask in a file of its own")
    return file[chosen[0]]
