"""`tree`: the phylogeny of the populations in each patient, by minimum elastic potential."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.deconvolution import trees
from invasion_core.deconvolution.matrices import (
    SAMPLE_COLUMNS,
    Named,
    check_scale,
    looks_logged,
    merge_repeats,
    named_matrix,
    to_linear,
)
from invasion_core.deconvolution.modules import Modules, compress
from invasion_core.deconvolution.sample_sheet import Entry, sheet_entries
from invasion_core.deconvolution.solution import Matrix
from invasion_core.errors import InputError, ParameterError, blaming, whole_number
from invasion_core.tables.columns import list_names, make_room
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import from_numpy
from invasion_core.values.wording import counted

MOST_LEAVES = 100

_COLUMNS: dict[str, dict[str, type]] = {
    "trees": {"tree": str, "root": str, "populations": str, "n_patients": int, "newick": str},
    "patients": {"patient": str, "tree": str},
    "edges": {"tree": str, "parent": str, "child": str, "length": float},
    "changes": {"tree": str, "parent": str, "child": str, "kind": str, "pathway": str, "change": float},
}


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
    check_scale(input_scale)
    top = whole_number("top", top, 1)
    if not (0 <= min_fraction <= 1 and min_change >= 0):
        raise ParameterError("--min-fraction must be from 0 to 1, and --min-change at least 0")
    notes: list[str] = []
    with blaming(sources[0]):
        shares = _checked_fractions(named_matrix(fractions, "sample", notes, SAMPLE_COLUMNS))
    with blaming(sources[1]):
        features = _features(named_matrix(profiles, "feature", notes), shares.columns, modules, input_scale, notes)
        listed = _pathway_rows(features, pathways)
        pathway_names = features.rows[listed] if isinstance(listed, slice) else features.rows.take(from_numpy(listed))
    with blaming(sources[2]):
        entries = sheet_entries(samples, patient, site)
        groups, in_primaries = _group_patients(shares, entries, min_fraction, notes)

    rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _COLUMNS}
    ancestors: dict[str, Matrix] = {}
    inner_names, distances = _inner_names(shares.columns), trees.distances_between(features.values.T)
    for number, (present, patients) in enumerate(sorted(groups.items(), key=lambda group: -len(group[1])), 1):
        name, leaves = f"tree{number}", features.values.T[list(present)]
        root = int(in_primaries[list(present)].argmax())
        edges = trees.rooted(trees.join_neighbours(distances[np.ix_(present, present)]), root)
        values = [*leaves, *trees.infer_ancestors(leaves, edges)]
        nodes = [*(shares.columns[index] for index in present), *inner_names][: len(values)]
        populations = " ".join(nodes[: len(leaves)])
        rows["trees"].append((name, nodes[root], populations, len(patients), trees.newick(edges, root, nodes)))
        rows["patients"] += [(owner, name) for owner in patients]
        ancestors |= {f"{name}_{nodes[node]}": values[node] for node in range(len(leaves), len(values))}
        for parent, child, length in edges:
            edge, change = (name, nodes[parent], nodes[child]), (values[child] - values[parent])[listed]
            rows["edges"].append((*edge, length))
            for kind, size in (("gain", change), ("loss", -change)):
                large = _largest(size, min_change, top)
                rows["changes"] += [(*edge, kind, str(pathway_names[at]), change[at]) for at in large]
    return Phylogenies(
        **{name: _table(rows[name], kinds) for name, kinds in _COLUMNS.items()},
        ancestors=result_table({features.label: features.rows} | ancestors),
        fractions=shares._replace(label="sample").table(),
        features=features.table(),
        notes=notes,
    )


def _largest(sizes: Matrix, least: float, count: int) -> Matrix:
    """The places of up to `count` sizes above `least`, largest first, and in order where they tie."""
    # The largest of a sample set a bound that spares sorting them all.
    sample = np.sort(sizes[::32])
    bound = sample[-count] if len(sample) >= count else least
    large = np.flatnonzero(sizes >= bound if bound > least else sizes > least)
    return large[np.argsort(-sizes[large], kind="stable")[:count]]


def _table(rows: list[tuple[Any, ...]], kinds: dict[str, type]) -> pa.Table:
    cells = zip(*rows, strict=True) if rows else [()] * len(kinds)
    return result_table(
        {
            name: list(own) if kind is str else np.array(own, kind)
            for (name, kind), own in zip(kinds.items(), cells, strict=True)
        }
    )


def _inner_names(populations: list[str]) -> list[str]:
    names = make_room([f"N{number}" for number in range(1, len(populations))], populations)
    return [name.replace("input_", "A") for name in names]


def _checked_fractions(shares: Named) -> Named:
    names, values = shares.row_names(), shares.values
    if len(shares.columns) > MOST_LEAVES:
        raise InputError(f"it has {len(shares.columns):,} columns of populations, and the limit is {MOST_LEAVES}")
    if shares.rows.null_count:
        raise InputError(f"column {shares.label!r}, data row {shares.rows.to_pylist().index(None) + 1:,}: no name")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the samples {list_names(repeated)} have more than one row")
    wrong = ~((values >= -1e-6).all(axis=1) & (np.abs(values.sum(axis=1) - 1) <= 0.05))
    if wrong.any():
        raise InputError(
            f"sample {names[wrong.argmax()]!r}: fractions must be complete, not negative, and sum to 1. "
            f"These sum to {np.nansum(values[wrong.argmax()]):.4g}"
        )
    return shares


def _features(profiles: Named, populations: list[str], modules: Any, scale: str | None, notes: list[str]) -> Named:
    """Profiles in the order of `populations`, on a scale where differences mean something."""
    columns = {name.casefold(): index for index, name in enumerate(profiles.columns)}
    if sorted(columns) != sorted(name.casefold() for name in populations):
        raise InputError(
            f"its populations are {list_names(profiles.columns)}, but the fractions have {list_names(populations)}"
        )
    profiles = profiles._replace(values=profiles.values.T[[columns[name.casefold()] for name in populations]].T)
    linear = scale == "linear" or (scale is None and not looks_logged(profiles.values))
    if linear:
        profiles = profiles._replace(values=to_linear(profiles.values, "linear", notes))
    profiles = merge_repeats(profiles, notes)
    profiles = profiles if modules is None else compress(profiles, modules, notes)
    complete = np.asarray(~np.isnan(profiles.values).any(axis=1))
    if not complete.any():
        raise InputError("no feature has a value in every population")
    if not complete.all():
        notes.append(f"Left out {counted(int((~complete).sum()), 'feature')} with missing values.")
        profiles = profiles._replace(values=profiles.values[complete], rows=profiles.rows.filter(from_numpy(complete)))
    notes.append(
        "Profiles were taken as linear, so lengths, ancestors and changes are in log2(x + 1)."
        if linear
        else "Profiles were taken as logs or z-scores, and used as they are."
    )
    return profiles._replace(values=np.log2(profiles.values + 1)) if linear else profiles


def _pathway_rows(features: Named, pathways: int | Sequence[str] | None) -> Any:
    count = len(features.values)
    if pathways is None or isinstance(pathways, Integral):
        return slice(count if pathways is None else whole_number("pathways", pathways, 1, count))
    rows = {name: row for row, name in enumerate(features.row_names())}
    wanted = [str(name) for name in np.atleast_1d(pathways)]
    if absent := [name for name in wanted if name not in rows]:
        raise InputError(f"it lacks the pathways {list_names(absent)}")
    return np.array(sorted({rows[name] for name in wanted}), np.intp)


def _group_patients(
    shares: Named, entries: list[Entry], min_fraction: float, notes: list[str]
) -> tuple[dict[tuple[int, ...], list[str]], Matrix]:
    """The patients with each set of populations, and each population's median fraction in primary samples."""
    rows = dict(zip(shares.row_names(), shares.values, strict=True))
    if absent := [entry.sample for entry in entries if entry.sample not in rows]:
        raise InputError(f"the fractions lack the samples {list_names(absent)}; they have {list_names(list(rows)[:3])}")
    primaries = [rows[entry.sample] for entry in entries if entry.primary]
    if not primaries:
        raise InputError("no sample is primary, so the trees would have no root")
    if unlisted := len(rows) - len(entries):
        notes.append(f"Left out {counted(unlisted, 'sample')} that the sheet does not list.")
    by_patient: dict[str, list[Entry]] = {}
    for entry in entries:
        by_patient.setdefault(entry.patient, []).append(entry)
    if unpaired := [name for name, own in by_patient.items() if len({entry.primary for entry in own}) == 1]:
        notes.append(f"Only a primary, or only a metastasis, stands for the patients {list_names(unpaired)}.")
    groups: dict[tuple[int, ...], list[str]] = {}
    for name, own in by_patient.items():
        present = np.flatnonzero(np.max([rows[entry.sample] for entry in own], axis=0) >= min_fraction)
        if not len(present):
            raise ParameterError(f"no population reaches --min-fraction {min_fraction} in patient {name!r}")
        groups.setdefault(tuple(present), []).append(name)
    return groups, np.median(primaries, axis=0)
