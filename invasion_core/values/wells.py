"""Well names, on plates of up to 1536 wells: `A1`, `a01` and `A01` are one well."""

import re

ROW_NAMES = (*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "AA", "AB", "AC", "AD", "AE", "AF")
# Rows and columns of the standard plates, from 6 wells to 1536.
PLATE_SHAPES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))

_ROWS = {name: row for row, name in enumerate(ROW_NAMES)}
_LETTERED = re.compile(r"([A-Z]{1,2})[\s_:/-]*0*([0-9]{1,2})")
_NUMBERED = re.compile(r"R0*([0-9]{1,2})[\s_-]*C0*([0-9]{1,2})")


def well_position(text: str) -> tuple[int, int] | None:
    """The 0-based row and column of `B3`, `b03`, `B - 3` or `r02c03`, or None if the text names no well."""
    name = text.strip().upper()
    if match := _LETTERED.fullmatch(name):
        row = _ROWS.get(match[1], -1)
    elif match := _NUMBERED.fullmatch(name):
        row = int(match[1]) - 1
    else:
        return None
    column = int(match[2]) - 1
    n_rows, n_columns = PLATE_SHAPES[-1]
    return (row, column) if 0 <= row < n_rows and 0 <= column < n_columns else None


def well_name(row: int, column: int) -> str:
    """The name, such as `B03`, of a 0-based position."""
    return f"{ROW_NAMES[row]}{column + 1:02d}"


def canonical_well(text: str) -> str | None:
    """The one spelling of a well, such as `B03`, or None if the text names no well."""
    position = well_position(text)
    return None if position is None else well_name(*position)


def well_at(row: str, column: str) -> str | None:
    """The well in a row that is a letter or a number from 1, or None if there is no such well."""
    return canonical_well(f"r{row}c{column}" if row.strip().isdecimal() else f"{row}{column}")


def plate_shape(last_row: int, last_column: int) -> tuple[int, int]:
    """The rows and columns of the smallest standard plate that has this 0-based position."""
    return next(shape for shape in PLATE_SHAPES if last_row < shape[0] and last_column < shape[1])
