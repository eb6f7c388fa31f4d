"""Inputs that hold the same outlines in two formats, as folders of results often do."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from invasion_core.io.discovery import InputFile
from invasion_core.io.location import Location, absolute
from invasion_core.io.outlines.pairing import shared_name
from invasion_core.io.parquet import open_parquet
from invasion_core.io.suffixes import COLUMNAR_SUFFIXES, IMAGE_SUFFIXES
from invasion_core.io.writer import written_by

# Cellpose saves one set of objects in up to four forms, of which the first that is there is read, and as pictures.
_CELLPOSE_FORMS = ("cp_masks", "seg", "cp_outlines", "rois")
_CELLPOSE_FILE = re.compile(
    r"(.*?)_(?:(cp_masks)\.(?:png|tiff?)|(seg)\.npy|(cp_outlines)\.txt|(rois)\.zip"
    r"|(?:outlines|flows|dP|cp_output)(?:_cp|_cp_masks)?\.(?:png|tiff?))"
)
_CELLPOSE_RESULT = re.compile(r"(.*)_(?:cp_masks\.\w+|seg\.npy|cp_outlines\.txt)")
# Those of its option `--in_folders`.
_CELLPOSE_FOLDERS = ("masks", "outlines", "txt_outlines", "flows")


def converted_copies(files: Sequence[InputFile]) -> set[Location]:
    """The files that `convert` made of the other files."""
    found = [file.path for file in files if not file.named and file.suffix.lower() in COLUMNAR_SUFFIXES]
    if len(found) in (0, len(files)):
        return set()
    inputs = {str(absolute(file.path)) for file in files}
    return {path for path in found if written_by(path) == "convert" and _is_made_of(path, inputs)}


def _is_made_of(path: Location, inputs: set[str]) -> bool:
    with suppress(OSError, KeyError, pa.ArrowException), open_parquet(path) as file:
        names = file.read(["source"])["source"].drop_null().unique().to_pylist()
        if not names:
            return False
        # The names are relative to a working folder that is not known, but in which the first is one of the inputs.
        tails = [Path(*(part for part in Path(name).parts if part != "..")) for name in names]
        first = os.path.join(os.sep, tails[0])
        bases = {each.removesuffix(first) + os.sep for each in inputs if each.endswith(first)}
        readings: list[Iterable[Location]] = [map(Path, names), (path.parent / tail.name for tail in tails)]
        readings += [map(Path(base).joinpath, tails) for base in bases]
        return inputs.issuperset(names) or any(
            all(str(absolute(place)) in inputs for place in places) for places in readings
        )
    return False


def cellpose_extras(files: Sequence[InputFile]) -> list[str]:
    """Cellpose's pictures of the objects in another of the files, and its further copies of them."""
    ranked: dict[tuple[str, str], list[tuple[int, InputFile]]] = {}
    for file in files:
        if found := _CELLPOSE_FILE.fullmatch(file.name):
            folder = os.path.dirname(str(file.place))
            if os.path.basename(folder) in _CELLPOSE_FOLDERS:
                folder = os.path.dirname(folder)
            form = next(filter(None, found.groups()[1:]), None)
            rank = _CELLPOSE_FORMS.index(form) if form else len(_CELLPOSE_FORMS)
            ranked.setdefault((folder, found[1]), []).append((rank, file))
    extras = []
    for group in ranked.values():
        best = min(rank for rank, _ in group)
        extras += [str(file.place) for rank, file in group if rank > best and not file.named]
    return extras


def cellpose_sources(files: Sequence[InputFile]) -> list[str]:
    """The images that Cellpose segmented, which lie beside its results and share the start of their names."""
    starts = {found[1] for file in files if (found := _CELLPOSE_RESULT.fullmatch(str(file.place)))}
    if not starts:
        return []
    pictures = (str(file.place) for file in files if not file.named and file.suffix.lower() in IMAGE_SUFFIXES)
    return [name for name in pictures if os.path.splitext(name)[0] in starts]


def shared_names(files: Sequence[InputFile]) -> Iterator[tuple[str, str]]:
    """Files that differ only in format. Both are read, since one may hold cells and the other nuclei."""
    if len({file.suffix for file in files}) < 2:
        return
    firsts: dict[tuple[Location, str], InputFile] = {}
    for file in files:
        if not file.named:
            first = firsts.setdefault((file.path.parent, shared_name(file.path)), file)
            if first.suffix != file.suffix:
                yield str(first.place), str(file.place)
