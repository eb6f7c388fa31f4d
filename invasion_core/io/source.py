"""What a reader of outlines gives the pipeline."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from invasion_core.contours import Contours


class Source(Protocol):
    """One opened input file, in units that can be read independently and in any order."""

    path: Path
    attribute_schema: pa.Schema
    notes: Sequence[str]
    """What the user should know about how the file was read."""
    n_units: int
    n_outlines: int | None
    """None where only reading the whole file would tell."""

    def read(self, unit: int, threads: int) -> Iterator[Contours]:
        """The unit's outlines in order, in pieces of bounded size."""

    def verify(self) -> None:
        """Once every unit has been read, raise for any fault that spans units."""
