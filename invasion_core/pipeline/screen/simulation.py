"""Writing a simulated plate as image files and a plate map."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pyarrow as pa

from invasion_core.errors import ParameterError, require
from invasion_core.io.atomic import PathLike, atomic_output
from invasion_core.io.results import check_outputs
from invasion_core.io.writer import table_writer
from invasion_core.runtime.processes import run_tasks
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.screen.profiling.simulation import CHANNELS, SimulatedPlate, simulate_plate

_SOFTWARE = "invasion-core screen simulate"
# Drawing holds the GIL for much of its time, so from this many wells on, processes repay their start.
_WELLS_FOR_PROCESSES = 50


def write_simulated_plate(
    folder: PathLike, *, threads: int | None = None, progress: Progress | None = None, **design: int
) -> pa.Table:
    """Write `images/PLATE_WELL.tif` and `plate_map.csv`, and return the map. `design` is for `simulate_plate`."""
    require("tifffile", "screen")
    threads = thread_count(threads)
    images, map_path = Path(folder) / "images", Path(folder) / "plate_map.csv"
    check_outputs(map_path, folders=[images])
    plate = simulate_plate(**design)
    paths = [images / f"{row['plate']}_{row['well']}.tif" for row in plate.plate_map.to_pylist()]
    earlier = sorted(images.glob("[!.]*"))
    foreign = [path for path in earlier if not _is_simulated(path)] if earlier else [map_path] * map_path.exists()
    if foreign:
        raise ParameterError(f"{foreign[0]} is not from a simulation, and will not be touched; choose another folder")
    processes = threads > 1 and len(paths) >= _WELLS_FOR_PROCESSES
    with ExitStack() as renames:
        staged = renames.enter_context(atomic_output(map_path))
        with table_writer(map_path, plate.plate_map.schema, staged_at=staged) as write:
            write(plate.plate_map)
        wells = list(enumerate(renames.enter_context(atomic_output(path)) for path in paths))
        with run_tasks(partial(_write_well, plate), wells, threads=threads, processes=processes) as written:
            for done, _ in enumerate(written, 1):
                if progress:
                    progress(done, len(paths))
    # The wells of an earlier, larger plate would be taken for part of this one.
    for path in set(earlier) - set(paths):
        path.unlink()
    return plate.plate_map


def _write_well(plate: SimulatedPlate, well: tuple[int, Path]) -> None:
    (row, path), metadata = well, {"axes": "ZCYX", "Labels": list(CHANNELS) * plate.slices}
    stack = plate.well(row).stack
    require("tifffile", "screen").imwrite(path, stack, imagej=True, metadata=metadata, software=_SOFTWARE)


def _is_simulated(path: Path) -> bool:
    try:
        with require("tifffile", "screen").TiffFile(path) as tiff:
            return bool(tiff.pages.first.software == _SOFTWARE)
    except (OSError, ValueError, IndexError):
        return False
