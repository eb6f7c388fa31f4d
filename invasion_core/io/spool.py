"""Arrays set aside in a temporary file."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InvasionError
from invasion_core.io.atomic import describe_os_error
from invasion_core.values.arrays import single_chunk

_TEXT = pa.schema([("text", pa.string())])


class Spool:
    """Putting an array returns its place, by which it is read back."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, array: NDArray[Any]) -> int:
        with _writing():
            place = self._file.seek(0, os.SEEK_END)
            np.save(self._file, array)
        return place

    def at(self, place: int) -> NDArray[Any]:
        self._file.seek(place)
        return np.asarray(np.load(self._file))

    def put_text(self, cells: pa.ChunkedArray) -> int:
        return self.put(np.frombuffer(pa.record_batch([single_chunk(cells)], schema=_TEXT).serialize(), np.uint8))

    def text_at(self, place: int) -> pa.Array:
        return pa.ipc.read_record_batch(pa.py_buffer(self.at(place)), _TEXT)[0]


@contextmanager
def temporary_spool() -> Iterator[Spool]:
    with ExitStack() as stack:
        with _writing():
            file = stack.enter_context(tempfile.TemporaryFile(buffering=0))
        yield Spool(file)


@contextmanager
def _writing() -> Iterator[None]:
    """Not as an `OSError`, which would be blamed on the input that is being read."""
    try:
        yield
    except OSError as error:
        raise InvasionError(
            f"cannot write a temporary file: {describe_os_error(error)}. Set TMPDIR to a folder with more room"
        ) from error
