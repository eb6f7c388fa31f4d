"""docs/screen-features.md is generated. To rewrite it, run this file with Python."""

from itertools import groupby
from pathlib import Path

from invasion_core.screen.profiling.catalog import (
    GREY_LEVELS,
    OBJECT_FEATURES,
    PAIR_DISTANCE,
    PROFILE_NAMES,
    WELL_FEATURES,
)

PAGE = Path(__file__).parents[3] / "docs" / "screen-features.md"
UNITS = {0: "", 1: "length", 2: "area", -2: "1 / area"}
INTRODUCTION = f"""# Features of a well profile

This page is generated from `invasion_core/screen/profiling/catalog.py` by
`python tests/screen/profiling/test_feature_page.py`.

[`screen profile`](screen-profiling.md) writes {len(PROFILE_NAMES)} features per well.
{len(WELL_FEATURES)} describe the well as a whole. The others summarise {len(OBJECT_FEATURES)} features of each colony,
in columns named `POPULATION_FEATURE_STATISTIC`, such as `branched_area_mean`.

- The population is `all`, `spherical` or `branched`.
- The statistic is `mean`, or `sd` for the sample standard deviation. A mean needs one colony with a value, and a
  deviation two; otherwise the cell is empty.
- Lengths and areas are in the pixel size's unit. Intensities are the projection's, less its background.
- Moments are about the centroid and free of scale. Zernike's disc just holds the colony.
- Co-occurrence pairs pixels {PAIR_DISTANCE} apart in four directions, with {GREY_LEVELS} grey levels
  over each colony's own range.
"""


def page():
    lines = [INTRODUCTION]
    for family, features in groupby([*WELL_FEATURES, *OBJECT_FEATURES], lambda feature: feature.family):
        lines += [f"## {family}\n", "| Feature | Definition | Unit |", "|---|---|---|"]
        lines += [f"| `{each.name}` | {each.definition} | {UNITS[each.length_power]} |" for each in features]
        lines.append("")
    return "\n".join(lines)


def test_the_page_is_current():
    assert PAGE.read_text() == page()


if __name__ == "__main__":
    PAGE.write_text(page())
