"""An image in memory, and the rules that every image format shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from invasion_core.errors import InputError

MAX_PIXELS = 2**31
MAX_PLANES = 100_000
RGB_NAMES = ("red", "green", "blue")

VoxelSize = tuple[float | None, float | None, float | None]

_MICROMETRES_PER_INCH = 25_400
_DEVICE_DPI = (1, 72, 96, 120, 144, 150, 180, 192, 240, 300, 600, 1200, 1440, 2400, 2880, 4800, 5760, 9600)
_MOST_DPI_OF_DOCUMENTS = 1250


@dataclass(frozen=True, eq=False)
class Image:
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
        `tiff`, `png` or `jpeg`.
    is_rgb
        The channels are the three colours of one picture.
    alpha : (T, Z, 1, Y, X) array or None
        Opacity, which is not among the channels.
    significant_bits
        The detector's bit depth, where the file states one below the type's.
    palette : (256, 3) array or None
        A palette PNG's colours. Optimisers reorder them, so its indices are not intensities.
    """

    data: NDArray[Any]
    channel_names: tuple[str, ...]
    voxel_size: VoxelSize = (None, None, None)
    format: str = "tiff"
    is_rgb: bool = False
    alpha: NDArray[Any] | None = None
    significant_bits: int | None = None
    palette: NDArray[Any] | None = None


def check_size(shape: Sequence[int], n_planes: int = 1) -> None:
    """Refuse an image by the shape in its header."""
    size = " x ".join(f"{length:,}" for length in shape)
    if not math.prod(shape):
        raise InputError(f"the image has no pixels: its size is {size}")
    if math.prod(shape) > MAX_PIXELS:
        raise InputError(f"the image has {size} pixels; the limit is {MAX_PIXELS:,} in one file. Crop or split it")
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
