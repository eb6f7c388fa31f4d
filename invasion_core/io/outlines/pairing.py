"""Finding the fluorescence image that goes with each file of outlines."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from string import Formatter

import pyarrow as pa

from invasion_core.errors import InputError, ParameterError
from invasion_core.io.discovery import InputFile, find_files, spellings
from invasion_core.io.location import Location, PathLike, absolute, file_stamp, locate, slashed
from invasion_core.io.outlines.formats import parse_file
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.parquet import open_parquet
from invasion_core.io.suffixes import COLUMNAR_SUFFIXES, IMAGE_SUFFIXES, MICROSCOPE_SUFFIXES, holding_file
from invasion_core.layouts.attributes import IMAGE_NAME
from invasion_core.tables.columns import list_names
from invasion_core.values.file_names import without_extensions
from invasion_core.values.labels import label_text

_OUTLINE_WORDS = (
    r"cp_masks?|cp_outlines|masks?|labels?|seg|segmentation|outlines?|roiset|rois?|xy|contours?|annotations?"
)
_OUTLINE_NAME = re.compile(rf"(?:^|[-_ .]+)(?:{_OUTLINE_WORDS})$|^(?:{_OUTLINE_WORDS})[-_ .]+", re.IGNORECASE)
_IMAGE_NAME = re.compile(r"(?:^|[-_ .]+)(?:image|img|raw)$|^(?:image|img|raw)[-_ .]+", re.IGNORECASE)


def shared_name(path: Location) -> str:
    """What `day2_mask.tif`, `day2_RoiSet.zip` and `day2_image.tif` have in common."""
    return _IMAGE_NAME.sub("", _OUTLINE_NAME.sub("", label_text(without_extensions(path.name)))).casefold()


def is_named_as_outlines(path: Location) -> bool:
    """As `day2_mask.tif` is."""
    return bool(_OUTLINE_NAME.search(without_extensions(path.name)))


def _kinship(image: Location, path: Location) -> int:
    """In folders that mirror each other, the names of an image's folders agree best with those of its outlines."""
    return len(_folders(image) & _folders(path))


def _folders(path: Location) -> set[str]:
    return set(label_text(slashed(absolute(path.parent))).split("/"))


def _image_names(file: InputFile, options: ReadOptions) -> list[str | None]:
    """The images that a file's rows name. A faulty file names none, and is reported when it is read."""
    with suppress(InputError, OSError, pa.ArrowException):
        if file.suffix.lower() in COLUMNAR_SUFFIXES:
            with open_parquet(file.path) as stored:
                if IMAGE_NAME in stored.schema_arrow.names:
                    return list(stored.read([IMAGE_NAME])[IMAGE_NAME].unique().to_pylist())
        elif file.name.lower().endswith((".json", ".json.gz", ".csv")):
            parsed = parse_file(file, options)
            if isinstance(parsed, list):
                return list(dict.fromkeys(_text(record.properties.get(IMAGE_NAME)) for record in parsed))
    return []


def _text(name: object) -> str | None:
    return name if isinstance(name, str) else None


def _images_inside(path: Location) -> list[Path]:
    """The images of a CZI, ND2 or LIF file that holds several. Each is paired by its own name."""
    if not (isinstance(path, Path) and path.name.lower().endswith(MICROSCOPE_SUFFIXES)):
        return []
    from invasion_core.io.images.formats import images_in

    return [part.path for part in images_in(path) if part.path != path]


class ImageFinder:
    """`image` is one file, a folder or glob in which to look by name, or a template such as `k14/{stem}.tif`.

    It may also be a list of files, among which to look by name.
    """

    def __init__(self, image: PathLike | list[InputFile]) -> None:
        if isinstance(image, list):
            self._template, found = None, [file._replace(named=False) for file in image]
        else:
            self._template = str(image) if "{" in str(image) else None
            found = [] if self._template else find_files(image, IMAGE_SUFFIXES)
        inside = {file.path: _images_inside(file.path) for file in found}
        self._only = found[0].path if found and found[0].named and not inside[found[0].path] else None
        self._by_name: dict[str, list[Location]] = defaultdict(list)
        self._by_stem = defaultdict(list)
        self._closest: dict[Location, int] = defaultdict(int)
        for file in found:
            for inner in inside[file.path]:
                # Fiji calls such an image "day2.lif - Series002".
                for name in (
                    inner.name,
                    f"{file.name} - {inner.name}",
                    f"{without_extensions(file.path.name)}_{inner.name}",
                ):
                    self._by_name[shared_name(Path(f"{name}.tif"))].append(inner)
            if inside[file.path]:
                continue
            self._by_stem[label_text(without_extensions(file.path.name)).casefold()].append(file.path)
            if not is_named_as_outlines(file.path):
                self._by_name[shared_name(file.path)].append(file.path)

    def images(self, files: Sequence[InputFile], labels: Sequence[dict[str, str | None]]) -> set[Location]:
        """The files that are images, for a folder that holds them beside these files of outlines."""
        images = {absolute(path) for paths in self._by_name.values() for path in paths}
        for file, row in zip(files, labels, strict=True):
            if self._template or self._only:
                images.update({absolute(path) for path in self._candidates(file.path, row)} - {absolute(file.path)})
            elif absolute(file.path) not in images:
                for image in self._candidates(file.path, row):
                    self._closest[image] = max(self._closest[image], _kinship(image, file.path))
        if self._only and sum(file.named or absolute(file.path) not in images for file in files) > 1:
            raise ParameterError("`image` names one file, but there are several inputs; give a folder or a template")
        return images

    def for_rows(self, file: InputFile, labels: dict[str, str | None], options: ReadOptions) -> dict[str, Location]:
        """The image of each `image_name` in a file, as in COCO. Empty if the file is to be paired as a whole."""
        given = [] if self._only else _image_names(file, options)
        names = [name for name in given if isinstance(name, str)]
        if len(names) < len(given):
            return {}
        if len(names) == 1:
            with suppress(InputError):
                self.find(file.path, labels)
                return {}
        images = {name: self.named(name, file.path, labels) for name in names}
        if len(set(images.values())) < len(images):
            raise InputError("images that its outlines tell apart would be one file under `image`")
        return images

    def named(self, name: str, path: Location, labels: dict[str, str | None]) -> Location:
        named = PurePosixPath(name.replace("\\", "/"))
        beside = path.parent / named.name
        if self._template:
            candidates = [image for image in self._candidates(beside, labels) if file_stamp(image)]
        else:
            candidates = self._by_stem.get(label_text(without_extensions(named.name)).casefold()) or self._candidates(
                beside, labels
            )
        if not candidates:
            raise InputError(f"its outlines name the image {name!r}, which is not under `image`")
        folders = set(label_text(named.parent).split("/"))
        fits = [(len(_folders(each) & folders), _kinship(each, path), each.name == named.name) for each in candidates]
        best = [image for image, fit in zip(candidates, fits, strict=True) if fit == max(fits)]
        if len(best) > 1:
            raise InputError(f"the image {name!r} could be any of {list_names(map(str, best))}")
        return best[0]

    def find(self, path: Location, labels: dict[str, str | None]) -> Location:
        if self._only:
            return self._only
        candidates = [image for image in self._candidates(path, labels) if absolute(image) != absolute(path)]
        # Where plate2 lacks an image, plate1's of that name belongs to the outlines of plate1.
        candidates = [image for image in candidates if _kinship(image, path) >= self._closest[image]]
        shared = [_kinship(image, path) for image in candidates]
        best = [image for image, count in zip(candidates, shared, strict=True) if count == max(shared)]
        if len(best) > 1:
            raise InputError(f"its image could be any of {list_names(map(str, best))}; give `image` a template")
        if not best:
            inner = [image for images in self._by_name.values() for image in images if holding_file(image) != image]
            hint = f". Name it after one of the images inside the files, such as {inner[0].name!r}" if inner else ""
            raise InputError(f"no image under `image` shares its name{hint}")
        if not file_stamp(holding_file(best[0])):
            raise InputError(f"its image {best[0]} does not exist")
        return best[0]

    def _candidates(self, path: Location, labels: dict[str, str | None]) -> list[Location]:
        if not self._template:
            return [self._only] if self._only else self._by_name.get(shared_name(path), [])
        values = {"stem": without_extensions(path.name), "folder": str(path.parent), **labels}
        try:
            pieces = [
                text + (str(values[name]) if name else "") for text, name, _, _ in Formatter().parse(self._template)
            ]
        except (KeyError, ValueError) as error:
            raise ParameterError(f"the `image` template can use {list_names(values)} in braces") from error
        image = locate("".join(pieces))
        # Fields are composed, whichever way the file system has their accents.
        return [next(filter(file_stamp, spellings(image)), image) if isinstance(image, Path) else image]
