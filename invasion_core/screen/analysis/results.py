"""What an analysis returns."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.screen.analysis.classification import HEADLINE, Classification
from invasion_core.screen.analysis.components import Components
from invasion_core.screen.analysis.neighbors import Neighbors
from invasion_core.screen.analysis.readout import Readout
from invasion_core.screen.analysis.trajectories import Trajectories
from invasion_core.tables.columns import list_names
from invasion_core.tables.left_out import left_out_notes
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import Flags, Floats, from_numpy, to_numpy
from invasion_core.values.wording import counted, sentence

_NAMED = 3


@dataclass(frozen=True)
class Normalized:
    """`table` has a row per usable well: what describes it, and then the robust z-score of each of `features`."""

    table: pa.Table
    features: list[str]
    dropped: dict[str, str]
    """The reason for which each other column of numbers is not a feature."""
    left_out: dict[str, int]
    """How many rows were left out, by reason."""
    n_missing: int
    notes: list[str]

    @property
    def wells(self) -> pa.Table:
        return self.table.select(range(self.table.num_columns - len(self.features)))

    def remarks(self) -> list[str]:
        """Sentences on everything that was left out or assumed."""
        lines = left_out_notes(self.left_out)
        for reason, count in Counter(self.dropped.values()).items():
            names = [name for name, own in self.dropped.items() if own == reason]
            examples = list_names(names[:_NAMED])
            if count > _NAMED:
                examples = f"such as {examples}"
            lines.append(f"Dropped {counted(count, 'column')} ({reason}): {examples}.")
        if self.n_missing:
            lines.append(f"Missing or infinite, and taken to be like the controls: {counted(self.n_missing, 'value')}.")
        return lines + [sentence(note) for note in self.notes]


@dataclass(frozen=True)
class ScreenAnalysis:
    """What `analyze` found. A part that the data cannot support is None, and `absent` has the reason under its name."""

    normalized: Normalized
    control: str | None
    is_control: Flags
    replicates: str
    """A sentence on what the tests count."""
    components: Components
    well_distances: Floats
    """Each well's root mean square softened z-score: about 1 for a control."""
    alpha: float
    test: str
    hits: pa.Table | None
    n_tested_components: int
    neighbors: Neighbors
    trajectories: Trajectories | None
    classification: Classification | None
    readout: Readout | None
    absent: dict[str, str]

    def findings(self) -> list[str]:
        """The results in a few sentences."""
        wells = self.normalized.table
        controls = f", {self.is_control.sum():,} of them {self.control}," if self.control else ""
        size = (
            f"{counted(len(wells), 'well')}{controls} on {counted(len(wells['plate'].unique()), 'plate')}, "
            f"with {counted(len(self.normalized.features), 'feature')}"
        )
        readout = self.readout.findings() if self.readout else []
        return [size, *self._hit_findings(), *self._mechanism_findings(), *readout, self.replicates]

    def remarks(self) -> list[str]:
        """Sentences on everything that was left out or assumed."""
        return self.normalized.remarks()

    def _hit_findings(self) -> list[str]:
        if self.hits is None:
            return []
        active = self.hits.filter(self.hits["active"])
        untested = self.hits["active"].null_count
        lines = [
            f"Active: {len(active):,} of {counted(len(self.hits) - untested, 'treatment')}, from "
            f"{counted(len(active['compound'].unique()), 'compound')} ({self.test} test on "
            f"{counted(self.n_tested_components, 'component')}, false discovery rate {100 * self.alpha:g}%)"
        ]
        emptied = self.emptied().to_pylist()
        if names := [_treatment_name(row) for row in emptied if row["status"] == "no_colonies"]:
            lines.append(f"No colony in any well, as after a toxic dose: {list_names(names)}")
        if partly := len(emptied) - len(names):
            lines.append(f"No colony in some wells, and tested on the rest: {counted(partly, 'treatment')}")
        if untested:
            lines.append(f"Not judged, for lack of a well with a profile: {counted(untested, 'treatment')}")
        return lines

    def _mechanism_findings(self) -> list[str]:
        lines = []
        near, far = self.neighbors.other_compound, self.neighbors.other_batch
        if near.total:
            lines.append(f"Nearest other compound has the same mechanism: {near.right:,} of {near.total:,} treatments")
        if far.total:
            lines.append(
                f"The same, from another batch: {far.right:,} of the {far.total:,} whose mechanism occurs in one "
                f"(a batch is {self.neighbors.batches})"
            )
        if found := self.classification:
            lines.append(
                f"Error in predicting {found.label} for a new {found.grouped_by}: {found.error:.1%}, against "
                f"{found.chance_error:.1%} by chance ({HEADLINE}, {counted(found.n_features, 'feature')}, "
                f"{len(found.classes)} classes, {found.n_wells:,} wells)"
            )
        return lines

    def emptied(self) -> pa.Table:
        """The treatments that have wells without any colony."""
        assert self.hits is not None
        shown = self.hits.select(["compound", "concentration", "n_wells", "n_empty", "active", "status"])
        return shown.filter(from_numpy(to_numpy(self.hits["n_empty"]) > 0))

    def strongest_hits(self) -> pa.Table | None:
        """The active treatments, furthest from the controls first, with the mechanism that each resembles."""
        if self.hits is None:
            return None
        shown = self.hits.select(["compound", "concentration", "moa", "n_wells", "mahalanobis", f"{self.test}_q"])
        for name in ("neighbor_compound", "predicted_moa"):
            shown = shown.append_column(name, self.neighbors.table[name])
        if len(self.emptied()):
            shown = shown.add_column(4, "n_empty", self.hits["n_empty"])
        if self.readout and self.normalized.features == [self.readout.name]:
            shown = shown.add_column(4, "percent_of_control", self.readout.effects["percent_of_control"])
        return strongest_first(take(shown, np.flatnonzero(to_numpy(self.hits["active"]))))

    def tables(self) -> dict[str, pa.Table | None]:
        """Every table by the name of its file."""
        pca, paths, found, readout = self.components, self.trajectories, self.classification, self.readout
        scores = dict(zip(pca.names, pca.scores.T, strict=True))
        loadings = dict(zip(pca.names, pca.loadings.T, strict=True))
        dropped = self.normalized.dropped
        return {
            "normalized.parquet": self.normalized.table,
            "dropped_features.csv": result_table({"feature": list(dropped), "reason": list(dropped.values())}),
            "pca.csv": result_table(scores, base=self.normalized.wells),
            "pca_loadings.csv": result_table({"feature": self.normalized.features, **loadings}),
            "pca_variance.csv": result_table({"component": pca.names, "share_of_variance": pca.explained}),
            "hits.csv": self.hits,
            "neighbors.csv": self.neighbors.table,
            "trajectories.csv": paths and paths.curve_table(),
            "trajectory_distances.csv": paths and paths.distance_table(),
            "tree.csv": paths and paths.tree_table(),
            "classification.csv": found and found.errors,
            "selected_features.csv": found and found.selected,
            "confusion.csv": found and found.confusion_table(),
            "effects.csv": readout and readout.effects,
            "dose_response.csv": readout and readout.dose_response,
            "z_prime.csv": readout and readout.z_prime,
        }


def strongest_first(hits: pa.Table) -> pa.Table:
    """Without empty columns. Those that left no colony have no distance, and come first."""
    if not len(hits):
        return hits
    hits = hits.select([name for name in hits.column_names if hits[name].null_count < len(hits)])
    if "mahalanobis" not in hits.column_names:
        return hits
    distances = to_numpy(hits["mahalanobis"])
    if "percent_of_control" in hits.column_names and not hits["percent_of_control"].null_count:
        # In standard deviations, the run with the steadiest controls would head the list.
        distances = np.abs(to_numpy(hits["percent_of_control"]) - 100)
    return take(hits, np.argsort(-np.nan_to_num(distances, nan=np.inf), kind="stable"))


def _treatment_name(row: dict[str, Any]) -> str:
    if row["concentration"] is None:
        return str(row["compound"])
    return f"{row['compound']} at {row['concentration']:g}"
