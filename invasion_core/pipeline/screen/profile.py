"""Profiling plates, from image files to a table with a row per well."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, ParameterError, require
from invasion_core.io.atomic import atomic_output
from invasion_core.io.location import PathLike
from invasion_core.io.naming import NamePattern
from invasion_core.io.results import ResultsFolder, check_outputs
from invasion_core.io.writer import table_writer
from invasion_core.pipeline.screen.file_names import NamedFile, checked_pattern, names_plate
from invasion_core.pipeline.screen.plate_maps import PlateMap, PlateWell, read_plate_map
from invasion_core.pipeline.screen.plates import find_images, find_masks, group_by_well
from invasion_core.pipeline.screen.stacks import sorted_names
from invasion_core.pipeline.screen.tasks import (
    MASK_KINDS,
    WellPicture,
    WellRequest,
    WellResult,
    WellTask,
    picture_names,
    run_well,
)
from invasion_core.pipeline.screen.training import read_classifier
from invasion_core.pipeline.segmentation.models import Model
from invasion_core.runtime.processes import run_tasks
from invasion_core.runtime.threads import Progress
from invasion_core.screen.profiling.catalog import PROFILE_NAMES
from invasion_core.screen.profiling.classifier import DEFAULT_CLASSIFIER
from invasion_core.screen.profiling.sites import TRANSMITTED_LIGHT, ProfileSettings
from invasion_core.tables.columns import make_room
from invasion_core.tables.results import as_column, take
from invasion_core.values.arrays import from_strings, repeat_string
from invasion_core.values.wells import well_position
from invasion_core.values.wording import counted

_COMMAND = "screen profile"
# Whether unnamed channels are in the usual order is judged early from this many wells, and at the end from all.
_WELLS_CHECKED = 6


class ProfileRun(NamedTuple):
    profiles: pa.Table
    problems: list[str]
    """What was wrong with each well whose files could not be used."""
    notes: list[str]
    n_features: int = len(PROFILE_NAMES)


class _Plan(NamedTuple):
    rows: dict[PlateWell, int | None]
    """Every well that has images or is in the map, in order, with its row there or None."""
    layout: PlateMap | None
    tasks: list[WellTask]
    inputs: set[str]
    """The real path of every image and mask."""
    notes: list[str]


def profile_plates(
    images: PathLike | Sequence[PathLike],
    plate_map: PathLike | None = None,
    output: PathLike = "profiles.parquet",
    *,
    pattern: str | None = None,
    nuclei_channel: str | None = None,
    colony_channel: str | None = None,
    masks: PathLike | None = None,
    nuclei_masks: PathLike | None = None,
    model: PathLike | None = None,
    pixel_size: float | None = None,
    ball_radius: int = 100,
    min_colony_area: int = 40,
    nucleus_sigma: float | None = None,
    classifier: PathLike | None = None,
    objects: PathLike | None = None,
    save_masks: PathLike | None = None,
    overlays: PathLike | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> ProfileRun:
    """`invasion-core screen profile`, whose options these are. No output appears until every well is done."""
    classes = DEFAULT_CLASSIFIER if classifier is None else read_classifier(classifier)
    settings = ProfileSettings(
        1.0 if pixel_size is None else pixel_size, ball_radius, min_colony_area, nucleus_sigma, classes
    )
    template = checked_pattern(pattern)
    tables = [output] if objects is None else [output, objects]
    check_outputs(*tables, folders=[save_masks, overlays], inputs=[plate_map, classifier])
    if overlays is not None:
        require("PIL", "screen")
    if model is not None and masks is not None:
        raise ParameterError("`model` and `masks` both give the colonies; choose one")
    network = None if model is None else Model.named(model)
    if network:
        network, workers = network.sharing(scheduler, threads)
        # Without a cluster, other threads measure wells while one runs the network.
        threads = workers if scheduler == "local" else threads
    channels = colony_channel, nuclei_channel
    wanted = objects is not None, save_masks is not None, overlays is not None
    request = WellRequest(settings, pixel_size is None, channels, *wanted, network)
    not_images = [overlays, *(Path(save_masks) / kind for kind in MASK_KINDS if save_masks)]
    plan = _plan(images, plate_map, template, (masks, nuclei_masks), not_images, request)

    parameters = {"command": _COMMAND, **asdict(settings), "pixel_size": pixel_size, "pattern": pattern}
    parameters |= {"nuclei_channel": nuclei_channel, "colony_channel": colony_channel}
    parameters |= {"masks": masks, "nuclei_masks": nuclei_masks}
    if network:
        parameters["model"] = network.identity
    with ExitStack() as renames:
        staged = [renames.enter_context(atomic_output(path)) for path in tables]
        folders = {
            kind: renames.enter_context(ResultsFolder(path, [], command=_COMMAND, inputs=[plate_map, classifier]))
            for kind, path in (("masks", save_masks), ("overlays", overlays))
            if path is not None
        }
        for kind, folder in folders.items():
            folder.check(picture_names(plan.tasks, kind))
        results = _run_wells(plan, partial(_save, folders, plan.inputs), scheduler, threads, progress)
        notes = list(plan.notes)
        if pixel_size is None:
            parameters["calibrations"] = sizes = _calibrations(results)
            notes.append(_unit_note(sizes))
        notes += _channel_notes(results) + _edge_notes(results.values())
        profiles = _profile_table(plan.rows, plan.layout, results)
        for target, temporary, table in zip(tables, staged, (profiles, _object_table(results)), strict=False):
            with table_writer(target, table.schema, parameters=parameters, staged_at=temporary) as write:
                write(table)
        for folder in folders.values():
            folder.write({}, parameters, notes)
    return ProfileRun(profiles, _problems(results), notes)


def _plan(
    images: PathLike | Sequence[PathLike],
    plate_map: PathLike | None,
    template: NamePattern | None,
    mask_folders: Sequence[PathLike | None],
    not_images: Sequence[PathLike | None],
    request: WellRequest,
) -> _Plan:
    """Find each well's images and masks, without opening any."""
    notes: list[str] = []
    layout = None if plate_map is None else read_plate_map(plate_map)
    skip = [folder for folder in (*mask_folders, *not_images) if folder is not None]
    files = find_images(images, template, notes, skip)
    wells = group_by_well(files, layout.plates if layout else [], names_plate(template), notes)
    plates = list(dict.fromkeys(plate for plate, _ in wells))
    own = [None if folder is None else find_masks(folder, template, plates) for folder in mask_folders]
    rows = _rows(wells, layout)
    tasks = _tasks({key: wells[key] for key, row in rows.items() if key in wells and row is not None}, own, request)
    if not tasks:
        raise InputError(f"{plate_map}: none of its wells has an image; the first image is of well {files[0].well}")
    inputs = {os.path.realpath(file.path) for found in (wells, *own) if found for file in chain(*found.values())}
    return _Plan(rows, layout, tasks, inputs, notes)


def _rows(wells: dict[PlateWell, list[NamedFile]], layout: PlateMap | None) -> dict[PlateWell, int | None]:
    plates = sorted_names(plate for plate, _ in wells)
    rows: dict[PlateWell, int | None] = dict.fromkeys(wells, None if layout else 0)
    if layout:
        for (plate, well), row in layout.rows.items():
            rows |= {(name, well): row for name in ([plate] if plate else plates)}
    rank = {plate: index for index, plate in enumerate(sorted_names(plate for plate, _ in rows))}
    return {key: rows[key] for key in sorted(rows, key=lambda key: (rank[key[0]], well_position(key[1])))}


def _tasks(
    wells: dict[PlateWell, list[NamedFile]],
    own: Sequence[dict[PlateWell, list[NamedFile]] | None],
    request: WellRequest,
) -> list[WellTask]:
    def absolute(files: list[NamedFile]) -> list[NamedFile]:
        # A cluster's workers have working folders of their own.
        return [file._replace(path=file.path.absolute()) for file in files]

    channels: dict[str, set[str]] = defaultdict(set)
    for (plate, _), files in wells.items():
        channels[plate].update(file.channel for file in files)
    tasks = []
    for key, files in wells.items():
        masks = tuple(None if found is None else absolute(found.get(key, [])) for found in own)
        names = sorted_names(channels[key[0]] - {""})
        # Beside files of single channels, one that names none is a merged picture.
        kept = [file for file in files if file.channel] if len(names) > 1 else files
        tasks.append(WellTask(*key, absolute(kept or files), names, masks, request))
    return tasks


def _run_wells(
    plan: _Plan, save: Callable[[WellPicture], None], scheduler: Any, threads: int | None, progress: Progress | None
) -> dict[PlateWell, WellResult]:
    """Each well's result, in the plan's order. Pictures are saved as they come, and not kept."""
    keys = [(task.plate, task.well) for task in plan.tasks]
    first_wells = keys[:_WELLS_CHECKED]
    results: dict[PlateWell, WellResult] = {}
    with run_tasks(run_well, plan.tasks, scheduler=scheduler, threads=threads) as finished:
        for index, result in finished:
            for picture in result.pictures:
                save(picture)
            results[keys[index]] = result._replace(pictures=())
            if index < _WELLS_CHECKED and all(key in results for key in first_wells):
                _check_channel_order([results[key] for key in first_wells], least=_WELLS_CHECKED)
            if progress:
                progress(len(results), len(keys))
    results = _judged_by_plate({key: results[key] for key in keys})
    _check_channel_order(results.values(), least=1)
    problems = _problems(results)
    if len(problems) == len(results):
        statuses = " or ".join(dict.fromkeys(result.status for result in results.values()))
        raise InputError(f"no well could be profiled (status {statuses}). {problems[0]}")
    return results


def _judged_by_plate(results: dict[PlateWell, WellResult]) -> dict[PlateWell, WellResult]:
    """A plate is imaged in one way. Where most wells are in transmitted light, so are those that leave it open."""
    n_wells = Counter(plate for plate, _ in results)
    n_lit = Counter(plate for (plate, _), result in results.items() if TRANSMITTED_LIGHT in result.problem)
    refused = WellResult("unusable_image", "seems to be in bright field or DIC, as most wells of its plate are")
    return results | {
        (plate, well): refused
        for (plate, well), result in results.items()
        if 2 * n_lit[plate] > n_wells[plate] and not (result.problem or result.surely_fluorescent)
    }


def _save(folders: dict[str, ResultsFolder], inputs: set[str], picture: WellPicture) -> None:
    folder = folders[picture.folder]
    path = os.path.join(str(folder.path), picture.name)
    if os.path.realpath(path) in inputs:
        raise ParameterError(f"{path} is an input, and will not be overwritten; choose another folder")
    folder.stage(picture.name).write_bytes(picture.content)


def _problems(results: dict[PlateWell, WellResult]) -> list[str]:
    return [f"{plate} {well}: {result.problem}" for (plate, well), result in results.items() if result.problem]


def _check_channel_order(results: Iterable[WellResult], least: int) -> None:
    guessed = [result.looks_swapped for result in results if result.channels and result.channels.by_order]
    if guessed.count(True) >= least and guessed.count(True) > guessed.count(False):
        raise InputError(
            "the channels' names do not say which shows nuclei, and the first does not seem to: its objects are "
            "larger than the second's. Choose with `nuclei_channel`"
        )


def _calibrations(results: dict[PlateWell, WellResult]) -> list[float]:
    """The distinct pixel sizes. Areas in two units would make hits of the wells in either."""
    wells = {size and float(f"{size:.4g}"): key for key, result in results.items() for size in result.calibrations}
    sizes = sorted(filter(None, wells))
    if sizes and None in wells:
        raise InputError(
            f"an image of {' '.join(wells[sizes[0]])} has pixels of {sizes[0]:g} um, but one of "
            f"{' '.join(wells[None])} has no calibration. Give all one size with `pixel_size`"
        )
    return sizes


def _unit_note(sizes: list[float]) -> str:
    if not sizes:
        return "lengths are in pixels, as the images have no calibration; `pixel_size` gives one"
    return f"lengths are in micrometres, from the images' pixel size of {' or '.join(map(str, sizes))}"


def _channel_notes(results: dict[PlateWell, WellResult]) -> list[str]:
    notes = []
    for channels, count in Counter(result.channels for result in results.values() if result.channels).items():
        nuclei = "" if channels.nuclei is None else f" and nuclei from {channels.nuclei!r}"
        notes.append(f"colonies from channel {channels.colonies!r}{nuclei} in {counted(count, 'well')}")
    return notes


def _edge_notes(results: Collection[WellResult]) -> list[str]:
    notes = []
    if n_left_out := sum(result.n_left_out for result in results):
        colonies = counted(n_left_out, "colony", "colonies")
        notes.append(f"the image's edge cuts {colonies}, which only the counts and the coverage include")
    if n_wells := sum(result.n_cut > result.n_left_out for result in results):
        wells = counted(n_wells, "well")
        notes.append(f"in {wells}, colonies that the edge cuts hold most of the area, and are measured as they are")
    return notes


def _profile_table(
    rows: dict[PlateWell, int | None], layout: PlateMap | None, results: dict[PlateWell, WellResult]
) -> pa.Table:
    values, statuses = np.full((len(PROFILE_NAMES), len(rows)), np.nan), []
    for index, (key, row) in enumerate(rows.items()):
        result = results.get(key, WellResult("not_in_plate_map" if row is None else "no_images"))
        statuses.append(result.status)
        if result.features is not None:
            values[:, index] = result.features
    names, columns = ["plate", "well"], [from_strings(part) for part in zip(*rows, strict=True)]
    if layout is not None and layout.columns.num_columns:
        names += make_room(layout.columns.column_names, [*names, "status", *PROFILE_NAMES])
        columns += take(layout.columns, np.array([-1 if row is None else row for row in rows.values()])).columns
    return pa.table([*columns, from_strings(statuses), *map(as_column, values)], [*names, "status", *PROFILE_NAMES])


def _object_table(results: dict[PlateWell, WellResult]) -> pa.Table:
    parts = []
    for (plate, well), result in results.items():
        if (table := result.objects) is not None:
            table = table.add_column(0, "well", repeat_string(well, len(table)))
            parts.append(table.add_column(0, "plate", repeat_string(plate, len(table))))
    return pa.concat_tables(parts) if parts else pa.table({})
