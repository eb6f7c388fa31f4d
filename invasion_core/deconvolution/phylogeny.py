"""`tree`: the phylogeny of the populations in each patient, by minimum elastic potential."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.deconvolution import trees
from invasion_core.deconvolution.matrices import (
    SAMPLE_COLUMNS,
    NamedMatrix,
    merge_repeats,
    named_matrix,
    required_labels,
)
from invasion_core.deconvolution.modules import Modules, compress
from invasion_core.deconvolution.sample_sheet import Entry, sheet_entries
from invasion_core.deconvolution.scales import SCALES, looks_logged, to_linear
from invasion_core.deconvolution.solution import Matrix
from invasion_core.errors import InputError, ParameterError, blaming, one_of, whole_number
from invasion_core.tables.columns import list_names, make_room, repeated_names
from invasion_core.tables.left_out import left_out_notes
from invasion_core.tables.results import result_table, take
from invasion_core.values.labels import label_text, match_labels

MOST_LEAVES = 100

_COLUMNS = {
    "trees": ("tree", "root", "populations", "n_patients", "newick"),
    "patients": ("patient", "tree"),
    "edges": ("tree", "parent", "child", "length"),
    "changes": ("tree", "parent", "child", "kind", "pathway", "change"),
}
_NUMBERS = {"n_patients": np.int64, "length": np.float64, "change": np.float64}


@dataclass(frozen=True)
class Phylogenies:
    """A tree per distinct set of populations, named tree1, tree2, ... from the one with most patients down."""

    trees: pa.Table
    """tree, root, populations, n_patients, newick"""
    patients: pa.Table
    edges: pa.Table
    changes: pa.Table
    """The largest gains and losses along each edge."""
    ancestors: pa.Table
    """A row per feature, and a column per inferred node, such as `tree1_N2`. On the scale of the changes."""
    fractions: pa.Table
    features: pa.Table
    """The profiles that the trees were built from, on that scale too."""
    notes: list[str]


def tree(
    fractions: Any,
    profiles: Any,
    samples: Any,
    *,
    modules: Modules | Any = None,
    pathways: int | Sequence[str] | None = None,
    input_scale: str | None = None,
    min_fraction: float = 0.025,
    min_change: float = 1.0,
    top: int = 5,
    patient: str | None = None,
    site: str | None = None,
    sources: Sequence[object] = ("fractions", "profiles", "samples"),
) -> Phylogenies:
    """Join each patient's populations into a tree, and infer their ancestors (Tao et al. 2019).

    Parameters
    ----------
    fractions, profiles : tables as `unmix` gives them, with a column per population
    samples : a sheet with the columns sample, patient and site, or patient, primary and metastasis
    modules : pathways to average the profiles' genes into, as for `unmix`
    pathways : the features whose changes are listed: their names, or how many from the top. By default, all
    input_scale : "linear" profiles become log2(x + 1); "log2" ones, or z-scores, stay. By default, as they look
    min_fraction : a population is present in a patient if it reaches this in any sample
    min_change, top : list up to `top` gains above `min_change` per edge, and as many losses
    patient, site : the sheet's columns, if they have other names
    sources : what messages call the three inputs
    """
    one_of("input_scale", input_scale, SCALES)
    top = whole_number("top", top, 1)
    if not (0 <= min_fraction <= 1 and min_change >= 0):
        raise ParameterError("`min_fraction` must be from 0 to 1, and `min_change` at least 0")
    notes: list[str] = []
    with blaming(sources[0]):
        shares = _checked_fractions(named_matrix(fractions, "sample", notes, SAMPLE_COLUMNS))
    with blaming(sources[1]):
        features = _features(named_matrix(profiles, "feature", notes), shares.columns, modules, input_scale, notes)
        listed = _pathway_rows(features, pathways)
    with blaming(sources[2]):
        entries = sheet_entries(samples, patient, site)
        groups, in_primaries = _group_patients(shares, entries, min_fraction, notes)

    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in _COLUMNS}
    ancestors: dict[str, Matrix] = {}
    inner_names, distances = _inner_names(shares.columns), trees.distances_between(features.values.T)
    pathway_names = take(features.rows, listed)
    for number, (present, patients) in enumerate(sorted(groups.items(), key=lambda group: -len(group[1])), 1):
        name, leaves = f"tree{number}", features.values.T[list(present)]
        root = int(in_primaries[list(present)].argmax())
        edges = trees.rooted(trees.join_neighbours(distances[np.ix_(present, present)]), root)
        values = [*leaves, *trees.infer_ancestors(leaves, edges)]
        populations = [shares.columns[index] for index in present]
        nodes = populations + inner_names
        summary = {"tree": name, "root": nodes[root], "populations": " ".join(populations)}
        rows["trees"].append(summary | {"n_patients": len(patients), "newick": trees.newick(edges, root, nodes)})
        rows["patients"] += [{"patient": owner, "tree": name} for owner in patients]
        ancestors |= {f"{name}_{nodes[node]}": values[node] for node in range(len(leaves), len(values))}
        for parent, child, length in edges:
            edge = {"tree": name, "parent": nodes[parent], "child": nodes[child]}
            change = (values[child] - values[parent])[listed]
            rows["edges"].append(edge | {"length": length})
            rows["changes"] += [edge | row for row in _largest_changes(change, pathway_names, min_change, top)]
    return Phylogenies(
        **{name: result_table(_by_column(rows[name], columns)) for name, columns in _COLUMNS.items()},
        ancestors=result_table({features.label: features.rows} | ancestors),
        fractions=shares._replace(label="sample").table(),
        features=features.table(),
        notes=notes,
    )


def _by_column(rows: list[dict[str, Any]], names: Sequence[str]) -> dict[str, Any]:
    """`Table.from_pylist` would import pandas, which takes longer than the rest of the work."""
    columns = {name: [row[name] for row in rows] for name in names}
    return {name: np.array(cells, _NUMBERS[name]) if name in _NUMBERS else cells for name, cells in columns.items()}


def _largest_changes(change: Matrix, pathways: pa.Array, least: float, count: int) -> list[dict[str, Any]]:
    """Up to `count` gains above `least`, largest first, and then as many losses."""
    rows = []
    for kind, sizes in (("gain", change), ("loss", -change)):
        large = np.flatnonzero(sizes > least)
        for at in large[np.argsort(-sizes[large], kind="stable")[:count]]:
            rows.append({"kind": kind, "pathway": label_text(pathways[at].as_py()), "change": change[at]})
    return rows


def _inner_names(populations: list[str]) -> list[str]:
    names = make_room([f"N{number}" for number in range(1, len(populations))], populations)
    return [name.replace("input_", "A") for name in names]


def _checked_fractions(shares: NamedMatrix) -> NamedMatrix:
    names, values = required_labels(shares.rows, shares.label), shares.values
    if len(shares.columns) > MOST_LEAVES:
        raise InputError(f"it has {len(shares.columns):,} columns of populations, and the limit is {MOST_LEAVES}")
    if repeated := repeated_names(names):
        raise InputError(f"the samples {list_names(repeated)} have more than one row")
    wrong = ~((values >= -1e-6).all(axis=1) & (np.abs(values.sum(axis=1) - 1) <= 0.05))
    if wrong.any():
        raise InputError(
            f"sample {names[wrong.argmax()]!r}: fractions must be complete, not negative, and sum to 1. "
            f"These sum to {np.nansum(values[wrong.argmax()]):.4g}"
        )
    return shares


def _features(
    profiles: NamedMatrix, populations: list[str], modules: Any, scale: str | None, notes: list[str]
) -> NamedMatrix:
    """Profiles in the order of `populations`, on a scale where differences mean something."""
    order = match_labels([*map(label_text, populations)], [*map(label_text, profiles.columns)])
    if sorted(order) != list(range(len(profiles.columns))):
        raise InputError(
            f"its populations are {list_names(profiles.columns)}, but the fractions have {list_names(populations)}"
        )
    profiles = profiles._replace(values=profiles.values[:, order])
    linear = scale == "linear" or (scale is None and not looks_logged(profiles.values))
    if linear:
        profiles = profiles._replace(values=to_linear(profiles.values, "linear", notes))
    profiles = merge_repeats(profiles, notes)
    profiles = profiles if modules is None else compress(profiles, modules, notes)
    complete = np.asarray(~np.isnan(profiles.values).any(axis=1))
    if not complete.any():
        raise InputError("no feature has a value in every population")
    notes += left_out_notes({"with missing values": int((~complete).sum())}, "feature")
    profiles = profiles._replace(values=profiles.values[complete], rows=take(profiles.rows, np.flatnonzero(complete)))
    notes.append(
        "Profiles were taken as linear, so lengths, ancestors and changes are in log2(x + 1)."
        if linear
        else "Profiles were taken as logs or z-scores, and used as they are."
    )
    return profiles._replace(values=np.log2(profiles.values + 1)) if linear else profiles


def _pathway_rows(features: NamedMatrix, pathways: int | Sequence[str] | None) -> Matrix:
    count = len(features.values)
    if pathways is None or isinstance(pathways, Integral):
        return np.arange(count if pathways is None else whole_number("pathways", pathways, 1, count))
    wanted = list(dict.fromkeys(map(label_text, np.atleast_1d(pathways))))
    rows = match_labels(wanted, features.row_names())
    if (rows < 0).any():
        raise InputError(f"it lacks the pathways {list_names(wanted[at] for at in np.flatnonzero(rows < 0))}")
    return np.sort(rows)


def _group_patients(
    shares: NamedMatrix, entries: list[Entry], min_fraction: float, notes: list[str]
) -> tuple[dict[tuple[int, ...], list[str]], Matrix]:
    """The patients with each set of populations, and each population's median fraction in primary samples."""
    names, wanted = shares.row_names(), [entry.sample for entry in entries]
    places = match_labels(wanted, names)
    if (places < 0).any():
        absent = list_names(wanted[at] for at in np.flatnonzero(places < 0))
        raise InputError(f"the fractions lack the samples {absent}; they have {list_names(names[:3])}")
    rows = dict(zip(wanted, shares.values[places], strict=True))
    primaries = [rows[entry.sample] for entry in entries if entry.primary]
    if not primaries:
        raise InputError("no sample is primary, so the trees would have no root")
    notes += left_out_notes({"that the sheet does not list": len(names) - len(entries)}, "sample")
    by_patient: dict[str, list[Entry]] = {}
    for entry in entries:
        by_patient.setdefault(entry.patient, []).append(entry)
    if unpaired := [name for name, own in by_patient.items() if len({entry.primary for entry in own}) == 1]:
        notes.append(f"Only a primary, or only a metastasis, stands for the patients {list_names(unpaired)}.")
    groups: dict[tuple[int, ...], list[str]] = {}
    for name, own in by_patient.items():
        present = np.flatnonzero(np.max([rows[entry.sample] for entry in own], axis=0) >= min_fraction)
        if not len(present):
            raise ParameterError(f"no population reaches `min_fraction={min_fraction}` in patient {name!r}")
        groups.setdefault(tuple(present), []).append(name)
    return groups, np.median(primaries, axis=0)
