"""Measuring a file's outlines in the images that it was paired with."""

import numpy as np
import pyarrow as pa

from invasion_core.contours import Contours
from invasion_core.errors import InputError, blaming
from invasion_core.io.images import measure_image
from invasion_core.io.images.formats import open_image
from invasion_core.io.images.placing import has_stack_positions, with_named_axis
from invasion_core.io.location import Location, local_copy
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.plan import Source
from invasion_core.io.outlines.units import IMAGE
from invasion_core.layouts import attributes
from invasion_core.values.arrays import from_numpy, from_strings, repeat_string


def with_intensities(contours: Contours, source: Source, options: ReadOptions) -> tuple[Contours, pa.Table]:
    """The outlines, with their planes named as the image names them, and each one's image and intensities."""
    assert source.image
    with blaming(source.file.path):
        _check_pairing(contours.attributes, source)
        if not (source.images and len(contours)):
            if has_stack_positions(contours):
                with local_copy(source.image) as local, open_image(local) as image:
                    contours = with_named_axis(contours, image)
            return contours, _in_image(contours, source.image, options)
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(contours.attributes[attributes.IMAGE_NAME].to_pylist()):
            rows.setdefault(name, []).append(row)
        tables = [_in_image(contours.take(each), source.images[name], options) for name, each in rows.items()]
    order = from_numpy(np.argsort(np.concatenate(list(rows.values()))))
    return contours, pa.concat_tables(tables, promote_options="default").take(order)


def paired_images(contours: Contours, source: Source) -> pa.Array:
    """Each outline's image, which is not opened."""
    with blaming(source.file.path):
        _check_pairing(contours.attributes, source)
    if not (source.images and len(contours)):
        return repeat_string(str(source.image), len(contours))
    return from_strings([str(source.images[name]) for name in contours.attributes[attributes.IMAGE_NAME].to_pylist()])


def _check_pairing(table: pa.Table, source: Source) -> None:
    if "EntityID" in table.column_names and "mosaic" not in source.file.name:
        raise InputError("Vizgen's outlines are in micrometres on the stage; give those in mosaic space instead")
    if source.images:
        return
    for name in {"image_id", attributes.IMAGE_NAME}.intersection(table.column_names):
        # An outline that was added in a viewer names no image.
        if len(table[name].drop_null().unique()) > 1:
            raise InputError(f"its outlines come from several images (column {name!r}), but `image` pairs one")


def _in_image(contours: Contours, image: Location, options: ReadOptions) -> pa.Table:
    with local_copy(image) as local:
        table = measure_image(contours, local, rim_width=options.rim_width, saturation=options.saturation, threads=1)
    return table.add_column(0, IMAGE, repeat_string(str(image), len(table)))
