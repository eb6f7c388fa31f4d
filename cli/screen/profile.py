"""`invasion-core screen profile`, `screen train` and `screen simulate`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from invasion_core.values.flags import with_flags
from invasion_core.values.wording import counted, format_cell

from .. import options
from ..options import argument, column, option, path
from ..parsing import Keywords
from ..printing import print_counts, print_table, print_written
from ..segmentation.options import Model
from ..terminal import progress_bar

_FILES, _SEGMENTATION = "Files and channels", "Segmentation, in pixels"
_PROBLEMS_SHOWN = 5


def _imaging(
    pattern: Annotated[
        str | None,
        option("Columns from file names: '{plate}_{well}_s{site}_c{channel}_z{z}'.", unset="recognised", panel=_FILES),
    ] = None,
    nuclei_channel: Annotated[
        str | None,
        option("A name, a number from 1, or `none`.", metavar="CHANNEL", unset="by name, or else 1", panel=_FILES),
    ] = None,
    colony_channel: Annotated[
        str | None, option("A name, or a number from 1.", metavar="CHANNEL", unset="the other one", panel=_FILES)
    ] = None,
    masks: Annotated[Path | None, path("Your own colony masks, named by well.", metavar="DIR", panel=_FILES)] = None,
    nuclei_masks: Annotated[
        Path | None, path("Your own nucleus masks, named by well.", metavar="DIR", panel=_FILES)
    ] = None,
    pixel_size: Annotated[
        float | None, option("Micrometres per pixel.", metavar="SIZE", unset="the images' own", panel=_FILES)
    ] = None,
    ball_radius: Annotated[int, option("The rolling ball's radius, for the background.", panel=_SEGMENTATION)] = 100,
    min_colony_area: Annotated[int, option("Smaller colonies are debris.", panel=_SEGMENTATION)] = 40,
    nucleus_sigma: Annotated[
        float | None, option("The smoothing before nuclei are split.", unset="from the image", panel=_SEGMENTATION)
    ] = None,
) -> Keywords:
    return locals()


def profile(
    images: Annotated[list[Path], argument("Image files, folders or globs.")],
    *,
    output: Annotated[Path, options.output()] = Path("profiles.parquet"),
    plate_map: Annotated[Path | None, path("A grid of compounds, or a table with a row per well.")] = None,
    classifier: Annotated[Path | None, path("A classifier from `screen train`.", unset="built in")] = None,
    model: Model = None,
    objects: Annotated[Path | None, path("Also write a row per colony.")] = None,
    save_masks: Annotated[Path | None, path("Also save label images in this folder.", metavar="DIR")] = None,
    overlays: Annotated[Path | None, path("Also draw the segmentation in this folder.", metavar="DIR")] = None,
    imaging: Annotated[Keywords, _imaging],
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure a profile of each well from its images.

    Example: invasion-core screen profile plate/images --plate-map plate/plate_map.csv -o profiles.parquet
    """
    from invasion_core.pipeline.screen.profile import profile_plates
    from invasion_core.tables.left_out import left_out_notes

    with progress_bar("Profiling") as progress:
        run = profile_plates(
            images,
            plate_map,
            output,
            **imaging,
            model=model,
            classifier=classifier,
            objects=objects,
            save_masks=save_masks,
            overlays=overlays,
            threads=threads,
            scheduler=scheduler,
            progress=progress,
        )
    statuses = Counter(run.profiles["status"].to_pylist())
    empty = statuses.pop("empty", 0)
    print(
        f"Profiled {statuses.pop('ok', 0) + empty:,} of {counted(len(run.profiles), 'well')}: {run.n_features} features"
    )
    if empty:
        print(f"Without any colony, as after a toxic dose: {counted(empty, 'well')} (status empty)")
    for note in left_out_notes({f"with status {status}": count for status, count in statuses.most_common()}, "well"):
        print(note)
    for problem in run.problems[:_PROBLEMS_SHOWN]:
        print(f"  {with_flags(format_cell(problem))}")
    if len(run.problems) > _PROBLEMS_SHOWN:
        print(f"  ... and {len(run.problems) - _PROBLEMS_SHOWN:,} more")
    print_written(output, objects, save_masks, overlays, notes=run.notes)


def train(
    objects: Annotated[Path, argument("Rows from `screen profile --objects`, with a column of labels.")],
    output: Annotated[Path, options.output("The .json file to write.")] = Path("classifier.json"),
    label: Annotated[str, column("What to predict: spherical, branched or a blank.", panel=None)] = "label",
    feature: Annotated[list[str] | None, options.features("What to learn from.", unset="shape and skeleton")] = None,
    seed: options.Seed = 0,
) -> None:
    """Teach the spherical/branched classifier from labelled colonies.

    Example: invasion-core screen train labelled.csv --feature solidity endpoints -o classifier.json
    """
    from invasion_core.pipeline.screen.training import train_from_file
    from invasion_core.tables.left_out import left_out_notes

    training = train_from_file(objects, output, label=label, features=feature, seed=seed)
    print_table(training.summary)
    print(f"Balanced accuracy in cross-validation: {training.accuracy:.1%}")
    print_written(output, notes=left_out_notes(training.left_out))


def simulate(
    output: Annotated[Path, options.output("The folder for images/ and plate_map.csv.", metavar="DIR")],
    wells: Annotated[int, option("Wells for each compound and dose.", min=1)] = 3,
    controls: Annotated[int, option("DMSO wells.")] = 24,
    size: Annotated[int, option("The width and height of an image, in pixels.")] = 256,
    slices: Annotated[int, option("Slices in each stack.")] = 3,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Make a plate of image stacks with known compounds, doses and mechanisms.

    Example: invasion-core screen simulate -o plate
    """
    from invasion_core.pipeline.screen.simulation import write_simulated_plate

    with progress_bar("Drawing") as progress:
        plate = write_simulated_plate(
            output,
            replicates=wells,
            controls=controls,
            size=size,
            slices=slices,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    print_counts("Wells", sorted(Counter(plate.plate_map["compound"].to_pylist()).items()))
    print_written(output / "images", output / "plate_map.csv")
