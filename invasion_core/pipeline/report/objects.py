"""What a report counts: the rule, and the rows that it left out."""

from collections.abc import Iterator

from invasion_core.pipeline.report.study import Study
from invasion_core.report.outlines.examples import gallery_figure
from invasion_core.report.page import Page
from invasion_core.shape.calibration import in_true_lengths
from invasion_core.tables.left_out import left_out_notes
from invasion_core.tables.object_rules import DEBRIS, LEFT_OUT
from invasion_core.tables.objects import DEBRIS_RULE
from invasion_core.tables.results import result_table
from invasion_core.values.wording import format_cell


def object_findings(study: Study) -> Iterator[str]:
    yield from left_out_notes(study.gathered.aside.left_out)


def add_objects(page: Page, study: Study) -> None:
    aside, rules = study.gathered.aside, study.source.request.rules
    if not (aside.left_out or rules.recorded or "n_pixels" in study.source.names):
        return
    page.section("Which objects count")
    if aside.counts[DEBRIS] or ("n_pixels" in study.source.names and rules.min_area is None):
        page.paragraph(DEBRIS_RULE)
    if rules.min_area:
        page.paragraph(f"Objects need an area of at least {rules.min_area:g}.")
    if not aside.left_out:
        page.paragraph("No row was left out.")
        return
    for sentence in object_findings(study):
        page.paragraph(sentence)
    if not aside.closest:
        return
    rows = [each.cells for each in aside.closest]
    names = [study.name_of(cells, each.row) for cells, each in zip(rows, aside.closest, strict=True)]
    reasons = [cells[LEFT_OUT].replace("_", " ") for cells in rows]
    areas = [format_cell(each.area or None) for each in aside.closest]
    caption = "The largest objects that were left out. If these are organoids, set `min_area`."
    if not aside.counts[DEBRIS]:
        caption = "The largest objects that were left out."
    outlines = [each.outline for each in aside.closest if each.outline is not None]
    if outlines:
        shapes = [in_true_lengths(outline, study.source.request.shape.pixel_size)[0] for outline in outlines]
        titles = [(name, reason, f"area {area}") for name, reason, area in zip(names, reasons, areas, strict=True)]
        figure = gallery_figure(shapes, titles, unit=study.unit)
        page.figure("left-out", figure, f"{caption} Each is at its own scale; `batch --overlays` draws whole images.")
    page.table(result_table({"id": names, "area": areas, "reason": reasons}), caption)
