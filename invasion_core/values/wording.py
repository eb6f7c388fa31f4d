"""How values read, and in what order, in messages, printed tables and reports."""

import re


def format_cell(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if text.isprintable():
        return text
    # A control character in a user's label must not act on the terminal.
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, or `1,200 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def sentence(note: str) -> str:
    """With a capital and a full stop."""
    return f"{note[0].upper()}{note[1:].removesuffix('.')}."


def natural_key(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts `m2` before `m10`, whatever the letter case."""
    parts = re.split(r"(\d{1,30})", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text
