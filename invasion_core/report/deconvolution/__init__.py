"""The page for the results of `unmix` and `tree`."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from invasion_core.deconvolution.intervals import UNDETERMINED
from invasion_core.errors import InputError
from invasion_core.report.deconvolution import figures
from invasion_core.report.page import Page
from invasion_core.tables.columns import list_names
from invasion_core.values.arrays import from_strings
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

# Tables of `unmix` may have been read back from files, and edited there.
_NEEDED: dict[str, set[str]] = {
    "cross_validation": {"k", "error", "standard_error", "chosen"},
    "stability": {"fraction"},
    "intervals": {"population", "fraction", "lower", "upper"},
    "restarts": {"rmse"},
    "profiles": set(),
    "module_profiles": set(),
}
_MOST_TREES = 12


def deconvolution_report(*results: Any) -> Page:
    """Takes an `Unmixing`, a `Phylogenies` or both, or mappings from their field names to tables."""
    tables: dict[str, pa.Table] = {}
    notes: list[str] = []
    for result in results:
        fields = result if isinstance(result, Mapping) else vars(result)
        tables |= {name: field for name, field in fields.items() if isinstance(field, pa.Table)}
        notes += fields.get("notes", [])
    for name, columns in _NEEDED.items():
        table = tables.get(name)
        if table is not None and not (len(table) and table.num_columns > 1 and columns <= set(table.column_names)):
            raise InputError(f"the table {name!r} is not as `unmix` wrote it; run that again, or give `report=False`")
    page = Page("Deconvolution")
    page.findings += [note for note in notes if note.startswith(UNDETERMINED)]
    _add_fractions(page, tables)
    if "restarts" in tables:
        _add_curve(page, tables.get("cross_validation"))
    _add_profiles(page, tables)
    page.section("Trees")
    if "trees" in tables:
        _add_trees(page, tables, tables["fractions"].column_names[1:])
    else:
        page.absent("`deconvolve tree` adds them, given a sheet of primary and metastatic samples.")
    page.findings += [f"Note: {note}" for note in notes if not note.startswith(UNDETERMINED)]
    return page


def _add_fractions(page: Page, tables: Mapping[str, pa.Table]) -> None:
    fractions, stability = tables["fractions"], tables.get("stability")
    how = ", a number chosen by cross-validation" if "cross_validation" in tables else ""
    page.findings.append(
        f"{counted(len(fractions), 'sample')} hold {counted(fractions.num_columns - 1, 'population')}{how}."
    )
    page.section("Fractions")
    page.figure("fractions", figures.fraction_bars(fractions), "The share of each population in each sample.")
    page.table(fractions, most_rows=12)
    if "intervals" in tables:
        caption = "Each population's fraction in each sample, in rising order, with its 90% interval."
        page.figure("intervals", figures.interval_bands(tables["intervals"]), caption)
    if len(tables.get("restarts", ())) > 1:
        worst = numbers(tables["restarts"], "rmse").max()
        page.findings.append(f"The restart furthest from these fractions differs by an RMSE of {worst:.3f}.")
    if stability is not None and {"by_samples", "by_markers"} <= set(stability.column_names):
        page.figure(
            "anchors",
            figures.anchor_scatter(stability),
            "Fractions if the most extreme samples, or the most specific genes, define the pure populations. "
            "Both fit the data equally well, so the gap between them is what the data leave open.",
        )


def _add_curve(page: Page, curve: pa.Table | None) -> None:
    page.section("Number of populations")
    if curve is None:
        page.absent("k was given, so there was no cross-validation.")
    else:
        caption = (
            "The error in predicting masked entries, with its standard error over folds. The ring marks the choice."
        )
        page.figure("cross_validation", figures.error_curve(curve), caption)


def _add_profiles(page: Page, tables: Mapping[str, pa.Table]) -> None:
    shown = {name: noun for name, noun in (("module_profiles", "modules"), ("profiles", "genes")) if name in tables}
    page.section("Profiles")
    if not shown:
        caption = "The features most specific to each population, less their mean over populations."
        page.figure("features", figures.profile_heat_map(tables["features"], logged=True), caption)
    for name, noun in shown.items():
        caption = f"The {noun} most specific to each population, as log2 ratios to their mean over populations."
        page.figure(name, figures.profile_heat_map(tables[name]), caption)


def _add_trees(page: Page, tables: Mapping[str, pa.Table], populations: list[str]) -> None:
    trees = tables["trees"].to_pylist()
    page.findings.append(f"{counted(len(tables['patients']), 'patient')} fall into {counted(len(trees), 'tree')}.")
    page.paragraph("Patients with the same populations share a tree. Its root is the one most abundant in primaries.")
    for tree in trees[:_MOST_TREES]:
        name = tree["tree"]
        edges, changes, patients = (
            [row for row in tables[table].to_pylist() if row["tree"] == name]
            for table in ("edges", "changes", "patients")
        )
        owners = list_names(row["patient"] for row in patients)
        page.figure(
            name,
            figures.tree_drawing(tree["root"], edges, changes, populations),
            f"{name}, in {counted(tree['n_patients'], 'patient')}: {owners}. Grey nodes are inferred ancestors. "
            "Each edge shows its largest gain and loss.",
        )
        if changes:
            page.table(_changes_by_edge(changes))
    if len(trees) > _MOST_TREES:
        page.absent(f"{counted(len(trees) - _MOST_TREES, 'more tree')}, with fewer patients. trees.csv lists all.")


def _changes_by_edge(changes: list[dict[str, Any]]) -> pa.Table:
    edges: dict[str, dict[str, list[str]]] = {}
    for row in changes:
        kinds = edges.setdefault(f"{row['parent']} \u2192 {row['child']}", {"gain": [], "loss": []})
        kinds[row["kind"]].append(f"{row['pathway']} ({row['change']:+.2f})")
    lines = [(edge, kind, ", ".join(own)) for edge, kinds in edges.items() for kind, own in kinds.items() if own]
    return pa.table([from_strings(cells) for cells in zip(*lines, strict=True)], ["edge", "change", "pathways"])
