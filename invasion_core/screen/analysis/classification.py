"""Cross-validation in which a fold learns nothing, not even which features to use, from the groups that test it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.runtime.threads import Progress, thread_map
from invasion_core.screen.analysis.classifiers import CLASSIFIERS, Training, select_forward
from invasion_core.screen.analysis.grouping import Codes, Floats, Labels, tabulate

# The paper's best classifier. It is fixed in advance, because the least of many errors is too small.
HEADLINE = "svc_linear"
MOST_CLASSES = 100

_FOLDS = 10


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
        return tabulate(label=labels, predicted=self.classes * len(self.classes), n_wells=self.confusion.ravel())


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
    order = np.lexsort((rng.random(len(first)), rng.permutation(classes.max() + 1)[classes[first]]))
    return (np.argsort(order) % _FOLDS)[group]


def cross_validate(
    profiles: Floats,
    names: list[str],
    labels: Labels,
    groups: Codes,
    *,
    label: str,
    grouped_by: str,
    max_features: int,
    repeats: int,
    seed: int,
    threads: int | None,
    progress: Progress | None,
) -> Classification | None:
    """None unless two classes can be tested. A well whose label has the code -1 takes no part."""
    rows = testable_wells(labels.codes, groups)
    found, classes = np.unique(labels.codes[rows], return_inverse=True)
    if len(found) < 2:
        return None
    values, groups, most = profiles[rows], groups[rows], min(max_features, len(names))
    sizes = [size for size in (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70) if size < most] + [most]
    # With a fold for every group, each repeat would be the same.
    repeats = repeats if len(np.unique(groups)) > _FOLDS else 1
    folds = [deal_folds(classes, groups, np.random.default_rng([seed, repeat])) for repeat in range(repeats)]
    jobs = [(repeat, fold) for repeat in range(repeats) for fold in np.unique(folds[repeat])]
    predicted = np.empty((repeats, len(CLASSIFIERS), len(sizes), len(rows)), np.int16)

    def run_fold(job: tuple[int, int]) -> Codes:
        repeat, fold = job
        held = folds[repeat] == fold
        seen, own = np.unique(classes[~held], return_inverse=True)
        chosen, spread = select_forward(Training(values[~held], own), most)
        scaled = values[:, chosen]
        scaled = (scaled - scaled[~held].mean(axis=0)) / spread[chosen]
        for column, size in enumerate(sizes):
            training = Training(scaled[~held, :size], own)
            for row, classify in enumerate(CLASSIFIERS.values()):
                guesses = classify(training, scaled[held, :size]) if len(seen) > 1 else 0
                predicted[repeat, row, column, held] = seen[guesses]
        return chosen

    chosen = np.array(thread_map(run_fold, jobs, threads, progress))
    errors = (predicted != classes) @ (1 / np.bincount(classes)[classes] / len(found))
    headline = list(CLASSIFIERS).index(HEADLINE)
    cells = np.bincount((classes * len(found) + predicted[:, headline, -1]).ravel(), minlength=len(found) ** 2)
    spread = errors.std(axis=0, ddof=1) if repeats > 1 else np.full(errors.shape[1:], np.nan)
    table = tabulate(
        classifier=[name for name in CLASSIFIERS for _ in sizes],
        n_features=np.tile(sizes, len(CLASSIFIERS)),
        error=errors.mean(axis=0).ravel(),
        error_sd=spread.ravel(),
    )
    return Classification(
        label=label,
        grouped_by=grouped_by,
        classes=[labels.names[code] for code in found],
        errors=table,
        selected=_selection_table(chosen, names),
        confusion=cells.reshape(len(found), -1) / repeats,
        n_features=most,
        error=float(errors[:, headline, -1].mean()),
        n_wells=len(rows),
        n_left_out=int((labels.codes >= 0).sum()) - len(rows),
    )


def _selection_table(chosen: Codes, names: list[str]) -> pa.Table:
    features, index, times = np.unique(chosen.ravel(), return_inverse=True, return_counts=True)
    ranks = np.bincount(index, np.tile(np.arange(1, chosen.shape[1] + 1), len(chosen))) / times
    order = np.lexsort((ranks, -times))
    ranked = [names[feature] for feature in features[order]]
    return tabulate(feature=ranked, share_of_folds=times[order] / len(chosen), mean_rank=ranks[order])
