"""A fit's results in a few plain sentences."""

from typing import TYPE_CHECKING, Any

import numpy as np

from invasion_core.growth.curves import Curves
from invasion_core.values.wording import counted

if TYPE_CHECKING:
    from invasion_core.growth.analysis import GrowthFit

_MOST_ARMS_TOLD = 6

Row = dict[str, Any]


def findings(result: "GrowthFit") -> list[str]:
    curves, level = result.followed, f"{result.confidence * 100:g}% interval"
    found = [*_regressions(result), _rates(result)]
    rows = zip(curves.arms[1:], result.inhibition.to_pylist(), result.tests[1:].to_pylist(), strict=False)
    for arm, row, test in list(rows)[:_MOST_ARMS_TOLD]:
        if row["ratio"] is not None:
            inhibition = f"an inhibition of {row['inhibition']:.3g}%" if row["ratio"] <= 1 else "no inhibition"
            found.append(
                f"By {curves.period_name} {row['end']:g}, the fold change of {arm!r} was {_figure(row['ratio'])} times "
                f"that of {curves.arms[0]!r}{_bounds(row, level)}, which is {inhibition}. "
                f"Their growth rates {_verdict(test['p_value'])}."
            )
    found += [_endpoint(row, curves) for row in result.survival[: _MOST_ARMS_TOLD + 1].to_pylist()]
    found += [_synergy(row, level) for row in result.bliss.to_pylist()]
    return [*found, replicates_sentence(curves)]


def replicates_sentence(curves: Curves) -> str:
    units = np.unique(curves.unit)
    n_animals = len(np.unique(curves.unit_animal[units]))
    within = f", with {counted(len(units), 'measured unit')} in them" if len(units) > n_animals else ""
    if curves.confounded:
        return f"Each arm has a single {curves.cluster!r}, so there are no replicates and no p-values."
    if not curves.clustered:
        sizes = " + ".join(f"{size:,}" for size in curves.animals_per_arm(units))
        noun = curves.animal_labels.column_names[0]
        return f"The replicates are {sizes} animals or cultures, told apart by {noun!r}{within}."
    cells = np.unique(np.column_stack([curves.unit_arm[units], curves.unit_cage[units]]), axis=0)
    n_clusters, holding = len(np.unique(cells[:, 1])), counted(len(units), "measured unit")
    if n_clusters == len(cells):
        sizes = " + ".join(f"{size:,}" for size in np.bincount(cells[:, 0]))
        return f"The replicates are {sizes} levels of {curves.cluster!r}, which hold {holding}."
    if curves.own_responses:
        return (
            f"The replicates are {n_clusters:,} levels of {curves.cluster!r}, which hold {holding}. Arms are compared "
            "within each, against how much the response varies between them."
        )
    return f"The replicates are {n_animals:,} animals, compared within {n_clusters:,} levels of {curves.cluster!r}."


def _regressions(result: "GrowthFit") -> list[str]:
    found = []
    for row in result.responses.to_pylist():
        parts = []
        if row["complete"]:
            back = f" ({row['relapsed']:,} came back)" if row["relapsed"] else ""
            parts.append(f"{row['complete']:,} of {row['animals']:,} shrank below the detection limit{back}")
        if row["partial"]:
            parts.append(f"{row['partial']:,} of {row['animals']:,} ended at half their first size or less")
        if row["never_detected"]:
            parts.append(f"{row['never_detected']:,} of {row['animals']:,} were never detected")
        if parts:
            found.append(f"In {row['treatment']!r}, {' and '.join(parts)}.")
    return found[:_MOST_ARMS_TOLD]


def _rates(result: "GrowthFit") -> str:
    overall, period = result.tests[:1].to_pylist()[0], result.followed.period_name
    span = f"From {period} {overall['start']:g} to {overall['end']:g}"
    if result.end is None:
        span += ", while every arm was followed"
    return f"{span}, the arms' growth rates {_verdict(overall['p_value'])}."


def _verdict(p: float | None) -> str:
    if p is None:
        return "cannot be tested"
    return f"{'differ' if p <= 0.05 else 'are not shown to differ'} (p = {p:.2g})"


def _bounds(row: Row, level: str) -> str:
    return "" if row["ratio_low"] is None else f" ({level} {_figure(row['ratio_low'])} to {_figure(row['ratio_high'])})"


def _figure(value: float) -> str:
    """Two digits, as 170 and not 1.7e+02."""
    return f"{float(f'{value:.2g}'):g}"


def _endpoint(row: Row, curves: Curves) -> str:
    median = "" if row["median"] is None else f", half of them by {curves.period_name} {row['median']:g}"
    test = "" if row["p_value"] is None else f" (log-rank p = {row['p_value']:.2g} against {curves.arms[0]!r})"
    return f"Of {row['animals']:,} in {row['treatment']!r}, {row['events']:,} reached the endpoint{median}{test}."


def _synergy(row: Row, level: str) -> str:
    if row["p_value"] is None:
        return (
            f"Synergy of {row['combination']!r} cannot be tested: it lacks replicates, or the single agents alone "
            "predict a size below the detection limit."
        )
    verdict = "no departure is shown"
    if row["p_value"] <= 0.05:
        verdict = "synergy" if row["ratio"] < 1 else "antagonism"
    return (
        f"The fold change of {row['combination']!r} was {_figure(row['ratio'])} times what Bliss independence predicts"
        f"{_bounds(row, level)}: {verdict} (p = {row['p_value']:.2g})."
    )
