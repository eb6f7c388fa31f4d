"""What a run adds once it has seen all times, and the options that say which images belong together."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self, TypedDict

import pyarrow as pa

from invasion_core.runtime.keywords import keywords_for
from invasion_core.tables.roles import Names


class TimeKeywords(TypedDict, total=False):
    track: bool | None
    time: Names
    series: Names


@dataclass(frozen=True)
class TimeOptions:
    """`batch` describes each."""

    track: bool | None = None
    time: Names = None
    series: Names = None

    @classmethod
    def from_keywords(cls, options: Mapping[str, Any]) -> Self:
        return cls(**keywords_for(cls, options))

    @property
    def recorded(self) -> dict[str, Any]:
        """Those that were set, as they go into an output's metadata."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def tracks(self, names: Sequence[str]) -> bool:
        """Whether scores with these columns are to be tracked."""
        if self.track is not None:
            return self.track
        # Other outlines than a mask's do not pay for the import.
        if "n_pixels" not in names and "touches_border" not in names:
            return False
        from invasion_core.imaging.tracks import wants_tracks

        return wants_tracks(names, self.time)

    def tracked(self, scores: pa.Table) -> tuple[pa.Table, list[str]]:
        """All of a run's scores, with tracks if they are to have them, and notes."""
        if not self.tracks(scores.column_names):
            return scores, []
        from invasion_core.imaging.tracks import tracked_with_notes

        return tracked_with_notes(scores, self.time, self.series, asked=bool(self.track))

    def links(self, names: Sequence[str]) -> bool:
        """Whether `linked` may add to scores with these columns."""
        from invasion_core.imaging.series import wants_series

        return self.tracks(names) or wants_series(names)

    def linked(self, scores: pa.Table) -> tuple[pa.Table, list[str]]:
        """`tracked`, for the statistics, which must not take two times of one place for two replicates."""
        from invasion_core.imaging.series import with_series

        scores, tracking = self.tracked(scores)
        scores, places = with_series(scores)
        return scores, tracking + places
