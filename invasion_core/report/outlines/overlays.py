"""Numbered outlines, drawn over their image."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, PngImagePlugin

COUNTED, LEFT_OUT, MIDDLE_LINE, FIRST_BOUNDARY = "#00e5ff", "#ff7b29", "#ffee00", "#ff2fd0"

_LEAST_SIDE, _MOST_SIDE = 900, 3000
_LEGEND_HEIGHT = 26


class Drawn(NamedTuple):
    name: str
    outline: NDArray[np.float64]
    reason: str | None
    """Why it does not count."""
    middle_lines: Sequence[NDArray[np.float64]]
    track: str = ""


def overlay_png(
    backdrop: NDArray[Any] | None,
    objects: Sequence[Drawn],
    software: str,
    first_boundaries: Sequence[NDArray[np.float64]] = (),
) -> bytes:
    """`backdrop` is grey or RGB, from 0 to 1. Without one, the picture spans the outlines."""
    if backdrop is None:
        points = np.concatenate([*(each.outline for each in objects), *first_boundaries])
        margin = 0.05 * np.ptp(points, axis=0).max() or 1.0
        corner, size = points.min(axis=0) - margin, np.ptp(points, axis=0) + 2 * margin
        backdrop = np.zeros((1, 1))
    else:
        corner, size = np.zeros(2), np.array(backdrop.shape[1::-1])
    scale = np.clip(size.max(), _LEAST_SIDE, _MOST_SIDE) / size.max()
    width, height = np.ceil(size * scale).astype(int).tolist()
    resampling = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BOX
    image = Image.fromarray((backdrop * 255).astype(np.uint8)).resize((width, height), resampling).convert("RGB")
    zoom = max(round(max(width, height) / 1000), 1)
    draw = ImageDraw.Draw(image)

    def placed(points: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray((points - corner) * scale).clip(-4 * _MOST_SIDE, 4 * _MOST_SIDE)

    # Those that count go on top.
    ordered = sorted(objects, key=lambda each: each.reason is None)
    for each in ordered:
        ring = placed(np.vstack([each.outline, each.outline[:1]]))
        draw.line(ring.ravel().tolist(), LEFT_OUT if each.reason else COUNTED, zoom if each.reason else 2 * zoom)
        for line in each.middle_lines:
            draw.line(placed(line).ravel().tolist(), MIDDLE_LINE, 2 * zoom)
    for boundary in first_boundaries:
        draw.line(placed(np.vstack([boundary, boundary[:1]])).ravel().tolist(), FIRST_BOUNDARY, 2 * zoom)
    for each in ordered:
        ring, font_size = placed(each.outline), (10 if each.reason else 15) * zoom
        x, y = (ring.min(axis=0) + ring.max(axis=0)) / 2
        if np.ptp(ring, axis=0).min() < 2 * font_size:
            # Above a small object, so as not to hide it.
            y = max(ring[:, 1].min() - 0.7 * font_size, 0.5 * font_size)
        colour = LEFT_OUT if each.reason else "white"
        text = f"{each.name} {each.track}" if each.track and not each.reason else each.name
        draw.text((x, y), text, colour, anchor="mm", stroke_width=zoom, stroke_fill="black", font_size=font_size)

    file, marks = io.BytesIO(), PngImagePlugin.PngInfo()
    marks.add_text("Software", software)
    _with_legend(image, objects, zoom, bool(first_boundaries)).save(file, "png", compress_level=3, pnginfo=marks)
    return file.getvalue()


def _with_legend(image: Image.Image, objects: Sequence[Drawn], zoom: int, with_boundary: bool) -> Image.Image:
    reasons = [each.reason.replace("_", " ") for each in objects if each.reason]
    entries = {f"counted: {len(objects) - len(reasons):,}": COUNTED}
    if reasons:
        entries["left out: " + ", ".join(f"{why} {reasons.count(why):,}" for why in dict.fromkeys(reasons))] = LEFT_OUT
    if any(each.middle_lines for each in objects):
        entries["protrusions"] = MIDDLE_LINE
    if any(each.track for each in objects):
        entries["T: track, + if merged"] = "white"
    if with_boundary:
        entries["first boundary"] = FIRST_BOUNDARY
    picture = Image.new("RGB", (max(image.width, _LEAST_SIDE), image.height + _LEGEND_HEIGHT * zoom))
    picture.paste(image)
    draw, x = ImageDraw.Draw(picture), 8.0
    for text, colour in entries.items():
        draw.text((x, image.height + _LEGEND_HEIGHT * zoom / 2), text, colour, anchor="lm", font_size=15 * zoom)
        x += draw.textlength(text, font_size=15 * zoom) + 24 * zoom
    return picture
