"""Inputs that hold the same outlines in two formats, as folders of results often do."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from invasion_core.io.discovery import InputFile
from invasion_core.io.location import Location, absolute, open_input
from invasion_core.io.outlines.pairing import shared_name
from invasion_core.io.suffixes import PARQUET_SUFFIXES
from invasion_core.io.writer import written_by

_CELLPOSE_MASK = re.compile(r"(.*)_cp_masks\.(png|tiff?)$")


def converted_copies(files: Sequence[InputFile]) -> set[Location]:
    """The files that `convert` made of the other files."""
    found = [file.path for file in files if not file.named and file.suffix.lower() in PARQUET_SUFFIXES]
    if len(found) in (0, len(files)):
        return set()
    inputs = {str(absolute(file.path)) for file in files}
    return {path for path in found if written_by(path) == "convert" and _is_made_of(path, inputs)}


def _is_made_of(path: Location, inputs: set[str]) -> bool:
    with suppress(OSError, KeyError, pa.ArrowException), open_input(path) as file:
        names = pq.ParquetFile(file).read(["source"])["source"].drop_null().unique().to_pylist()
        # The names are relative to a working folder that is not known, but often the present one or the file's own.
        places = [(name, absolute(Path(name)), absolute(path.parent / Path(name).name)) for name in names]
        return bool(names) and all(inputs.intersection(map(str, each)) for each in places)
    return False


def cellpose_extras(files: Sequence[InputFile]) -> set[str]:
    """The text outlines and ROI sets that Cellpose saved beside a mask, of the same objects."""
    extras = set()
    for file in files:
        if "_cp_masks" in file.name and (found := _CELLPOSE_MASK.match(str(file.place))):
            extras |= {f"{found[1]}_cp_outlines.txt", f"{found[1]}_rois.zip"}
    return extras.intersection(str(file.place) for file in files if not file.named)


def shared_name_notes(files: Sequence[InputFile]) -> list[str]:
    """A note on files that differ only in format. Both are read, since one may hold cells and the other nuclei."""
    if len({file.suffix for file in files}) < 2:
        return []
    firsts: dict[tuple[Location, str], Location] = {}
    for path in (file.path for file in files if not file.named):
        first = firsts.setdefault((path.parent, shared_name(path)), path)
        if first.suffix != path.suffix:
            return [f"{first} and {path.name} may hold the same objects, and both were read; a glob picks one kind"]
    return []
