"""A well's segmentation, drawn over its image pixel for pixel."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw
from scipy.ndimage import grey_dilation
from skimage.segmentation import find_boundaries

from invasion_core.report.style import PALETTE

COLOURS = {"spherical": PALETTE[1], "branched": PALETTE[2], "nuclei": PALETTE[5]}

_LEAST_WIDTH = 700
_LEGEND_HEIGHT = 20


def overlay(
    body: NDArray[Any],
    dna: NDArray[Any] | None,
    colonies: NDArray[Any],
    nuclei: NDArray[Any] | None,
    classes: Sequence[str],
    numbers: Sequence[tuple[int, float, float]],
) -> bytes:
    """A PNG of the two channels side by side, with colonies outlined by class and numbered at (x, y)."""
    scale = math.ceil(_LEAST_WIDTH / max(body.shape))
    panels = [_outlined(body, colonies, [COLOURS[name] for name in classes], scale)]
    if nuclei is not None:
        panels.append(_outlined(body if dna is None else dna, nuclei, [COLOURS["nuclei"]] * nuclei.max(), scale))
    picture = Image.fromarray(np.pad(np.hstack(panels), ((0, _LEGEND_HEIGHT), (0, 0), (0, 0))))
    draw = ImageDraw.Draw(picture)
    for number, x, y in numbers:
        draw.text(
            (x * scale, y * scale), str(number), "white", anchor="mm", stroke_width=2, stroke_fill="black", font_size=12
        )
    for place, (name, colour) in enumerate(COLOURS.items()):
        draw.text((6 + 80 * place, picture.height - _LEGEND_HEIGHT / 2), name, colour, anchor="lm", font_size=14)
    file = io.BytesIO()
    picture.save(file, "png", compress_level=1)
    return file.getvalue()


def _outlined(image: NDArray[Any], labels: NDArray[Any], colours: Sequence[str], scale: int) -> NDArray[np.uint8]:
    white = max(float(np.quantile(image[labels > 0], 0.99) if labels.any() else image.max()), 1e-30)
    grey = (220 * np.clip(image, 0, white) / white).astype(np.uint8)
    grey, labels = (plane.repeat(scale, 0).repeat(scale, 1) for plane in (grey, labels))
    picture, edge = np.dstack([grey] * 3), find_boundaries(labels, mode="thick")
    palette = np.array([(0, 0, 0), *map(ImageColor.getrgb, colours)], np.uint8)
    picture[edge] = palette[grey_dilation(labels, size=3)[edge]]
    return picture
