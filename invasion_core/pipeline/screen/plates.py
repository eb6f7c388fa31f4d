"""Finding the images of a screen, and telling which plate each is of."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from invasion_core.errors import InputError, ParameterError
from invasion_core.io.discovery import find_files
from invasion_core.io.images.formats import images_in
from invasion_core.io.images.ome_zarr import InnerImage
from invasion_core.io.location import PathLike
from invasion_core.io.naming import NamePattern
from invasion_core.io.suffixes import IMAGE_SUFFIXES
from invasion_core.pipeline.screen.file_names import USE_A_PATTERN, NamedFile, name_files
from invasion_core.pipeline.screen.plate_maps import PlateWell
from invasion_core.tables.columns import list_names
from invasion_core.tables.left_out import left_out_notes
from invasion_core.values.arrays import from_strings
from invasion_core.values.labels import label_text, read_labels


def _local_images(inputs: PathLike | Sequence[PathLike]) -> list[InnerImage]:
    found = [file.path for file in find_files(inputs, IMAGE_SUFFIXES)]
    if remote := [path for path in found if not isinstance(path, Path)]:
        raise InputError(f"{remote[0]}: images must be on a local or mounted disk")
    return [part for path in found if isinstance(path, Path) for part in images_in(path)]


def _named(parts: Sequence[InnerImage], pattern: NamePattern | None) -> list[NamedFile]:
    """An OME-Zarr plate states its wells, and keeps each image in `row/column/field`. Others are known by name."""
    files = [
        NamedFile(path, re.sub(r"(\.ome)?\.zarr$", "", path.absolute().parents[2].name), names["well"], names["field"])
        for path, names in parts
        if "well" in names
    ]
    others = [part.path for part in parts if "well" not in part.names]
    return files + (name_files(others, pattern) if others else [])


def find_images(
    inputs: PathLike | Sequence[PathLike], pattern: NamePattern | None, notes: list[str], skip: Sequence[PathLike] = ()
) -> list[NamedFile]:
    folders = tuple(os.path.join(os.path.realpath(folder), "") for folder in skip)
    parts = [part for part in _local_images(inputs) if not os.path.realpath(part.path).startswith(folders)]
    paths = [part.path for part in parts]
    if not paths:
        raise ParameterError("masks and overlays need folders of their own, apart from the images")
    files = _named(parts, pattern)
    if not files:
        cause = f"fits the pattern {pattern.template!r} with a well" if pattern else f"holds a well. {USE_A_PATTERN}"
        raise InputError(f"{paths[0]}: neither this name nor any other {cause}")
    if unnamed := sorted(set(paths) - {file.path for file in files}):
        cause = "that the pattern does not fit" if pattern else "without a well in the name, or thumbnails"
        notes += left_out_notes({f"{cause}, such as {unnamed[0]}": len(unnamed)}, "file")
    return files


def find_masks(folder: PathLike, pattern: NamePattern | None, plates: list[str]) -> dict[PlateWell, list[NamedFile]]:
    """Masks may be named like the images or, as those that we save are, more simply."""
    files = (_named(_local_images(folder), pattern) if pattern else []) or find_images(folder, None, [])
    return group_by_well(files, plates, False, [])


def group_by_well(
    files: Sequence[NamedFile], plates: Sequence[str], stated: bool, notes: list[str]
) -> dict[PlateWell, list[NamedFile]]:
    """Each well's files. `plates` are those expected, and `stated` says that each source is a plate's name."""
    names = _known_plates(files, plates, stated, notes) if plates else _own_plates(files, stated, notes)
    wells: dict[PlateWell, list[NamedFile]] = defaultdict(list)
    seen: dict[tuple[str, ...], Path] = {}
    for file, plate in zip(files, names, strict=True):
        if (first := seen.setdefault((plate, *file[2:]), file.path)) != file.path:
            raise InputError(
                f"{first} and {file.path} both seem to be the same image of plate {plate!r}, well {file.well}. "
                + USE_A_PATTERN
            )
        wells[plate, file.well].append(file)
    return dict(wells)


def _own_plates(files: Sequence[NamedFile], stated: bool, notes: list[str]) -> list[str]:
    """Sources are plates if they repeat a well. Otherwise they are more likely treatments."""
    folder = Path(os.path.commonpath([os.path.dirname(os.path.abspath(file.path)) for file in files])).name or "plate"
    sources = list(dict.fromkeys(file.source for file in files))
    repeated = len({(file.source, file.well) for file in files}) > len({file.well for file in files})
    if stated or repeated or len(sources) == 1:
        plates = read_labels(from_strings([file.source or folder for file in files]), "plate")
        names = plates.names
        return [names[code] for code in plates.codes]
    notes.append(
        f"no well comes twice, so {list_names(sources)} were taken as one plate; {{plate}} in `pattern` parts them"
    )
    return [label_text(folder)] * len(files)


def _known_plates(files: Sequence[NamedFile], plates: Sequence[str], stated: bool, notes: list[str]) -> list[str]:
    mentions = {plate: _mention(label_text(plate)) for plate in plates}

    @cache
    def plate_in(text: str) -> str | None:
        if text in mentions:
            return text
        spans = {plate: found.span() for plate, mention in mentions.items() if (found := mention.search(text))}
        # `P1_rep2` is not also a mention of `P1`.
        widest = [
            plate
            for plate, span in spans.items()
            if not any(other != span and other[0] <= span[0] and span[1] <= other[1] for other in spans.values())
        ]
        if len(widest) > 1:
            raise InputError(f"{text!r} could name the plates {list_names(widest)}. {USE_A_PATTERN}")
        return widest[0] if widest else None

    def plate_of(file: NamedFile) -> str | None:
        places = [file.source] if stated else [file.source, *reversed(Path(os.path.abspath(file.path)).parts)]
        return next(filter(None, map(plate_in, map(label_text, places))), None)

    found = [plate_of(file) for file in files]
    if any(found):
        return [
            plate or file.source or file.path.absolute().parent.name for file, plate in zip(files, found, strict=True)
        ]
    if len(plates) > 1 or stated:
        raise InputError(
            f"{files[0].path}: neither this name nor any other holds one of the plates {list_names(plates)}"
        )
    notes.append(f"no file's name holds the plate {plates[0]!r}, so all were taken to be of it")
    return [plates[0]] * len(files)


def _mention(plate: str) -> re.Pattern[str]:
    if plate.isdecimal() and len(plate) < 4:
        # A short number could be anything, unless it stands first or follows the word.
        return re.compile(rf"(?:^|(?<![a-z0-9])p(?:late)?[ _-]*)0*{int(plate)}(?![a-z0-9])", re.I)
    body = "[ _-]?".join(map(re.escape, re.split(r"[ _-]", plate)))
    return re.compile(rf"(?<![a-z0-9]){body}(?![a-z0-9])", re.I)
