"""From the paths that a user gives to the files that they mean."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

import pyarrow as pa

from invasion_core.errors import InputError, ParameterError
from invasion_core.io.atomic import describe_os_error
from invasion_core.io.location import Location, PathLike, RemotePath, file_stamp, list_files, locate
from invasion_core.values.arrays import repeat_string
from invasion_core.values.wording import natural_key

SCORES_SUFFIX = ".scores.parquet"
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


class InputFile(NamedTuple):
    place: str | RemotePath
    """Text where it is local, since making and pickling a `Path` costs more than parsing a small file."""
    name: str
    partitions: dict[str, str | None]
    """The `key=value` folders on the way to the file."""
    named: bool
    """Whether the user gave this very file, and not a folder or pattern that holds it."""
    stamp: tuple[int, int]
    """Size, and time of last change."""

    @property
    def path(self) -> Location:
        return Path(self.place) if isinstance(self.place, str) else self.place

    @property
    def suffix(self) -> str:
        return "." + self.name.rpartition(".")[2]


def as_paths(inputs: PathLike | Sequence[PathLike]) -> list[Location]:
    paths = [locate(inputs)] if isinstance(inputs, str | os.PathLike) else [locate(path) for path in inputs]
    if not paths:
        raise ParameterError("no input was given")
    return paths


def find_files(
    inputs: PathLike | Sequence[PathLike], suffixes: Collection[str], *, with_scores: bool = False
) -> list[InputFile]:
    """Files in the order given, with folders and patterns in natural order. No file comes twice."""
    found: dict[object, InputFile] = {}
    endings = tuple(suffixes)
    for path in as_paths(inputs):
        try:
            files: list[tuple[object, InputFile]] = list(
                _remote_files(path) if isinstance(path, RemotePath) else _local_files(path)
            )
        except OSError as error:
            raise InputError(f"{error.filename or path}: cannot read: {describe_os_error(error)}") from error
        files = [(real, file) for real, file in files if file.named or _is_wanted(file.name, endings, with_scores)]
        if not files:
            raise InputError(f"{path}: holds no file that ends in {', '.join(suffixes)}")
        for real, file in files:
            found.setdefault(real, file)
    return list(found.values())


def _is_wanted(name: str, suffixes: tuple[str, ...], with_scores: bool) -> bool:
    # By the convention of Parquet data sets, names with a leading underscore hold metadata.
    hidden = name.startswith(".") or (name.startswith("_") and name.endswith((".parquet", ".json")))
    return name.lower().endswith(suffixes) and not hidden and (with_scores or not name.endswith(SCORES_SUFFIX))


def _partitions(folder: str) -> dict[str, str | None]:
    partitions: dict[str, str | None] = {}
    for name in PurePath(normalize("NFC", folder)).parts:
        if re.fullmatch(r"[\w%-]+=.+", name):
            key, value = (normalize("NFC", unquote(part)) for part in name.split("=", 1))
            partitions[key] = None if value == HIVE_NULL else value
    return partitions


def _local_files(path: Path) -> Iterator[tuple[str, InputFile]]:
    """Each file after its real path, as in the functions below."""
    exists = os.path.lexists(path)
    matches = [str(path)] if exists else sorted(glob.glob(str(path), recursive=True), key=natural_key)
    if not matches:
        raise InputError(f"{path}: no such file or folder")
    describe = cache(_describe)
    for match in matches:
        if os.path.isdir(match):
            yield from _walk(str(Path(match)))
        else:
            folder, name = os.path.split(match)
            real, partitions = describe(folder)
            file = InputFile(match, name, partitions, exists, file_stamp(match) or (0, 0))
            yield os.path.realpath(match) if os.path.islink(match) else real + name, file


def _describe(folder: str) -> tuple[str, dict[str, str | None]]:
    return os.path.join(os.path.realpath(folder), ""), _partitions(folder)


def _walk(folder: str, above: tuple[str, ...] = ()) -> Iterator[tuple[str, InputFile]]:
    real, partitions = _describe(folder)
    if real in above:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: natural_key(entry.name)):
        place = entry.name if folder == "." else entry.path
        if not entry.is_dir():
            file = InputFile(place, entry.name, partitions, False, file_stamp(place) or (0, 0))
            yield os.path.realpath(place) if entry.is_symlink() else real + entry.name, file
        elif not entry.name.startswith((".", "_")):
            yield from _walk(place, (*above, real))


def _remote_files(path: RemotePath) -> Iterator[tuple[RemotePath, InputFile]]:
    if stamp := file_stamp(path):
        yield path, InputFile(path, path.name, _partitions(path.parent.key), True, stamp)
        return
    entries = sorted(list_files(path), key=lambda entry: natural_key(entry[0]))
    if not entries:
        raise InputError(f"{path}: no such file or folder")
    for name, stamp in entries:
        if not any(folder.startswith((".", "_")) for folder in name.split("/")[:-1]):
            place = path / name
            yield place, InputFile(place, place.name, _partitions(place.parent.key), False, stamp)


def label_fields(labels: Sequence[dict[str, str | None]]) -> list[pa.Field]:
    """Columns for text taken from names. One is an integer only if no value would change by it, unlike `007`."""
    fields = []
    for key in dict.fromkeys(key for row in labels for key in row):
        whole = all(PLAIN_INTEGER.fullmatch(value) for row in labels if (value := row.get(key)) is not None)
        fields.append(pa.field(key, pa.int64() if whole else pa.string()))
    return fields


def with_partitions(table: pa.Table, file: InputFile, n_rows: int) -> pa.Table:
    """Add, as text, the file's partition values that the table has no column for."""
    present = table.column_names
    added = {key: value for key, value in file.partitions.items() if value is not None and key not in present}
    if not added:
        return table
    columns = [*table.columns, *(repeat_string(value, n_rows) for value in added.values())]
    return pa.Table.from_arrays(columns, names=[*present, *added])
