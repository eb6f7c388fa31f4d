"""A user's list of objects to leave out."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import ParameterError
from invasion_core.tables.columns import find_column, fold_name, list_names
from invasion_core.tables.frames import as_table
from invasion_core.tables.groups import distinct_rows
from invasion_core.tables.object_rules import SOURCE_COLUMNS
from invasion_core.tables.results import take
from invasion_core.tables.roles import columns_with_roles, usual_names
from invasion_core.values.file_names import without_extensions
from invasion_core.values.labels import label_codes, label_text, label_texts
from invasion_core.values.wells import canonical_well
from invasion_core.values.wording import counted

_PATH_COLUMNS = (*SOURCE_COLUMNS, "image_name", "image_file")

_FILE_HEADINGS = ("source", "file", "filename", "image")
_REMARKS = ("reason", "why", "note", "notes", "comment", "comments", "remark")
_ANY, _FILE, _ID = "", "file", "id"


class Exclusions:
    """Each entry maps columns to values, and leaves out the rows that have them all.

    From a table, a blank cell matches anything. From a list of names, each is a file, an id or a well, or
    `file: id`.
    """

    def __init__(self, listed: Any) -> None:
        self._is_table = not isinstance(listed, list | tuple | set | np.ndarray)
        if self._is_table:
            table = as_table(listed)
            kept = [name for name in table.column_names if fold_name(name) not in _REMARKS]
            rows = table.select(kept).to_pylist()
        else:
            rows = [_entry(label_text(name)) for name in listed]
        entries = [{name: text for name, cell in row.items() if (text := label_text(cell))} for row in rows]
        self.entries = [entry for entry in entries if entry]

    def rows(self, table: pa.Table, used: set[int]) -> NDArray[np.bool_]:
        """The rows on the list. The entries that found any are added to `used`."""
        by_headings = defaultdict[tuple[str, ...], list[int]](list)
        for index, entry in enumerate(self.entries):
            by_headings[tuple(entry)].append(index)
        found = np.zeros(len(table), np.bool_)
        for headings, indices in by_headings.items():
            columns = {heading: self._columns(heading, table.column_names) for heading in headings}
            names = list(dict.fromkeys(name for own in columns.values() for name in own))
            codes, firsts = distinct_rows(table, names)
            distinct = take(table.select(names), firsts) if names else table
            places = {heading: _places(distinct, own) for heading, own in columns.items()}
            listed = np.zeros(len(firsts), np.bool_)
            for index in indices:
                hits = [_look_up(places[heading], text) for heading, text in self.entries[index].items()]
                if common := set.intersection(*hits):
                    used.add(index)
                    listed[list(common)] = True
            found |= listed[codes]
        return found

    def notes(self, used: Collection[int]) -> list[str]:
        idle = [": ".join(entry.values()) for index, entry in enumerate(self.entries) if index not in used]
        if not idle:
            return []
        return [f"{counted(len(idle), 'entry', 'entries')} of the exclusion list matched nothing: {list_names(idle)}"]

    def _columns(self, heading: str, names: Sequence[str]) -> list[str]:
        files = [name for name in _PATH_COLUMNS if name in names]
        if not self._is_table:
            ids = [name for name in [find_column(names, *usual_names("id"))] if name]
            return {_FILE: files, _ID: ids, _ANY: [*files, *ids, *columns_with_roles(names, "well")]}[heading]
        own = find_column(names, heading)
        if fold_name(heading) in _FILE_HEADINGS and files and (own is None or own in files):
            return files
        if own is None:
            # Passing over a misspelt `label` would leave out whole images.
            raise ParameterError(
                f"`exclude` has a column {heading!r}, but the objects have {list_names(names)}. "
                "Put remarks in a column 'reason'"
            )
        return [own]


def _entry(name: str) -> dict[str, str]:
    file, separator, own = name.rpartition(": ")
    return {_FILE: file, _ID: own} if separator else {_ANY: name}


def _key(text: str) -> str:
    """Letter case, the kind of slash and the zeros before a whole number do not matter."""
    return (text.lstrip("0") or "0") if text.isdecimal() else text.casefold().replace("\\", "/").removeprefix("./")


def _file_keys(path: str) -> set[str]:
    """Each ending of a path, with and without its extension."""
    stem = path.rpartition(".")[0] if "." in path.rpartition("/")[2] else path
    spellings = [text.split("/") for text in (path, stem, without_extensions(path))]
    return {_key("/".join(parts[start:])) for parts in spellings for start in range(len(parts))}


def _places(table: pa.Table, names: Sequence[str]) -> dict[str, set[int]]:
    """The rows that answer to each key, in any of these columns."""
    places = defaultdict[str, set[int]](set)
    for name in names:
        codes, values = label_codes(table[name])
        texts = list(map(_key, label_texts(values)))
        if columns_with_roles([name], "well"):
            texts = [canonical_well(text) or text for text in texts]
        keys = [_file_keys(text) if name in _PATH_COLUMNS else {text} for text in texts]
        for row, code in enumerate(codes.tolist()):
            for key in keys[code] if code >= 0 else ():
                places[key].add(row)
    return places


def _look_up(places: Mapping[str, set[int]], text: str) -> set[int]:
    return places.get(_key(text)) or places.get(canonical_well(text) or "") or set()
