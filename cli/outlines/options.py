"""The options of the commands that read and score outlines."""

from typing import Annotated, Literal

from invasion_core.errors import ParameterError
from invasion_core.io.suffixes import SHEET_SUFFIXES

from ..options import RUNNING, argument, column, option, parse_sizes, path
from ..parsing import Keywords

_SCORING, _LABELS, _IMAGES, _OBJECTS = "Scoring", "Labels", "Masks and images", "Which objects count"
_TIME = "Over time"


def _shape(
    pixel_size: Annotated[
        str | None, option("Micrometres per pixel: 0.5, or 0.5x0.8 for x and y.", metavar="SIZE", panel=_SCORING)
    ] = None,
    points: Annotated[int, option("Points placed at equal arc length along each outline.", panel=_SCORING)] = 256,
    resample: Annotated[bool, option("Turn off if the points are equally spaced already.", panel=_SCORING)] = True,
    smooth: Annotated[
        str,
        option(
            "Pixels, for a mask's staircase; or as 5um, for all outlines alike.",
            metavar="auto|off|SIGMA",
            panel=_SCORING,
        ),
    ] = "auto",
) -> Keywords:
    sizes = parse_sizes(pixel_size, "--pixel-size", 2)
    return {"n_points": points, "pixel_size": sizes, "resample": resample, "smooth": smooth}


Pattern = Annotated[str | None, option("Columns from file names: '{tumor}_Day{day}_{organoid}'.", panel=_LABELS)]
Metadata = Annotated[str | None, path("A sample sheet or plate map to join.", panel=_LABELS)]
On = Annotated[list[str] | None, column("What to join on. Repeatable.", unset="all that are shared", panel=_LABELS)]
MaskKind = Annotated[
    Literal["auto", "binary", "labels", "pieces"] | None,
    option("What makes an object in a mask.", unset="recognised", panel=_IMAGES),
]
X = Annotated[str | None, column("The x coordinates.", "--x")]
Y = Annotated[str | None, column("The y coordinates.", "--y")]
Outline = Annotated[str | None, column("The points or geometry, such as nucleusGeometry.")]
Id = Annotated[list[str] | None, column("With a row per vertex, what tells outlines apart. Repeatable.")]


def _reading(
    pattern: Pattern = None,
    metadata: Metadata = None,
    on: On = None,
    image: Annotated[
        str | None,
        path("Measure intensity in this image, folder, or template: 'k14/{stem}.tif'.", metavar="PATH", panel=_IMAGES),
    ] = None,
    rim_width: Annotated[
        float | None, option("The rim's width in pixels.", unset="a quarter of the radius", panel=_IMAGES)
    ] = None,
    saturation: Annotated[
        float | None, option("The value at which the detector saturates.", unset="recognised", panel=_IMAGES)
    ] = None,
    mask_kind: MaskKind = None,
    volumes: Annotated[bool, option("A row per 3D object of a stack of masks.", "--3d", panel=_IMAGES)] = False,
    voxel_size: Annotated[
        str | None, option("For --3d, in micrometres: 0.5x0.5x2.", metavar="SIZE", unset="the file's", panel=_IMAGES)
    ] = None,
    x: X = None,
    y: Y = None,
    outline: Outline = None,
    id: Id = None,
) -> Keywords:
    """Those that the user set, as `read_contours` takes them."""
    given = {**locals(), "volumes": volumes or None, "voxel_size": parse_sizes(voxel_size, "--voxel-size", 3)}
    return {name: value for name, value in given.items() if value not in (None, [])}


def _timing(
    track: Annotated[
        bool | None, option("Link objects from time to time.", unset="masks that have times", panel=_TIME)
    ] = None,
    time: Annotated[str | None, column("The times.", panel=_TIME)] = None,
    series: Annotated[
        list[str] | None, column("What tells fields of view apart. Repeatable.", unset="their labels", panel=_TIME)
    ] = None,
) -> Keywords:
    return {"track": track, "time": time, "series": series or None}


def _objects(
    min_area: Annotated[
        float | None, option("Leave out smaller objects. 0 keeps all.", unset="debris is recognised", panel=_OBJECTS)
    ] = None,
    largest: Annotated[bool, option("Count only each image's largest object.", "--largest", panel=_OBJECTS)] = False,
    drop_border: Annotated[
        bool, option("Leave out objects at a mask's border.", "--drop-border", panel=_OBJECTS)
    ] = False,
    each_plane: Annotated[
        bool, option("Take a stack's pages for separate images.", "--each-plane", panel=_OBJECTS)
    ] = False,
    exclude: Annotated[
        list[str] | None,
        option("A file, id or well to leave out, or a .txt or table of them.", metavar="NAME", panel=_OBJECTS),
    ] = None,
) -> Keywords:
    lists = [name for name in exclude or () if name.lower().endswith((".txt", *SHEET_SUFFIXES))]
    if lists and len(exclude or ()) > 1:
        raise ParameterError("give --exclude either names or one list of them")
    listed = lists[0] if lists else exclude or None
    switches = {"largest": largest, "drop_border": drop_border, "each_plane": each_plane}
    return {"min_area": min_area, **switches, "exclude": listed}


Objects = Annotated[Keywords, _objects]
Timing = Annotated[Keywords, _timing]
Shape = Annotated[Keywords, _shape]
Reading = Annotated[Keywords, _reading]
Inputs = Annotated[list[str], argument("Files, folders, globs or URLs: Parquet, ImageJ ROIs, GeoJSON, masks, text.")]
Weights = Annotated[
    Literal["published", "equation", "none"], option("How the spectrum's frequencies are weighted.", panel=_SCORING)
]
Spectrum = Annotated[bool, option("Also write each outline's weighted spectrum.", "--spectrum")]
Protrusions = Annotated[bool, option("Add the number, length and area of protrusions.", "--protrusions")]
Clusters = Annotated[int | None, option("The number of fingerprints.", "-k", "--clusters", unset="chosen")]
Overwrite = Annotated[bool, option("Start an output folder again, in place of resuming.", "--overwrite", panel=RUNNING)]
