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
    def suits(series: Any) -> bool:
        return bool(series.axes.endswith("YX") and series.keyframe.shape == series.shape[-2:])

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        numbers = np.arange(math.prod(self.shape[:-2])).reshape(self.shape[:-2])[index[:-2]]
        top, bottom, _ = index[-2].indices(self.shape[-2])
        left, right, _ = index[-1].indices(self.shape[-1])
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
        check_size((height, width))
        across = math.ceil(self.shape[-1] / width)
        with self._file.lock:
            page = self._series[number]
        for y, x in product(range(0, out.shape[0], height), range(0, out.shape[1], width)):
            index = (top + y) // height * across + (left + x) // width
            if index >= len(page.dataoffsets):
                raise InputError("the TIFF file is damaged: it has fewer tiles or strips than its size needs")
            target = out[y : y + height, x : x + width]
            if not page.databytecounts[index]:
                target[:] = self._page.nodata
                continue
            with self._file.lock:
                self._file.seek(page.dataoffsets[index])
                stored = self._file.read(page.databytecounts[index])
            segment = self._page.decode(stored, index, jpegtables=page.jpegtables)[0]
            target[:] = segment[0, : len(target), : target.shape[1], 0]
