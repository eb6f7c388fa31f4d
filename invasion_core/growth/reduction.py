"""The sufficient statistics of a mixed model.

Random effects move only a unit's line, so its readings reduce to two orthonormal coordinates, along 1 and
along time. Sibling units with the same times then reduce to a mean and a scatter: one *leaf*. What is left
around the lines does not depend on the variance parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, one_of
from invasion_core.growth.curves import Curves
from invasion_core.growth.lines import unit_lines
from invasion_core.tables.groups import sorted_groups
from invasion_core.values.arrays import Codes, Floats

UNIT, ANIMAL, CAGE = range(3)
ENDS_BLOCK, ENDS_CAGE = 1, 2


class Tree(NamedTuple):
    """Leaves in order of cage and block. A block is an animal, or else an arm's part of a cage."""

    basis: Floats
    """(leaves, 2, q): the coordinates of 1, scaled time, and any further basis functions."""
    members: Floats
    arm: Codes
    ending: Codes


@dataclass(frozen=True)
class ReducedStudy:
    """All that the likelihood needs of a study. Time is scaled, as (time - `origin`) / `scale`."""

    tree: Tree
    response: Floats
    """(leaves, 5): the mean of the two coordinates of log10 y - `centre`, and their scatter 11, 12 and 22."""
    residual: float
    """The summed squares that no leaf holds."""
    live: NDArray[np.bool_]
    """(leaves, 2): the coordinates that exist. A unit with one reading has one."""
    n_readings: int
    arms: Codes
    levels: Codes
    """Indices into `level_names`."""
    level_names: tuple[str, str, str]
    level_sizes: Floats
    slopes: bool
    origin: float
    scale: float
    mean_time: float
    """In scaled time."""
    centre: float

    def columns(self, common_rate: bool = False) -> Codes:
        """(arms, q): the coefficient of each arm's basis functions."""
        n_arms, width = len(self.arms), self.tree.basis.shape[2]
        columns = np.arange(n_arms * width).reshape(width, n_arms).T.copy()
        if common_rate:
            columns[:, 1] = n_arms
        return columns


def reduce_curves(curves: Curves, random: str, bends: Callable[[Floats], Floats] | None = None) -> ReducedStudy:
    """Reduce curves whose readings all have logarithms. `bends` gives basis functions beyond 1 and time."""
    one_of("random", random, ("slope", "intercept"))
    units, unit = np.unique(curves.unit, return_inverse=True)
    arms, arm = np.unique(curves.unit_arm[units], return_inverse=True)
    animal, cage = curves.unit_block[units], curves.unit_cage[units]
    sizes = np.array([len(units), len(np.unique(animal)), len(np.unique(cage))])
    has_cages = sizes[2] < sizes[1] and len(np.unique(cage * len(arms) + arm)) > len(arms)
    levels = np.flatnonzero([True, sizes[1] < sizes[0], has_cages])

    log_value, origin, scale = curves.log_value, curves.time.min(), curves.time.std()
    time, centre = (curves.time - origin) / scale, log_value.mean()
    further = bends(curves.time).T if bends else ()
    coordinates, remainders = _project(unit, time, [*further, log_value - centre], len(units))
    family = np.column_stack([np.where(has_cages, cage, 0), arm, np.where(ANIMAL in levels, animal, 0)])
    keys, basis, count, response = _pool(family, coordinates)
    live = np.abs(basis[:, :, :2]).sum(axis=2) > 0

    residual = remainders[:, -1] @ remainders[:, -1]
    for index in range(len(arms)) if bends else ():
        # What the bends explain around the lines enters as leaves that no random effect reaches.
        own = remainders[arm[unit] == index]
        left, singular, right = np.linalg.svd(own[:, :-1], full_matrices=False)
        for direction in np.flatnonzero(singular > 1e-9):
            rows, along = np.zeros((1, *basis.shape[1:])), left[:, direction] @ own[:, -1]
            rows[0, 0, 2:] = singular[direction] * right[direction]
            keys, basis = np.vstack([keys, [-1, index, -1]]), np.concatenate([basis, rows])
            count, live = np.append(count, 1.0), np.vstack([live, [True, False]])
            response, residual = np.vstack([response, [along, 0, 0, 0, 0]]), residual - along**2
    spare = len(time) - count @ live.sum(axis=1)
    if log_value.std() < 1e-12 or (spare > 0 and residual < 1e-12 * len(time) * log_value.var()):
        names = ", ".join(repr(curves.arms[index]) for index in arms)
        raise InputError(f"the readings of {names} lie exactly on their curves, so there is no noise to test against")

    changes = np.vstack([keys[1:] != keys[:-1], [True] * 3])
    ending = np.select([changes[:, 0], changes.any(axis=1)], [ENDS_CAGE, ENDS_BLOCK])
    return ReducedStudy(
        tree=Tree(np.ascontiguousarray(basis), count, keys[:, 1].copy(), ending),
        response=response,
        residual=float(residual) if spare else 0.0,
        live=live,
        n_readings=len(time),
        arms=arms,
        levels=levels,
        level_names=curves.level_names,
        level_sizes=sizes[levels].astype(np.float64),
        slopes=random == "slope",
        origin=float(origin),
        scale=float(scale),
        mean_time=float(time.mean()),
        centre=float(centre),
    )


def _project(unit: Codes, time: Floats, columns: list[Floats], n_units: int) -> tuple[Floats, Floats]:
    """Each unit's coordinates of 1, time and the columns, and what the columns leave around its lines."""
    lines = [unit_lines(unit, time, column, n_units) for column in columns]
    root_count, root_spread = np.sqrt(lines[0].count), np.sqrt(lines[0].spread)
    coordinates = np.zeros((n_units, 2, 2 + len(columns)))
    coordinates[:, 0, 0], coordinates[:, 0, 1] = root_count, root_count * lines[0].mean_time
    coordinates[:, 1, 1] = root_spread
    for index, line in enumerate(lines, 2):
        coordinates[:, 0, index] = root_count * line.mean
        coordinates[:, 1, index] = root_spread * np.nan_to_num(line.slope)
    remainders = [column - line.at(unit, time) for column, line in zip(columns, lines, strict=True)]
    return coordinates, np.column_stack(remainders)


def _pool(family: Codes, coordinates: Floats) -> tuple[Codes, Floats, Floats, Floats]:
    """Merge the units of one family and basis into leaves: their family, basis, size and response."""
    basis, values = coordinates[:, :, :-1], coordinates[:, :, -1]
    leaf, firsts = sorted_groups(*family.T, *basis.reshape(len(basis), -1).T)
    count = np.bincount(leaf).astype(np.float64)
    means = np.column_stack([np.bincount(leaf, column) / count for column in values.T])
    first, second = (values - means[leaf]).T
    scatter = [np.bincount(leaf, product) for product in (first * first, first * second, second * second)]
    return family[firsts], basis[firsts], count, np.column_stack([means, *scatter])
