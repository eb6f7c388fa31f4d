"""A run's outputs: checked together before the work, and written all or none after it."""

import glob
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path, PurePath
from typing import Any, Self, TypeAlias

import pyarrow as pa

from invasion_core import __version__
from invasion_core.errors import ParameterError, without_secrets
from invasion_core.io.atomic import atomic_output, check_writable, check_writable_folder, sweep
from invasion_core.io.discovery import RECORD_FILE
from invasion_core.io.location import (
    Location,
    PathLike,
    RemotePath,
    absolute,
    file_stamp,
    is_folder,
    locate,
    open_input,
    remove,
)
from invasion_core.io.ownership import WrittenFiles
from invasion_core.io.suffixes import COLUMNAR_SUFFIXES, TABLE_SUFFIXES
from invasion_core.io.writer import Parameters, check_table_path, table_writer
from invasion_core.values.flags import with_flags

PARAMETERS_FILE = "parameters.json"

Result: TypeAlias = pa.Table | Iterator[pa.Table] | str | bytes | None
"""A table may come in pieces, of which there is at least one."""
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
    have no names yet. What killed runs left beside the outputs is removed.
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
        if place.suffix.lower() in COLUMNAR_SUFFIXES and any(lies_in(place, data_set) for data_set in data_sets):
            raise ParameterError(f"{place} would become part of the input folder's table; choose another place")
    for folder in folder_places:
        check_writable_folder(folder)
    real = [PurePath(str(absolute(place))) for place in [*places, *folder_places]]
    uses = Counter(step for path in real for step in (path, *path.parents))
    for place, path in zip(places, real, strict=False):
        if uses[path] > 1:
            raise ParameterError(f"{place} is named for two outputs; each needs a place of its own")
    for folder in {*(absolute(place).parent for place in places), *folder_places}:
        sweep(folder)


def in_folder(folder: PathLike | None, names: Iterable[str]) -> list[Location]:
    """The files of an output folder, if there is one."""
    if folder is None:
        return []
    place = locate(folder)
    if (
        place.suffix.lower() in (*COLUMNAR_SUFFIXES, *TABLE_SUFFIXES, ".html")
        and not file_stamp(place)
        and not is_folder(place)
    ):
        raise ParameterError(f"{place}: these results are several files, so name a folder, such as {place.stem}")
    return [place / name for name in names]


def _fill(temporary: Path, path: Location, result: Result, parameters: Parameters | None) -> None:
    if isinstance(result, pa.Table | Iterator):
        pieces = result if isinstance(result, Iterator) else iter([result])
        first = next(pieces)
        with table_writer(path, first.schema, parameters=parameters, staged_at=temporary) as write:
            write(first)
            for piece in pieces:
                write(piece)
    elif result is not None:
        temporary.write_bytes(result.encode(errors="backslashreplace") if isinstance(result, str) else result)


def write_files(results: Sequence[tuple[PathLike, Result]], *, parameters: Parameters | None = None) -> list[Location]:
    """Write tables, text or bytes to places that the user named, and rename them only once every one is written."""
    placed = [(locate(path), result) for path, result in results if result is not None]
    with ExitStack() as renames:
        for path, result in placed:
            _fill(renames.enter_context(atomic_output(path)), path, result, parameters)
    return [path for path, _ in placed]


def _other_records(folder: Location, command: str) -> dict[str, Any]:
    """By command, the record of each other one's last run in a folder."""
    with suppress(OSError, ValueError, KeyError, TypeError), open_input(folder / PARAMETERS_FILE) as file:
        last = dict(json.loads(file.read()))
        records = dict(last.pop("other_commands", {})) | {last["parameters"]["command"]: last}
        return {name: record for name, record in records.items() if name != command}
    return {}


class ResultsFolder:
    """A command's folder of results: checked when made, before the work, and written all or none after it.

    Only files that we wrote there, by any command, are ever replaced or removed. With no `path`, nothing is written.

    names : the files that the command can write there. A user's file of such a name stops it now
    omitted : files that it does not expect to write, even if `names` has them. Ours go, and a user's stay
    """

    def __init__(
        self,
        path: PathLike | None,
        names: Iterable[str],
        *,
        command: str,
        inputs: Paths = (),
        omitted: Iterable[str] = (),
    ) -> None:
        self.path = path
        self._command = command
        self._names = dict.fromkeys([*names, PARAMETERS_FILE], True) | dict.fromkeys(omitted, False)
        self._renames = ExitStack()
        self._staged: dict[str, Path] = {}
        self._in_block = self._complete = False
        if path is not None:
            self._written = WrittenFiles(locate(path))
            wanted = [name for name, is_wanted in self._names.items() if is_wanted]
            at_stake = [name for name, is_wanted in self._names.items() if is_wanted or self._written.owns(name)]
            check_outputs(files=in_folder(path, [*at_stake, RECORD_FILE]), inputs=inputs)
            self.check(wanted)

    def check(self, names: Iterable[str]) -> None:
        """Stop if the user has a file of one of these names. Unlike `names`, they are never removed as outdated."""
        if self.path is None:
            return
        places = {name: locate(self.path) / name for name in names}
        for name in places:
            self._written.refuse_clash(name)
        for folder in {place.parent for place in places.values()}:
            sweep(folder)

    def __enter__(self) -> Self:
        self._in_block = True
        return self

    def __exit__(self, *failure: Any) -> None:
        staged, complete = self._staged, self._complete
        self._staged, self._in_block, self._complete = {}, False, False
        if failure[0] or self.path is None or not staged:
            self._renames.__exit__(*failure)
            return
        folder = locate(self.path)
        with self._renames:
            # Read again, since the user or another command may have written there meanwhile.
            written = WrittenFiles(folder)
            outdated = [name for name in self._names if complete and name not in staged and written.owns(name)]
            written.announce(staged)
        for name in outdated:
            remove(folder / name)
        written.settle(staged, outdated)
        self._written = written

    def stage(self, name: str) -> Path:
        """A file to fill, for results too many to hold in memory. It gets its name if the `with` block succeeds."""
        (place,) = in_folder(self.path, [name])
        if name not in self._staged:
            self._staged[name] = self._renames.enter_context(atomic_output(place))
        return self._staged[name]

    def write(self, results: Mapping[str, Result], parameters: Parameters, notes: Sequence[str] = ()) -> list[Location]:
        """Write tables, text or bytes by name, with a record of how they were made.

        Our earlier files of the other `names` go, so that they cannot be taken for part of this run.
        """
        if self.path is None:
            return []
        decisive = {name: value for name, value in parameters.items() if name not in ("threads", "progress")}
        parameters = {"command": self._command} | decisive
        record: dict[str, Any] = {
            "version": __version__,
            "parameters": parameters,
            "notes": list(map(with_flags, notes)),
        }
        if earlier := _other_records(locate(self.path), self._command):
            record["other_commands"] = earlier
        files = {name: results[name] for name in [*self._names, *results] if results.get(name) is not None}
        files[PARAMETERS_FILE] = without_secrets(json.dumps(record, indent=2, default=str)) + "\n"
        with nullcontext() if self._in_block else self:
            for name, result in files.items():
                _fill(self.stage(name), locate(self.path) / name, result, parameters)
            self._complete = True
        return in_folder(self.path, files)
