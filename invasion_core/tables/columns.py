"""Finding columns by name, whatever their letter case."""

from collections import Counter
from collections.abc import Iterable, Sequence

from invasion_core.errors import InputError

_NAMES_LISTED = 20


def fold_name(name: str) -> str:
    """The form in which `Cell ID`, `cell-id` and `cell_id` are equal."""
    return "".join(name.casefold().split()).replace("_", "").replace("-", "")


def find_column(names: Sequence[str], *candidates: str) -> str | None:
    """Return the column that matches the earliest candidate, or None. An exact match wins."""
    for wanted in candidates:
        matches = [name for name in names if name == wanted]
        matches = matches or [name for name in names if fold_name(name) == fold_name(wanted)]
        if len(matches) > 1:
            raise InputError(f"the columns {list_names(matches)} could each be {wanted!r}; rename one")
        if matches:
            return matches[0]
    return None


def require_column(names: Sequence[str], wanted: str, argument: str | None = None) -> str:
    """Like `find_column`, but a missing column is an error that names `argument` as the remedy."""
    found = find_column(names, wanted)
    if found is None:
        remedy = f". Name another with `{argument}`" if argument else ""
        raise InputError(f"no column {wanted!r}; the columns are {list_names(names)}{remedy}")
    return found


def list_names(names: Iterable[object]) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - _NAMES_LISTED:,} more" if len(quoted) > _NAMES_LISTED else ""
    return (", ".join(quoted[:_NAMES_LISTED]) or "none") + rest


def repeated_names(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def make_room(names: Sequence[str], added: Iterable[str]) -> list[str]:
    """Prefix `input_` to the names that would clash with added columns, so that nothing is lost."""
    reserved = {name.casefold() for name in added}
    taken = reserved | {name.casefold() for name in names}
    renamed = []
    for name in names:
        if name.casefold() in reserved:
            while name.casefold() in taken:
                name = f"input_{name}"
            taken.add(name.casefold())
        renamed.append(name)
    return renamed
