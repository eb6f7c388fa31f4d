"""The table of image formats, and opening a file by it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, blaming, require
from invasion_core.io.images import czi, hdf5, lif, nd2, npy, ome_zarr, pictures, tiff
from invasion_core.io.images.model import Contents, Image, decoding
from invasion_core.io.images.ome_zarr import InnerImage
from invasion_core.io.suffixes import MICROSCOPE_SUFFIXES, holding_file
from invasion_core.tables.columns import list_names

Opener = Callable[[Path], AbstractContextManager[Contents]]


class ImageFormat(NamedTuple):
    name: str
    signatures: tuple[bytes, ...]
    open: Opener


def _at_once(read: Callable[[Path], Image]) -> Opener:
    return lambda path: nullcontext([("", partial(read, path))])


FORMATS = (
    ImageFormat("TIFF", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), tiff.open_tiff),
    ImageFormat("PNG", (pictures.PNG_SIGNATURE,), _at_once(pictures.read_png)),
    ImageFormat("JPEG", (b"\xff\xd8\xff",), _at_once(pictures.read_jpeg)),
    ImageFormat("BMP", (b"BM",), _at_once(pictures.read_bmp)),
    ImageFormat("NumPy", (b"\x93NUMPY",), _at_once(npy.read_npy)),
    ImageFormat("HDF5", (b"\x89HDF\r\n\x1a\n",), hdf5.open_hdf5),
    ImageFormat("CZI", (b"ZISRAWFILE",), czi.open_czi),
    ImageFormat("ND2", (b"\xda\xce\xbe\x0a",), nd2.open_nd2),
    ImageFormat("LIF", (b"\x70\0\0\0",), lif.open_lif),
)
"""Files are known by their first bytes. A folder is an OME-Zarr store."""


def read_image(path: str | PathLike[str]) -> Image[NDArray[Any]]:
    """Read an image of any format, known by its content. `data` has axes (T, Z, C, Y, X)."""
    with open_image(path) as image, decoding():
        return replace(image, data=np.asarray(image.data))


@contextmanager
def open_image(path: str | PathLike[str]) -> Iterator[Image]:
    """An image whose `data[t, z]` may be read only when asked for. Errors inside the block name the file.

    One image of a file that holds several is named as if the file were a folder: `experiment.lif/Series002`.
    """
    require("imagecodecs", "formats")
    file = holding_file(Path(path))
    with blaming(path), ExitStack() as opened:
        with decoding():
            readers = _by_name(opened.enter_context(_opener(file)(file)))
            is_whole = file == Path(path)
            wanted = next(iter(readers)) if is_whole else Path(path).name
            if wanted not in readers or (is_whole and len(readers) > 1):
                raise InputError(f"the file holds the images {list_names(readers)}. Name one, as {file.name}/NAME")
            image = readers[wanted]()
        yield image


def images_in(path: Path) -> list[InnerImage]:
    """A path for each image that a file or store holds. A file that cannot be opened is left for its reader to name."""
    if not path.name.lower().endswith(MICROSCOPE_SUFFIXES):
        return ome_zarr.fields(path)
    try:
        with decoding(), _opener(path)(path) as contents:
            names = list(_by_name(contents))
    except InputError:
        names = []
    return [InnerImage(path / name, {}) for name in names] if len(names) > 1 else [InnerImage(path, {})]


def _by_name(contents: Contents) -> dict[str, Callable[[], Image]]:
    """Names that can end a path. Those that are missing or repeat, as a well's does, are numbered as fields."""
    if not 0 < len(contents) <= ome_zarr.MAX_FIELDS:
        raise InputError(f"the file holds {len(contents):,} images; it must hold 1 to {ome_zarr.MAX_FIELDS:,}")
    names = [re.sub(r"[/\\:]", "_", name).strip(" .") for name, _ in contents]
    totals, readers = Counter(names), {}
    seen: Counter[str] = Counter()
    for name, (_, read) in zip(names, contents, strict=True):
        seen[name] += 1
        readers[name if name and totals[name] == 1 else f"{name}_field{seen[name]}".lstrip("_")] = read
    return readers


def _opener(path: Path) -> Opener:
    if path.is_dir():
        return _at_once(ome_zarr.read_zarr)
    with path.open("rb") as file:
        start = file.read(16)
    for known in FORMATS:
        if start.startswith(known.signatures):
            return known.open
    names = ", ".join(known.name for known in FORMATS)
    raise InputError(f"not a {names} or OME-Zarr image" if start else "the file is empty")
