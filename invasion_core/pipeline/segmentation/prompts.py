"""Giving each image, and each of its planes, its own prompts."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from invasion_core.contours import Contours
from invasion_core.errors import InputError, NoOutlinesError
from invasion_core.io.discovery import InputFile, Reason, passed_over_notes, survey
from invasion_core.io.images.model import Image
from invasion_core.io.images.placing import in_pixels, on_first_plane, with_named_axis
from invasion_core.io.location import Location, PathLike
from invasion_core.io.outlines.pairing import ImageFinder, is_named_as_outlines
from invasion_core.io.outlines.plan import WITHOUT_OUTLINES, Plan
from invasion_core.io.outlines.prompts import IMAGE_UNITS, read_prompts
from invasion_core.io.outlines.units import IMAGE, SOURCE
from invasion_core.io.suffixes import IMAGE_SUFFIXES, SUFFIXES, holding_file
from invasion_core.io.writer import written_by
from invasion_core.layouts import attributes
from invasion_core.pipeline.outlines.parts import digest
from invasion_core.values.arrays import from_strings
from invasion_core.values.numeric import is_marked, numbers
from invasion_core.values.wording import counted

_UNPROMPTED = Reason("image without a prompt", "images without a prompt")


def prompt_files(prompts: PathLike, images: Sequence[InputFile]) -> list[InputFile]:
    """A folder may hold the images too, and what was found in them before."""
    places = {file.place for file in images if not is_named_as_outlines(file.path)}
    files = survey(prompts, SUFFIXES).files
    own = [file for file in files if file.named or not (file.place in places or _is_our_output(file))]
    # With nothing else there, the prompts are the overlays that ImageJ keeps in the images.
    return own or [file for file in files if file.name.lower().endswith(IMAGE_SUFFIXES)] or files


def _is_our_output(file: InputFile) -> bool:
    return file.name.lower().endswith((".parquet", ".arrow")) and written_by(file.path) == "segment images"


def add_prompts(plan: Plan, files: Sequence[InputFile]) -> str:
    """Keep the images that have prompts, note what was left out, and return a digest of the rest."""
    by_image, notes = _by_image(files, [source.file for source in plan.sources])
    by_file: dict[Location, dict[str, Contours]] = defaultdict(dict)
    for image, parts in by_image.items():
        by_file[holding_file(image)]["" if holding_file(image) == image else image.name] = Contours.concatenate(parts)
    if not by_file:
        raise InputError(f"none of the prompts goes with an image: {notes[0] if notes else 'the files are empty'}")
    idle = [source.name for source in plan.sources if source.file.path not in by_file]
    plan.sources = [
        each._replace(prompts=by_file[each.file.path]) for each in plan.sources if each.file.path in by_file
    ]
    every = [(source.file.name, inner, own) for source in plan.sources for inner, own in (source.prompts or {}).items()]
    n_vertices = np.concatenate([own.n_vertices for *_, own in every])
    n_clicks, n_boxes = int((n_vertices == 1).sum()), int((n_vertices > 1).sum())
    plan.notes += [f"the prompts are {counted(n_clicks, 'click')} and {counted(n_boxes, 'box', 'boxes')}", *notes]
    plan.notes += passed_over_notes(dict.fromkeys(idle, _UNPROMPTED))
    return digest([(name, inner, own.to_table().to_pydict()) for name, inner, own in every], 16)


def _by_image(files: Sequence[InputFile], images: list[InputFile]) -> tuple[dict[Location, list[Contours]], list[str]]:
    finder, by_image = ImageFinder(images), defaultdict(list)
    of_the_image = attributes.IMAGE_NAME, IMAGE, SOURCE, f"input_{SOURCE}", attributes.FOCUS_Z
    strays, n_strays, n_placeless, other_files = [], 0, 0, {}
    for file in files:
        whole = _image_of_file(file, finder, images, alone=len(files) == 1)
        try:
            prompts = read_prompts(file, whole)
        except NoOutlinesError:
            if file.named:
                raise
            other_files[str(file.place)] = WITHOUT_OUTLINES
            continue
        n_placeless += int((prompts.n_vertices == 0).sum())
        for name, rows in _rows_by_name(prompts).items():
            image = whole if name is None else _named_image(name, file, finder)
            if image is None:
                strays.append(name or str(file.place))
                n_strays += len(rows)
                continue
            own = prompts.take(rows)
            kept = [column for column in own.attributes.column_names if column not in of_the_image]
            by_image[image].append(own.with_attributes(own.attributes.select(kept)))
    notes = []
    if strays:
        count = counted(n_strays, "prompt")
        notes.append(f"left out {count} for which no single image has the name, such as those of {strays[0]}")
    if n_placeless:
        notes.append(f"left out {counted(n_placeless, 'prompt')} without a point or an area, as a line is")
    return by_image, notes + passed_over_notes(other_files)


def _rows_by_name(prompts: Contours) -> dict[str | None, list[int]]:
    table, rows = prompts.attributes, defaultdict(list)
    has_names = attributes.IMAGE_NAME in table.column_names
    names = table[attributes.IMAGE_NAME].to_pylist() if has_names else [None] * len(prompts)
    for row in np.flatnonzero(prompts.n_vertices).tolist():
        rows[names[row]].append(row)
    return rows


def _image_of_file(file: InputFile, finder: ImageFinder, images: Sequence[InputFile], alone: bool) -> Location | None:
    if file.name.lower().endswith(IMAGE_SUFFIXES) and any(file.place == image.place for image in images):
        return file.path
    with suppress(InputError):
        return finder.find(file.path, {})
    return images[0].path if alone and len(images) == 1 else None


def _named_image(name: str, file: InputFile, finder: ImageFinder) -> Location | None:
    with suppress(InputError):
        return finder.named(name, file.path, {})
    return None


def placed(prompts: Contours, image: Image) -> Contours:
    """The prompts in the image's pixels, with their planes named as the image names them."""
    table = prompts.attributes
    if IMAGE_UNITS in table.column_names:
        is_scaled = is_marked(table, IMAGE_UNITS) & bool(image.voxel_size[0])
        table = table.select([name for name in table.column_names if name not in (IMAGE_UNITS, attributes.UNIT)])
        table = table.append_column(attributes.UNIT, from_strings(["um" if each else "px" for each in is_scaled]))
    return on_first_plane(with_named_axis(in_pixels(prompts.with_attributes(table), image), image), image)


def in_plane(prompts: Contours, plane: dict[str, int], lengths: dict[str, int]) -> Contours:
    """Those of one `t` and `z`, and those that name no plane. Their own columns for planes go."""
    table, chosen = prompts.attributes, np.ones(len(prompts), np.bool_)
    for axis in set(plane).intersection(table.column_names):
        places = numbers(table, axis)
        if (places >= lengths[axis]).any():
            raise InputError(f"a prompt has {axis} = {np.nanmax(places):g}, but the last is {lengths[axis] - 1}")
        chosen &= np.isnan(places) | (places == plane[axis])
    gone = {*plane, "z", attributes.STACK_POSITION}
    if "t" in table.column_names and not np.nan_to_num(numbers(table, "t")).any():
        gone.add("t")
    own = prompts.take(chosen)
    return own.with_attributes(own.attributes.select([name for name in table.column_names if name not in gone]))
