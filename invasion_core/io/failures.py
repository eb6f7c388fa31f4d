"""Turning the complaints of the system and of Arrow into one `InputError` that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from invasion_core.errors import InputError, blaming
from invasion_core.io.atomic import describe_os_error
from invasion_core.io.suffixes import ARROW_SUFFIXES


@contextmanager
def reading(path: object) -> Iterator[None]:
    with blaming(path):
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot read: {describe_os_error(error)}") from error
        except pa.ArrowInvalid as error:
            raise InputError(f"cannot read: {error}") from error


@contextmanager
def reading_parquet(path: object) -> Iterator[None]:
    with reading(path):
        try:
            yield
        except (OSError, pa.ArrowException, UnicodeDecodeError) as error:
            if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
                raise
            detail = " ".join(str(error).split())
            kind = "an Arrow IPC file" if str(path).lower().endswith(ARROW_SUFFIXES) else "Parquet"
            raise InputError(f"the file is truncated, damaged or not {kind} ({detail})") from error
