"""PNG and JPEG. Pillow's classes are called directly, since `PIL.Image.open` has a lower size limit than ours."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, require
from invasion_core.io.images.model import Image, check_size, name_channels, real_size

PNG_SIGNATURE, JPEG_SIGNATURE = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"

# Its complaints about colour profiles, which we do not use, would reach the terminal.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

_PNG_DEPTH_BYTE = 24
_METRES_PER_INCH = 0.0254


def read_png(path: Path) -> Image:
    content = path.read_bytes()
    depth, palette, bits = content[_PNG_DEPTH_BYTE], None, None
    open_png = require("PIL.PngImagePlugin", "formats").PngImageFile
    with open_png(path) as picture:
        check_size((picture.height, picture.width, len(picture.getbands())))
        if picture.is_animated:
            raise InputError("the PNG file is animated. Save its frames as a TIFF stack")
        if picture.mode == "P":
            # Pillow reads the checksums only when asked, and on a file of its own.
            with open_png(path) as unread:
                unread.verify()
            pixels = np.array(picture)
            palette = np.frombuffer(bytes(picture.getpalette()).ljust(768, b"\0"), np.uint8).reshape(-1, 3)
        else:
            # Pillow would cut colours of 16 bits to 8.
            pixels = np.atleast_3d(require("imagecodecs", "formats").png_decode(content))
            if "transparency" in picture.info:
                # A transparent grey or colour is a value like any other, so the alpha made from it goes.
                pixels = pixels[:, :, : len(picture.getbands())]
            if depth in (2, 4):
                # The decoder stretches these to 8 bits.
                pixels, bits = pixels // (255 // (2**depth - 1)), depth
        per_metre = [round(dpi / _METRES_PER_INCH) for dpi in picture.info.get("dpi", (0, 0))]
    x, y = (real_size(1e6 / count, stated=False) if count else None for count in per_metre)
    data, alpha = _as_channels(pixels), None
    if data.shape[2] in (2, 4):
        data, alpha = data[:, :, :-1], data[:, :, -1:]
    is_rgb = data.shape[2] == 3
    return Image(data, name_channels(data.shape[2], is_rgb), (x, y, None), "png", is_rgb, alpha, bits, palette)


def read_jpeg(path: Path) -> Image:
    with require("PIL.JpegImagePlugin", "formats").JpegImageFile(path) as picture:
        check_size((picture.height, picture.width, len(picture.getbands())))
        if picture.mode not in ("L", "RGB"):
            raise InputError("the JPEG file is neither grey nor RGB")
        data, is_rgb = _as_channels(np.array(picture)), picture.mode == "RGB"
    return Image(data, name_channels(data.shape[2], is_rgb), format="jpeg", is_rgb=is_rgb)


def _as_channels(pixels: NDArray[Any]) -> NDArray[Any]:
    """From (Y, X) or (Y, X, C) to (T, Z, C, Y, X)."""
    return np.atleast_3d(pixels).transpose(2, 0, 1)[np.newaxis, np.newaxis]
