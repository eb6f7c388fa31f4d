"""Reading parts of a large TIFF's planes, from their tiles or strips."""

import math
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.io.images.model import check_size


class TiffRows:
    """A series whose pages are planes of one sample, as an array that takes slices of whole `chunks`, on any thread."""

    def __init__(self, tiff: Any, series: Any) -> None:
        self._file, self._series, self._page = tiff.filehandle, series, series.keyframe
        self._file.set_lock(True)
        self._byte_order = tiff.byteorder
        self.shape, self.dtype = series.shape, series.dtype
        # Plain pixels can be read from any row on, however the file has cut them up.
        self._is_plain = series.dataoffset is not None and self._page.bitspersample == 8 * self.dtype.itemsize
        self.chunks = (1,) * (len(self.shape) - 2) + ((1, self.shape[-1]) if self._is_plain else self._page.chunks[-2:])

    @staticmethod
    def suits(series: Any, axes: str) -> bool:
        """`axes` are those by which it will be read, which may take a narrow page's columns for channels."""
        return bool(axes.endswith("YX") and series.keyframe.shape == series.shape[-2:])

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        numbers = np.arange(math.prod(self.shape[:-2])).reshape(self.shape[:-2])[index[:-2]]
        top, bottom, _ = index[-2].indices(self.shape[-2])
        left, right, _ = index[-1].indices(self.shape[-1])
        if (
            numbers.size == 1
            and not self._is_plain
            and bottom - top <= self.chunks[-2]
            and right - left <= self.chunks[-1]
        ):
            # One tile or strip needs no copy.
            segment = self._segment(self._page_at(numbers.item()), top, left)
            return segment[: bottom - top, : right - left].reshape(*numbers.shape, bottom - top, right - left)
        block = np.empty((numbers.size, bottom - top, right - left), self.dtype)
        for number, out in zip(numbers.ravel().tolist(), block, strict=True):
            if self._is_plain:
                self._read_plain(number, top, out)
            else:
                self._read_segments(number, top, left, out)
        return block.reshape(*numbers.shape, *block.shape[1:])

    def _read_plain(self, number: int, top: int, out: NDArray[Any]) -> None:
        height, width = self.shape[-2:]
        with self._file.lock:
            self._file.seek(self._series.dataoffset + (number * height + top) * width * self.dtype.itemsize)
            self._file.read_array(self._byte_order + self.dtype.char, out.size, out=out.ravel())

    def _read_segments(self, number: int, top: int, left: int, out: NDArray[Any]) -> None:
        height, width = self.chunks[-2:]
        page = self._page_at(number)
        for y, x in product(range(0, out.shape[0], height), range(0, out.shape[1], width)):
            target = out[y : y + height, x : x + width]
            target[:] = self._segment(page, top + y, left + x)[: len(target), : target.shape[1]]

    def _page_at(self, number: int) -> Any:
        with self._file.lock:
            return self._series[number]

    def _segment(self, page: Any, top: int, left: int) -> NDArray[Any]:
        """The tile or strip that starts at this pixel."""
        height, width = self.chunks[-2:]
        check_size((height, width))
        index = top // height * math.ceil(self.shape[-1] / width) + left // width
        if index >= len(page.dataoffsets):
            raise InputError("the TIFF file is damaged: it has fewer tiles or strips than its size needs")
        if not page.databytecounts[index]:
            return np.full((height, width), self._page.nodata, self.dtype)
        with self._file.lock:
            self._file.seek(page.dataoffsets[index])
            stored = self._file.read(page.databytecounts[index])
        segment = self._page.decode(stored, index, jpegtables=page.jpegtables)[0]
        # The decoders of fax compression give bytes for booleans.
        return segment[0, :, :, 0].astype(self.dtype, copy=False)
