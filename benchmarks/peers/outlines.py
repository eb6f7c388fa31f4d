"""What a skilled user would write in place of `batch`.

As a script: `python -m benchmarks.peers.outlines FUNCTION ARGUMENTS`. Each function imports only what it needs.
The scorers write the score and the area, which is less than `batch` writes.
"""

import gc
import json
import multiprocessing
import os
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

M = 256
WEIGHTS = (M / (4 * np.pi) * np.sin(4 * np.pi * np.arange(M // 2 + 1) / M)) ** 2
STEPS = np.arange(1, M + 1) / M
CORES = len(os.sched_getaffinity(0))
# Below this many vertices NumPy is quicker than importing Numba, and below this many files a pool does not pay.
FEW_VERTICES, FEW_FILES = 1_500_000, 500


def arrow(values):
    """`pa.array` would import pandas."""
    values = np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def texts(names):
    encoded = [name.encode() for name in names]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(names), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def score_one(z):
    z = np.concatenate([z[-1:], z])
    arc = np.concatenate([[0], np.cumsum(np.abs(np.diff(z)))])
    points = np.interp(arc[-1] * STEPS, arc, z)
    both = np.abs(np.fft.fft(points)) ** 2
    power = both[1 : M // 2 + 1] + both[: M // 2 - 1 : -1]
    area = np.vdot(points[:-1], points[1:]) + points[-1].conjugate() * points[0]
    return WEIGHTS[2:] @ power[1:] / power[0], abs(area.imag) / 2


def score_ragged(x, y, offsets, few):
    if few:
        return np.array([score_one(z) for z in np.split(x + 1j * y, offsets[1:-1])]).T
    from benchmarks.peers.shape import numba_score

    return numba_score(x, y, offsets)


def with_scores(table, scores):
    return table.append_column("spectral_power", arrow(scores[0])).append_column("area", arrow(scores[1]))


def score_batch(batch, few):
    x, y, offsets = map(np.from_dlpack, (batch["x"].values, batch["y"].values, batch["x"].offsets))
    return with_scores(batch.drop_columns(["x", "y"]), score_ragged(x, y, offsets.astype(np.int64), few))


def ahead(function, items):
    """Map on threads, in order and in flat memory."""
    with ThreadPoolExecutor(CORES) as pool:
        jobs = deque()
        for item in items:
            jobs.append(pool.submit(function, item))
            if len(jobs) > CORES:
                yield jobs.popleft().result()
        yield from (job.result() for job in jobs)


def write_pieces(tables, output):
    first = next(tables)
    with pq.ParquetWriter(output, first.schema, use_dictionary=["tumor"], compression="none") as writer:
        writer.write(first)
        for table in tables:
            writer.write(table)


def score_parquet(path, output):
    metadata = pq.read_metadata(path)
    groups = ahead(
        lambda group: pq.ParquetFile(path, metadata=metadata).read_row_group(group, use_threads=False),
        range(metadata.num_row_groups),
    )
    few = 100 * metadata.num_rows < FEW_VERTICES
    write_pieces((score_batch(batch, few) for group in groups for batch in group.to_batches()), output)


def score_csv(path, output):
    from pyarrow import csv

    table = csv.read_csv(path)
    ids, x, y = (np.from_dlpack(table[name].combine_chunks()) for name in ("organoid_id", "x", "y"))
    offsets = np.concatenate([[0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [len(ids)]])
    heads = table.drop_columns(["x", "y"]).take(arrow(offsets[:-1]))
    pq.write_table(with_scores(heads, score_ragged(x, y, offsets, len(x) < FEW_VERTICES)), output)


def score_wkb(path, output):
    import shapely

    file = pq.ParquetFile(path)

    def decode(batch):
        polygons = shapely.from_wkb(batch["geometry"].to_pylist())
        offsets = np.concatenate([[0], np.cumsum(shapely.get_num_coordinates(polygons))])
        # Each ring ends with its first vertex again.
        x, y = np.delete(shapely.get_coordinates(polygons).T, offsets[1:] - 1, axis=1)
        return batch.drop_columns("geometry"), *map(np.ascontiguousarray, (x, y)), offsets - np.arange(len(offsets))

    few = 100 * file.metadata.num_rows < FEW_VERTICES
    pieces = ahead(decode, file.iter_batches(2**13))
    write_pieces((with_scores(rest, score_ragged(*ragged, few)) for rest, *ragged in pieces), output)


def score_geojson(path, output):
    # The collector would walk millions of lists again and again.
    gc.disable()
    with open(path, "rb") as file:
        features = json.load(file)["features"]
    rings = [feature["geometry"]["coordinates"][0][:-1] for feature in features]
    offsets = np.cumsum([0, *map(len, rings)])
    x, y = np.fromiter(chain.from_iterable(chain.from_iterable(rings)), float).reshape(-1, 2).T.copy()
    table = pa.table([texts([feature["id"] for feature in features])], ["id"])
    pq.write_table(with_scores(table, score_ragged(x, y, offsets, len(x) < FEW_VERTICES)), output)


def map_files(function, folder, few):
    paths = sorted(entry.path for entry in os.scandir(folder))
    if len(paths) < few:
        return paths, list(map(function, paths))
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        return paths, pool.map(function, paths)


def roi_points(path):
    from roifile import ImagejRoi

    return ImagejRoi.fromfile(path).coordinates()


def roi_score(path):
    return score_one(roi_points(path) @ [1, 1j])


def score_rois(folder, output):
    paths, scores = map_files(roi_score, folder, FEW_FILES)
    pq.write_table(with_scores(pa.table([texts(paths)], ["source"]), np.array(scores).T), output)


def mask_scores(path):
    import cv2
    import tifffile
    from scipy.ndimage import find_objects

    labels, scores = tifffile.imread(path), []
    for label, box in enumerate(find_objects(labels), 1):
        if box is not None:
            rings = cv2.findContours((labels[box] == label).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            scores.append((*score_one(max(rings[0], key=len)[:, 0] @ [1, 1j]), label))
    return np.array(scores)


def score_masks(folder, output):
    paths, scores = map_files(mask_scores, folder, 8)
    files, scores = np.repeat(np.arange(len(paths)), list(map(len, scores))), np.concatenate(scores).T
    table = pa.table([texts(paths).take(arrow(files)), arrow(scores[2])], ["source", "label"])
    pq.write_table(with_scores(table, scores), output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
