"""Writing a simulated plate as image files and a plate map."""

from functools import partial
from pathlib import Path

from invasion_core.errors import require
from invasion_core.io.location import PathLike, list_files, locate
from invasion_core.io.results import ResultsFolder, check_outputs
from invasion_core.runtime.processes import run_tasks
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.screen.profiling.simulation import CHANNELS, SimulatedPlate, simulate_plate

_MAP_FILE = "plate_map.csv"
_SOFTWARE = "invasion-core screen simulate"
# Drawing holds the GIL for much of its time, so from this many wells on, processes repay their start.
_WELLS_FOR_PROCESSES = 50


def write_simulated_plate(
    folder: PathLike,
    *,
    replicates: int,
    controls: int,
    size: int,
    slices: int,
    seed: int,
    threads: int | None = None,
    progress: Progress | None = None,
) -> SimulatedPlate:
    """Write `images/PLATE_WELL.tif` and `plate_map.csv`, in place of an earlier simulation's."""
    require("tifffile", "screen")
    threads = thread_count(threads)
    check_outputs(folders=[locate(folder) / "images"])
    # Our wells of an earlier, larger plate go, or they would be taken for part of this one.
    earlier = [f"images/{name}" for name, _ in list_files(locate(folder) / "images")]
    results = ResultsFolder(folder, [_MAP_FILE], command="screen simulate", omitted=earlier)
    parameters = {"replicates": replicates, "controls": controls, "size": size, "slices": slices, "seed": seed}
    plate = simulate_plate(**parameters)
    names = [f"images/{row['plate']}_{row['well']}.tif" for row in plate.plate_map.to_pylist()]
    results.check(names)
    processes = threads > 1 and len(names) >= _WELLS_FOR_PROCESSES
    with results:
        wells = list(enumerate(map(results.stage, names)))
        with run_tasks(partial(_write_well, plate), wells, threads=threads, processes=processes) as written:
            for done, _ in enumerate(written, 1):
                if progress:
                    progress(done, len(names))
        results.write({_MAP_FILE: plate.plate_map}, parameters)
    return plate


def _write_well(plate: SimulatedPlate, well: tuple[int, Path]) -> None:
    row, path = well
    metadata = {"axes": "ZCYX", "Labels": list(CHANNELS) * plate.slices}
    stack = plate.well(row).stack
    require("tifffile", "screen").imwrite(path, stack, imagej=True, metadata=metadata, software=_SOFTWARE)
