"""From the paths that a user gives to the files that they mean."""

import glob
import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path, PurePath
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

import pyarrow as pa

from invasion_core.errors import InputError, ParameterError
from invasion_core.io.atomic import describe_os_error
from invasion_core.io.location import Location, PathLike, RemotePath, file_stamp, list_files, locate
from invasion_core.values.arrays import repeat_string
from invasion_core.values.wording import counted, natural_key

SCORES_SUFFIX = ".scores.parquet"
RECORD_FILE, LABELS_FOLDER = ".invasion-core.json", ".image-labels"
"""What we keep beside the files that we write. They are not the user's, so no summary mentions them."""
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")

_STORE_SUFFIX, _STORE_MARKS = ".zarr", (".zattrs", "zarr.json")
_SYSTEM_FOLDERS = ("__MACOSX", "__pycache__", "_temporary", "_delta_log", "_spark_metadata")


class Reason(NamedTuple):
    """Why a file was passed over, as a noun and its plural."""

    one: str
    many: str


HIDDEN = Reason("hidden or system file", "hidden or system files")
HIDDEN_FOLDER = Reason("hidden or system folder", "hidden or system folders")
UNKNOWN_TYPE = Reason("file of a type that is not read", "files of types that are not read")
NOT_REGULAR = Reason("pipe, socket or device", "pipes, sockets or devices")
LINK = Reason("link to another input", "links to other inputs")
EARLIER_RESULT = Reason("file of earlier results", "files of earlier results")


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
    is_store: bool = False
    """A Zarr store, which is a folder that is one input."""

    @property
    def path(self) -> Location:
        return Path(self.place) if isinstance(self.place, str) else self.place

    @property
    def suffix(self) -> str:
        return _STORE_SUFFIX if self.is_store else "." + self.name.rpartition(".")[2]


class Survey(NamedTuple):
    files: list[InputFile]
    passed_over: dict[str, Reason]
    """All else that the folders and patterns hold."""


class _Entry(NamedTuple):
    real: object
    """The same for every name of one file."""
    file: InputFile
    reason: Reason | None = None


def as_paths(inputs: PathLike | Sequence[PathLike]) -> list[Location]:
    paths = [locate(inputs)] if isinstance(inputs, str | os.PathLike) else [locate(path) for path in inputs]
    if not paths:
        raise ParameterError("no input was given")
    return paths


def find_files(
    inputs: PathLike | Sequence[PathLike], suffixes: Collection[str], *, with_scores: bool = False
) -> list[InputFile]:
    """Files in the order given, with folders and patterns in natural order. No file comes twice."""
    return survey(inputs, suffixes, with_scores=with_scores).files


def survey(inputs: PathLike | Sequence[PathLike], suffixes: Collection[str], *, with_scores: bool = False) -> Survey:
    """The files of `find_files`, and the reason for each that it leaves out."""
    found: dict[object, InputFile] = {}
    passed_over: dict[str, Reason] = {}
    endings = tuple(suffixes)
    for path in as_paths(inputs):
        try:
            entries = list(_remote_files(path) if isinstance(path, RemotePath) else _local_files(path))
        except OSError as error:
            raise InputError(f"{error.filename or path}: cannot read: {describe_os_error(error)}") from error
        any_wanted = False
        for real, file, reason in entries:
            if file.name in (RECORD_FILE, LABELS_FOLDER) and not file.named:
                continue
            if reason := reason or (None if file.named else _why_unwanted(file, endings, with_scores)):
                passed_over[str(file.place)] = reason
                continue
            any_wanted = True
            if found.setdefault(real, file).place != file.place:
                passed_over[str(file.place)] = LINK
        if not any_wanted:
            raise InputError(f"{path}: holds no file that ends in {', '.join(suffixes)}")
    if passed_over:
        for file in found.values():
            passed_over.pop(str(file.place), None)
    return Survey(list(found.values()), passed_over)


def passed_over_notes(passed_over: Mapping[str, Reason]) -> list[str]:
    """A count and an example for each reason."""
    names: dict[Reason, list[str]] = {}
    for name, reason in passed_over.items():
        names.setdefault(reason, []).append(name)
    return [
        f"passed over {counted(len(each), *reason)}{', such as' if len(each) > 1 else ':'} {each[0]}"
        for reason, each in names.items()
    ]


def _why_unwanted(file: InputFile, suffixes: tuple[str, ...], with_scores: bool) -> Reason | None:
    name = file.name
    # Parquet data sets keep their metadata under a leading underscore. Roboflow writes `_annotations.coco.json`.
    is_metadata = name.startswith("_") and name.endswith((".parquet", ".json")) and not name.endswith(".coco.json")
    # Office marks an open workbook with a file whose name starts with `~$`.
    if is_metadata or name.startswith((".", "~$")):
        return HIDDEN
    if not (_STORE_SUFFIX if file.is_store else name.lower()).endswith(suffixes):
        return UNKNOWN_TYPE
    return EARLIER_RESULT if name.endswith(SCORES_SUFFIX) and not with_scores else None


def _is_hidden_folder(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def spellings(path: Path) -> list[Path]:
    """A path, then its other forms in which a name has its accents composed or decomposed, as macOS writes them."""
    forms = [dict.fromkeys([part, normalize("NFC", part), normalize("NFD", part)]) for part in path.parts]
    return [Path(*parts) for parts in product(*forms)]


def _partitions(folder: str) -> dict[str, str | None]:
    partitions: dict[str, str | None] = {}
    for name in PurePath(normalize("NFC", folder)).parts:
        if re.fullmatch(r"[\w%-]+=.+", name):
            key, value = (normalize("NFC", unquote(part)) for part in name.split("=", 1))
            partitions[key] = None if value == HIVE_NULL else value
    return partitions


def _local_files(path: Path) -> Iterator[_Entry]:
    named = next((each for each in spellings(path) if os.path.lexists(each)), None)
    matches = [str(named)] if named else _glob(path)
    if not matches:
        raise InputError(f"{path}: no such file or folder")
    describe = cache(_describe)
    stores: tuple[str, ...] = ()
    for match in matches:
        # A recursive pattern also matches all that lies in a store.
        if match.startswith(stores):
            continue
        if os.path.isdir(match):
            if _is_store(match):
                stores += (os.path.join(match, ""),)
            yield from _walk(str(Path(match)), named is not None)
        else:
            folder, name = os.path.split(match)
            yield _entry(match, name, *describe(folder), named is not None, os.path.islink(match))


def _glob(pattern: Path) -> list[str]:
    matches: dict[object, str] = {}
    for spelling in spellings(pattern):
        for match in glob.glob(str(spelling), recursive=True):
            # On macOS, every spelling finds the same file.
            matches.setdefault(match if match.isascii() else (normalize("NFC", match), os.lstat(match).st_ino), match)
    return sorted(matches.values(), key=natural_key)


def _describe(folder: str) -> tuple[str, dict[str, str | None]]:
    return os.path.join(os.path.realpath(folder), ""), _partitions(folder)


def _entry(
    place: str, name: str, real_folder: str, partitions: dict[str, str | None], named: bool, is_link: bool
) -> _Entry:
    try:
        found = os.stat(place)
    except OSError:
        # A link that dangles or loops. Its reader reports that, if it is of a type that is read.
        return _Entry(real_folder + name, InputFile(place, name, partitions, named, (0, 0)))
    file = InputFile(place, name, partitions, named, (found.st_size, found.st_mtime_ns))
    reason = None if named or stat.S_ISREG(found.st_mode) else NOT_REGULAR
    return _Entry(os.path.realpath(place) if is_link else real_folder + name, file, reason)


def _is_store(folder: str) -> bool:
    return folder.lower().endswith(_STORE_SUFFIX) or any(os.path.isfile(f"{folder}/{mark}") for mark in _STORE_MARKS)


def _total_stamp(stamps: Sequence[tuple[int, int]]) -> tuple[int, int]:
    return sum(size for size, _ in stamps), max((changed for _, changed in stamps), default=0)


def _walk(folder: str, named: bool, above: tuple[str, ...] = ()) -> Iterator[_Entry]:
    real, partitions = _describe(folder)
    itself = InputFile(folder, os.path.basename(os.path.abspath(folder)), partitions, named, (0, 0))
    if real in above:
        yield _Entry(real, itself, LINK)
    elif above and _is_hidden_folder(itself.name):
        yield _Entry(real, itself, HIDDEN_FOLDER)
    elif _is_store(folder):
        stamp = _total_stamp([stamp for _, stamp in list_files(Path(folder))])
        yield _Entry(real, itself._replace(stamp=stamp, is_store=True))
    else:
        for entry in sorted(os.scandir(folder), key=lambda entry: natural_key(entry.name)):
            place = entry.name if folder == "." else entry.path
            # `is_dir` raises on a link that loops.
            if os.path.isdir(place) if entry.is_symlink() else entry.is_dir():
                yield from _walk(place, False, (*above, real))
            else:
                yield _entry(place, entry.name, real, partitions, False, entry.is_symlink())


def _remote_files(path: RemotePath) -> Iterator[_Entry]:
    if stamp := file_stamp(path):
        yield _Entry(path, InputFile(path, path.name, _partitions(path.parent.key), True, stamp))
        return
    entries = sorted(list_files(path), key=lambda entry: natural_key(entry[0]))
    if not entries:
        raise InputError(f"{path}: no such file or folder")
    for name, stamp in entries:
        place = path / name
        reason = HIDDEN if any(map(_is_hidden_folder, name.split("/")[:-1])) else None
        yield _Entry(place, InputFile(place, place.name, _partitions(place.parent.key), False, stamp), reason)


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
