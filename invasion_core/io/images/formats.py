"""The table of image formats, and opening a file by it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, blaming, require
from invasion_core.io.images import czi, hdf5, lif, nd2, npy, ome_zarr, pictures, tiff
from invasion_core.io.images.model import Image, decoding

Opener = Callable[[Path], AbstractContextManager[Image]]


class ImageFormat(NamedTuple):
    name: str
    signatures: tuple[bytes, ...]
    open: Opener


def _at_once(read: Callable[[Path], Image]) -> Opener:
    return lambda path: nullcontext(read(path))


FORMATS = (
    ImageFormat("TIFF", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), _at_once(tiff.read_tiff)),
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
    """An image whose `data[t, z]` may be read only when asked for. Errors inside the block name the file."""
    require("imagecodecs", "formats")
    with blaming(path), ExitStack() as opened:
        with decoding():
            image = opened.enter_context(_opener(Path(path))(Path(path)))
        yield image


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
