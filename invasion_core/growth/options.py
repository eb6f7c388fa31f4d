"""How to read a study's table. `prepare` describes each option."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, TypedDict

from invasion_core.errors import positive_number
from invasion_core.tables.roles import Names


@dataclass(frozen=True)
class StudyOptions:
    id: Names = None
    treatment: str | Literal[False] | None = None
    time: str | None = None
    value: str | None = None
    animal: Names = None
    cage: str | Literal[False] | None = None
    block: Names = None
    start: float | str | date | None = None
    date_order: str | None = None
    exclude: Names = None
    floor: float | None = None
    average_repeats: bool = False
    plate_map: Any = None

    def __post_init__(self) -> None:
        if self.floor is not None:
            positive_number("`floor`", self.floor)


class StudyKeywords(TypedDict, total=False):
    id: Names
    treatment: str | Literal[False] | None
    time: str | None
    value: str | None
    animal: Names
    cage: str | Literal[False] | None
    block: Names
    start: float | str | date | None
    date_order: str | None
    exclude: Names
    floor: float | None
    average_repeats: bool
    plate_map: Any
