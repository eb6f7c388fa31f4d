"""A label image's pixels, gathered object by object."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from invasion_core.imaging.components import LabelImage
from invasion_core.values.arrays import Floats


def ratio(top: NDArray[Any], bottom: NDArray[Any], otherwise: float = np.nan) -> Floats:
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, otherwise), where=bottom > 0)


@dataclass(frozen=True)
class Regions:
    """The pixels of labels 1 to N, with each object's side by side."""

    labels: LabelImage
    index: NDArray[np.intp]
    """Each pixel's place in the flattened image."""
    y: NDArray[np.intp]
    x: NDArray[np.intp]
    owner: NDArray[np.intp]
    """Each pixel's object, from 0."""
    offsets: NDArray[np.intp]

    @classmethod
    def of(cls, labels: LabelImage) -> Self:
        index = np.flatnonzero(labels.ravel() > 0)
        index = index[np.argsort(labels.take(index), kind="stable")]
        owner = labels.take(index).astype(np.intp) - 1
        y, x = np.divmod(index, labels.shape[1])
        return cls(labels, index, y, x, owner, np.concatenate([[0], np.cumsum(np.bincount(owner))]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def area(self) -> NDArray[np.intp]:
        return np.diff(self.offsets)

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        return operation.reduceat(values, self.offsets[:-1])

    def mean(self, values: NDArray[Any]) -> Floats:
        return np.add.reduceat(values, self.offsets[:-1], dtype=np.float64) / self.area

    def neighbours(self, down: int, right: int) -> NDArray[np.bool_]:
        """For each pixel, whether the one at this offset belongs to the same object."""
        height, width = self.labels.shape
        same = self.labels.take(self.index + (down * width + right), mode="clip") == self.owner + 1
        for place, step, size in ((self.y, down, height), (self.x, right, width)):
            if step:
                same &= place >= -step if step < 0 else place < size - step
        return same
