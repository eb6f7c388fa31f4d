"""Giving outlines back to the eye: as a viewer's file, and as pictures."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import ParameterError
from invasion_core.io.location import Location, PathLike, locate
from invasion_core.io.outlines.image_labels import labels_file
from invasion_core.io.outlines.inputs import read_whole_plan
from invasion_core.io.outlines.plan import Plan
from invasion_core.io.outlines.records import OVERLAY_SOFTWARE
from invasion_core.io.outlines.units import IMAGE, ReadLog
from invasion_core.io.outlines.viewers import drawable, image_label_bytes, object_names, viewer_bytes
from invasion_core.io.results import PARAMETERS_FILE, Paths, ResultsFolder, check_outputs, write_files
from invasion_core.io.suffixes import VIEWER_SUFFIXES
from invasion_core.layouts import attributes, contour_parts
from invasion_core.pipeline.outlines.backdrops import Scenes, shown_pixels
from invasion_core.pipeline.outlines.job import Job
from invasion_core.pipeline.outlines.summary import BatchSummary
from invasion_core.runtime.keywords import spelled_out
from invasion_core.shape.calibration import row_scales
from invasion_core.shape.options import ScoreKeywords, ShapeOptions
from invasion_core.shape.scoring import score_parts
from invasion_core.tables.groups import Rows, distinct_rows, members
from invasion_core.tables.object_rules import EMPTY_IMAGE, LEFT_OUT, REASONS
from invasion_core.tables.objects import has_reason, image_columns, judged, reason_codes
from invasion_core.tables.results import take
from invasion_core.values.file_names import path_in_cell
from invasion_core.values.labels import label_text
from invasion_core.values.wording import counted

STEM = "{stem}"

_FILES = (attributes.IMAGE_NAME, "image_file", "input_source", "source")
_PLANES = ("t", "z", "ZIndex", "channel")
_LONGEST_NUMBER = 20


@spelled_out(ShapeOptions)
def write_outlines(contours: Contours | Any, output: PathLike, **options: Unpack[ScoreKeywords]) -> None:
    """Write outlines with their labels and scores, for ImageJ (`.zip`) or QuPath (`.geojson`).

    The options are those of `score`. Rows without a polygon are left out.
    """
    target = locate(output)
    if target.suffix.lower() not in VIEWER_SUFFIXES:
        raise ParameterError(f"{target}: the name must end in .zip, for ImageJ, or in .geojson, for QuPath")
    whole = Contours.concatenate(contour_parts(contours))
    scores = judged(score_parts([whole], ShapeOptions.from_keywords(options), False, None))
    write_files([(target, viewer_bytes(whole, scores, target.suffix))])


def run_to_viewer(plan: Plan, job: Job, target: Location, inputs: Paths, threads: int) -> BatchSummary:
    """One file, or one for each image if the name of `target` holds `{stem}`."""
    log, summary = ReadLog(dict(plan.skipped)), BatchSummary(target)
    contours, scores = _read_scored(plan, job, log, threads, summary.exclusions_used)
    images = _images(contours, [name for name in _image_keys(contours) if name not in _PLANES])
    if STEM in target.name:
        files = {target.parent / target.name.replace(STEM, stem): rows for stem, rows in images.items()}
    else:
        files = {target: np.arange(len(contours))}
    check_outputs(files=files, inputs=inputs)
    contents = (
        (path, viewer_bytes(contours.take(rows), take(scores, rows), target.suffix)) for path, rows in files.items()
    )
    if STEM in target.name:
        # The user did not name these files, and may have drawn or corrected some by hand.
        folder = ResultsFolder(target.parent, [], command="convert", omitted=[PARAMETERS_FILE])
        folder.check(path.name for path in files)
        with folder:
            for path, content in contents:
                folder.stage(path.name).write_bytes(content)
            for path, labels in zip(files, image_label_bytes(contours, files.values()), strict=True):
                folder.stage(labels_file(path.name)).write_bytes(labels)
    else:
        write_files(list(contents))
    summary.n_outlines, summary.skipped = len(contours), log.skipped
    summary.notes = [*plan.notes, *log.messages(plan.reading)]
    if missing := len(contours) - len(drawable(contours)):
        summary.not_scored["no polygon, so not written"] = missing
    if len(images) > len(files):
        each = target.parent / f"{STEM}{target.suffix}"
        summary.notes.append(f"the outlines are of {len(images):,} images; name the output '{each}' for a file each")
    return summary


def draw_overlays(
    plan: Plan, job: Job, folder: ResultsFolder, threads: int, with_starts: bool, inputs: Collection[str] = ()
) -> list[str]:
    """Write a picture of each image and plane that has outlines or is marked as empty, and return notes.

    `inputs` are the images that the user named, beside the files of the plan.
    """
    from invasion_core.report.outlines.overlays import overlay_png

    contours, scores = _read_scored(plan, job, ReadLog(dict(plan.skipped)), threads, set())
    scores = job.timing.tracked(scores)[0]
    boundaries = _first_boundaries(contours, scores, job) if with_starts else {}
    empty = np.flatnonzero(has_reason(scores, EMPTY_IMAGE))
    shown = np.union1d(np.array(drawable(contours), np.intp), empty)
    contours, scores = contours.take(shown), take(scores, shown)
    images = {f"{stem}_overlay.png": rows for stem, rows in _images(contours, _image_keys(contours)).items()}
    folder.check(images)
    scenes = Scenes(plan.reading.options, {*inputs, *(source.name for source in plan.sources)})
    with folder:
        for name, rows in images.items():
            own = contours.take(rows)
            scene = scenes.behind(own)
            backdrop, pixel = (shown_pixels(scene), scene.pixel) if scene else (None, np.ones(2))
            objects = [each for each in _drawn(own, take(scores, rows), job, pixel) if len(each.outline)]
            if backdrop is None and not objects:
                continue
            first_outlines = [boundaries[row] / pixel for row in shown[rows] if row in boundaries]
            folder.stage(name).write_bytes(overlay_png(backdrop, objects, OVERLAY_SOFTWARE, first_outlines))
        folder.write({}, job.parameters)
    if not (failures := scenes.failures):
        return []
    return [f"{counted(len(failures), 'overlay has', 'overlays have')} no image behind the outlines: {failures[0]}"]


def _first_boundaries(contours: Contours, scores: pa.Table, job: Job) -> dict[int, NDArray[np.float64]]:
    """By the row of each later image's spheroid."""
    from invasion_core.imaging.spheroids import image_keys, summarise_images
    from invasion_core.imaging.start import find_starts, first_boundary, pictures_of

    keys = image_keys(scores, job.timing.time, job.timing.series)
    summary = summarise_images(scores, keys)
    starts, _ = find_starts(summary, job.timing.time, job.timing.series)
    if starts is None:
        return {}
    pictures = pictures_of(contours, summary, keys, job.scoring.pixel_size)
    pairs = [(pictures[start], pictures[image]) for image, start in enumerate(starts.rows) if start not in (-1, image)]
    return {int(later.rows[later.core]): first_boundary(first, later) for first, later in pairs if first and later}


def _drawn(contours: Contours, scores: pa.Table, job: Job, pixel: NDArray[np.float64]) -> Iterator[Any]:
    """In pixels, whose sides are `pixel` in the outlines' coordinates."""
    from invasion_core.report.outlines.overlays import Drawn

    names = object_names(contours.attributes, len(contours))
    if max(map(len, names)) > _LONGEST_NUMBER:
        names = [name[:8] if re.fullmatch(r"[\da-f-]{36}", name) else name[-_LONGEST_NUMBER:] for name in names]
    tracks = [""] * len(contours)
    if "merged" in scores.column_names and "track" in scores.column_names:
        marks = zip(scores["track"].to_pylist(), scores["merged"].to_pylist(), strict=True)
        tracks = ["" if track is None else f"T{track}{'+' if merged else ''}" for track, merged in marks]
    reasons = [[*REASONS, None][code] for code in reason_codes(scores)] if LEFT_OUT in scores.column_names else None
    scales = np.column_stack(np.broadcast_arrays(*row_scales(contours.attributes, job.scoring.pixel_size)))
    for row, scale in enumerate(np.broadcast_to(scales, (len(contours), 2))):
        reason, lines = reasons[row] if reasons else None, []
        if not scores["spectral_power"][row].is_valid:
            reason = "no_score"
        if job.scoring.protrusions and not reason and scores["n_protrusions"][row].as_py():
            from invasion_core.shape.protrusions import middle_lines

            lines = [line / scale / pixel for line in middle_lines(contours.take([row]), job.scoring)[0]]
        yield Drawn(names[row], contours[row] / pixel, reason, lines, tracks[row])


def _read_scored(plan: Plan, job: Job, log: ReadLog, threads: int, used: set[int]) -> tuple[Contours, pa.Table]:
    whole = read_whole_plan(plan, log, threads)
    return whole, judged(score_parts([whole], job.scoring, False, threads), job.rules, used)


def _image_keys(contours: Contours) -> list[str]:
    names = contours.attributes.column_names
    planes = [name for name in _PLANES if name in names]
    if IMAGE in names and not contours.attributes[IMAGE].null_count:
        return [IMAGE, *planes]
    return list(dict.fromkeys([*image_columns(names), *planes]))


def _images(contours: Contours, keys: Sequence[str]) -> dict[str, Rows]:
    """The rows of each image, by a name that is fit for a file and tells it from the others."""
    table = contours.attributes
    if not (keys and len(contours)):
        return {"outlines": np.arange(len(contours))} if len(contours) else {}
    codes, firsts = distinct_rows(table, keys)
    rows = take(table.select([name for name in table.column_names if name in (*keys, *_FILES)]), firsts).to_pylist()
    paths = [next(filter(None, map(row.get, _FILES)), "outlines") for row in rows]
    sharing = Counter(paths)
    files = list(map(path_in_cell, paths))
    namesakes = Counter(file.stem.casefold() for file in set(files))
    images, taken = dict[str, Rows](), set[str]()
    for row, path, file, own in zip(rows, paths, files, members(codes, len(firsts)), strict=True):
        parts = [file.parent.name, file.stem] if namesakes[file.stem.casefold()] > 1 else [file.stem]
        telling = [key for key in keys if key not in _FILES and sharing[path] > 1 and row[key] is not None]
        parts += [f"{key}{label_text(row[key])}" for key in telling]
        name = re.sub(r"[^\w.+=-]+", "_", "_".join(filter(None, parts)))[:150].lstrip(".")
        while name.casefold() in taken or not name:
            name += f"-{len(images) + 1}"
        taken.add(name.casefold())
        images[name] = own
    return images
