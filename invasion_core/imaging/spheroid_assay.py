"""A synthetic invasion assay: masks of spheroids on two days, with and without an inhibitor."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import whole_number

Mask = NDArray[np.bool_]

INHIBITION = 0.5
"""What the inhibitor leaves of the number and reach of sprouts and detached cells."""

_ARMS = {"DMSO": 1.0, "inhibitor": INHIBITION}
_EXPERIMENTS, _PER_ARM = 4, 3
_SIDE, _RADIUS = 480, 60
_Y, _X = np.ogrid[:_SIDE, :_SIDE]


def simulate_assay(seed: int = 0) -> tuple[pa.Table, dict[str, Mask]]:
    """The sample sheet, and each mask under a name such as `s01_day2`."""
    random = np.random.default_rng(whole_number("seed", seed, 0))
    rows: list[dict[str, str]] = []
    masks = {}
    for experiment in range(1, _EXPERIMENTS + 1):
        shared = random.lognormal(0, 0.15)
        for arm, effect in _ARMS.items():
            for _ in range(_PER_ARM):
                name = f"s{len(rows) + 1:02d}"
                rows.append({"spheroid": name, "experiment": f"E{experiment}", "treatment": arm})
                radius = _RADIUS * random.lognormal(0, 0.08)
                masks[f"{name}_day0"] = _spheroid(random, radius, vigour=0)
                masks[f"{name}_day2"] = _spheroid(random, 1.1 * radius, shared * effect * random.lognormal(0, 0.12))
    return pa.Table.from_pylist(rows), masks


def _spheroid(random: np.random.Generator, radius: float, vigour: float) -> Mask:
    """A slightly lobed body away from the image's centre, with sprouts and cells in proportion to `vigour`."""
    centre = complex(*random.normal(_SIDE / 2, 8, 2))
    offsets = _X + 1j * _Y - centre
    angles = np.angle(offsets)
    bulge = sum(random.normal(0, 0.02) * np.cos(mode * angles + random.uniform(0, 7)) for mode in range(2, 6))
    mask: Mask = np.abs(offsets) < radius * (1 + bulge)
    n_sprouts = round(14 * vigour)
    for sprout in range(n_sprouts):
        direction = 2 * np.pi * (sprout + random.uniform(0, 0.6)) / n_sprouts
        length = round(10 + 70 * vigour * random.uniform(0.4, 1))
        steps = np.exp(1j * (direction + random.normal(0, 0.05, length).cumsum()))
        path = centre + (radius - 10) * steps[0] + steps.cumsum()
        for place, half_width in zip(path, np.linspace(7, 3, length), strict=True):
            _add_disc(mask, place, half_width)
    for _ in range(random.poisson(25 * vigour)):
        distance = radius + 15 + 100 * vigour * random.random()
        _add_disc(mask, centre + distance * np.exp(2j * np.pi * random.random()), random.uniform(2.5, 4))
    return mask


def _add_disc(mask: Mask, centre: complex, radius: float) -> None:
    from skimage.draw import disk

    mask[disk((centre.imag, centre.real), radius, shape=mask.shape)] = True
