"""A report's section on protrusions, where the scores have them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from invasion_core.contours import Contours
from invasion_core.errors import InvasionError
from invasion_core.fingerprints import Floats, Indices
from invasion_core.io.location import locate
from invasion_core.io.outlines.inputs import read_contours
from invasion_core.io.outlines.units import SOURCE
from invasion_core.pipeline.report.study import Study
from invasion_core.report.outlines.distributions import histogram_figure
from invasion_core.report.outlines.examples import gallery_figure
from invasion_core.report.page import Page
from invasion_core.shape.calibration import in_true_lengths, row_scales
from invasion_core.shape.protrusions import middle_lines
from invasion_core.shape.scoring import score_parts
from invasion_core.tables.groups import group_rows, members
from invasion_core.tables.object_rules import PROTRUSION_COLUMNS as NAMES
from invasion_core.tables.results import result_table
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

_DRAWN_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 1.0])
_MOST_BYTES_REREAD = 2**26


def _measures(study: Study) -> dict[str, Floats]:
    """The columns of protrusions, or nothing if no row has them."""
    if not all(map(study.measure, NAMES)):
        return {}
    values = {name: numbers(study.scores, str(study.column(name))) for name in NAMES}
    return values if np.isfinite(values["n_protrusions"] + values["protrusion_length"]).any() else {}


def protrusion_findings(study: Study) -> Iterator[str]:
    if values := _measures(study):
        counts, lengths = values["n_protrusions"], values["protrusion_length"]
        share = np.count_nonzero(counts > 0) / np.isfinite(counts).sum()
        yield (
            f"{share:.0%} of the {_rows(study)} have protrusions. The median number is {np.nanmedian(counts):g}, "
            f"and the median total length {np.nanmedian(lengths):,.0f} {study.unit}."
        )


def add_protrusions(page: Page, study: Study) -> None:
    if not (values := _measures(study)):
        if study.source.request.shape.protrusions:
            page.absent("protrusions, since the scores have none. Give the outlines.")
        return
    counts, lengths = values["n_protrusions"], values["protrusion_length"]
    measured = np.isfinite(counts + lengths)
    page.section("Protrusions", "To test one of these measures, name it with `value`.")
    _add_examples(page, study, study.sampled_rows[measured[study.sampled_rows]], counts, lengths)
    shown = {"Protrusions": counts[measured], f"Total length of protrusions ({study.unit})": lengths[measured]}
    page.figure("protrusion-counts", histogram_figure(shown), f"Each {study.object_noun}'s protrusions.")
    if by := study.treatment or study.group:
        groups = group_rows(study.scores, [by], natural=True)
        rows = np.flatnonzero(measured & (groups.codes >= 0))
        parts = [rows[own] for own in members(groups.codes[rows], len(groups.firsts))]
        medians = {name: [_median(column[own]) for own in parts] for name, column in values.items()}
        columns = {_rows(study): np.array(list(map(len, parts)))} | {
            name: np.array(own) for name, own in medians.items()
        }
        page.table(result_table(columns, base=groups.labels), "Medians.")


def _rows(study: Study) -> str:
    return "rows" if study.repeated else f"{study.object_noun}s"


def _median(values: Floats) -> float:
    return float(np.median(values)) if len(values) else np.nan


def _add_examples(page: Page, study: Study, rows: Indices, counts: Floats, lengths: Floats) -> None:
    rows = rows[counts[rows] > 0]
    if not len(rows):
        return
    ranks = np.unique(np.rint(_DRAWN_QUANTILES * (len(rows) - 1)).astype(int))
    rows = rows[np.argsort(lengths[rows], kind="stable")[ranks]]
    found = {row: example for row in rows.tolist() if (example := _example(study, row))}
    if not found:
        page.absent("the protrusions on their outlines, since the input is a table of scores. Give the outlines.")
        return
    titles = [
        (name, counted(int(counts[row]), "protrusion"), f"{lengths[row]:,.0f} {study.unit} in all")
        for row, name in zip(found, study.ids(np.array(list(found))), strict=True)
    ]
    outlines, lines = zip(*found.values(), strict=True)
    figure = gallery_figure(outlines, titles, unit=study.unit, lines=lines)
    caption = "The middle line of each protrusion and branch, from a short total length to the longest."
    page.figure("protrusions", figure, caption)


def _example(study: Study, row: int) -> tuple[Floats, list[Floats]] | None:
    """A row's outline and the middle lines of its protrusions, in the unit of the scores."""
    kept, shape = study.gathered.outlines, study.source.request.shape
    if kept is not None:
        outline = kept.take([study.gathered.rows.searchsorted(row)])
        return in_true_lengths(outline, shape.pixel_size)[0], middle_lines(outline, shape)[0]
    if (found := _read_again(study, row)) is None:
        return None
    # The scores may have been given a pixel size that the file does not state.
    scored_area = sum(numbers(study.scores.slice(row, 1), str(study.column(name)))[0] for name in NAMES[-2:])
    own_area = numbers(score_parts([found], shape, False, 1), "polygon_area")[0]
    if not own_area > 0:
        return None
    zoom = np.sqrt(scored_area / own_area)
    return zoom * in_true_lengths(found, None)[0], [zoom * line for line in middle_lines(found, shape)[0]]


def _read_again(study: Study, row: int) -> Contours | None:
    """A score's outline, if its file is still at hand and has just one with that number of vertices and id."""
    cells = study.scores.slice(row, 1).to_pylist()[0]
    path = locate(str(cells.get(SOURCE) or ""))
    try:
        if not (isinstance(path, Path) and path.is_file() and path.stat().st_size < _MOST_BYTES_REREAD):
            return None
        contours: Contours = read_contours(path)
        row_scales(contours.attributes, None)  # Refuses fractions of an image that was not found.
    except (InvasionError, OSError):
        return None
    alike = contours.n_vertices == cells.get("n_vertices")
    if "spheroid_area" in cells and "n_pixels" in contours.attributes.column_names:
        # A summary's row is its image's largest piece.
        sizes = numbers(contours.attributes, "n_pixels")
        is_one_image = not {"t", "z", "channel"}.intersection(contours.attributes.column_names)
        alike = (sizes == sizes.max(initial=0)) & is_one_image
    for name in set(contours.attributes.column_names).intersection(cells).intersection(study.source.request.ids):
        alike &= np.array([str(own) == str(cells[name]) for own in contours.attributes[name].to_pylist()], np.bool_)
    return contours.take(alike) if alike.sum() == 1 else None
