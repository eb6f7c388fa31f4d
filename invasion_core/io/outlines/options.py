"""The options of reading outlines. A new one is a field of `ReadOptions` and a key of `ReadKeywords`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self, TypedDict

import numpy as np

from invasion_core.errors import ParameterError
from invasion_core.io.location import PathLike
from invasion_core.layouts import ColumnNames
from invasion_core.runtime.keywords import keywords_for
from invasion_core.tables.roles import listed


class ReadKeywords(TypedDict, total=False):
    pattern: str | None
    metadata: PathLike | None
    on: str | Sequence[str]
    image: PathLike | None
    rim_width: float | None
    saturation: float | None
    mask_kind: str
    volumes: bool
    voxel_size: float | Sequence[float] | None
    x: str | None
    y: str | None
    outline: str | None
    id: str | Sequence[str]


@dataclass(frozen=True)
class ReadOptions:
    """How inputs are read. `read_contours` describes each."""

    pattern: str | None = None
    metadata: PathLike | None = None
    on: str | Sequence[str] = ()
    image: PathLike | None = None
    rim_width: float | None = None
    saturation: float | None = None
    mask_kind: str = "auto"
    volumes: bool = False
    voxel_size: float | Sequence[float] | None = None
    x: str | None = None
    y: str | None = None
    outline: str | None = None
    id: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.image is None and (self.rim_width, self.saturation) != (None, None):
            raise ParameterError("`rim_width` and `saturation` apply to intensities, so they need `image`")

    @classmethod
    def from_keywords(cls, options: Mapping[str, Any]) -> Self:
        """The reading options among a caller's keywords."""
        chosen = cls(**keywords_for(cls, options))
        if chosen.in_3d and options.get("pixel_size") is not None:
            raise ParameterError("in three dimensions, give x, y and z with `voxel_size` in place of `pixel_size`")
        return chosen

    @property
    def in_3d(self) -> bool:
        return self.volumes or self.voxel_size is not None

    @cached_property
    def named(self) -> ColumnNames:
        return ColumnNames(self.x, self.y, self.outline, tuple(listed(self.id)))

    @property
    def recorded(self) -> dict[str, Any]:
        """Those that were set, as they go into an output's metadata. The files that they name may move."""
        settings = {each.name: getattr(self, each.name) for each in fields(self)}
        settings |= {"metadata": self.metadata is not None, "image": self.image is not None}
        settings["voxel_size"] = np.asarray(self.voxel_size).tolist()
        settings |= {"on": listed(self.on), "id": listed(self.id)}
        return {name: value for name, value in settings.items() if value and value != getattr(ReadOptions, name)}
