"""Finding the fluorescence image that goes with each file of outlines."""

import re
from collections import defaultdict
from collections.abc import Sequence
from string import Formatter

from invasion_core.errors import InputError, ParameterError
from invasion_core.io.discovery import InputFile, find_files
from invasion_core.io.location import Location, PathLike, absolute, file_stamp, locate
from invasion_core.io.suffixes import IMAGE_SUFFIXES
from invasion_core.tables.columns import list_names
from invasion_core.values.labels import label_text

_OUTLINE_WORDS = (
    r"cp_masks?|cp_outlines|masks?|labels?|seg|segmentation|outlines?|roiset|rois?|xy|contours?|annotations?"
)
_OUTLINE_NAME = re.compile(rf"(?:^|[-_ .]+)(?:{_OUTLINE_WORDS})$|^(?:{_OUTLINE_WORDS})[-_ .]+", re.IGNORECASE)
_IMAGE_NAME = re.compile(r"(?:^|[-_ .]+)(?:image|img|raw)$|^(?:image|img|raw)[-_ .]+", re.IGNORECASE)
_EXTENSIONS = re.compile(r"(\.(ome|tiff?|png|jpe?g))*\.\w+(\.gz)?$", re.IGNORECASE)


def _stem(path: Location) -> str:
    return _EXTENSIONS.sub("", path.name)


def shared_name(path: Location) -> str:
    """What `day2_mask.tif`, `day2_RoiSet.zip` and `day2_image.tif` have in common."""
    return _IMAGE_NAME.sub("", _OUTLINE_NAME.sub("", label_text(_stem(path)))).casefold()


def _kinship(image: Location, path: Location) -> int:
    """In folders that mirror each other, the names of an image's folders agree best with those of its outlines."""
    return len(_folders(image) & _folders(path))


def _folders(path: Location) -> set[str]:
    return set(label_text(absolute(path.parent)).split("/"))


class ImageFinder:
    """`image` is one file, a folder or glob in which to look by name, or a template such as `k14/{stem}.tif`."""

    def __init__(self, image: PathLike) -> None:
        self._template = str(image) if "{" in str(image) else None
        found = [] if self._template else find_files(image, IMAGE_SUFFIXES)
        self._only = found[0].path if found and found[0].named else None
        self._by_name = defaultdict(list)
        self._closest: dict[Location, int] = defaultdict(int)
        for file in found:
            if not _OUTLINE_NAME.search(_stem(file.path)):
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

    def find(self, path: Location, labels: dict[str, str | None]) -> Location:
        candidates = [image for image in self._candidates(path, labels) if absolute(image) != absolute(path)]
        # Where plate2 lacks an image, plate1's of that name belongs to the outlines of plate1.
        candidates = [image for image in candidates if _kinship(image, path) >= self._closest[image]]
        shared = [_kinship(image, path) for image in candidates]
        best = [image for image, count in zip(candidates, shared, strict=True) if count == max(shared)]
        if len(best) > 1:
            raise InputError(f"its image could be any of {list_names(map(str, best))}; give `image` a template")
        if not best:
            raise InputError("no image under `image` shares its name")
        if not file_stamp(best[0]):
            raise InputError(f"its image {best[0]} does not exist")
        return best[0]

    def _candidates(self, path: Location, labels: dict[str, str | None]) -> list[Location]:
        if not self._template:
            return [self._only] if self._only else self._by_name.get(shared_name(path), [])
        values = {"stem": _stem(path), "folder": str(path.parent), **labels}
        try:
            pieces = [
                text + (str(values[name]) if name else "") for text, name, _, _ in Formatter().parse(self._template)
            ]
        except (KeyError, ValueError) as error:
            raise ParameterError(f"the `image` template can use {list_names(values)} in braces") from error
        return [locate("".join(pieces))]
