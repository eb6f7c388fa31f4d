"""A run's outputs: checked together before the work, and written all or none after it."""

import glob
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import Any, Self, TypeAlias

import pyarrow as pa

from invasion_core import __version__
from invasion_core.errors import ParameterError, without_secrets
from invasion_core.io.atomic import PathLike, atomic_output, check_writable
from invasion_core.io.location import Location, RemotePath, absolute, file_stamp, is_folder, locate, remove
from invasion_core.io.suffixes import PARQUET_SUFFIXES, TABLE_SUFFIXES
from invasion_core.io.writer import Parameters, check_table_path, table_writer
from invasion_core.values.flags import with_flags

PARAMETERS_FILE = "parameters.json"

Result: TypeAlias = pa.Table | str | bytes | None
Paths: TypeAlias = Iterable[PathLike | None]


def _located(paths: Paths) -> list[Location]:
    return [locate(path) for path in paths if path is not None]


def lies_in(path: Location, place: Location) -> bool:
    """Whether `path` is `place`, or is below it."""
    return PurePath(str(absolute(path))).is_relative_to(str(absolute(place)))


def _refuse_to_overwrite(target: Location, sources: Sequence[Location]) -> None:
    if isinstance(target, RemotePath):
        clashes = target in sources
    else:
        clashes = os.path.exists(target) and any(
            os.path.exists(s) and s.samefile(target) for s in sources if isinstance(s, Path)
        )
    if clashes:
        raise ParameterError(f"{target} is an input, and will not be overwritten; choose another output")


def check_outputs(*tables: PathLike | None, files: Paths = (), folders: Paths = (), inputs: Paths = ()) -> None:
    """Refuse outputs that cannot be written, or that clash with an input or with each other. None is no output.

    `tables` must be named as `write_table` wants, and `files` are any others. `folders` are those whose files
    have no names yet.
    """
    for table in _located(tables):
        check_table_path(table)
    places, folder_places, sources = _located([*tables, *files]), _located(folders), _located(inputs)
    patterns = [str(source) for source in sources if isinstance(source, Path) and not os.path.lexists(source)]
    sources += [Path(match) for pattern in patterns for match in glob.glob(pattern, recursive=True)]
    data_sets = [source for source in sources if isinstance(source, RemotePath) or is_folder(source)]
    for place in places:
        _refuse_to_overwrite(place, sources)
        check_writable(place)
        if place.suffix.lower() in PARQUET_SUFFIXES and any(lies_in(place, data_set) for data_set in data_sets):
            raise ParameterError(f"{place} would become part of the input folder's table; choose another place")
    for folder in folder_places:
        check_writable(folder / "...")
    for index, place in enumerate(places):
        if any(lies_in(other, place) for other in [*places[:index], *places[index + 1 :], *folder_places]):
            raise ParameterError(f"{place} is named for two outputs; each needs a place of its own")


def in_folder(folder: PathLike | None, names: Iterable[str]) -> list[Location]:
    """The files of an output folder, if there is one."""
    if folder is None:
        return []
    place = locate(folder)
    if (
        place.suffix.lower() in (*PARQUET_SUFFIXES, *TABLE_SUFFIXES, ".html")
        and not file_stamp(place)
        and not is_folder(place)
    ):
        raise ParameterError(f"{place}: these results are several files, so name a folder, such as {place.stem}")
    return [place / name for name in names]


def write_files(results: Sequence[tuple[PathLike, Result]], *, parameters: Parameters | None = None) -> list[Location]:
    """Write tables, text or bytes, and rename them only once every one is written.

    A result of None is one that this run does not make: an earlier run's file of that name is removed, so
    that it cannot be taken for part of this one.
    """
    placed = [(locate(path), result) for path, result in results]
    with ExitStack() as renames:
        for path, result in placed:
            if result is None:
                continue
            temporary = renames.enter_context(atomic_output(path))
            if isinstance(result, str | bytes):
                temporary.write_bytes(result.encode(errors="backslashreplace") if isinstance(result, str) else result)
            else:
                with table_writer(path, result.schema, parameters=parameters, staged_at=temporary) as write:
                    write(result)
    for path, result in placed:
        if result is None:
            remove(path)
    return [path for path, result in placed if result is not None]


class ResultsFolder:
    """A command's folder of results: checked when made, before the work, and written all or none after it.

    `names` are all the files that the command can write there. With no `path`, nothing is written.
    """

    def __init__(self, path: PathLike | None, names: Iterable[str], *, command: str, inputs: Paths = ()) -> None:
        self.path = path
        self._command = command
        self._names = [*names, PARAMETERS_FILE]
        self._renames = ExitStack()
        check_outputs(files=in_folder(path, self._names), inputs=inputs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._renames.__exit__(*failure)

    def stage(self, name: str) -> Path:
        """A file to fill, for results too many to hold in memory. It gets its name if the `with` block succeeds."""
        (place,) = in_folder(self.path, [name])
        return self._renames.enter_context(atomic_output(place))

    def write(self, results: Mapping[str, Result], parameters: Parameters, notes: Sequence[str] = ()) -> list[Location]:
        """Write `results` by name, with a record of how they were made. Earlier files of the other `names` go."""
        if self.path is None:
            return []
        decisive = {name: value for name, value in parameters.items() if name not in ("threads", "progress")}
        parameters = {"command": self._command} | decisive
        record = {"version": __version__, "parameters": parameters, "notes": list(map(with_flags, notes))}
        files: dict[str, Result] = dict.fromkeys(self._names) | dict(results)
        files[PARAMETERS_FILE] = without_secrets(json.dumps(record, indent=2, default=str)) + "\n"
        placed = zip(in_folder(self.path, files), files.values(), strict=True)
        return write_files(list(placed), parameters=parameters)
