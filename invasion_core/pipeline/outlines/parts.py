"""A folder of Parquet parts that records, in the parts themselves, which work is done.

There is no separate ledger that could disagree with the parts after a crash, and no lock that could go stale.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa

from invasion_core.errors import InputError, OutputError, ParameterError
from invasion_core.io.atomic import TEMPORARY_NAME, atomic_output, is_abandoned
from invasion_core.io.discovery import HIVE_NULL
from invasion_core.io.failures import reading_parquet
from invasion_core.io.location import (
    Location,
    RemotePath,
    absolute,
    file_stamp,
    is_folder,
    list_files,
    open_input,
    relative_name,
    remove,
    slashed,
)
from invasion_core.io.outlines.plan import Source
from invasion_core.io.outlines.units import SOURCE
from invasion_core.io.parquet import check_rows, open_parquet, read_pieces
from invasion_core.io.suffixes import PARQUET_SUFFIXES, holding_file
from invasion_core.io.writer import METADATA_KEY, table_writer
from invasion_core.runtime.threads import thread_map
from invasion_core.tables.frames import common_schema, conform
from invasion_core.values.arrays import from_strings

_PART = re.compile(r"part-.*-([0-9a-f]{8})-[0-9a-f]{12}-\d+\.parquet")
_CLAIM = re.compile(r"_parameters-([0-9a-f]{8})\.json")
_PIECE_ROWS = 2**13
_REMOTE_READERS = 16
_DIGEST_BLOCK = 2**20


class Member(NamedTuple):
    """A piece of an input file whose rows a part holds."""

    key: str
    name: str
    stamp: str
    piece: int
    n_pieces: int
    content: str = ""
    """A digest of the file's bytes and its image's, by which it is known after a move."""
    moved_from: str = ""
    """The key of the input whose rows these replace."""


@dataclass
class Part:
    name: str
    members: list[Member]
    n_rows: int
    schema: pa.Schema


@dataclass
class PartStates:
    """The files that are named as parts, by the state that they are in."""

    whole: list[Part] = field(default_factory=list)
    edited: dict[str, int] = field(default_factory=dict)
    """The number of rows in each that another program saved again, without its metadata or with other columns."""
    damaged: dict[str, str] = field(default_factory=dict)
    """What is wrong with each that cannot be read."""


def digest(value: object, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:length]


def _files_of(paths: Sequence[Location]) -> list[Location]:
    """With each Zarr store's own files in its place."""
    files: list[Location] = []
    for path in paths:
        files += [path / name for name, _ in sorted(list_files(path))] if is_folder(path) else [holding_file(path)]
    return files


def content_digest(source: Source) -> str:
    """Of a file and its image."""
    return files_digest([source.file.path, *source.all_images])


def files_digest(paths: Sequence[Location]) -> str:
    """Of Parquet the end will do: it holds the last values, and the range of every column."""
    hasher = hashlib.sha256()
    for path in _files_of(paths):
        with open_input(path) as file:
            hasher.update(str(file.size()).encode())
            if path.suffix.lower() in PARQUET_SUFFIXES:
                file.seek(max(file.size() - _DIGEST_BLOCK, 0))
            while block := file.read(min(_DIGEST_BLOCK, file.size() - file.tell())):
                hasher.update(block)
    return hasher.hexdigest()[:16]


@dataclass(frozen=True)
class PartFolder:
    folder: Location
    parameters: dict[str, Any]

    @property
    def fingerprint(self) -> str:
        return digest(self.parameters, 8)

    @property
    def _claim(self) -> Location:
        return self.folder / f"_parameters-{self.fingerprint}.json"

    def key_of(self, path: Location) -> str:
        """Relative to this folder where both are local, so that a campaign can be moved or mounted elsewhere."""
        if isinstance(path, RemotePath) or isinstance(self.folder, RemotePath):
            return slashed(absolute(path))
        return relative_name(absolute(path), self.folder)

    def is_gone(self, key: str) -> bool:
        if "://" in key:
            return False
        path = Path(key) if isinstance(self.folder, RemotePath) else self.folder / key
        return not path.exists()

    def part_name(self, members: Sequence[Member], partitions: dict[str, str | None]) -> str:
        """The same work always gets the same name, so doing it twice doubles nothing."""
        folders = [f"{quote(k, '')}={HIVE_NULL if v is None else quote(v, '')}/" for k, v in partitions.items()]
        return "".join(folders) + self.file_name(members)

    def file_name(self, members: Sequence[Member]) -> str:
        stem = re.sub(r"[^A-Za-z0-9_]+", "_", members[0].key.rpartition("/")[2].partition(".")[0])[:40]
        identity = digest([(member.key, member.stamp) for member in members], 12)
        return f"part-{stem}-{self.fingerprint}-{identity}-{members[0].piece:05}.parquet"

    def record(self, members: Sequence[Member], schema: pa.Schema) -> dict[str, Any]:
        """A part's metadata. pyarrow saves it again with a table, so only the columns show that a user added one."""
        return self.parameters | {"inputs": members, "part_columns": schema.names}

    def claim(self, overwrite: bool) -> None:
        """Reserve the folder for these parameters. Of two runs that differ, at least one sees the other."""
        names = [name for name, _ in list_files(self.folder)]
        strangers = [name for name in names if _is_foreign_data(name)]
        if strangers:
            raise ParameterError(
                f"{self.folder} holds other Parquet files, such as {strangers[0]}; choose a new folder"
            )
        fresh = not file_stamp(self._claim)
        if fresh:
            with atomic_output(self._claim) as temporary:
                temporary.write_text(json.dumps(self.parameters, indent=1, default=str), encoding="utf-8")
        if overwrite:
            claims = [name for name in names if _CLAIM.fullmatch(name) and name != self._claim.name]
            self._remove([*claims, *(name for name in names if _PART.fullmatch(base_name(name)))])
        for name, _ in list_files(self.folder):
            found = _CLAIM.fullmatch(name) or _PART.fullmatch(base_name(name))
            if found and found[1] != self.fingerprint:
                if fresh:
                    remove(self._claim)
                raise ParameterError(
                    f"{self.folder} holds scores made with other parameters{self._differences(found[1])}. "
                    "Choose another folder, or start this one again with `overwrite=True`"
                )

    def _differences(self, fingerprint: str) -> str:
        try:
            with open_input(self.folder / f"_parameters-{fingerprint}.json") as file:
                theirs = json.loads(file.read())
        except (OSError, ValueError):
            return ""
        changed = [
            f"{key}: {value}"
            for key, value in (dict.fromkeys(self.parameters) | theirs).items()
            if digest(value, 8) != digest(self.parameters.get(key), 8)
        ]
        return f" ({', '.join(changed)})"

    def release_if_empty(self) -> None:
        if not any(_PART.fullmatch(base_name(name)) for name, _ in list_files(self.folder)):
            remove(self._claim)

    def check_claim(self, written: str | None = None) -> None:
        """Stop if another run has taken the folder over, and take back the part just written."""
        if file_stamp(self._claim):
            return
        try:
            # A run with the same parameters may have failed, and released the folder while it was empty.
            self.claim(overwrite=False)
        except ParameterError as error:
            self._remove([written] if written else [])
            raise OutputError(
                f"{self.folder}: another run has started this folder again, with other parameters"
            ) from error

    def survey(self, threads: int, *, read_rows: bool) -> PartStates:
        """Sort the parts by their footers, and with `read_rows` by every page. Nothing is removed."""
        names = sorted(name for name, _ in list_files(self.folder) if _PART.fullmatch(base_name(name)))
        readers = _REMOTE_READERS if isinstance(self.folder, RemotePath) else threads if read_rows else 1
        survey = PartStates()
        thread_map(partial(self._inspect, survey, read_rows), names, readers)
        survey.whole.sort(key=lambda part: part.name)
        return survey

    def _inspect(self, survey: PartStates, read_rows: bool, name: str) -> None:
        path = self.folder / name
        try:
            with reading_parquet(path), open_parquet(path) as file:
                metadata, schema = file.metadata, file.schema_arrow.remove_metadata()
                if read_rows:
                    check_rows(file, sum(map(len, read_pieces(file, _PIECE_ROWS, use_threads=False))))
        except InputError as error:
            if file_stamp(path):
                survey.damaged[name] = str(error)
            return
        try:
            record = json.loads(metadata.metadata[METADATA_KEY])["parameters"]
            # Version 0.1.0 wrote keys with backslashes on Windows.
            members = [Member(slashed(key), *rest) for key, *rest in record["inputs"]]
            is_ours = record.get("part_columns", schema.names) == schema.names
        except (KeyError, TypeError, ValueError):
            is_ours = False
        if is_ours:
            survey.whole.append(Part(name, members, metadata.num_rows, schema))
        else:
            survey.edited[name] = metadata.num_rows

    def sources_in(self, name: str) -> set[str]:
        """The inputs that a part's rows name, as they were typed."""
        with reading_parquet(self.folder / name), open_parquet(self.folder / name) as file:
            if SOURCE not in file.schema_arrow.names:
                return set()
            return set(map(str, file.read([SOURCE])[SOURCE].unique().to_pylist()))

    def keep_only(self, part: Part, members: list[Member]) -> None:
        """Take the rows of the part's other members out of it."""
        part.members = members
        if members:
            self._rewrite(part)
        else:
            remove(self.folder / part.name)

    def harmonise(self, parts: Sequence[Part], tail_from: str) -> None:
        """Give all parts the same columns, since other readers take the first part's for those of all."""
        if all(part.schema == parts[0].schema for part in parts):
            return
        # The widest sets the order, so that parts that were harmonised before can stay.
        common = common_schema(sorted((part.schema for part in parts), key=len, reverse=True), tail_from)
        for part in parts:
            partitions = {unquote(folder.partition("=")[0]) for folder in part.name.split("/")[:-1]}
            schema = pa.schema([field for field in common if field.name not in partitions])
            if part.schema != schema:
                part.schema = schema
                self._rewrite(part)

    def _rewrite(self, part: Part) -> None:
        import pyarrow.compute as pc

        path, names = self.folder / part.name, from_strings([member.name for member in part.members])
        parameters, part.n_rows = self.record(part.members, part.schema), 0
        try:
            with table_writer(path, part.schema, parameters=parameters) as write, open_parquet(path) as stored:
                for table in read_pieces(stored, _PIECE_ROWS):
                    table = table.filter(pc.is_in(table[SOURCE], names))
                    write(conform(table, part.schema, len(table)))
                    part.n_rows += len(table)
        except (FileNotFoundError, OutputError) as error:
            # Another run may have removed the part, or rewritten it and swept this one's temporary file away.
            if not isinstance(error.__cause__ or error, FileNotFoundError):
                raise
        self.check_claim(written=part.name)

    def sweep(self) -> None:
        """Remove what killed runs left. A temporary file may be a live run's, until its part exists."""
        files = dict(list_files(self.folder))
        finished = set(map(base_name, files))
        for name, (_, changed) in files.items():
            found = TEMPORARY_NAME.fullmatch(base_name(name))
            if not found or not (_PART.fullmatch(found[1]) or _CLAIM.fullmatch(found[1])):
                continue
            if found[1] in finished or is_abandoned(found, changed):
                remove(self.folder / name)

    def _remove(self, names: Iterable[str]) -> None:
        for name in names:
            remove(self.folder / name)


def base_name(name: str) -> str:
    return name.rpartition("/")[2]


def _is_foreign_data(name: str) -> bool:
    hidden = any(part.startswith((".", "_")) for part in name.split("/"))
    return name.lower().endswith(PARQUET_SUFFIXES) and not hidden and not _PART.fullmatch(base_name(name))
