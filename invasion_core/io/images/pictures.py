"""PNG, JPEG and BMP. Pillow's classes are called directly, since `PIL.Image.open` has a lower size limit than ours."""

import io
import logging
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, require
from invasion_core.io.images.model import Image, check_size, name_channels, narrow_bits, real_size

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

# Its complaints about colour profiles, which we do not use, would reach the terminal.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

_PNG_DEPTH_BYTE = 24
_USED_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"pHYs", b"acTL", b"fcTL", b"IDAT", b"fdAT", b"IEND")
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_METRES_PER_INCH = 0.0254


def read_png(path: Path) -> Image:
    content = _used_chunks(path.read_bytes())
    depth, palette, bits, alpha = content[_PNG_DEPTH_BYTE], None, None, None
    open_png = require("PIL.PngImagePlugin", "formats").PngImageFile
    with open_png(io.BytesIO(content)) as picture:
        check_size((picture.height, picture.width, len(picture.getbands())))
        if picture.is_animated:
            raise InputError("the PNG file is animated. Save its frames as a TIFF stack")
        if picture.mode == "P":
            # Pillow reads the checksums only when asked, and on a file of its own.
            with open_png(io.BytesIO(content)) as unread:
                unread.verify()
            pixels, palette = np.array(picture), _palette(picture)
            if "transparency" in picture.info:
                alpha = _as_channels(np.array(picture.convert("RGBA").getchannel("A")))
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
    data = _as_channels(pixels)
    if data.shape[2] in (2, 4):
        data, alpha = data[:, :, :-1], data[:, :, -1:]
    is_rgb = data.shape[2] == 3
    return Image(data, name_channels(data.shape[2], is_rgb), (x, y, None), "png", is_rgb, alpha, bits, palette)


def _used_chunks(content: bytes) -> bytes:
    """The file without its text and colour profiles, whose size or damage would stop Pillow."""
    view, start = memoryview(content), len(PNG_SIGNATURE)
    kept = [view[:start]]
    while start + 8 <= len(content):
        length, name = struct.unpack_from(">I4s", content, start)
        # A capital marks a chunk that the pixels depend on.
        if name in _USED_CHUNKS or not name[:1].islower():
            kept.append(view[start : start + length + 12])
        start += length + 12
    return b"".join(kept)


def read_jpeg(path: Path) -> Image:
    content = path.read_bytes()
    bits, height, width, n_channels = _jpeg_frame(content)
    check_size((height, width, n_channels))
    if n_channels not in (1, 3):
        raise InputError("the JPEG file is neither grey nor RGB")
    if bits == 8:
        with require("PIL.JpegImagePlugin", "formats").JpegImageFile(path) as picture:
            pixels = np.array(picture)
    elif b"\xff\xd9" in content[content.rindex(b"\xff\xda") :]:
        pixels = require("imagecodecs", "formats").jpeg8_decode(content)
    else:
        # This decoder would fill the rest with grey.
        raise InputError("the JPEG file is cut short")
    is_rgb = n_channels == 3
    names, stated = name_channels(n_channels, is_rgb), narrow_bits(bits, pixels.dtype)
    return Image(_as_channels(pixels), names, format="jpeg", is_rgb=is_rgb, significant_bits=stated)


def _jpeg_frame(content: bytes) -> tuple[int, ...]:
    """Bit depth, height, width and number of channels. Pillow tells them only for 8 bits."""
    start = 2
    while True:
        start = content.index(b"\xff", start)
        marker, length = struct.unpack_from(">BH", content, start + 1)
        if marker in _JPEG_FRAME_MARKERS:
            return struct.unpack_from(">BHHB", content, start + 4)
        start += 1 if marker == 0xFF else 2 + length


def read_bmp(path: Path) -> Image:
    with require("PIL.BmpImagePlugin", "formats").BmpImageFile(path) as picture:
        check_size((picture.height, picture.width, len(picture.getbands())))
        palette = _palette(picture) if picture.mode == "P" else None
        data = _as_channels(np.array(picture.convert("L") if picture.mode == "1" else picture))
    is_rgb = data.shape[2] >= 3
    alpha = data[:, :, 3:] if data.shape[2] == 4 and data[:, :, 3].any() else None
    data = data[:, :, :3]
    return Image(data, name_channels(data.shape[2], is_rgb), format="bmp", is_rgb=is_rgb, alpha=alpha, palette=palette)


def _palette(picture: Any) -> NDArray[np.uint8]:
    return np.frombuffer(bytes(picture.getpalette()).ljust(768, b"\0"), np.uint8).reshape(-1, 3)


def _as_channels(pixels: NDArray[Any]) -> NDArray[Any]:
    """From (Y, X) or (Y, X, C) to (T, Z, C, Y, X)."""
    return np.atleast_3d(pixels).transpose(2, 0, 1)[np.newaxis, np.newaxis]
