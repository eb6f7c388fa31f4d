"""Cross-validation in which a fold learns nothing, not even which features to use, from the groups that test it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from invasion_core.runtime.threads import Progress, thread_map
from invasion_core.screen.analysis.dosing import CONTROL, Dosing
from invasion_core.screen.analysis.robust_z import ZScores, soften
from invasion_core.screen.analysis.settings import Settings
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Codes, Flags, Floats
from invasion_core.values.labels import Labels, read_labels

# The paper's best classifier. It is fixed in advance, because the least of many errors is too small.
HEADLINE = "svc_linear"
MOST_CLASSES = 100

_FOLDS = 10
_FEATURE_COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70)


@dataclass(frozen=True)
class PredictionTask:
    """What to predict, and from what."""

    profiles: Floats
    """A row per well, and a column for each of `features`."""
    features: list[str]
    label: str
    classes: Labels
    """A well whose code is -1 takes no part."""
    grouped_by: str
    groups: Codes
    """The wells of one group stay in one fold."""


@dataclass(frozen=True)
class Classification:
    label: str
    grouped_by: str
    classes: list[str]
    errors: pa.Table
    """`classifier`, `n_features`, and the `error` and its `error_sd` over repeats, with classes weighing the same."""
    selected: pa.Table
    """`feature`, the `share_of_folds` that chose it, and its `mean_rank` in those."""
    confusion: Floats
    """Wells by true and predicted class, for `HEADLINE` with `n_features`, averaged over repeats."""
    n_features: int
    error: float
    n_wells: int
    n_left_out: int

    @property
    def chance_error(self) -> float:
        return 1 - 1 / len(self.classes)

    def confusion_table(self) -> pa.Table:
        labels = [name for name in self.classes for _ in self.classes]
        predicted = self.classes * len(self.classes)
        return result_table({"label": labels, "predicted": predicted, "n_wells": self.confusion.ravel()})


def choose_task(
    settings: Settings,
    info: pa.Table,
    dosing: Dosing,
    active: Flags,
    scores: ZScores,
    profiles: Floats,
    threads: int | None,
) -> PredictionTask:
    """`info` and the softened `profiles` have a row per measured well. `active` has a flag per treatment."""
    label = settings.label or "moa"
    grouped_by = "compound"
    is_control = dosing.treatment == CONTROL
    if label == "moa":
        labels = read_labels(dosing.table["moa"], label)
        # An inactive dose looks like a control whatever its mechanism.
        codes = np.where(~is_control & active[dosing.treatment], labels.codes[dosing.treatment], -1)
    else:
        labels = read_labels(info[label], label)
        codes = labels.codes
        among_controls = np.unique(codes[is_control & (codes >= 0)])
        n_pairs = len(sorted_groups(dosing.plate, codes)[1])
        if n_pairs == len(np.unique(dosing.plate)) and (len(among_controls) > 1 or not is_control.any()):
            # Each plate has one label, such as its cell line, so centring the plates took away what tells them apart.
            offsets = (scores.centers - np.nanmedian(scores.centers, axis=1, keepdims=True)) / scores.spreads[:, None]
            profiles = soften(scores.z + offsets[:, dosing.plate], threads)
            grouped_by = "plate"
        if not np.isin(among_controls, codes[~is_control]).any():
            codes = np.where(is_control, -1, codes)
    grouped_by = settings.group or grouped_by
    groups = read_labels(info[grouped_by], grouped_by).codes
    return PredictionTask(profiles, scores.names, label, Labels(codes, labels.values), grouped_by, groups)


def testable_wells(classes: Codes, groups: Codes) -> Codes:
    """The wells of classes that occur in two groups or more: any other could never be learnt and tested."""
    known = (classes >= 0) & (groups >= 0)
    pairs = np.unique(np.c_[classes[known], groups[known]], axis=0)
    found, n_groups = np.unique(pairs[:, 0], return_counts=True)
    largest = np.argsort(-n_groups, kind="stable")[:MOST_CLASSES]
    return np.flatnonzero(known & np.isin(classes, found[largest][n_groups[largest] > 1]))


def deal_folds(classes: Codes, groups: Codes, rng: np.random.Generator) -> Codes:
    """A fold for each well. Whole groups are dealt out class by class, so every fold trains on every class."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    turn_in_class = rng.random(len(first))
    turn_of_class = rng.permutation(classes.max() + 1)
    order = np.lexsort((turn_in_class, turn_of_class[classes[first]]))
    return (np.argsort(order) % _FOLDS)[group]


def cross_validate(
    task: PredictionTask, settings: Settings, threads: int | None, progress: Progress | None
) -> Classification | None:
    """None unless two classes can be tested."""
    # scikit-learn is an extra, which normalising does without.
    from invasion_core.screen.analysis.classifiers import CLASSIFIERS, predict_fold

    rows = testable_wells(task.classes.codes, task.groups)
    found, classes = np.unique(task.classes.codes[rows], return_inverse=True)
    if len(found) < 2:
        return None
    values, groups = task.profiles[rows], task.groups[rows]
    most = min(settings.max_features, len(task.features))
    sizes = [size for size in _FEATURE_COUNTS if size < most] + [most]
    # With a fold for every group, each repeat would be the same.
    repeats = settings.repeats if len(np.unique(groups)) > _FOLDS else 1
    folds = [deal_folds(classes, groups, np.random.default_rng([settings.seed, repeat])) for repeat in range(repeats)]
    jobs = [(repeat, fold) for repeat in range(repeats) for fold in np.unique(folds[repeat])]
    predicted = np.empty((repeats, len(CLASSIFIERS), len(sizes), len(rows)), np.int16)

    def run_fold(job: tuple[int, int]) -> Codes:
        repeat, fold = job
        held = folds[repeat] == fold
        chosen, guesses = predict_fold(values[~held], classes[~held], values[held], sizes)
        predicted[repeat][:, :, held] = guesses
        return chosen

    chosen = np.array(thread_map(run_fold, jobs, threads, progress))
    well_weights = 1 / np.bincount(classes)[classes] / len(found)
    errors = (predicted != classes) @ well_weights
    headline = list(CLASSIFIERS).index(HEADLINE)
    confusion = np.zeros((len(found), len(found)))
    np.add.at(confusion, (classes, predicted[:, headline, -1]), 1)
    names = task.classes.names
    return Classification(
        label=task.label,
        grouped_by=task.grouped_by,
        classes=[names[code] for code in found],
        errors=_error_table(errors, list(CLASSIFIERS), sizes),
        selected=_selection_table(chosen, task.features),
        confusion=confusion / repeats,
        n_features=most,
        error=float(errors[:, headline, -1].mean()),
        n_wells=len(rows),
        n_left_out=int((task.classes.codes >= 0).sum()) - len(rows),
    )


def _error_table(errors: Floats, classifiers: list[str], sizes: list[int]) -> pa.Table:
    """`errors` is repeats by classifiers by sizes."""
    spread = errors.std(axis=0, ddof=1) if len(errors) > 1 else np.full(errors.shape[1:], np.nan)
    columns = {
        "classifier": [name for name in classifiers for _ in sizes],
        "n_features": np.tile(sizes, len(classifiers)),
        "error": errors.mean(axis=0).ravel(),
        "error_sd": spread.ravel(),
    }
    return result_table(columns)


def _selection_table(chosen: Codes, names: list[str]) -> pa.Table:
    """`chosen` has a row per fold, with its features in the order of their selection."""
    n_folds, n_chosen = chosen.shape
    picks = pd.DataFrame({"feature": chosen.ravel(), "rank": np.tile(np.arange(1, n_chosen + 1), n_folds)})
    ranks = picks.groupby("feature")["rank"].agg(["size", "mean"])
    ranks = ranks.sort_values(["size", "mean"], ascending=[False, True])
    features = [names[feature] for feature in ranks.index]
    return result_table({"feature": features, "share_of_folds": ranks["size"] / n_folds, "mean_rank": ranks["mean"]})
