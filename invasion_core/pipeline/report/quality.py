"""A report's quality control: the outlines worth a second look, and plates."""

import numpy as np

from invasion_core.contours import Contours
from invasion_core.fingerprints import Indices
from invasion_core.io.outlines.units import SOURCE
from invasion_core.pipeline.outlines.backdrops import Scene, Scenes, shown_pixels
from invasion_core.pipeline.report.findings import cause
from invasion_core.pipeline.report.sample import FLAGS, MOST_FLAGGED, extremes
from invasion_core.pipeline.report.study import Study
from invasion_core.report.outlines.examples import Backdrop, finite_vertices, gallery_figure, middle
from invasion_core.report.page import Page
from invasion_core.report.plates import MOST_PLATES, plate_figure
from invasion_core.shape.calibration import row_scales
from invasion_core.stats.medians import rank_groups
from invasion_core.tables.left_out import left_out_notes
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import from_numpy
from invasion_core.values.labels import read_labels
from invasion_core.values.wells import canonical_well
from invasion_core.values.wording import format_cell

_LISTED = 60
_BACKDROP_PIXELS = 300


def add_quality(page: Page, study: Study) -> None:
    page.section("Quality control", "A mistake in tracing tends to show as an extreme score, so look at these first.")
    kept = study.gathered.rows
    least, highest = (kept[places] for places in extremes(study.values[kept]))
    rows = np.concatenate([highest, least[~np.isin(least, highest)]])
    reasons = ["highest" if place < len(highest) else "lowest" for place in range(len(rows))]
    _show(page, study, "extremes", rows, reasons, "The highest and the lowest scores.")
    _add_flagged(page, study)
    if study.outlines is None:
        page.absent("the outlines themselves, since the input is a table of scores.")
    if study.source.skipped:
        page.table(result_table({"error": list(study.source.skipped.values())}), "Files that were not read.")
    _add_plates(page, study)


def _add_flagged(page: Page, study: Study) -> None:
    kept, flags, unscored = study.gathered.outlines, study.flags, ~np.isfinite(study.values)
    suspect = np.logical_or.reduce(list(flags.values()))
    text = f"Flagged outlines: {suspect.sum():,}."
    if kept is None and not study.column("self_crossing"):
        text += " Crossings were not sought; `batch --measures` does that."
    elif kept is not None and len(study.sampled_rows) < study.n_scored:
        text += f" Crossings were sought in a sample of {len(kept):,}; `batch --measures` checks every outline."
    if flags[FLAGS["self_crossing"]].any():
        text += " A crossing is often a loop too small to see, where a tracing ran past its start."
    page.paragraph(text)
    for name, chosen, caption in (
        ("unscored", unscored, "Rows without a score."),
        ("flagged", suspect, "Flagged outlines."),
    ):
        if len(rows := np.flatnonzero(chosen)[:_LISTED]):
            if name == "unscored":
                reasons = list(map(cause, study.cells(study.column("status"), rows)))
            else:
                reasons = [", ".join(text for text, marks in flags.items() if marks[row]) for row in rows]
            more = f" The first {len(rows)} of {chosen.sum():,}." if chosen.sum() > len(rows) else ""
            _show(page, study, name, rows, reasons, caption, more)


def _show(page: Page, study: Study, name: str, rows: Indices, reasons: list[str], caption: str, more: str = "") -> None:
    ids, scores = study.ids(rows), [format_cell(float(value)) for value in study.values[rows]]
    if study.outlines is not None:
        drawn = np.flatnonzero(np.isin(rows, study.gathered.rows))[:MOST_FLAGGED]
        places = study.gathered.rows.searchsorted(rows[drawn])
        titles = [(ids[index], *reasons[index].split(", "), scores[index]) for index in drawn]
        backdrops = _backdrops(page, study, places)
        figure = gallery_figure(study.outlines.take(places), titles, backdrops, unit=study.unit)
        some = f" The first {len(drawn)} are drawn." if len(drawn) < len(rows) else ""
        page.figure(name, figure, f"{caption}{some} Each is at its own scale, over its image if it has one.")
    columns = {"id": ids, "input row": study.gathered.aside.input_rows(rows) + 1}
    if source := study.column(SOURCE):
        columns["file"] = study.cells(source, rows)
    if study.group:
        columns[study.noun] = study.cells(study.group, rows)
    page.table(result_table(columns | {"score": scores, "reason": reasons}), caption + more)


def _backdrops(page: Page, study: Study, places: Indices) -> list[Backdrop | None]:
    assert study.gathered.outlines is not None
    request = study.source.request
    scenes = Scenes(request.reading, set(map(str, study.source.paths)))
    backdrops = []
    for place in places:
        outline = study.gathered.outlines.take([place])
        scene = scenes.behind(outline) if len(finite_vertices(outline[0])) else None
        backdrops.append(_crop(scene, outline, request.shape.pixel_size) if scene else None)
    for message in dict.fromkeys(scenes.failures):
        page.absent(f"an image that could not be used ({format_cell(message)}).")
    return backdrops


def _crop(scene: Scene, outline: Contours, pixel_size: tuple[float, float] | None) -> Backdrop | None:
    points = finite_vertices(outline[0]) / scene.pixel
    scales = np.concatenate(row_scales(outline.attributes, pixel_size)) * scene.pixel
    reach = 1.15 * (np.abs(points - middle(points)) * scales).max() / scales
    corners = np.array([middle(points) - reach, middle(points) + reach]).round()
    (left, top), (right, bottom) = corners.clip(0, scene.image.data.shape[:2:-1]).astype(int)
    if right <= left or bottom <= top:
        return None
    step = max(right - left, bottom - top) // _BACKDROP_PIXELS + 1
    shown = shown_pixels(scene, (slice(top, bottom, step), slice(left, right, step)))
    return Backdrop(shown, (left * scales[0], right * scales[0], bottom * scales[1], top * scales[1]))


def _add_plates(page: Page, study: Study) -> None:
    well, plate = study.well, study.plate
    if well is None:
        page.absent("plate heat maps, since there is no column 'well'.")
        return
    codes, wells = read_labels(study.scores[well], well, wells=True)
    well_names = [canonical_well(format_cell(label)) for label in wells.to_pylist()]
    is_well = np.array([name is not None for name in well_names] + [False])
    plate_codes, names = np.full(len(codes), -1), []
    if plate:
        plates = read_labels(study.scores[plate], plate)
        plate_codes = plates.codes
        names = [f"Plate {name}" if name.isdigit() else name for name in plates.names]
    n_plates = len(names)
    names.append("no plate")
    placed = is_well[codes] & np.isfinite(study.values)
    if not placed.any():
        page.absent(f"plate heat maps, since no scored row has a well such as B03 in column {well!r}.")
        return
    keys = plate_codes[placed].astype(np.int64) % len(names) * len(wells) + codes[placed]
    ranked = rank_groups(study.values[placed], from_numpy(keys))
    order = np.argsort(found := np.array(ranked.labels.to_pylist()))
    on_plate, in_well = np.divmod(found[order], len(wells))
    figure = plate_figure(
        [well_names[index] for index in in_well],
        ranked.medians[order],
        f"Median {study.score_name}",
        plates=[names[index] for index in on_plate] if plate else None,
    )
    assert figure is not None
    caption = "Each well's median. A gradient or a ring that the layout does not explain points to the plate."
    if plate is None:
        caption += " With no column 'plate', all rows count as one plate."
    if n_plates > MOST_PLATES:
        caption += f" The first {MOST_PLATES} plates of {n_plates:,}."
    unplaced = left_out_notes({"with no well": study.n_scored - int(placed.sum())})
    page.figure("plates", figure, " ".join([caption, *unplaced]))
