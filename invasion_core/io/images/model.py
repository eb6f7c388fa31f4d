"""An image in memory, and the rules that every image format shares."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, InvasionError

MAX_PIXELS = 2**31
MAX_STORED_PIXELS = 2**36
"""For a mask that is traced a band of rows at a time, and never held whole."""
MAX_PLANES = 100_000
RGB_NAMES = ("red", "green", "blue")

VoxelSize = tuple[float | None, float | None, float | None]

_MICROMETRES_PER_INCH = 25_400
_DEVICE_DPI = (1, 72, 96, 120, 144, 150, 180, 192, 240, 300, 600, 1200, 1440, 2400, 2880, 4800, 5760, 9600)
_MOST_DPI_OF_DOCUMENTS = 1250
_MICROMETRES = {
    **dict.fromkeys(["um", "\u03bcm", "micron", "micrometer", "micrometre"], 1.0),
    **dict.fromkeys(["nm", "nanometer", "nanometre"], 1e-3),
    **dict.fromkeys(["mm", "millimeter", "millimetre"], 1e3),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 1e4),
    **dict.fromkeys(["m", "meter", "metre"], 1e6),
    **dict.fromkeys(["\u00e5", "angstrom"], 1e-4),
}

Pixels = TypeVar("Pixels")
"""An array or, while the file is open, `Planes`."""


@dataclass(frozen=True, eq=False)
class Image(Generic[Pixels]):
    """Pixels as stored, and what the file says about them.

    Attributes
    ----------
    data : (T, Z, C, Y, X) array
        A palette image holds its indices. A 1-bit image holds 0 for black and 255 for white.
    channel_names
        One distinct name per channel: the file's, or `red`, `green`, `blue`, or `c1`, `c2`, ...
    voxel_size
        x, y and z in micrometres, each None without a real calibration.
    format
        Such as `tiff`, `png` or `jpeg`.
    is_rgb
        The channels are the three colours of one picture.
    alpha : (T, Z, 1, Y, X) array or None
        Opacity, which is not among the channels.
    significant_bits
        The detector's bit depth, where the file states one below the type's.
    palette : (256, 3) array or None
        A PNG's or BMP's colours. Optimisers reorder them, so its indices are not intensities.
    plain_stack
        The file has several planes of one channel, and does not say whether they are slices, times or channels.
    rois
        The ROIs of ImageJ's overlay in a TIFF, each as the bytes of a `.roi` file.
    """

    data: Pixels
    channel_names: tuple[str, ...]
    voxel_size: VoxelSize = (None, None, None)
    format: str = "tiff"
    is_rgb: bool = False
    alpha: NDArray[Any] | None = None
    significant_bits: int | None = None
    palette: NDArray[Any] | None = None
    plain_stack: bool = False
    rois: Sequence[bytes] = ()


Contents = Sequence[tuple[str, Callable[[], Image]]]
"""The images of an open file: for each, its name if it has one, and how to read it."""


def as_shown(image: Image) -> Image:
    """Replace palette indices with their greys or colours."""
    if image.palette is None:
        return image
    is_rgb = bool((image.palette != image.palette[:, :1]).any())
    colours = image.palette.T if is_rgb else image.palette.T[:1]
    data = colours[:, image.data[0, 0, 0]][np.newaxis, np.newaxis]
    return replace(image, data=data, channel_names=name_channels(data.shape[2], is_rgb), is_rgb=is_rgb, palette=None)


def pages_as_channels(image: Image) -> Image:
    """A plain stack, with its planes taken for channels."""
    data = np.asarray(image.data).swapaxes(1, 2)
    return replace(image, data=data, channel_names=name_channels(data.shape[2], False), plain_stack=False)


@contextmanager
def decoding() -> Iterator[None]:
    """Decoders raise errors of every type on damaged files."""
    try:
        yield
    except InvasionError:
        raise
    except MemoryError as error:
        raise InputError("the image does not fit in memory") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"the image is damaged or of an unsupported kind ({error})"
        raise InputError(cause) from error


def check_one_image(count: int) -> None:
    if count != 1:
        raise InputError(f"the file holds {count:,} separate images. Save each in a file of its own")


def check_size(shape: Sequence[int], n_planes: int = 1, most: int | None = None) -> None:
    """Refuse an image by the shape in its header."""
    size = " x ".join(f"{length:,}" for length in shape)
    if not math.prod(shape):
        raise InputError(f"the image has no pixels: its size is {size}")
    most = most or MAX_PIXELS
    if math.prod(shape) > most:
        raise InputError(f"the image has {size} pixels; the limit is {most:,} in one file. Crop or split it")
    if n_planes > MAX_PLANES:
        raise InputError(f"the image has {n_planes:,} planes; the limit is {MAX_PLANES:,} in one file. Split it")


def name_channels(count: int, is_rgb: bool, given: Sequence[object] = ()) -> tuple[str, ...]:
    """The given names, if they tell the channels apart."""
    names = [str(name).strip() for name in given if name is not None]
    if len(names) == count == len({name.casefold() for name in names if name}):
        return tuple(names)
    return RGB_NAMES if is_rgb else tuple(f"c{channel + 1}" for channel in range(count))


def real_size(micrometres: float, *, stated: bool) -> float | None:
    """A pixel's size, unless it is a screen's or a printer's.

    `stated` says that microscopy software wrote it. Converters copy a dpi tag into such fields too.
    """
    if not (math.isfinite(micrometres) and micrometres > 0):
        return None
    dpi = _MICROMETRES_PER_INCH / micrometres
    usual = any(math.isclose(dpi, device, rel_tol=2e-4) for device in _DEVICE_DPI)
    coarse = dpi <= _MOST_DPI_OF_DOCUMENTS
    from_device = (usual and coarse) if stated else (usual or coarse)
    return None if from_device else micrometres


def stated_size(value: Any, unit: Any) -> float | None:
    """In micrometres, a pixel's size as microscopy software wrote it. ImageJ escapes letters such as mu."""
    name = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), str(unit))
    try:
        return real_size(float(value) * _MICROMETRES[name.strip().casefold().removesuffix("s")], stated=True)
    except (KeyError, TypeError, ValueError):
        return None


def narrow_bits(bits: object, dtype: np.dtype[Any]) -> int | None:
    """A stated bit depth, if it is below the type's."""
    return bits if dtype.kind == "u" and isinstance(bits, int) and 1 < bits < 8 * dtype.itemsize else None
