"""The manual's figures for the pretrained segmenter.

python tests/segmentation/pretrained_accuracy.py DATA {held-out,design,brightfield} {none,box,click} [--every N]
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from PIL import Image
from scipy.stats import spearmanr

from invasion_core.imaging.segmentation.agreement import compare_outlines
from invasion_core.imaging.segmentation.found import Prompt, as_picture
from invasion_core.imaging.segmentation.pretrained import PretrainedSegmenter

DESIGN_TUMORS = "CTN001", "CTN005", "CTN009", "CTN015"


def traced_images(data, subset):
    """The path and the tracings of each image."""
    kind = "brightfield" if subset == "brightfield" else "dic"
    coco = json.loads((data / "images" / f"{kind}.json").read_text())
    for image in sorted(coco["images"], key=lambda image: image["file_name"]):
        if kind == "brightfield" or image["file_name"].startswith(DESIGN_TUMORS) == (subset == "design"):
            rings = [note["segmentation"][0] for note in coco["annotations"] if note["image_id"] == image["id"]]
            yield data / "images" / kind / image["file_name"], [np.reshape(ring, (-1, 2)) for ring in rings]


def prompts_for(tracings, kind):
    if kind == "box":
        return [Prompt(*ring.min(axis=0), *ring.max(axis=0)) for ring in tracings]
    if kind == "click":
        points = [shapely.Polygon(ring).centroid for ring in tracings]
        return [Prompt(point.x, point.y, point.x, point.y) for point in points]
    return None


def measure(segmenter, data, subset, kind, every=1, start=0):
    paths, tracings = zip(*list(traced_images(data, subset))[start::every], strict=True)
    began = time.process_time()
    found = []
    for path, traced in zip(paths, tracings, strict=True):
        picture = as_picture(np.array(Image.open(path).convert("L")))
        found.append([one.outline for one in segmenter.find(picture, prompts_for(traced, kind))])
    print(f"{subset}, {kind}: {len(paths)} images, {(time.process_time() - began) / len(paths):.1f} core-seconds each")
    table, summary = compare_outlines(tracings, found)
    print(summary)
    if subset != "brightfield":
        published = pd.read_csv(data / "invasion" / "published.csv", index_col="organoid_id")["spectral_power"]
        scores = table["found_score"].to_numpy()
        rho = spearmanr(published[[path.stem for path in paths]], scores, nan_policy="omit").statistic
        print(f"Spearman with the published scores: {rho:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("subset", choices=["held-out", "design", "brightfield"])
    parser.add_argument("kind", choices=["none", "box", "click"])
    parser.add_argument("--every", type=int, default=1, help="take every Nth image")
    parser.add_argument("--start", type=int, default=0, help="the first image to take")
    measure(PretrainedSegmenter(), **vars(parser.parse_args()))
