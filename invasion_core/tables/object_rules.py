"""Which objects count: the user's options, and the reasons in the column `left_out`. `objects` applies them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Self, TypedDict

from invasion_core.errors import ParameterError
from invasion_core.runtime.keywords import keywords_for

if TYPE_CHECKING:
    from invasion_core.tables.exclusions import Exclusions

LEFT_OUT = "left_out"
SOURCE_COLUMNS = ("source", "input_source")
"""The file that a row was read from and, for a converted outline, the file that it first came from."""
TRACK, SERIES = "track", "image_series"
EXCLUDED, OTHER_PLANE, DEBRIS = "excluded", "other_plane", "debris"
NOT_LARGEST, TOO_SMALL, BORDER, EMPTY_IMAGE = "not_largest", "too_small", "border", "empty_image"
PROTRUSION_COLUMNS = ("n_protrusions", "protrusion_length", "protrusion_length_max", "protrusion_area", "body_area")
"""Named here, below the code that measures them, since a summary passes them on."""

REASONS = {
    EXCLUDED: "on the exclusion list",
    OTHER_PLANE: "from further planes of a stack (an object counts once, by its largest; `each_plane=True` keeps them)",
    DEBRIS: (
        "of debris or detached cells (far smaller than the largest object of their image; `min_area=0` keeps them)"
    ),
    NOT_LARGEST: "other than the largest of an image",
    TOO_SMALL: "with an area under `min_area`",
    BORDER: "at the border of an image",
    EMPTY_IMAGE: "for an image without objects",
}
"""Each reads on from a count of rows. A row has the first that applies."""


class ObjectKeywords(TypedDict, total=False):
    min_area: float | None
    largest: bool
    drop_border: bool
    each_plane: bool
    exclude: Any


@dataclass(frozen=True)
class ObjectRules:
    """`choose_objects` describes each. A list in a file must have been read: see `io.outlines.choosing`."""

    min_area: float | None = None
    largest: bool = False
    drop_border: bool = False
    each_plane: bool = False
    exclude: Any = None

    def __post_init__(self) -> None:
        area = self.min_area
        if area is not None and (isinstance(area, bool) or not isinstance(area, Real) or not 0 <= area < math.inf):
            raise ParameterError(f"`min_area` must be a number of 0 or more, not {area!r}")

    @classmethod
    def from_keywords(cls, options: Mapping[str, Any]) -> Self:
        return cls(**keywords_for(cls, options))

    @cached_property
    def exclusions(self) -> "Exclusions | None":
        if self.exclude is None:
            return None
        from invasion_core.tables.exclusions import Exclusions

        return Exclusions(self.exclude)

    @property
    def recorded(self) -> dict[str, Any]:
        """Those that were set, as they go into an output's metadata."""
        switches = "largest", "drop_border", "each_plane"
        given: dict[str, Any] = {name: True for name in switches if getattr(self, name)}
        if self.min_area is not None:
            given["min_area"] = float(self.min_area)
        if self.exclusions:
            given["exclude"] = self.exclusions.entries
        return given

    def notes(self, used: Collection[int]) -> list[str]:
        """On the entries of the exclusion list that are not among `used`."""
        return self.exclusions.notes(used) if self.exclusions else []

    def judge(self, names: Collection[str]) -> bool:
        """Whether a table with these columns still needs its rows judged. Plain tables cost nothing."""
        return bool(self.recorded) or (LEFT_OUT not in names and has_default_rule(names))


def has_default_rule(names: Collection[str]) -> bool:
    """Masks may hold debris or stacks, and Vizgen repeats its cells."""
    return "n_pixels" in names or is_vizgen(names)


def is_vizgen(names: Collection[str]) -> bool:
    """Whether these are the columns of Vizgen's cells, which have a row for each plane."""
    return "EntityID" in names and "ZIndex" in names
