"""Inputs that are zipped or gzipped."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

import pyarrow as pa

from invasion_core.errors import InputError, NoOutlinesError, blaming
from invasion_core.io.discovery import InputFile
from invasion_core.io.outlines import records

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
"""What `zipfile` raises for a damaged or encrypted archive."""

_MEMBER_SUFFIXES = (".roi", ".geojson")


def gunzipped(stream: Any, file: InputFile) -> Any:
    """The content of a file's open stream, whether it is gzipped or not."""
    return pa.input_stream(stream, compression="gzip") if file.suffix.lower() == ".gz" else stream


def damaged_archive(error: Exception) -> InputError:
    return InputError(f"the archive is truncated, damaged or encrypted ({error})")


def zip_members(data: bytes) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            members = wanted_members(archive)
            if not members:
                raise NoOutlinesError(f"the archive holds no file that ends in {', '.join(_MEMBER_SUFFIXES)}")
            if sum(member.file_size for member in members) > records.MOST_FILE_BYTES:
                raise InputError("the archive unzips to more than the limit of 1 GiB")
            for member in members:
                with blaming(member.filename), archive.open(member) as stream:
                    yield member.filename, stream.read(member.file_size + 1)
    except InputError:
        raise
    except (*DAMAGE, ValueError, OSError) as error:
        raise damaged_archive(error) from error


def wanted_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = [member for member in archive.infolist() if member.filename.lower().endswith(_MEMBER_SUFFIXES)]
    members = [member for member in members if not member.filename.rpartition("/")[2].startswith("._")]
    _check_directory(archive, members)
    return members


def _check_directory(archive: zipfile.ZipFile, wanted: list[zipfile.ZipInfo]) -> None:
    """No checksum covers an archive's list of files, where damage can rename one or hide the rest."""
    if any(b"PK\1\2" in member.comment for member in archive.infolist()):
        raise zipfile.BadZipFile("a comment in its list of files runs into the next")
    for member in set(archive.infolist()).difference(wanted):
        # Opening compares the name with the file's own copy of it. A file that we do not need may be encrypted.
        with suppress(RuntimeError):
            archive.open(member).close()
