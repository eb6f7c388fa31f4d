"""Write the first outlines of each tumor in organoids.parquet as ImageJ ROIs."""

from pathlib import Path

from roifile import ImagejRoi

import invasion_core as ic

HERE = Path(__file__).parent
TUMORS, ORGANOIDS = 5, 8

cohort = ic.read_contours(HERE / "organoids.parquet")
tumors = cohort.attributes["tumor"].to_pylist()
(HERE / "rois").mkdir(exist_ok=True)
for tumor in sorted(set(tumors))[:TUMORS]:
    for number in range(1, ORGANOIDS + 1):
        name = f"{tumor}_Day6_{number:02}"
        roi = ImagejRoi.frompoints(cohort[tumors.index(tumor) + number - 1], name=name)
        (HERE / "rois" / f"{name}.roi").write_bytes(roi.tobytes())
