"""Floors for `batch` on other formats: the name of a function below, and a path. Each imports only its reader."""

import os
import sys


def csv(path):
    import pyarrow.csv

    pyarrow.csv.read_csv(path)


def geojson(path):
    import json

    with open(path, "rb") as file:
        json.load(file)


def ogr(path):
    import pyogrio.raw

    pyogrio.raw.read(path)


def masks(folder):
    from concurrent.futures import ThreadPoolExecutor

    import tifffile

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda entry: tifffile.imread(entry.path).size, os.scandir(folder)))


def slide(path):
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        for _ in tiff.pages.first.segments(maxworkers=len(os.sched_getaffinity(0)), buffersize=2**16):
            pass


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
