"""Pairing tracings with the pictures on which they were drawn, and with the tumors that they came from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.imaging.projection import project
from invasion_core.imaging.segmentation.validation import TracedImage
from invasion_core.io.discovery import InputFile, Reason, Survey, find_files, survey
from invasion_core.io.images.formats import open_image
from invasion_core.io.images.measuring import check_frame, planes_of_rows
from invasion_core.io.images.model import Image
from invasion_core.io.images.ome_zarr import field_of_rows
from invasion_core.io.images.placing import in_pixels, on_first_plane, with_named_axis
from invasion_core.io.location import Location, PathLike, absolute, local_copy, locate
from invasion_core.io.naming import NamePattern
from invasion_core.io.outlines.inputs import read_planned
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.overlays import read_overlay
from invasion_core.io.outlines.plan import make_plan
from invasion_core.io.outlines.sample_sheet import Matches, SampleSheet
from invasion_core.io.outlines.units import IMAGE
from invasion_core.io.suffixes import IMAGE_SUFFIXES, SUFFIXES
from invasion_core.pipeline.segmentation.pixels import as_segmented, grey_slices
from invasion_core.shape.scoring import score
from invasion_core.tables.columns import make_room
from invasion_core.tables.groups import Rows, distinct_rows, group_rows, members
from invasion_core.tables.left_out import left_out_notes, no_usable_rows, usable_rows
from invasion_core.tables.object_rules import ObjectRules
from invasion_core.tables.objects import judged, object_checks
from invasion_core.tables.roles import find_role, listed
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

_UNTRACED = Reason("image without an overlay", "images without an overlay")
_BY_IMAGE = f"hold out whole images with `by='{IMAGE}'`"


class Tracings(NamedTuple):
    images: list[TracedImage]
    units: Rows
    """For each image, the code of what is held out with it: its group, or else its file."""
    unit_names: list[str]
    column: str | None
    """That which names the groups."""
    files: list[Location]
    """All that were read."""
    notes: list[str]


class _Field(NamedTuple):
    """One field of view, with all its planes."""

    file: Location
    inside: str
    """Its place in an OME-Zarr plate."""


def read_tracings(
    inputs: Sequence[PathLike],
    reading: ReadOptions,
    rules: ObjectRules,
    *,
    by: str | None = None,
    channel: str | None = None,
    threads: int | None = None,
) -> Tracings:
    """Read and pair as `batch` does. `by` is the column of groups, if it is not that of tumors or animals."""
    found = survey(inputs, SUFFIXES)
    contours, notes = _read_labelled(found, reading, threads)
    contours, left_out = _usable(contours, rules, threads)
    notes += left_out
    table = contours.attributes
    column = find_role(table.column_names, "origin", by, "by") or find_role(table.column_names, "animal")
    if column and not by and len(group_rows(table, [column]).firsts) < 2:
        notes.append(f"column {column!r} names no second group, so nothing shows how the model does on another")
        column = None

    images, rows_of_images, names = [], [], list[str]()
    files = [file.path for file in found.files]
    fields = np.zeros(len(table), np.intp)
    for field, rows in _fields(contours):
        fields[rows] = len(names)
        names.append(f"{field.file.name}/{field.inside}".removesuffix("/."))
        files.append(field.file)
        for image, own in _traced_planes(field, contours.take(rows), channel, rules.each_plane):
            images.append(image)
            rows_of_images.append(rows[own])
    units, names = _groups(table, column, fields) if column else (fields, names)
    return Tracings(images, units[[rows[0] for rows in rows_of_images]], names, column, files, notes)


def _read_labelled(found: Survey, reading: ReadOptions, threads: int | None) -> tuple[Contours, list[str]]:
    """The pattern is for the images' names where one file has all tracings, or where it fits none of their files."""
    pattern = NamePattern(reading.pattern) if reading.pattern else None
    if pattern is None or (len(found.files) > 1 and any(pattern.match(file.place) for file in found.files)):
        return _read_paired(found, reading, threads), []
    contours = _read_paired(found, replace(reading, pattern=None, metadata=None), threads)
    table, notes = _with_labels_of_images(contours.attributes, pattern), []
    if reading.metadata is not None:
        sheet, matches = SampleSheet(reading.metadata, listed(reading.on), pattern.fields), Matches()
        table = sheet.join(table, matches)
        notes = sheet.notes(matches, True)
    return contours.with_attributes(table), notes


def _read_paired(found: Survey, reading: ReadOptions, threads: int | None) -> Contours:
    files, passed_over = found
    if drawn := _images_with_overlays(files, reading):
        bare = {str(file.place): _UNTRACED for file in files if file not in drawn}
        plan = make_plan(drawn, replace(reading, image=None), {**passed_over, **bare})
        plan.sources = [source._replace(image=source.file.path) for source in plan.sources]
    else:
        plan = make_plan(files, reading, passed_over)
    contours = read_planned(replace(plan, reading=replace(plan.reading, measures=False)), threads)
    if not len(contours):
        raise InputError(f"{plan.sources[0].name}: it holds no tracings")
    return contours


def _images_with_overlays(files: Sequence[InputFile], reading: ReadOptions) -> list[InputFile]:
    """Where the inputs are the images themselves, the TIFFs in which ImageJ has kept tracings."""
    if reading.image is None or "{" in str(reading.image):
        return []
    images = {absolute(file.path) for file in find_files(reading.image, IMAGE_SUFFIXES)}
    tiffs = [file for file in files if file.suffix.lower() in (".tif", ".tiff")]
    if not all(absolute(file.path) in images for file in files):
        return []
    return [file for file in tiffs if _has_overlay(file.path)]


def _has_overlay(path: Location) -> bool:
    with local_copy(path) as local, open_image(local) as image:
        return read_overlay(image) is not None


def _with_labels_of_images(table: pa.Table, pattern: NamePattern) -> pa.Table:
    labels = []
    for image in table[IMAGE].to_pylist():
        if (matched := pattern.match(image)) is None:
            raise InputError(f"{image}: its name does not match the pattern {pattern.template!r}")
        labels.append(matched)
    table = table.rename_columns(make_room(table.column_names, pattern.fields))
    for name in pattern.fields:
        table = table.append_column(name, pa.array([row[name] for row in labels], pa.string()))
    return table


def _usable(contours: Contours, rules: ObjectRules, threads: int | None) -> tuple[Contours, list[str]]:
    """Without what the statistics would leave out, such as points and a mask's specks, and with notes on that."""
    used = set[int]()
    scores = judged(score(contours, threads=threads), rules, used)
    scored = scores["spectral_power"].is_valid().to_numpy()
    usable, reasons = usable_rows(len(contours), {"without a closed outline": scored} | object_checks(scores))
    if not usable.any():
        raise no_usable_rows(reasons)
    return contours.take(np.flatnonzero(usable)), [*left_out_notes(reasons, "tracing"), *rules.notes(used)]


def _fields(contours: Contours) -> Iterator[tuple[_Field, Rows]]:
    codes, firsts = distinct_rows(contours.attributes, [IMAGE])
    for first, rows in zip(firsts, members(codes, len(firsts)), strict=True):
        file = locate(contours.attributes[IMAGE][first].as_py())
        if not isinstance(file, Path):
            yield _Field(file, "."), rows
            continue
        for place, own in field_of_rows(file, contours.attributes.take(rows), len(rows)).items():
            yield _Field(file, place.relative_to(file).as_posix()), rows[own]


def _traced_planes(
    field: _Field, contours: Contours, channel: str | None, each_plane: bool
) -> Iterator[tuple[TracedImage, Rows]]:
    with _opened(field, channel) as image:
        check_frame(contours.attributes, image)
        contours = on_first_plane(with_named_axis(in_pixels(contours, image), image), image)
        n_times, n_slices = image.data.shape[:2]
        if n_slices > 1 and not each_plane:
            contours, n_slices = _on_projection(contours, image), 1
        planes, codes = np.unique(planes_of_rows(contours, n_times, n_slices), return_inverse=True)
    for plane, rows in zip(planes.tolist(), members(codes, len(planes)), strict=True):
        t, z = divmod(plane, n_slices)
        name = f"{field.file}/{field.inside}".removesuffix("/.")
        if n_times * n_slices > 1:
            name += f", plane {plane + 1}"
        read = partial(_read_grey, field, channel, t, z if each_plane else None)
        yield TracedImage(name, read, [np.asarray(contours[row], np.float64) for row in rows]), rows


def _on_projection(contours: Contours, image: Image) -> Contours:
    """Without their slices. The pages of a plain stack might as well be times, which cannot be projected."""
    table = contours.attributes
    axes = [name for name in ("tz" if image.plain_stack else "z") if name in table.column_names]
    if image.plain_stack and any(len(np.unique(numbers(table, name))) > 1 for name in axes):
        raise InputError(
            "its tracings lie on several pages, and it does not say whether those are slices or times. "
            "Train on each page with `each_plane=True`, or save it as a Z stack to have it projected"
        )
    return contours.with_attributes(table.drop_columns(axes))


@contextmanager
def _opened(field: _Field, channel: str | None) -> Iterator[Image]:
    with local_copy(field.file) as local, open_image(local / field.inside) as image:
        yield as_segmented(image, channel)


def _read_grey(field: _Field, channel: str | None, t: int, z: int | None) -> NDArray[Any]:
    with _opened(field, channel) as image:
        return project(grey_slices(image, channel, t, z))


def _groups(table: pa.Table, column: str, fields: Rows) -> tuple[Rows, list[str]]:
    """Each row's group, and the groups' names. A row of no group might be of one that is held out."""
    groups = group_rows(table, [column])
    if (unnamed := groups.codes < 0).any():
        raise InputError(
            f"{counted(int(unnamed.sum()), 'tracing has', 'tracings have')} no {column!r}, as in "
            f"{table[IMAGE][unnamed.argmax()]}. Fill in the column, or {_BY_IMAGE}"
        )
    firsts = np.unique(fields, return_index=True)[1]
    if (mixed := groups.codes != groups.codes[firsts[fields]]).any():
        raise InputError(
            f"{table[IMAGE][mixed.argmax()]}: its tracings differ in {column!r}, but an image is held out whole. "
            f"Name another column with `by`, or {_BY_IMAGE}"
        )
    return groups.codes, groups.names()
