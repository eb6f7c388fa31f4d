"""Writing a file whole or not at all."""

import errno
import os
import platform
import re
import shutil
import sys
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

from pyarrow import fs

from invasion_core.errors import InvasionError, OutputError
from invasion_core.io.location import Location, PathLike, RemotePath, file_stamp, locate, remove
from invasion_core.runtime.processes import is_running

TEMPORARY_NAME = re.compile(r"\.(.*)\.[0-9a-f]{12}(?:-([0-9a-f]{8})-(\d{1,9}))?\.tmp")
"""Hidden, so that readers of a folder pass over it. The groups are the start of the final name, and the machine and
process that write it."""

_ABANDONED_SECONDS = 24 * 3600
_LARGEST_S3_COPY = 5 * 10**9
_FOLDER_ATTEMPTS = 3
_LONGEST_WINDOWS_NAME = 255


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
        _check_name(target)
        file = _resolved_file(target)
        _try_writing_in(file.parent)
        if sys.platform == "win32" and file.exists():
            _refuse_locked(target)


def check_writable_folder(folder: Location) -> None:
    """Refuse a local folder that could not be made, or written in."""
    if isinstance(folder, Path):
        with writing(folder):
            _check_name(folder)
            _try_writing_in(Path(os.path.realpath(folder)))


def _check_name(path: Path) -> None:
    if sys.platform == "win32":
        # There a name that cannot be is only not found, and `a:b.csv` is a hidden part of the file `a`.
        names = path.parts[bool(path.anchor) :]
        if any(len(name) > _LONGEST_WINDOWS_NAME for name in names):
            raise OSError("File name too long")
        if found := re.search(r'[<>:"|?*]', "".join(names)):
            raise OSError(f"on Windows a name cannot hold {found[0]}")
    with suppress(FileNotFoundError):
        path.stat()


def _try_writing_in(folder: Path) -> None:
    # Not even the root exists of a drive that is not connected.
    nearest = next((place for place in (folder, *folder.parents) if place.exists()), folder)
    if nearest.is_file():
        raise OSError(errno.ENOTDIR, "")
    if sys.platform == "win32":
        # There `tempfile` answers a refusal by trying billions of other names.
        os.close(os.open(nearest / _temporary_name("trial"), os.O_CREAT | os.O_WRONLY | os.O_TEMPORARY))
    else:
        tempfile.TemporaryFile(dir=nearest).close()


def _refuse_locked(file: Path) -> None:
    """Windows does not replace a file that is read-only, or that a program such as Excel holds open."""
    try:
        file.open("r+b").close()
    except PermissionError as error:
        raise OutputError(f"{file}: cannot write: it is open in another program, or read-only") from error


def _resolved_file(output: Path) -> Path:
    target = Path(os.path.realpath(output))
    if target.exists() and not target.is_file():
        raise OutputError(f"{output}: cannot write: it is not a regular file")
    return target


@cache
def _machine() -> str:
    """A name for the processes whose numbers this one can look up. A container has its own."""
    names = [platform.node()]
    with suppress(OSError):
        names.append(os.readlink("/proc/self/ns/pid"))
    return f"{zlib.crc32(ascii(names).encode()):08x}"


def _temporary_name(name: str) -> str:
    start = os.fsencode(name)[:120].decode(errors="ignore")
    return f".{start}.{uuid.uuid4().hex[:12]}-{_machine()}-{os.getpid()}.tmp"


def is_abandoned(temporary: re.Match[str], changed_ns: int) -> bool:
    """Whether the writer of a `TEMPORARY_NAME` has died. Where that cannot be looked up, its age must tell."""
    if temporary[2] == _machine():
        return not is_running(int(temporary[3]))
    return time.time() - changed_ns / 1e9 > _ABANDONED_SECONDS


def sweep(folder: Location) -> None:
    """Remove the temporary files that killed runs left in a local folder."""
    if isinstance(folder, RemotePath) or not os.access(folder, os.R_OK) or not folder.is_dir():
        return
    for found in filter(None, map(TEMPORARY_NAME.fullmatch, os.listdir(folder))):
        with suppress(OSError):
            if found[2] and is_abandoned(found, (folder / found[0]).stat().st_mtime_ns):
                (folder / found[0]).unlink()


def _create(file: Path) -> None:
    """Make a file and its folders. A failing run beside this one may remove those while they are empty."""
    for attempts_left in reversed(range(_FOLDER_ATTEMPTS)):
        try:
            # If a file stands in the way, `touch` says "Not a directory", which is clearer than "File exists".
            with suppress(FileExistsError):
                file.parent.mkdir(parents=True)
            return file.touch()
        except FileNotFoundError:
            if not attempts_left:
                raise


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
            _create(temporary)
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
    with tempfile.TemporaryDirectory() as folder:
        local = Path(folder) / "output"
        local.touch()
        yield local
        if target.filesystem.type_name not in ("s3", "gcs"):
            target.filesystem.create_dir(target.parent.key)
        if target.filesystem.type_name == "s3" and local.stat().st_size > _LARGEST_S3_COPY:
            _upload_in_place(local, target)
        else:
            _upload_and_rename(local, target)


def _upload_and_rename(local: Path, target: RemotePath) -> None:
    """Arrow completes an upload even when it is closed by an error, so uploads too go to a hidden name."""
    hidden = target.parent / _temporary_name(target.name)
    try:
        fs.copy_files(str(local), hidden.key, destination_filesystem=target.filesystem)
        try:
            target.filesystem.move(hidden.key, target.key)
        except NotImplementedError:
            # Azure renames only in accounts with a hierarchical namespace, but it copies in all.
            target.filesystem.copy_file(hidden.key, target.key)
            remove(hidden)
    except BaseException:
        with suppress(OSError):
            remove(hidden)
        raise


def _upload_in_place(local: Path, target: RemotePath) -> None:
    """For what S3 cannot rename. It shows an object only once the upload is closed, so a kill leaves the old one."""
    earlier = file_stamp(target)
    try:
        fs.copy_files(str(local), target.key, destination_filesystem=target.filesystem)
    except BaseException:
        with suppress(OSError):
            if (found := file_stamp(target)) and found != earlier and found[0] != local.stat().st_size:
                remove(target)
        raise
