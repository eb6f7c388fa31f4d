"""Choosing objects, with an exclusion list that may be in a file."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import pyarrow as pa

from invasion_core.io.failures import reading
from invasion_core.io.location import Location, PathLike, locate, open_input
from invasion_core.runtime.keywords import spelled_out
from invasion_core.tables.object_rules import ObjectKeywords, ObjectRules

logger = logging.getLogger(__name__)


@spelled_out(ObjectRules)
def choose_objects(scores: Any, **options: Unpack[ObjectKeywords]) -> pa.Table:
    """Give each row of scores that should not count a reason, in the column `left_out`. The statistics obey it.

    By default those are debris and detached cells in masks, and all planes of a stacked object but its largest.

    Parameters
    ----------
    min_area : leave out smaller objects, in the unit of `area`. It replaces the rule for debris, so 0 keeps all
    largest : keep only the largest object of each image
    drop_border : leave out objects that touch their mask's border
    each_plane : take the pages of a stack for separate images
    exclude : files, ids or wells to leave out, as a list; or a table with some of the scores' columns; or a file of
        either kind
    """
    from invasion_core.tables.frames import as_table
    from invasion_core.tables.objects import judged

    rules, used = read_rules(options), set[int]()
    table = judged(as_table(scores), rules, used)
    for note in rules.notes(used):
        logger.warning("%s", note)
    return table


def exclusion_file(options: Mapping[str, Any]) -> Location | None:
    listed = options.get("exclude")
    return locate(listed) if isinstance(listed, str | os.PathLike) else None


def read_rules(options: Mapping[str, Any]) -> ObjectRules:
    """The rules among a caller's keywords."""
    rules, path = ObjectRules.from_keywords(options), exclusion_file(options)
    return rules if path is None else replace(rules, exclude=_read_exclusions(path))


def _read_exclusions(path: PathLike) -> pa.Table | list[str]:
    """A text file has a name on each line. Anything else is a table with headings."""
    from invasion_core.io.tables import read_table

    if locate(path).suffix.lower() != ".txt":
        return read_table(path, text=read_table(path).column_names)
    with reading(locate(path)), open_input(locate(path)) as file:
        return str(file.read().decode("utf-8-sig", "replace")).splitlines()
