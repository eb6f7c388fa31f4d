"""Local paths and URLs, behind the few operations that readers and writers need."""

import os
import re
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from pyarrow import fs

from invasion_core.errors import SIGNED_URL, InputError, ParameterError
from invasion_core.io.suffixes import holding_file

PathLike = str | os.PathLike[str]

_URL = re.compile(r"([a-z][a-z0-9+]+):(//|/|\\)")


@dataclass(frozen=True)
class RemotePath:
    """A place in one of PyArrow's file systems. As text it shows neither credentials nor options."""

    filesystem: Any = field(repr=False, compare=False)
    key: str
    prefix: str

    def __str__(self) -> str:
        return self.prefix + self.key

    def __fspath__(self) -> str:
        raise ParameterError(f"{self}: only a local path can be used here")

    def __truediv__(self, name: str) -> "RemotePath":
        return replace(self, key=f"{self.key}/{name}")

    @property
    def name(self) -> str:
        return PurePosixPath(self.key).name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.key).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.key).suffix

    @property
    def parent(self) -> "RemotePath":
        return replace(self, key=self.key.rpartition("/")[0])


Location = Path | RemotePath


def locate(path: PathLike) -> Location:
    if isinstance(path, RemotePath):
        return path
    # A URL that has passed through `Path` has lost one of its slashes, and on Windows has backslashes for the rest.
    if found := _URL.match(text := os.fspath(path)):
        scheme, slashes = found.groups()
        rest = text[found.end() :].replace(slashes[0], "/")
        return _locate_url(f"file:///{rest}" if scheme == "file" and slashes != "//" else f"{scheme}://{rest}")
    return path if isinstance(path, Path) else Path(text)


def _escaped(text: str, safe: str) -> str:
    """Arrow takes only strict URLs. What is escaped already stays as it is."""
    return quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", text), safe=f"%{safe}", errors="surrogateescape")


def _locate_url(url: str) -> Location:
    scheme, _, rest = url.partition("://")
    credentials = ""
    if signed := SIGNED_URL.match(url):
        credentials, rest = _escaped(signed[2], ":") + "@", url[signed.end() :]
    place, mark, options = rest.partition("?")
    host, slash, path = place.partition("/")
    strict = f"{scheme}://{credentials}{host}{slash}{_escaped(path, '/:=')}{mark}{options}"
    try:
        filesystem, key = fs.FileSystem.from_uri(strict)
    except (pa.ArrowException, OSError, ValueError, ImportError) as error:
        cause = str(error).replace(strict, "the URL").replace(credentials, "")
        raise InputError(f"{scheme}://{place}: cannot be opened: {cause}") from None
    if isinstance(filesystem, fs.LocalFileSystem):
        return Path(key)
    return RemotePath(filesystem, key.rstrip("/"), f"{scheme}://{host if key.startswith('/') else ''}")


def _arrow_path(path: Location) -> tuple[Any, str]:
    """The PyArrow file system of a place, and its name there."""
    return (
        (path.filesystem, path.key) if isinstance(path, RemotePath) else (fs.LocalFileSystem(), os.path.abspath(path))
    )


def absolute(path: Location) -> Location:
    return path if isinstance(path, RemotePath) else Path(os.path.realpath(path))


def slashed(path: object) -> str:
    """A path as text, with `/` between its parts on every system."""
    return str(path).replace(os.sep, "/")


def relative_name(path: PathLike, folder: PathLike) -> str:
    """The way from a local folder to a file, `slashed`. To another drive there is none, so the whole path stands."""
    try:
        return slashed(os.path.relpath(path, folder))
    except ValueError:
        return slashed(os.path.abspath(path))


def names_below_common_folder(paths: Sequence[PathLike]) -> list[str]:
    """Local files' paths, `slashed`, without the folders that hold them all. Several drives have none."""
    whole = [os.path.abspath(path) for path in paths]
    try:
        common = os.path.commonpath([os.path.dirname(path) for path in whole])
    except ValueError:
        return list(map(slashed, whole))
    return [relative_name(path, common) for path in whole]


def is_folder(path: Location) -> bool:
    if isinstance(path, RemotePath):
        return bool(path.filesystem.get_file_info(path.key).type == fs.FileType.Directory)
    return os.path.isdir(path)


def file_stamp(path: PathLike) -> tuple[int, int] | None:
    """Size and time of last change, or None if there is no such file."""
    if isinstance(path, RemotePath):
        info = path.filesystem.get_file_info(path.key)
        return (info.size, info.mtime_ns or 0) if info.is_file else None
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns


def list_files(folder: Location) -> list[tuple[str, tuple[int, int]]]:
    """Every file below a folder, by its relative name, with its `file_stamp`."""
    filesystem, key = _arrow_path(folder)
    listing = partial(filesystem.get_file_info, fs.FileSelector(key, recursive=True, allow_not_found=True))
    try:
        entries = listing()
    except FileNotFoundError:
        # Arrow raises if another run makes the folder just after it was found missing.
        entries = listing()
    start = len(key.rstrip("/" + os.sep)) + 1
    return [(entry.path[start:], (entry.size, entry.mtime_ns or 0)) for entry in entries if entry.is_file]


def open_input(path: Location) -> Any:
    if isinstance(path, RemotePath):
        return path.filesystem.open_input_file(path.key)
    _refuse_special_file(path)
    return pa.OSFile(os.fsencode(path))


def _refuse_special_file(path: Path) -> None:
    """Opening a pipe waits for a writer, perhaps for ever."""
    mode = os.stat(path).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise OSError("it is not a regular file")


def remove(path: Location) -> None:
    """Delete a file, which another process may have deleted already."""
    filesystem, key = _arrow_path(path)
    try:
        filesystem.delete_file(key)
    except OSError:
        if file_stamp(path):
            raise


@contextmanager
def local_copy(path: Location) -> Iterator[Path]:
    """The file itself or a temporary download, for libraries that read only local files."""
    if isinstance(path, Path):
        _refuse_special_file(holding_file(path))
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / path.name
        fs.copy_files(path.key, str(copy), source_filesystem=path.filesystem)
        try:
            yield copy
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from error
