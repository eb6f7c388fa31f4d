"""Columns from file names."""

import re
from string import Formatter
from unicodedata import normalize

from invasion_core.errors import ParameterError
from invasion_core.io.location import slashed

_MOST_FIELDS = 12
_EXTENSION = r"(?:\.ome)?(?:\.[A-Za-z][A-Za-z0-9]*)?(?:\.gz)?"


class NamePattern:
    """A template such as `{tumor}_Day{day}_*`, for a file's name with or without its extension.

    A field or `*` takes as little as it can, and never a `/`. With slashes, the template covers folders too.
    Letter case is ignored, and so is the way that an accent is stored.

    >>> NamePattern("{plate}/{well}_t{time}").match("run/P1/A01_t0.5.tif")
    {'plate': 'P1', 'well': 'A01', 'time': '0.5'}
    """

    def __init__(self, template: str) -> None:
        template = slashed(template)
        try:
            pieces = [(text, name) for text, name, _, _ in Formatter().parse(normalize("NFC", template))]
        except ValueError as error:
            raise ParameterError(f"the pattern {template!r} has unpaired braces") from error
        self.template = template
        self.fields = [name for _, name in pieces if name is not None]
        if not self.fields or "" in self.fields or len(set(self.fields)) < len(self.fields):
            raise ParameterError(f"the pattern {template!r} needs distinct names in braces, such as {{tumor}}_{{day}}")
        if len(self.fields) + template.count("*") > _MOST_FIELDS:
            raise ParameterError(f"a pattern may have at most {_MOST_FIELDS} fields and stars")
        self._depth = template.count("/") + 1
        self._texts = [part.casefold() for text, _ in pieces for part in text.split("*") if part]
        body = "".join(
            re.escape(text).replace(r"\*", "[^/]*?") + ("" if name is None else "([^/]+?)") for text, name in pieces
        )
        self._expression = re.compile(body + _EXTENSION, re.IGNORECASE)

    def match(self, path: object) -> dict[str, str] | None:
        name = "/".join(slashed(path).split("/")[-self._depth :])
        name = normalize("NFC", name)
        # Most names that cannot match lack one of the fixed texts, and would make the expression backtrack.
        if not all(text in name.casefold() for text in self._texts):
            return None
        found = self._expression.fullmatch(name)
        return dict(zip(self.fields, found.groups(), strict=True)) if found else None
