"""Writing a simulated plate as image files and a plate map."""

from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from invasion_core.errors import ParameterError, require
from invasion_core.io.atomic import PathLike, atomic_output
from invasion_core.io.results import check_outputs
from invasion_core.io.writer import table_writer
from invasion_core.pipeline.execution import run_tasks
from invasion_core.screen.profiling.simulation import CHANNELS, simulate_plate
from invasion_core.threads import Progress, thread_count

_SOFTWARE = "invasion-core screen simulate"


def write_simulated_plate(
    folder: PathLike, *, threads: int | None = None, progress: Progress | None = None, **design: int
) -> pa.Table:
    """Write `images/PLATE_WELL.tif` and `plate_map.csv`, and return the map. `design` is for `simulate_plate`."""
    tifffile, threads = require("tifffile", "screen"), thread_count(threads)
    images, map_path = Path(folder) / "images", Path(folder) / "plate_map.csv"
    check_outputs(map_path, folders=[images])
    plate = simulate_plate(**design)
    paths = [images / f"{row['plate']}_{row['well']}.tif" for row in plate.plate_map.to_pylist()]
    earlier = sorted(images.glob("[!.]*"))
    foreign = [path for path in earlier if not _is_simulated(path)] if earlier else [map_path] * map_path.exists()
    if foreign:
        raise ParameterError(f"{foreign[0]} is not from a simulation, and will not be touched; choose another folder")
    metadata = {"axes": "ZCYX", "Labels": list(CHANNELS) * plate.slices}
    with ExitStack() as renames:
        staged = renames.enter_context(atomic_output(map_path))
        with table_writer(map_path, plate.plate_map.schema, staged_at=staged) as write:
            write(plate.plate_map)
        with run_tasks(plate.well, range(len(paths)), threads=threads) as drawn:
            for done, (row, well) in enumerate(drawn, 1):
                staged = renames.enter_context(atomic_output(paths[row]))
                tifffile.imwrite(staged, well.stack, imagej=True, metadata=metadata, software=_SOFTWARE)
                if progress:
                    progress(done, len(paths))
    # The wells of an earlier, larger plate would be taken for part of this one.
    for path in set(earlier) - set(paths):
        path.unlink()
    return plate.plate_map


def _is_simulated(path: Path) -> bool:
    try:
        with require("tifffile", "screen").TiffFile(path) as tiff:
            return bool(tiff.pages.first.software == _SOFTWARE)
    except (OSError, ValueError, IndexError):
        return False
