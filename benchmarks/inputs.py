"""Simulated inputs. Large files repeat one piece, so that writing them takes less time than the race."""

import json
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
import tifffile
from pyarrow import csv
from roifile import ImagejRoi
from skimage.segmentation import expand_labels

import invasion_core as ic
from benchmarks.processes import run_command

GROWTH_RATES = dict(zip("ABCDEF", (0.016, 0.003, -0.002, 0.014, 0.010, 0.015), strict=True))


def cohort(count):
    return ic.simulate_cohort(count, seed=5)


def write_simulated(path, count, tumors=50):
    run_command("simulate", "-n", count, "--tumors", tumors, "--seed", 5, "-o", path)
    return path


def write_vertex_rows(path, count):
    outlines = cohort(count)
    rows = outlines.attributes.select(["organoid_id", "tumor"]).take(np.repeat(np.arange(count), outlines.n_vertices))
    rows = rows.append_column("x", pa.array(outlines.x)).append_column("y", pa.array(outlines.y))
    csv.write_csv(rows, path, csv.WriteOptions(quoting_style="none"))
    return path


def write_wkb_and_lists(wkb, lists, count):
    """The same outlines twice, in row groups of the same size and codec."""
    outlines = cohort(min(count, 10_000))
    polygons = pa.array(shapely.to_wkb([shapely.Polygon(outline) for outline in outlines]))
    for path, piece in (wkb, outlines.attributes.append_column("geometry", polygons)), (lists, outlines.to_table()):
        with pq.ParquetWriter(path, piece.schema, use_dictionary=["tumor"]) as writer:
            for _ in range(count // len(piece)):
                writer.write_table(piece)


def write_geojson(path, count):
    """Cells as QuPath exports them: a nucleus, one of 12 classes and 40 measurements each, a few missing."""
    rng, bodies = np.random.default_rng(0), []
    for outline in cohort(min(count, 1000)):
        ring = np.vstack([outline, outline[:1]])
        nucleus = (ring + ring.mean(axis=0)) / 2
        measurements = {f"Cell: Marker {number} mean": round(rng.random(), 4) for number in range(40)}
        measurements = {name: value for name, value in measurements.items() if rng.random() > 0.002}
        label = {"name": f"Phenotype {rng.integers(12)}"}
        body = {
            "geometry": {"type": "Polygon", "coordinates": [ring.round(2).tolist()]},
            "nucleusGeometry": {"type": "Polygon", "coordinates": [nucleus[np.r_[:-1:2, 0]].round(2).tolist()]},
            "properties": {"objectType": "cell", "classification": label, "measurements": measurements},
        }
        bodies.append(json.dumps(body).removeprefix("{"))
    features = (f'{{"type": "Feature", "id": "cell-{row}", {bodies[row % len(bodies)]}' for row in range(count))
    path.write_text('{"type": "FeatureCollection", "features": [' + ",\n".join(features) + "]}")
    return path


def repeat_files(folder, count):
    """Bring a folder up to `count` files with hard links to those that it has."""
    originals = sorted(folder.iterdir())
    for number in range(len(originals), count):
        original = originals[number % len(originals)]
        original.with_stem(f"{number:06}").hardlink_to(original)
    return folder


def write_plates(folder, count, per_plate):
    folder.mkdir()
    write_simulated(folder / "000000.parquet", per_plate)
    return repeat_files(folder, count // per_plate)


def write_repeated(path, piece, times):
    """A Parquet file whose footer lists the row groups of `piece` many times over, and which is hardly larger."""
    footer, once = pq.read_metadata(piece), pq.read_metadata(piece)
    for _ in range(times - 1):
        footer.append_row_groups(once)
    with path.open("wb") as file:
        file.write(piece.read_bytes())
        footer.write_metadata_file(file)
    return path


def write_rois(folder, count):
    folder.mkdir()
    for number, outline in enumerate(cohort(min(count, 200))):
        ImagejRoi.frompoints(outline).tofile(folder / f"{number:06}.roi")
    return repeat_files(folder, count)


def write_masks(folder, count):
    """Of 1024 x 1024 pixels, with 300 labels."""
    folder.mkdir()
    seeds = np.zeros((1024, 1024), "u2")
    seeds[tuple(np.random.default_rng(0).choice(1024, (2, 300)))] = np.arange(1, 301)
    tifffile.imwrite(folder / "000000.tif", expand_labels(seeds, 20), compression="zlib")
    return repeat_files(folder, count)


def well_name(position, columns):
    row, column = divmod(position, columns)
    return f"{chr(ord('A') + row)}{column + 1:02}"


def write_wells(folder, count, size):
    folder.mkdir()
    plate = ic.screen.simulate_plate(size=size, seed=3)
    stacks = [plate.well(row).stack for row in range(min(count, 6))]
    for row in range(count):
        path = folder / f"{well_name(row, 12)}.tif"
        tifffile.imwrite(path, stacks[row % len(stacks)], imagej=True, metadata={"axes": "ZCYX"})
    return folder


def scores(codes):
    """A table of scores, from each row's tumor as a number."""
    rng, n_tumors = np.random.default_rng(0), codes.max() + 1
    y = rng.normal(0, 0.25, n_tumors)[codes] + rng.normal(0, 0.4, len(codes))
    tumors = pa.array([f"T{code:05}" for code in range(n_tumors)]).take(codes)
    return pa.table({"organoid_id": np.arange(len(codes)), "tumor": tumors, "spectral_power": 10**y})


def shuffled_scores(n_rows, n_tumors):
    return scores(np.random.default_rng(1).permutation(np.arange(n_rows) % n_tumors))


def write_scored(path, count):
    """With every column that `batch` writes. Rows are drawn from a smaller cohort, and their measures jittered."""
    rng, scored = np.random.default_rng(4), ic.score(ic.simulate_cohort(min(count, 20_000), n_tumors=52, seed=5))
    with pq.ParquetWriter(path, scored.schema, use_dictionary=["tumor", "status"]) as writer:
        for start in range(0, count, 500_000):
            ids = np.arange(start, min(start + 500_000, count))
            piece = scored.take(ids % len(scored))
            changed = {"organoid_id": ids}
            for name in "spectral_power", "area", "k14":
                changed[name] = piece[name].to_numpy() * rng.lognormal(0, 0.05, len(ids))
            writer.write_table(pa.table({name: changed.get(name, piece[name]) for name in piece.column_names}))
    return path


def genes(n_organoids, n_genes):
    """Every value differs, which is the slow case for ranking."""
    levels = np.random.default_rng(2).lognormal(size=(n_genes, n_organoids))
    return pa.table({"organoid_id": np.arange(n_organoids)} | {f"g{index}": each for index, each in enumerate(levels)})


def screen(wells, features):
    """384-well plates in threes, with 24 controls and 60 compounds at six doses. One compound in ten is active."""
    rng = np.random.default_rng(0)
    plate, position = np.divmod(np.arange(wells), 384)
    number, step = np.divmod(position - 24, 6)
    number, treated = number + plate // 3 * 60, position >= 24
    active, moa = treated & (number % 10 == 0), number // 10 % 3
    values = rng.normal(size=(wells, 20)) @ rng.normal(0, 0.4, (20, features)) + rng.normal(size=(wells, features))
    values += (2 * active * step)[:, None] * rng.normal(size=(3, features))[moa] + plate[:, None] % 5
    metadata = {
        "plate": [f"P{number:03d}" for number in plate],
        "well": [well_name(number, 24) for number in position],
        "compound": np.where(treated, np.char.mod("c%05d", number), "DMSO"),
        "concentration": treated * 0.03 * 3.0**step,
        "moa": np.where(active, np.char.mod("moa%d", moa), None),
    }
    names = [f"Cells_Texture_{number}" for number in range(features)]
    return pd.concat([pd.DataFrame(metadata), pd.DataFrame(values, columns=names)], axis=1)


def xenografts(animals):
    """Like the P11 xenografts of Ortmann et al., who had 84 animals in 6 arms, with their rates and SDs."""
    spreads = {"level": 2.2, "level_sd": 0.14, "rate_sd": 0.008, "noise_sd": 0.14}
    days = 0, 3, 7, 10, 14, 17, 21, 24
    return ic.growth.simulate(GROWTH_RATES, animals=animals // 6, times=days, seed=1, **spreads)


def write_slide(path, side, per_tile=25, radius=20):
    """One plane of 32-bit labels in compressed tiles of 1,024 x 1,024 pixels."""
    seeds = np.zeros((1024, 1024), "u4")
    seeds[20:-20, 20:-20].flat[np.random.default_rng(0).choice(984**2, per_tile, False)] = np.arange(1, per_tile + 1)
    tile = expand_labels(seeds, radius)
    inside = np.flatnonzero(tile)

    def tiles():
        for number in range(math.ceil(side / 1024) ** 2):
            numbered = tile.copy()
            numbered.flat[inside] += per_tile * number
            yield numbered

    layout = {"shape": (side, side), "dtype": "u4", "tile": tile.shape, "bigtiff": True}
    tifffile.imwrite(path, tiles(), compression="zstd", compressionargs={"level": 1}, maxworkers=1, **layout)
    return path
