"""From the paths that a user gives to the files that they mean."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePath
from urllib.parse import unquote

import pyarrow as pa

from invasion_core.arrays import repeat_string
from invasion_core.errors import InputError, ParameterError
from invasion_core.io.atomic import describe_os_error
from invasion_core.io.location import Location, PathLike, RemotePath, file_stamp, list_files, locate

SCORES_SUFFIX = ".scores.parquet"
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


@dataclass(frozen=True)
class InputFile:
    path: Location
    partitions: dict[str, str | None] = field(default_factory=dict)
    """The `key=value` folders on the way to the file."""
    named: bool = True
    """Whether the user gave this very file, and not a folder or pattern that holds it."""
    stamp: tuple[int, int] = (0, 0)
    """Size, and time of last change."""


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
    resolve = cache(os.path.realpath)
    for path in as_paths(inputs):
        try:
            files = list(_remote_files(path) if isinstance(path, RemotePath) else _local_files(path))
        except OSError as error:
            raise InputError(f"{error.filename or path}: cannot read: {describe_os_error(error)}") from error
        files = [file for file in files if file.named or _is_wanted(file.path.name, tuple(suffixes), with_scores)]
        if not files:
            raise InputError(f"{path}: holds no file that ends in {', '.join(suffixes)}")
        for file in files:
            found.setdefault(_identity(file.path, resolve), file)
    return list(found.values())


def _identity(path: Location, resolve: Callable[[str], str]) -> object:
    if isinstance(path, RemotePath):
        return path
    folder, name = os.path.split(os.path.realpath(path) if os.path.islink(path) else path)
    return resolve(folder), name


def natural_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def _is_wanted(name: str, suffixes: tuple[str, ...], with_scores: bool) -> bool:
    # By the convention of Parquet data sets, names with a leading underscore hold metadata.
    hidden = name.startswith(".") or (name.startswith("_") and name.endswith((".parquet", ".json")))
    return name.lower().endswith(suffixes) and not hidden and (with_scores or not name.endswith(SCORES_SUFFIX))


def _partitions(folder: str) -> dict[str, str | None]:
    pairs = [name.split("=", 1) for name in PurePath(folder).parts if re.fullmatch(r"[\w%-]+=.+", name)]
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}


def _local_file(path: str, partitions: dict[str, str | None], named: bool) -> InputFile:
    place = Path(path)
    return InputFile(place, partitions, named, file_stamp(place) or (0, 0))


def _local_files(path: Path) -> Iterator[InputFile]:
    exists = os.path.lexists(path)
    matches = [str(path)] if exists else sorted(glob.glob(str(path), recursive=True), key=natural_order)
    if not matches:
        raise InputError(f"{path}: no such file or folder")
    for match in matches:
        if os.path.isdir(match):
            yield from _walk(match)
        else:
            yield _local_file(match, _partitions(os.path.dirname(match)), exists)


def _walk(folder: str, above: tuple[str, ...] = ()) -> Iterator[InputFile]:
    if any(os.path.samefile(folder, outer) for outer in above):
        return
    partitions = _partitions(folder)
    for entry in sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name)):
        if not entry.is_dir():
            yield _local_file(entry.path, partitions, False)
        elif not entry.name.startswith((".", "_")):
            yield from _walk(entry.path, (*above, folder))


def _remote_files(path: RemotePath) -> Iterator[InputFile]:
    if stamp := file_stamp(path):
        yield InputFile(path, _partitions(path.parent.key), True, stamp)
        return
    entries = sorted(list_files(path), key=lambda entry: natural_order(entry[0]))
    if not entries:
        raise InputError(f"{path}: no such file or folder")
    for name, stamp in entries:
        if not any(folder.startswith((".", "_")) for folder in name.split("/")[:-1]):
            yield InputFile(path / name, _partitions((path / name).parent.key), False, stamp)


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
