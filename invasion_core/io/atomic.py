"""Writing a file whole or not at all."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from pyarrow import fs

from invasion_core.errors import InvasionError, OutputError
from invasion_core.io.location import Location, PathLike, RemotePath, locate, remove

__all__ = ["PathLike"]

TEMPORARY_NAME = re.compile(r"\.(.*)\.[0-9a-f]{12}\.tmp")
"""Hidden, so that readers of a folder pass over it. The group is the start of the final name."""


def describe_os_error(error: OSError) -> str:
    return os.strerror(error.errno) if error.errno else " ".join(str(error).split())


@contextmanager
def writing(output: Location) -> Iterator[None]:
    """Turn the system's complaints into one `OutputError` that names the output."""
    try:
        yield
    except InvasionError:
        raise
    except OSError as error:
        raise OutputError(f"{output}: cannot write: {describe_os_error(error)}") from error


@contextmanager
def atomic_output(output: PathLike) -> Iterator[Path]:
    """Yield a local file to write, which replaces `output` only if the block succeeds."""
    target = locate(output)
    with writing(target), _uploaded(target) if isinstance(target, RemotePath) else _renamed(target) as temporary:
        yield temporary


def check_writable(output: PathLike) -> None:
    """Refuse a local file that could not be written. Nothing is left behind."""
    target = locate(output)
    if isinstance(target, RemotePath):
        return
    with writing(target):
        with suppress(FileNotFoundError):
            target.stat()
        folder = next(parent for parent in _resolved_file(target).parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()


def _resolved_file(output: Path) -> Path:
    target = Path(os.path.realpath(output))
    if target.exists() and not target.is_file():
        raise OutputError(f"{output}: cannot write: it is not a regular file")
    return target


def _temporary_name(name: str) -> str:
    return f".{os.fsencode(name)[:120].decode(errors='ignore')}.{uuid.uuid4().hex[:12]}.tmp"


def _put_in_place(temporary: Path, target: Path) -> None:
    if target.exists():
        shutil.copymode(target, temporary)
    os.replace(temporary, target)


@contextmanager
def no_empty_folder(folder: Location) -> Iterator[None]:
    """If the block fails, remove this folder and those above it, as far as they are new and still empty."""
    places = [folder, *folder.parents] if isinstance(folder, Path) else []
    new = list(takewhile(lambda place: not os.path.exists(place), places))
    try:
        yield
    except BaseException:
        for place in new:
            with suppress(OSError):
                place.rmdir()
        raise


@contextmanager
def _renamed(output: Path) -> Iterator[Path]:
    target = _resolved_file(output)
    temporary = target.with_name(_temporary_name(target.name))
    with no_empty_folder(target.parent):
        try:
            # If a file stands in the way, the next line says "Not a directory", which is clearer than "File exists".
            with suppress(FileExistsError):
                target.parent.mkdir(parents=True)
            temporary.touch()
            if target.exists():
                # A private result must not become readable by being rewritten.
                temporary.chmod(target.stat().st_mode | 0o200)
            yield temporary
            _put_in_place(temporary, target)
        finally:
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def _uploaded(target: RemotePath) -> Iterator[Path]:
    """Arrow completes an upload even when it is closed by an error, so uploads too go to a hidden name."""
    with tempfile.TemporaryDirectory() as folder:
        local, hidden = Path(folder) / "output", target.parent / _temporary_name(target.name)
        local.touch()
        yield local
        try:
            if target.filesystem.type_name not in ("s3", "gcs"):
                target.filesystem.create_dir(target.parent.key)
            fs.copy_files(str(local), hidden.key, destination_filesystem=target.filesystem)
            target.filesystem.move(hidden.key, target.key)
        except BaseException:
            with suppress(OSError):
                remove(hidden)
            raise
