"""Reading images, whatever their format."""

from os import PathLike
from pathlib import Path

from invasion_core.errors import InputError, InvasionError, blaming, require
from invasion_core.io.image_model import MAX_PIXELS, Image
from invasion_core.io.image_pictures import JPEG_SIGNATURE, PNG_SIGNATURE, read_jpeg, read_png
from invasion_core.io.image_tiff import read_tiff

__all__ = ["FRAME_COLUMNS", "IMAGE_SUFFIXES", "MAX_PIXELS", "Image", "read_image"]

IMAGE_SUFFIXES = (".tif", ".tiff", ".btf", ".png", ".jpg", ".jpeg")
FRAME_COLUMNS = ("image_width", "image_height")
"""The size of the mask that an outline came from, which an image must share to be measured with it."""

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_image(path: str | PathLike[str]) -> Image:
    """Read a TIFF, PNG or JPEG file, known by its content, on one thread. `data` has axes (T, Z, C, Y, X)."""
    require("imagecodecs", "formats")
    with blaming(path):
        try:
            return _read(Path(path))
        except InvasionError:
            raise
        except MemoryError as error:
            raise InputError("the image does not fit in memory") from error
        except Exception as error:
            # Decoders raise errors of every type on damaged files.
            cause = getattr(error, "strerror", None) or f"the image is damaged or of an unsupported kind ({error})"
            raise InputError(cause) from error


def _read(path: Path) -> Image:
    with path.open("rb") as file:
        start = file.read(len(PNG_SIGNATURE))
    if start.startswith(_TIFF_SIGNATURES):
        return read_tiff(path)
    if start == PNG_SIGNATURE:
        return read_png(path.read_bytes())
    if start.startswith(JPEG_SIGNATURE):
        return read_jpeg(path.read_bytes())
    raise InputError("not a TIFF, PNG or JPEG image" if start else "the file is empty")
