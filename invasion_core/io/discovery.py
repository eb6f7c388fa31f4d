"""From the paths that a user gives to the files that they mean."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from invasion_core.arrays import repeat_string
from invasion_core.errors import InputError, ParameterError
from invasion_core.io.atomic import PathLike

SCORES_SUFFIX = ".scores.parquet"

_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class InputFile:
    path: Path
    partitions: dict[str, str | None] = field(default_factory=dict)
    """The `key=value` folders between the folder that was given and the file."""
    named: bool = True
    """Whether the user gave this very file, and not a folder or pattern that holds it."""


def as_paths(inputs: PathLike | Sequence[PathLike]) -> list[Path]:
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(path) for path in inputs]
    if not paths:
        raise ParameterError("no input was given")
    return paths


def find_files(
    inputs: PathLike | Sequence[PathLike], suffixes: Collection[str], *, with_scores: bool = False
) -> list[InputFile]:
    """Files in the order given, with folders and patterns in natural order. No file comes twice."""
    found: dict[str, InputFile] = {}
    for path in as_paths(inputs):
        if os.path.isdir(path):
            files = list(_walk(path, suffixes))
        elif os.path.lexists(path):
            files = [InputFile(path)]
        else:
            matches = sorted(glob.glob(str(path), recursive=True), key=_natural_order)
            if not matches:
                raise InputError(f"{path}: no such file or folder")
            files = [file for match in matches for file in _expand(Path(match), suffixes)]
        files = [file for file in files if with_scores or file.named or not file.path.name.endswith(SCORES_SUFFIX)]
        if not files:
            raise InputError(f"{path}: holds no file that ends in {', '.join(suffixes)}")
        for file in files:
            found.setdefault(os.path.realpath(file.path), file)
    return list(found.values())


def _natural_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def _is_wanted(name: str, suffixes: Collection[str]) -> bool:
    return name.lower().endswith(tuple(suffixes))


def _expand(path: Path, suffixes: Collection[str]) -> Iterator[InputFile]:
    if path.is_dir():
        yield from _walk(path, suffixes)
    elif _is_wanted(path.name, suffixes):
        yield InputFile(path, named=False)


def _walk(root: Path, suffixes: Collection[str], above: tuple[Path, ...] = ()) -> Iterator[InputFile]:
    if any(root.samefile(folder) for folder in above):
        return
    folders = (*above, root)
    pairs = [folder.name.split("=", 1) for folder in folders[1:] if "=" in folder.name]
    partitions = {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}
    try:
        entries = sorted(os.scandir(root), key=lambda entry: _natural_order(entry.name))
    except OSError as error:
        raise InputError(f"{root}: cannot read: {error.strerror}") from error
    for entry in entries:
        # By the convention of Parquet data sets, these are unfinished or hold metadata.
        if entry.name.startswith((".", "_")):
            continue
        if entry.is_dir():
            yield from _walk(Path(entry.path), suffixes, folders)
        elif _is_wanted(entry.name, suffixes):
            yield InputFile(Path(entry.path), partitions, named=False)


def partition_fields(files: Sequence[InputFile]) -> list[pa.Field]:
    """A partition is an integer only if no value would change by it, so that `plate=007` stays text."""
    fields = []
    for key in dict.fromkeys(key for file in files for key in file.partitions):
        values = [value for file in files if (value := file.partitions.get(key)) is not None]
        whole = all(_PLAIN_INTEGER.fullmatch(value) for value in values)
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
