"""What `segment images` does to each file, wherever `batch`'s pipeline runs it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.imaging.contrast import FLUORESCENCE, is_transmitted_light
from invasion_core.imaging.projection import project, sharpest_slice
from invasion_core.imaging.segmentation.outlining import segment
from invasion_core.io.failures import reading
from invasion_core.io.images import FRAME_COLUMNS
from invasion_core.io.images.formats import images_in, open_image
from invasion_core.io.images.model import Image
from invasion_core.io.images.ome_zarr import InnerImage, field_of_rows
from invasion_core.io.location import Location, local_copy
from invasion_core.io.outlines.plan import Source, Unit
from invasion_core.io.outlines.units import IMAGE, ReadLog, labelled
from invasion_core.io.suffixes import holding_file
from invasion_core.layouts import attributes
from invasion_core.pipeline.outlines.job import Job
from invasion_core.pipeline.segmentation.models import Model
from invasion_core.pipeline.segmentation.pixels import as_segmented, channel_of, grey_slices
from invasion_core.pipeline.segmentation.prompts import in_plane, placed
from invasion_core.tables.columns import make_room
from invasion_core.tables.object_rules import EMPTY_IMAGE, LEFT_OUT
from invasion_core.tables.results import result_table

COMMAND = "segment images"

_PROJECTED = "stacks were projected onto one plane; `each_plane=True` segments every slice"
_PLAIN_STACK = "a stack that does not name its axis was taken for slices; `channel` takes its pages for channels"


class ImageSource(Source):
    @property
    def weight(self) -> int:
        """At most eight images make a part, so that a run that is stopped loses little."""
        return max(128, super().weight)


@dataclass(frozen=True)
class SegmentJob(Job):
    """Turn images into rows of contour Parquet, with one table for each file."""

    model: Model | None = None
    """None for the threshold."""
    check_light: bool = False
    """The images were only guessed to be fluorescent."""
    channel: str | None = None
    each_plane: bool = False
    prompts_digest: str | None = None
    only_opens: bool = False

    @property
    def parameters(self) -> dict[str, Any]:
        model = self.model.identity if self.model else "threshold"
        given = {"channel": self.channel, "each_plane": self.each_plane, "prompts": self.prompts_digest}
        given = {name: value for name, value in given.items() if value}
        return {"command": COMMAND, "model": model, **given, **self.reading.options.recorded}

    @property
    def trial(self) -> Job:
        return replace(self, model=None, only_opens=True)

    def wants_processes(self, units: Sequence[Unit], target: Location, threads: int) -> bool:
        return False

    def tables(self, unit: Unit, log: ReadLog, threads: int = 1) -> Iterator[pa.Table]:
        if self.model:
            # If a worker cannot load it, that is no fault of one file.
            self.model.load()
        for source in unit.sources:
            try:
                with reading(source.name), local_copy(source.file.path) as local:
                    found = Contours.concatenate(self._in_file(source, local, log))
                yield labelled(found, [source], [len(found)], self.reading, log).to_table()
            except InputError as error:
                log.skip(source, error)

    def _in_file(self, source: Source, local: Path, log: ReadLog) -> Iterator[Contours]:
        for part in images_in(local):
            prompts = _prompts_of(source, local, part)
            if prompts is not None and not len(prompts):
                continue
            with open_image(part.path) as opened:
                image = as_segmented(opened, self.channel)
                columns = _image_columns(source.name, local, part, image)
                for found in self._in_image(image, prompts, log):
                    yield _with_columns(found, columns)

    def _in_image(self, image: Image, prompts: Contours | None, log: ReadLog) -> Iterator[Contours]:
        n_times, depth, n_channels = image.data.shape[:3]
        if n_channels > 1 and self.channel is None and (name := channel_of(image, None)):
            log.notes[f"the outlines are from the channel {name!r}; `channel` chooses another"] = None
        if depth > 1 and not self.each_plane:
            log.notes |= dict.fromkeys([_PROJECTED, _PLAIN_STACK] if image.plain_stack else [_PROJECTED])
        lengths = {"t": n_times, "z": depth if self.each_plane else 1}
        lengths = {axis: length for axis, length in lengths.items() if length > 1}
        prompts = None if prompts is None else placed(prompts, image)
        for places in product(*map(range, lengths.values())):
            plane = dict(zip(lengths, places, strict=True))
            own = None if prompts is None else in_plane(prompts, plane, lengths)
            if own is not None and not len(own):
                continue
            stack = grey_slices(image, self.channel, plane.get("t", 0), plane.get("z"))
            if self.only_opens:
                continue
            if len(stack) > 1:
                plane[attributes.FOCUS_Z] = sharpest_slice(stack)
            yield _with_columns(self._in_stack(stack, own), plane)

    def _in_stack(self, stack: NDArray[Any], prompts: Contours | None) -> Contours:
        if self.check_light and is_transmitted_light(project(stack)):
            raise InputError(
                "it seems to be in transmitted light, and the other images to be fluorescent. "
                "Segment it by itself, or give `light='fluorescence'`"
            )
        found = segment(stack, model=self.model, prompts=prompts, light=FLUORESCENCE)
        if len(found):
            return found
        # The same columns, so that a run of empty images alone can be joined with any other.
        nulls = {field.name: pa.nulls(1, field.type) for field in found.attributes.schema}
        return Contours.from_arrays([[]], result_table(nulls | {LEFT_OUT: [EMPTY_IMAGE]}))


def _prompts_of(source: Source, local: Path, part: InnerImage) -> Contours | None:
    if source.prompts is None:
        return None
    is_inside = holding_file(part.path) != part.path
    prompts = source.prompts.get(part.path.name if is_inside else "", Contours.from_arrays([]))
    if not part.names:
        return prompts
    own = prompts.take(field_of_rows(local, prompts.attributes, len(prompts)).get(part.path, []))
    return own.with_attributes(own.attributes.select([n for n in own.attributes.column_names if n not in part.names]))


def _image_columns(name: str, local: Path, part: InnerImage, image: Image) -> dict[str, Any]:
    """Those by which `image` and overlays find the image again, and those that a mask of it would have."""
    path = name if part.path == local else f"{name}/{part.path.relative_to(local).as_posix()}"
    columns: dict[str, Any] = {attributes.IMAGE_NAME: name if part.names else path, IMAGE: path}
    if part.names:
        columns |= {**part.names, "label_name": "organoids"}
    elif part.path != local:
        columns["image_id"] = part.path.name
    columns |= dict(zip(FRAME_COLUMNS, image.data.shape[:2:-1], strict=True))
    width, height, _ = image.voxel_size
    if not (width and height):
        return columns | {attributes.UNIT: "px"}
    return columns | {attributes.PIXEL_WIDTH: width, attributes.PIXEL_HEIGHT: height, attributes.UNIT: "um"}


def _with_columns(found: Contours, values: dict[str, Any]) -> Contours:
    table, count = found.attributes, len(found)
    columns = {name: [each] * count if isinstance(each, str) else np.full(count, each) for name, each in values.items()}
    own = table.rename_columns(make_room(table.column_names, columns))
    return found.with_attributes(result_table(columns, base=own))
