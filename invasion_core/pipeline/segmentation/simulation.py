"""Writing simulated images and their tracings."""

import pyarrow as pa

from invasion_core.contours import Contours
from invasion_core.errors import require, whole_number
from invasion_core.imaging.segmentation.simulation import MOST_IMAGES, simulate_images
from invasion_core.io.location import PathLike, list_files, locate
from invasion_core.io.results import ResultsFolder, check_outputs
from invasion_core.layouts.attributes import IMAGE_NAME

_TRACINGS_FILE = "tracings.parquet"


def write_simulated_images(folder: PathLike, n_images: int, *, n_tumors: int, seed: int) -> None:
    """Write `images/field_N.png` and `tracings.parquet`, in place of an earlier simulation's."""
    codecs = require("imagecodecs", "formats")
    whole_number("the number of images", n_images, 1, MOST_IMAGES)
    check_outputs(folders=[locate(folder) / "images"])
    names = [f"field_{number:03d}.png" for number in range(1, n_images + 1)]
    files = [f"images/{name}" for name in names]
    # Our images of an earlier, larger simulation go, or they would be taken for part of this one.
    earlier = {f"images/{name}" for name, _ in list_files(locate(folder) / "images")}.difference(files)
    results = ResultsFolder(folder, [_TRACINGS_FILE, *files], command="segment simulate", omitted=earlier)
    images, outlines, tumors = simulate_images(n_images, n_tumors=n_tumors, seed=seed)
    labels = [
        {IMAGE_NAME: name, "tumor": tumor}
        for name, tumor, own in zip(names, tumors, outlines, strict=True)
        for _ in own
    ]
    tracings = Contours.from_arrays([outline for own in outlines for outline in own], pa.Table.from_pylist(labels))
    pictures = {file: bytes(codecs.png_encode(image)) for file, image in zip(files, images, strict=True)}
    results.write(
        {_TRACINGS_FILE: tracings.to_table(), **pictures}, {"images": n_images, "tumors": n_tumors, "seed": seed}
    )
