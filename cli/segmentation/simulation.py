"""`invasion-core segment simulate`."""

from pathlib import Path
from typing import Annotated

from invasion_core.values.wording import counted

from .. import options
from ..options import option
from ..printing import print_written


def simulate(
    output: Annotated[Path, options.output("The folder for images/ and tracings.parquet.", metavar="DIR")],
    images: Annotated[int, option("The number of images, each with two organoids.")] = 40,
    tumors: Annotated[int, option("The number of tumors.")] = 5,
    seed: options.Seed = 0,
) -> None:
    """Make synthetic DIC images of organoids, with their true outlines.

    Example: invasion-core segment simulate -o traced
    """
    from invasion_core.pipeline.segmentation.simulation import write_simulated_images

    write_simulated_images(output, images, n_tumors=tumors, seed=seed)
    print_written(f"{counted(images, 'image')} with tracings to {output}")
