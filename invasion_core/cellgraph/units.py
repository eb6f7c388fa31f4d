"""Which samples belong to one donor, gel or well, and so count once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.tables.design import EACH_ROW, StudyDesign, Tier, find_design
from invasion_core.tables.groups import RowGroups, Rows, distinct_rows, sorted_groups
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import Names, columns_with_roles
from invasion_core.values.arrays import from_strings


class SampleUnits(NamedTuple):
    codes: Rows
    """Each sample's unit, or -1. Where groups cannot be tested, each sample is its own."""
    column: str | None
    testable: bool
    sentence: str
    notes: tuple[str, ...]


def find_replicates(table: pa.Table, arms: RowGroups, unit: Names, time: str | None) -> SampleUnits:
    """The units on which a difference between `arms` can be tested. With nothing to test, the samples."""
    keys = arms.labels.column_names
    treatment = "/".join(keys) or "all samples"
    if len(keys) != 1:
        table = result_table({treatment: take(from_strings(arms.names() or ["all"]), arms.codes)}, base=table)
    # A file for each sample groups nothing, and would hide that one spheroid was imaged at several times.
    files = columns_with_roles(table.column_names, "image")
    ignore = [*keys, *([time] if time else []), *(name for name in files if _is_unique(table, name))]
    design = find_design(table, treatment, unit=unit, ignore=ignore)
    if unit is None and (design.unit is None or design.unit.tier >= Tier.PART):
        _refuse_unknown_units(table, design, ignore)
    if design.unit is None:
        objects = [level.column for level in design.levels if level.tier == Tier.OBJECT and level.relation != "single"]
        if not objects and unit is None and 1 < len(design.arm_names) < np.count_nonzero(design.arms >= 0):
            raise InputError(
                "no column says which samples share a donor, gel or experiment. Name it with `unit`. "
                f"If every sample was grown and treated by itself, say so with `unit='{EACH_ROW}'`"
            )
        design = find_design(table, treatment, unit=objects[:1] or EACH_ROW, ignore=ignore)

    level = design.replicates()
    described = replace(design, inner=None).describe(noun="sample")
    if level.noun == "row":
        sentence = f"Each sample counts as a replicate: {described.replace('row', 'sample')}."
        notes = design.notes if unit and keys else ()
        return SampleUnits(level.codes, None, True, sentence, notes)
    testable = level.relation not in ("confounded", "single")
    sentence = f"The replicates are told apart by {level.column!r}: {described}."
    codes = level.codes if testable else np.arange(len(table))
    return SampleUnits(codes, level.column, testable, sentence, design.notes)


def _is_unique(table: pa.Table, name: str) -> bool:
    return len(distinct_rows(table, [name])[1]) == len(table)


def _refuse_unknown_units(table: pa.Table, design: StudyDesign, ignore: Sequence[str]) -> None:
    """A label that divides every group into sets of samples may be a donor under an unusual name."""
    names = table.column_names
    known = {*ignore, *(level.column for level in design.levels)}
    n_units = design.unit.n_units if design.unit else len(table)
    labels = names[: names.index("graph_id")] if "graph_id" in names else []
    for name in (name for name in labels if name not in known and len(design.arm_names) > 1):
        codes, firsts = distinct_rows(table, [name])
        nested = len(sorted_groups(codes, design.arms)[1]) == len(firsts)
        per_arm = np.bincount(design.arms[firsts], minlength=len(design.arm_names))
        if nested and per_arm.min() > 1 and len(firsts) < n_units:
            raise InputError(
                f"column {name!r} divides the samples of each group into sets. If those are donors, gels or the like, "
                f"say so with `unit={name!r}`. If every sample is independent, say so with `unit='{EACH_ROW}'`"
            )
