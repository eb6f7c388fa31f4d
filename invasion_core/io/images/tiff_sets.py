"""TIFF files that describe a whole set of files: Micro-Manager's stacks and linked OME-TIFF.

tifffile gathers the set from whichever file it is given. We read each file for the planes that it holds itself.
"""

from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.io.images.model import check_one_image
from invasion_core.io.images.planes import check_array


class OwnPlane(NamedTuple):
    image: int
    t: int
    z: int
    c: int
    page: Any


def is_micro_manager(tiff: Any) -> bool:
    return bool(tiff.is_mmstack and "IndexMap" in (tiff.micromanager_metadata or {}))


def own_planes(tiff: Any) -> list[OwnPlane]:
    """The planes in this file, or none if it is not part of a set."""
    if is_micro_manager(tiff):
        pages = {page.offset: page for page in tiff.pages}
        entries = tiff.micromanager_metadata["IndexMap"].tolist()
        return [OwnPlane(position, t, z, c, pages[offset]) for c, z, t, position, offset in entries if offset]
    return _linked_planes(tiff) if tiff.is_ome and "FileName" in tiff.ome_metadata else []


def _linked_planes(tiff: Any) -> list[OwnPlane]:
    root = ElementTree.fromstring(tiff.ome_metadata)

    def is_own(data: ElementTree.Element) -> bool:
        link = data.find("{*}UUID")
        if link is None:
            return True
        # Files get renamed, so the name counts only where there is no id.
        return link.text == root.get("UUID") if root.get("UUID") else link.get("FileName") == tiff.filename

    if all(map(is_own, root.iterfind(".//{*}TiffData"))):
        return []
    planes = []
    for image, pixels in enumerate(root.findall("{*}Image/{*}Pixels")):
        order = pixels.attrib["DimensionOrder"][:1:-1]
        sizes = {axis: int(pixels.attrib[f"Size{axis}"]) for axis in order}
        sizes["C"] = max(sizes["C"] // tiff.pages.first.samplesperpixel, 1)
        shape = list(sizes.values())
        for data in filter(is_own, pixels.findall("{*}TiffData")):
            first = np.ravel_multi_index([int(data.get(f"First{axis}", 0)) for axis in order], shape)
            for step in range(int(data.get("PlaneCount", 1 if "IFD" in data.attrib else len(tiff.pages)))):
                place = dict(zip(order, map(int, np.unravel_index(first + step, shape)), strict=True))
                page = tiff.pages[int(data.get("IFD", 0)) + step]
                planes.append(OwnPlane(image, place["T"], place["Z"], place["C"], page))
    if not planes:
        raise InputError("its OME metadata lists only the planes of other files")
    return planes


def read_planes(planes: list[OwnPlane]) -> tuple[NDArray[Any], str]:
    """The pixels and their axes. Times, slices and channels that lie in other files are left out."""
    check_one_image(len({plane.image for plane in planes}))
    places = {(plane.t, plane.z, plane.c): plane.page for plane in planes}
    lengths = [len(set(along)) for along in zip(*places, strict=True)]
    if len(places) != np.prod(lengths):
        raise InputError("some of its planes are missing: it is cut short, or continues in another file")
    first = planes[0].page
    shape, axes = (*lengths, *first.shape), "TZC" + first.axes
    check_array(shape, axes, first.dtype)
    data = np.empty((len(places), *first.shape), first.dtype)
    for index, place in enumerate(sorted(places)):
        data[index] = places[place].asarray(maxworkers=1)
    return data.reshape(shape), axes
