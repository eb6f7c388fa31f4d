"""`invasion-core screen profile`, `screen train` and `screen simulate`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from invasion_core.wording import counted, format_cell

from . import options
from .printing import print_table, print_written
from .terminal import progress_bar

_FILES, _SEGMENTATION, _OUTPUTS = "Files and channels", "Segmentation, in pixels", "More outputs"
_PROBLEMS_SHOWN = 5


def profile(
    images: Annotated[list[Path], typer.Argument(help="Image files, folders or patterns.", readable=False)],
    plate_map: Annotated[
        Path | None, typer.Option(help="A grid of compounds, or a table with `well`, perhaps `plate`, and more.")
    ] = None,
    output: Annotated[Path, typer.Option("-o", "--output", help="A .parquet, .csv or .tsv.")] = Path(
        "profiles.parquet"
    ),
    pattern: Annotated[
        str | None,
        typer.Option(
            help="How files are named, such as {plate}_{well}_s{site}_c{channel}_z{z}.",
            show_default="recognised",
            rich_help_panel=_FILES,
        ),
    ] = None,
    nuclei_channel: Annotated[
        str | None,
        typer.Option(
            help="A name, a number from 1, or `none`.", show_default="by name, or else 1", rich_help_panel=_FILES
        ),
    ] = None,
    colony_channel: Annotated[
        str | None,
        typer.Option(help="A name, or a number from 1.", show_default="the other one", rich_help_panel=_FILES),
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(help="A folder of your own colony masks, named by well.", rich_help_panel=_FILES)
    ] = None,
    nuclei_masks: Annotated[
        Path | None, typer.Option(help="A folder of your own nucleus masks, named by well.", rich_help_panel=_FILES)
    ] = None,
    pixel_size: Annotated[
        float | None,
        typer.Option(
            help="The length of a pixel, for lengths and areas.",
            show_default="the images' own in micrometres, or else 1",
            rich_help_panel=_FILES,
        ),
    ] = None,
    ball_radius: Annotated[
        int, typer.Option(help="The rolling ball's radius, for the background.", rich_help_panel=_SEGMENTATION)
    ] = 100,
    min_colony_area: Annotated[
        int, typer.Option(help="Smaller colonies are debris.", rich_help_panel=_SEGMENTATION)
    ] = 40,
    nucleus_sigma: Annotated[
        float, typer.Option(help="The smoothing before nuclei are split.", rich_help_panel=_SEGMENTATION)
    ] = 2.0,
    classifier: Annotated[
        Path | None, typer.Option(help="A classifier from `screen train`.", show_default="built in")
    ] = None,
    objects: Annotated[
        Path | None, typer.Option(help="A table with a row per colony.", rich_help_panel=_OUTPUTS)
    ] = None,
    save_masks: Annotated[
        Path | None, typer.Option(help="A folder for label images.", rich_help_panel=_OUTPUTS)
    ] = None,
    overlays: Annotated[
        Path | None, typer.Option(help="A folder for pictures of the segmentation.", rich_help_panel=_OUTPUTS)
    ] = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure a profile of each well from its images.

    Example: invasion-core screen profile plate/images --plate-map plate/plate_map.csv -o profiles.parquet
    """
    from invasion_core.pipeline.screen import profile_plates

    with progress_bar("Profiling") as progress:
        run = profile_plates(
            images,
            plate_map,
            output,
            pattern=pattern,
            nuclei_channel=nuclei_channel,
            colony_channel=colony_channel,
            masks=masks,
            nuclei_masks=nuclei_masks,
            pixel_size=pixel_size,
            ball_radius=ball_radius,
            min_colony_area=min_colony_area,
            nucleus_sigma=nucleus_sigma,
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
    if statuses:
        print("Not profiled: " + ", ".join(f"{count:,} {cause}" for cause, count in statuses.most_common()))
    for problem in run.problems[:_PROBLEMS_SHOWN]:
        print(f"  {format_cell(problem)}")
    if len(run.problems) > _PROBLEMS_SHOWN:
        print(f"  ... and {len(run.problems) - _PROBLEMS_SHOWN:,} more")
    for note in run.notes:
        print(f"Note: {format_cell(note)}")
    print_written(output, objects, save_masks, overlays)


def train(
    objects: Annotated[Path, typer.Argument(help="Rows from `screen profile --objects`, with a column of labels.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="A .json file.")] = Path("classifier.json"),
    label: Annotated[str, typer.Option(help="The column that says spherical, branched or nothing.")] = "label",
    feature: Annotated[
        list[str] | None, typer.Option(help="A column to learn from. Repeatable.", show_default="shape and skeleton")
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Teach the spherical/branched classifier from labelled colonies.

    Example: invasion-core screen train labelled.csv --label label -o classifier.json
    """
    from invasion_core.pipeline.screen_classifier import train_from_file

    training = train_from_file(objects, output, label=label, features=feature, seed=seed)
    print_table(training.summary)
    print(f"Balanced accuracy in cross-validation: {training.accuracy:.1%}")
    if training.left_out:
        print("Left out: " + ", ".join(f"{count:,} {cause}" for cause, count in training.left_out.items()))
    print_written(output)


def simulate(
    output: Annotated[Path, typer.Option("-o", "--output", help="A folder for images/ and plate_map.csv.")],
    replicates: Annotated[int, typer.Option("--wells", help="Wells for each compound and dose.")] = 3,
    controls: Annotated[int, typer.Option(help="DMSO wells.")] = 24,
    size: Annotated[int, typer.Option(help="The width and height of an image, in pixels.")] = 256,
    slices: Annotated[int, typer.Option(help="Slices in each stack.")] = 3,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Make a plate of image stacks with known compounds, doses and mechanisms.

    Example: invasion-core screen simulate -o plate
    """
    from invasion_core.pipeline.screen_simulation import write_simulated_plate

    with progress_bar("Drawing") as progress:
        plate_map = write_simulated_plate(
            output,
            replicates=replicates,
            controls=controls,
            size=size,
            slices=slices,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    wells = plate_map.group_by(["compound", "moa"]).aggregate([("well", "count")])
    print_table(wells.rename_columns({"well_count": "wells"}).sort_by("compound"))
    print_written(output / "images", output / "plate_map.csv")
