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

<!-- `make docs` writes this page from invasion_core/screen/profiling/catalog.py. -->

[`screen profile`](screen-profiling.md) writes {len(PROFILE_NAMES)} features for each well, and this page defines them.
The first {len(WELL_FEATURES)} describe the well as a whole. The others summarise {len(OBJECT_FEATURES)} features that
are measured on each colony. For example, `branched_area_mean` is the mean `area` of the well's branched colonies.

- A name starts with the colonies that it covers: `all`, `spherical` or `branched`.
- It ends with `mean`, or with `sd` for the sample standard deviation. A mean needs one colony with a value, and a
  deviation needs two. Otherwise the cell is empty.
- Colonies that [the image's edge cuts](screen-profiling.md#the-profiles) enter only the counts and the coverage, unless
  they hold most of the colonies' area.
- Intensities are measured once the stack has been flattened and its background removed.
- Moments describe how shape or brightness is spread about a colony's centre, whatever its size. Zernike's are taken on
  a disc that just holds the colony.
- Co-occurrence describes texture. It compares pixels that lie {PAIR_DISTANCE} apart in four directions, with
  {GREY_LEVELS} grey levels over each colony's own range.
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
