"""The report of `screen analyze`."""

import numpy as np

from invasion_core.report.page import Page
from invasion_core.report.plates import MOST_PLATES, plate_figure
from invasion_core.report.screen import figures
from invasion_core.screen.analysis.panel import ScreenPanel
from invasion_core.screen.analysis.readout import Readout
from invasion_core.screen.analysis.results import ScreenAnalysis
from invasion_core.values.arrays import to_numpy


def screen_page(analysis: ScreenAnalysis | ScreenPanel, name: str) -> Page:
    page = Page(f"Screen analysis of {name}", [f"{line}." for line in analysis.findings()])
    if isinstance(analysis, ScreenPanel):
        _panel(page, analysis)
    else:
        _plates(page, {"": analysis})
        for add in (_hits, _trajectories, _mechanisms, _readout):
            add(page, analysis)
    page.section("What was left out")
    for line in analysis.remarks() or ["Nothing."]:
        page.paragraph(line)
    return page


def _panel(page: Page, panel: ScreenPanel) -> None:
    page.section("Parts", "Each is normalised and tested on its own, and the tables name it in their first columns.")
    page.table(panel.summary())
    for name, part in panel.parts.items():
        page.paragraph(f"{name}: {'. '.join(part.findings())}.")
    _plates(page, panel.parts)
    if (strongest := panel.strongest_hits()) is not None and len(strongest):
        page.section("Hits")
        page.table(strongest, "Active treatments, furthest from their controls first. hits.csv has all.", 30)
    if readout := panel.readout:
        page.section(f"Readout: {readout.name}")
        _curves(page, readout, {name: part.readout for name, part in panel.parts.items() if part.readout})


def _plates(page: Page, parts: dict[str, ScreenAnalysis]) -> None:
    page.section("Plates", "Stripes, gradients and bright edges point to the plate, and not to the compounds.")
    tables = {name: part.normalized.table for name, part in parts.items()}
    wells = [well for table in tables.values() for well in table["well"].to_pylist()]
    plates = [
        f"{name} / {plate}" if name else plate for name, table in tables.items() for plate in table["plate"].to_pylist()
    ]
    marked = np.concatenate([part.is_control for part in parts.values()])
    legend = "Dots mark controls, and grey wells have no value."
    if len(set(plates)) > MOST_PLATES:
        legend += f" The first {MOST_PLATES} plates."
    distances = np.concatenate([part.well_distances for part in parts.values()])
    figure = plate_figure(wells, distances, "Root mean square z", plates=plates, marked=marked)
    if figure is None:
        page.absent("the wells have no names such as B03 that place them on a plate.")
        return
    page.figure("plates", figure, f"How far each well lies from its plate's centre, over all features. {legend}")
    readout = next(iter(parts.values())).readout
    if readout and all(readout.name in part.normalized.features for part in parts.values()):
        z = np.concatenate([to_numpy(table[readout.name]) for table in tables.values()])
        if figure := plate_figure(wells, z, "Robust z", plates=plates, marked=marked, center=0):
            page.figure("readout_plates", figure, f"{readout.name} in each well. {legend}")


def _hits(page: Page, analysis: ScreenAnalysis) -> None:
    page.section("Hits", "Each treatment's wells are compared with the control wells of the same plates.")
    strongest = analysis.strongest_hits()
    if strongest is None or analysis.hits is None:
        page.absent(analysis.absent["hits"] + ".")
        return
    if len(strongest):
        page.table(strongest, "Active treatments, furthest from the controls first. hits.csv has all.", 30)
    else:
        page.paragraph("No treatment is active.")
    if len(emptied := analysis.emptied()):
        page.table(emptied, "Treatments with wells that hold no colony. Look at their images: the dose may be toxic.")
    if len(untested := analysis.hits.filter(analysis.hits["active"].is_null())):
        shown = untested.select(["compound", "concentration", "n_empty", "n_left_out"])
        page.table(shown, "Treatments that could not be judged, as none of their wells has a profile.")


def _trajectories(page: Page, analysis: ScreenAnalysis) -> None:
    page.section("Dose trajectories", "Compounds with one target tend to leave the controls along one path.")
    paths = analysis.trajectories
    caption = "Wells in the first two principal components; crosses are controls."
    if paths:
        caption += " Each curve runs through a compound's active doses, and larger marks are higher doses."
        if len(paths.compounds) > figures.MOST_CURVES:
            caption += f" The {figures.MOST_CURVES} strongest compounds."
    page.figure("trajectories", figures.trajectory_figure(analysis), caption)
    if paths is None:
        page.absent(f"curves and their tree, as {analysis.absent['trajectories']}.")
    elif len(paths.compounds) < 2:
        page.absent("the tree, as only one compound is active.")
    else:
        caption = f"Complete linkage of the trajectories, in {len(paths.components)} components."
        page.figure("tree", figures.tree_figure(paths), caption)


def _mechanisms(page: Page, analysis: ScreenAnalysis) -> None:
    page.section("Classification")
    if (found := analysis.classification) is None:
        page.absent(analysis.absent["classification"] + ".")
        return
    page.paragraph(
        f"Each well's {found.label} is predicted by a classifier that saw no well of its {found.grouped_by}, "
        "from features that were selected without them too. Every class counts equally in the error."
    )
    page.figure(
        "confusion",
        figures.confusion_figure(found),
        f"Confusion matrix of the linear support vector classifier with {found.n_features} features.",
    )
    page.figure(
        "errors",
        figures.error_figure(found),
        "Errors, with their standard deviation over repeats. The lowest of so many is partly luck.",
    )
    page.table(found.selected, "The features that were selected most often.", 15)


def _readout(page: Page, analysis: ScreenAnalysis) -> None:
    readout = analysis.readout
    page.section(f"Readout: {readout.name}" if readout else "Readout")
    if readout is None:
        page.absent(analysis.absent["readout"] + ".")
        return
    intervals = f"{100 * (1 - analysis.alpha):g}% intervals"
    page.figure("effects", figures.effect_figure(readout), f"The clearest effects, with {intervals}.")
    _curves(page, readout, {"": readout})


def _curves(page: Page, readout: Readout, parts: dict[str, Readout]) -> None:
    """`readout` has the tables of all `parts`."""
    if readout.dose_response is None:
        page.absent("dose-response curves, as no compound has four doses.")
    else:
        fitted = readout.dose_response.filter(readout.dose_response["p"].is_valid()).sort_by("p")
        compounds = list(dict.fromkeys(fitted["compound"].to_pylist()))[: figures.MOST_PANELS]
        caption = "The clearest dose responses."
        if len(parts) == 1:
            caption += f" Bars are {100 * (1 - readout.alpha):g}% intervals, and the dashed line is the control."
        page.figure("dose_response", figures.dose_response_figure(parts, compounds), caption)
        page.table(
            fitted.drop_columns(["moa", "p", "lowest_dose", "highest_dose"]),
            "Four-parameter logistic fits. ec50 is halfway to the plateau, ic50 is half of the control, and auc is "
            "the mean share of the control over the doses.",
            30,
        )
    if readout.z_prime is None:
        page.absent("Z', as no positive control was named.")
    else:
        page.table(readout.z_prime, "Z' above 0.5 means that single wells tell the two controls apart reliably.")
