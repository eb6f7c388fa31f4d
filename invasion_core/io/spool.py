"""Arrays and tables set aside in a temporary file."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InvasionError
from invasion_core.io.atomic import describe_os_error
from invasion_core.tables.frames import common_schema, concatenate, conform
from invasion_core.values.arrays import single_chunk

_TEXT = pa.schema([("text", pa.string())])
_BLOCK_ROWS = 2**19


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


class SpooledTable:
    """A table that comes in pieces. A long one lies in a file, and only the columns that are used take memory."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._blocks: list[tuple[int, pa.Schema]] = []
        self._held: list[pa.Table] = []
        self._n_held = 0

    @property
    def is_long(self) -> bool:
        return self._file is not None

    @property
    def names(self) -> list[str]:
        return list((self._held[0].schema if self._held else self._blocks[0][1]).names)

    def add(self, piece: pa.Table) -> None:
        self._held.append(piece)
        self._n_held += len(piece)
        if self._n_held >= _BLOCK_ROWS:
            self._flush()

    def finish(self) -> None:
        """Give all pieces the same columns."""
        if not self.is_long:
            self._held = [concatenate(self._held)]
            return
        self._flush()
        schema = common_schema([own for _, own in self._blocks])
        for index, (place, own) in enumerate(self._blocks):
            if own.names != schema.names or own.types != schema.types:
                block = _block_at(self._mapped(), place)
                self._blocks[index] = self._write(conform(block, schema, len(block)))

    def read(self) -> pa.Table:
        """The memory that the result comes to take is freed with it."""
        if self._held:
            return self._held[0]
        mapped = self._mapped()
        return concatenate([_block_at(mapped, place) for place, _ in self._blocks])

    def hold(self, table: pa.Table) -> None:
        """Let a changed table take the place of this one."""
        self._held = [table]

    def _flush(self) -> None:
        if self._held:
            self._blocks.append(self._write(concatenate(self._held).combine_chunks()))
            self._held, self._n_held = [], 0

    def _write(self, block: pa.Table) -> tuple[int, pa.Schema]:
        with _writing():
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            place = self._file.tell()
            with pa.ipc.new_stream(self._file, block.schema) as writer:
                writer.write_table(block)
            self._file.flush()
        return place, block.schema

    def _mapped(self) -> pa.Buffer:
        assert self._file is not None
        return pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))


def _block_at(mapped: pa.Buffer, place: int) -> pa.Table:
    return pa.ipc.open_stream(mapped[place:]).read_all()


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
