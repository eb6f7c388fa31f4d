"""Each active compound's path away from the controls as its dose rises, and a tree of those paths."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from scipy.special import kolmogorov

from invasion_core.runtime.threads import slices
from invasion_core.screen.analysis.dosing import CONTROL, Dosing
from invasion_core.stats.summaries import sums_by_code
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import Codes, Flags, Floats, from_numpy

MOST_COMPOUNDS = 2000

_CURVE_STEPS = np.linspace(0, 1, 33)[1:]
_BLOCK_CELLS = 2**15


@dataclass(frozen=True)
class Trajectories:
    """A compound's curve is `linear * t + quadratic * t**2`, from the controls at t = 0 to its top dose at 1."""

    compounds: pa.Table
    """`compound`, `moa`, `n_doses` and `r_squared`."""
    components: list[str]
    points: Floats
    """A row per active dose, in order of compound and dose."""
    owner: Codes
    """Each point's row of `compounds`."""
    linear: Floats
    quadratic: Floats
    distances: Floats
    linkage: Floats
    """As `scipy.cluster.hierarchy` has it; empty for a single compound."""
    n_left_out: int

    def curve_table(self) -> pa.Table:
        count, width = self.linear.shape
        rows = take(self.compounds, np.repeat(np.arange(count), width))
        terms = {"linear": self.linear.ravel(), "quadratic": self.quadratic.ravel()}
        return result_table({"component": self.components * count, **terms}, base=rows)

    def distance_table(self) -> pa.Table:
        one, other = np.triu_indices(len(self.compounds), 1)
        names = self.compounds["compound"]
        return result_table(
            {"compound": take(names, one), "other_compound": take(names, other), "distance": self.distances[one, other]}
        )

    def tree_table(self) -> pa.Table:
        """A row per node: the compounds first, and then the merges from the closest up."""
        count = len(self.compounds)
        nodes = np.arange(2 * count - 1)
        parent = np.full(len(nodes), -1)
        parent[self.linkage[:, :2].astype(np.intp)] = nodes[count:, None]
        leaves = take(self.compounds, np.where(nodes < count, nodes, -1))
        columns = {
            "node": nodes,
            "parent": take(from_numpy(nodes), parent),
            "height": np.r_[np.zeros(count), self.linkage[:, 2]],
            "n_compounds": np.r_[np.ones(count), self.linkage[:, 3]].astype(np.int64),
            "compound": leaves["compound"],
            "moa": leaves["moa"],
        }
        return result_table(columns)


def trace_doses(scores: Floats, names: list[str], dosing: Dosing, active: Flags, alpha: float) -> Trajectories:
    """`active` flags at least one treatment."""
    is_control = dosing.treatment == CONTROL
    retained = _responsive(scores[is_control], scores[~is_control & active[dosing.treatment]], alpha)
    means = dosing.means(scores[:, retained])
    strength = np.zeros(dosing.compound.max() + 1)
    np.maximum.at(strength, dosing.compound[active], np.linalg.norm(means[active], axis=1))
    strongest = np.argsort(-strength, kind="stable")[:MOST_COMPOUNDS]
    rows = np.flatnonzero(active & np.isin(dosing.compound, strongest))
    owner, first = sorted_groups(dosing.compound[rows])
    points, doses = means[rows], np.bincount(owner)

    # Doses count by rank, so neither their unit nor a compound's potency changes its curve.
    t = (np.arange(len(rows)) - first[owner] + 1) / doses[owner]
    t2, t3, t4 = (np.bincount(owner, t**power)[:, None] for power in (2, 3, 4))
    ty, t2y = (sums_by_code(points * t[:, None] ** power, owner, len(first)) for power in (1, 2))
    bends = doses[:, None] > 1
    quadratic = np.divide(t2 * t2y - t3 * ty, t2 * t4 - t3**2, out=np.zeros_like(ty), where=bends)
    linear = (ty - t3 * quadratic) / t2

    unexplained = _unexplained(points, owner, linear, quadratic)
    distances = (unexplained + unexplained.T) / 2
    np.fill_diagonal(distances, 0.0)
    tree = linkage(squareform(distances, checks=False), "complete") if len(first) > 1 else np.empty((0, 4))
    compounds = take(dosing.table.select(["compound", "moa"]), rows[first])
    compounds = result_table({"n_doses": doses, "r_squared": 1 - np.diag(unexplained)}, base=compounds)
    n_left_out = len(np.unique(dosing.compound[active])) - len(first)
    kept = [names[index] for index in retained]
    return Trajectories(compounds, kept, points, owner, linear, quadratic, distances, tree, n_left_out)


def _responsive(controls: Floats, actives: Floats, alpha: float) -> Codes:
    """The first two components, and those in which active wells differ from the controls and spread further."""
    # The statistic of `scipy.stats.ks_2samp`, whose import takes longer than a plate's analysis.
    steps = np.r_[np.full(len(controls), 1 / len(controls)), np.full(len(actives), -1 / len(actives))]
    pooled = np.vstack([controls, actives])
    order = np.argsort(pooled, axis=0)
    rises = np.diff(np.take_along_axis(pooled, order, axis=0), axis=0) > 0
    gap = (np.abs(np.cumsum(steps[order], axis=0))[:-1] * rises).max(axis=0)
    effective_size = len(controls) * len(actives) / (len(controls) + len(actives))
    differs = kolmogorov(gap * np.sqrt(effective_size)) <= alpha
    wider = (actives**2).mean(axis=0) > (controls**2).mean(axis=0)
    return np.flatnonzero((differs & wider) | (np.arange(controls.shape[1]) < 2))


def _unexplained(points: Floats, owner: Codes, linear: Floats, quadratic: Floats) -> Floats:
    """1 - R^2 of each column's curve on each row's points, each point taken to the nearest place on the curve."""
    lengths = [((linear * t + quadratic * t**2) ** 2).sum(axis=1) for t in _CURVE_STEPS]
    squares = (points**2).sum(axis=1)
    misses = np.zeros((len(linear), len(linear)))
    for block in slices(len(points), _BLOCK_CELLS // len(linear)):
        along = -2 * points[block] @ linear.T
        bend = -2 * points[block] @ quadratic.T
        least = np.zeros_like(along)
        for t, length in zip(_CURVE_STEPS, lengths, strict=True):
            np.minimum(least, (bend * t + along) * t + length, out=least)
        np.add.at(misses, owner[block], np.maximum(least + squares[block, None], 0.0))
    return np.minimum(misses / np.bincount(owner, squares)[:, None], 1.0)
