"""What an analysis of several cell lines, days or runs returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from invasion_core.screen.analysis.readout import Readout
from invasion_core.screen.analysis.results import ScreenAnalysis, strongest_first
from invasion_core.tables.columns import list_names
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import to_numpy
from invasion_core.values.wording import counted


@dataclass(frozen=True)
class ScreenPanel:
    """An analysis of each cell line, day or run. Its tables are those of the parts, under the columns of `labels`."""

    labels: pa.Table
    """A row per part."""
    parts: dict[str, ScreenAnalysis]
    """By name, in the order of `labels`."""
    failures: dict[str, str]
    """Why each other part could not be analyzed."""
    notes: list[str]

    @property
    def hits(self) -> pa.Table | None:
        return self._tables["hits.csv"]

    @property
    def readout(self) -> Readout | None:
        readouts = [part.readout for part in self.parts.values() if part.readout]
        effects = self._tables["effects.csv"]
        if effects is None:
            return None
        return replace(
            readouts[0],
            control_mean=float(np.mean([own.control_mean for own in readouts])),
            effects=effects,
            dose_response=self._tables["dose_response.csv"],
            z_prime=self._tables["z_prime.csv"],
            n_missing=sum(own.n_missing for own in readouts),
        )

    @property
    def absent(self) -> dict[str, str]:
        """The reason for each result that no part has."""
        first, *others = (part.absent for part in self.parts.values())
        return {name: reason for name, reason in first.items() if all(name in own for own in others)}

    def tables(self) -> dict[str, pa.Table | None]:
        """Every table by the name of its file."""
        return dict(self._tables)

    def summary(self) -> pa.Table:
        """A row per part."""
        parts = self.parts.values()
        columns = {
            "n_wells": [len(part.is_control) for part in parts],
            "n_controls": [part.is_control.sum() for part in parts],
            "n_treatments": [len(part.neighbors.table) for part in parts],
        }
        if self.hits is not None:
            columns["n_active"] = [len(part.strongest_hits() or ()) for part in parts]
        return result_table({name: np.array(counts) for name, counts in columns.items()}, base=self.labels)

    def findings(self) -> list[str]:
        """The results in a few sentences."""
        summary = self.summary()
        lines = [
            f"{counted(int(to_numpy(summary['n_wells']).sum()), 'well')}, analyzed apart for each "
            f"{' and '.join(self.labels.column_names)}: {list_names(self.parts)}"
        ]
        if self.failures:
            lines.append(f"Could not be analyzed, for the reason given below: {list_names(self.failures)}")
        if self.hits is not None:
            active, names = to_numpy(summary["n_active"]), list(self.parts)
            extremes = " to ".join(f"{active[at]:,} (in {names[at]!r})" for at in (active.argmin(), active.argmax()))
            lines.append(f"Active treatments: from {extremes}" if np.ptp(active) else f"Active in each: {active[0]:,}")
        if readout := self.readout:
            lines += readout.findings()
        replicates = list(dict.fromkeys(part.replicates for part in self.parts.values()))
        lines.append(replicates[0] if len(replicates) == 1 else f"{replicates[0]}, in {next(iter(self.parts))}")
        return lines

    def remarks(self) -> list[str]:
        """Sentences on everything that was left out or assumed, each once, with the parts for which it holds."""
        holders: dict[str, list[str]] = {}
        for name, part in self.parts.items():
            for line in part.remarks():
                holders.setdefault(line, []).append(name)
        failures = [f"{name!r} could not be analyzed: {reason}." for name, reason in self.failures.items()]
        return [*failures, *self.notes] + [
            line if len(names) == len(self.parts) else f"In {list_names(names)}: {line}"
            for line, names in holders.items()
        ]

    def strongest_hits(self) -> pa.Table | None:
        """The active treatments of all parts, furthest from their controls first."""
        hits = self._stack([part.strongest_hits() for part in self.parts.values()])
        return None if hits is None else strongest_first(hits)

    @cached_property
    def _tables(self) -> dict[str, pa.Table | None]:
        each = [part.tables() for part in self.parts.values()]
        return {name: self._stack([own[name] for own in each]) for name in each[0]}

    def _stack(self, tables: list[pa.Table | None]) -> pa.Table | None:
        labelled = []
        for index, table in enumerate(tables):
            if table is not None:
                own = {name: table[name] for name in table.column_names}
                labelled.append(result_table(own, base=take(self.labels, np.full(len(table), index))))
        return pa.concat_tables(labelled, promote_options="permissive") if labelled else None
