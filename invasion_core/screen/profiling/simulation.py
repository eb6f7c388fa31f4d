"""A plate of two-channel stacks with known compounds, doses and mechanisms."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import ParameterError, whole_number
from invasion_core.tables.results import result_table
from invasion_core.values.wells import PLATE_SHAPES, well_name

CHANNELS = ("Hoechst", "Actin")
DOSES = (0.3, 1.0, 3.0, 10.0)
# Each compound's mechanism, and the dose that has half the full effect.
COMPOUNDS = {
    "invasion-A": ("invasion inhibitor", 0.4),
    "invasion-B": ("invasion inhibitor", 0.7),
    "toxic-A": ("cytotoxic", 0.4),
    "toxic-B": ("cytotoxic", 0.7),
    "actin-A": ("actin disruptor", 0.4),
    "actin-B": ("actin disruptor", 0.7),
    "inactive": (None, np.inf),
}

_CELL = 64
"""Colonies lie on a jittered grid with this spacing, so that they do not touch."""
_TILE = 96
"""A colony lies within a cell, and its blur within a tile."""
_MARGIN = (_TILE - _CELL) // 2
_AXIS = np.arange(_CELL, dtype=np.float32) - _CELL // 2
_PLACES = _AXIS + 1j * _AXIS[:, None]
_PLATE = "plate1"


class Phenotype(NamedTuple):
    branched: float = 0.65
    radius: float = 9.0
    arm_length: float = 26.0
    arm_width: float = 3.2
    actin: float = 1500.0
    speckle: float = 0.08
    nucleus_radius: float = 2.8
    nucleus_spacing: float = 8.5
    hoechst: float = 2000.0


_FULL_EFFECTS = {
    None: Phenotype(),
    "invasion inhibitor": Phenotype(branched=0.2, radius=13.0, arm_length=23.0, arm_width=3.8),
    "cytotoxic": Phenotype(radius=6.0, arm_length=15.0, nucleus_radius=2.0, nucleus_spacing=11.0, hoechst=3600.0),
    "actin disruptor": Phenotype(arm_width=2.0, actin=800.0, speckle=0.3),
}


class SimulatedWell(NamedTuple):
    stack: NDArray[np.uint16]
    """(Z, C, Y, X), with nuclei in channel 0 and actin in channel 1."""
    colonies: NDArray[np.int32]
    """The true label image."""
    branched: NDArray[np.bool_]
    """Whether each true colony has arms."""
    nuclei: NDArray[np.float64]
    """The y and x of each true nucleus."""


@dataclass(frozen=True)
class SimulatedPlate:
    plate_map: pa.Table
    """`plate`, `well`, `compound`, `concentration` and `moa`."""
    shape: tuple[int, int]
    slices: int
    seed: int
    replicates: int
    controls: int

    def well(self, row: int) -> SimulatedWell:
        """Draw the well in this row of the plate map. It is the same whenever it is drawn."""
        moa, half = COMPOUNDS.get(self.plate_map["compound"][row].as_py(), (None, np.inf))
        dose = self.plate_map["concentration"][row].as_py()
        normal, full = np.array(Phenotype()), np.array(_FULL_EFFECTS[moa])
        rng = np.random.default_rng([self.seed, 1, row])
        traits = (normal + (full - normal) * dose / (dose + half)) * rng.lognormal(0, 0.02, len(normal))
        return draw_well(Phenotype(*traits.tolist()), self.shape, self.slices, rng)


def simulate_plate(
    *, replicates: int = 3, controls: int = 24, size: int | tuple[int, int] = 256, slices: int = 3, seed: int = 0
) -> SimulatedPlate:
    """Lay out, in random order, DMSO and four doses each of six active compounds and an inactive one.

    Parameters
    ----------
    replicates : wells for each compound and dose
    controls : DMSO wells
    size : an image's side in pixels, or its height and width
    slices : the depth of each stack
    """
    height, width = (whole_number("size", side, _CELL, 4096) for side in np.broadcast_to(size, 2).tolist())
    slices, seed = whole_number("slices", slices, 1, 64), whole_number("seed", seed, 0)
    treatments = [(compound, dose, moa) for compound, (moa, _) in COMPOUNDS.items() for dose in DOSES]
    replicates, controls = whole_number("replicates", replicates, 1, 54), whole_number("controls", controls, 1, 1508)
    treatments *= replicates
    treatments += [("DMSO", 0.0, None)] * controls
    columns = next((columns for rows, columns in PLATE_SHAPES if rows * columns >= len(treatments)), None)
    if columns is None:
        raise ParameterError(f"these replicates and controls need {len(treatments):,} wells, and a plate has 1,536")
    order = np.random.default_rng([seed, 0]).permutation(len(treatments))
    compound, concentration, moa = zip(*(treatments[index] for index in order), strict=True)
    wells = [well_name(*divmod(index, columns)) for index in range(len(order))]
    plate_map = result_table(
        {
            "plate": [_PLATE] * len(wells),
            "well": wells,
            "compound": list(compound),
            "concentration": concentration,
            "moa": list(moa),
        }
    )
    return SimulatedPlate(plate_map, (height, width), slices, seed, replicates, controls)


def draw_well(phenotype: Phenotype, shape: tuple[int, int], slices: int, rng: np.random.Generator) -> SimulatedWell:
    """Colonies at random depths, blurred away from their own slice, under uneven light and shot noise."""
    margin = _TILE // 2
    light = np.zeros((slices, 2, shape[0] + _TILE, shape[1] + _TILE), np.float32)
    truth = np.zeros(light.shape[2:], np.int32)
    cells = np.argwhere(np.ones((shape[0] // _CELL, shape[1] // _CELL)))
    branched = rng.permutation(len(cells)) < phenotype.branched * len(cells) + rng.uniform(-1, 0)
    nuclei = []
    for number, (cell, has_arms) in enumerate(zip(cells, branched, strict=True), 1):
        top, left = cell * _CELL + _CELL // 2 + rng.integers(-2, 3, 2)
        window = np.s_[..., top : top + _TILE, left : left + _TILE]
        mask, stains, centres = _draw_colony(phenotype, has_arms, rng)
        truth[window][_MARGIN:-_MARGIN, _MARGIN:-_MARGIN][mask] = number
        nuclei.append(centres + np.array([top, left]) - margin)
        blurs = np.minimum(0.7 + 1.8 * np.abs(np.arange(slices) - rng.integers(slices)), 5.0)
        blurred = {blur: _blur(blur, 3) @ stains @ _blur(blur, 3).T for blur in set(blurs.tolist())}
        for plane, blur in zip(light[window], blurs, strict=True):
            plane += blurred[blur]
    inside = np.s_[..., margin:-margin, margin:-margin]
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    mean = light[inside] + 200
    mean *= (1 - 0.08 * (x * x + y * y)).astype(np.float32)
    noisy = rng.standard_normal(mean.shape, np.float32)
    noisy *= np.sqrt(mean)
    noisy += np.add(mean, 100, out=mean)
    stack = noisy.round(out=noisy).clip(0, 65535, out=noisy).astype(np.uint16)
    return SimulatedWell(stack, truth[inside], branched, np.concatenate(nuclei))


@cache
def _blur(sigma: float, truncate: int) -> NDArray[np.float64]:
    """A Gaussian from a cell's pixels to its tile's. At this size, a matrix is far quicker than a filter."""
    distance = np.abs(np.arange(_TILE)[:, None] - _MARGIN - np.arange(_CELL))
    weights = np.exp(-0.5 * (distance / sigma) ** 2) * (distance <= int(truncate * sigma + 0.5))
    # Products are in float64. In float32, the rounding of BLAS, which depends on its threads, would reach the counts.
    return weights / weights.sum(axis=0)


def _draw_colony(
    phenotype: Phenotype, has_arms: bool, rng: np.random.Generator
) -> tuple[NDArray[np.bool_], NDArray[np.float64], NDArray[np.float64]]:
    """A colony's mask and its two stains in focus, within a cell, and its nuclei's centres within the tile."""
    radius, stretch = phenotype.radius * rng.uniform(0.85, 1.15) * (0.8 if has_arms else 1.1), rng.uniform(1, 1.15)
    turned = _PLACES * np.complex64(np.exp(1j * rng.uniform(0, np.pi)))
    depth = radius - np.sqrt((turned.real / stretch) ** 2 + (turned.imag * stretch) ** 2)
    if has_arms:
        count, width = rng.integers(2, 6), phenotype.arm_width
        turn, size, bend = rng.uniform((-0.25, 0.8, -0.25), (0.25, 1.05, 0.25), (count, 3)).T.astype(np.float32)
        along = np.multiply.outer(np.exp(2j * np.pi * (np.arange(count) + turn) / count).astype(np.complex64), turned)
        length = np.minimum(phenotype.arm_length * size, 28 - width)[:, None, None]
        reach = np.minimum(np.maximum(along.real, 0), length)
        along.real -= reach
        along.imag -= bend[:, None, None] / length * reach**2
        depth = np.maximum(depth, width - np.abs(along).min(axis=0))
    mask = depth > 0
    grain = _blur(1.2, 4).T @ rng.standard_normal((_TILE, _TILE)) @ _blur(1.2, 4) / 0.235
    actin = phenotype.actin * rng.uniform(0.85, 1.15) * mask * np.exp(phenotype.speckle * grain)
    free, centres = rng.permutation(_PLACES[depth > min(1.5, depth.max() / 2)]), []
    while len(free):
        centres.append(free[0])
        free = free[np.abs(free - free[0]) >= phenotype.nucleus_spacing]
    x, y, gain = rng.uniform((-0.5, -0.5, 0.85), (0.5, 0.5, 1.15), (len(centres), 3)).T
    places = np.array(centres) + x + 1j * y
    distance = np.abs(_PLACES.ravel() - places.astype(np.complex64)[:, None])
    discs = np.clip(phenotype.nucleus_radius + 0.5 - distance, 0, 1)
    hoechst = (phenotype.hoechst * gain @ discs).reshape(mask.shape)
    return mask, np.array([hoechst, actin]), np.column_stack([places.imag, places.real]) + _TILE // 2
