"""Which files in a folder of results are ours, and so may be replaced or removed."""

import json
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from invasion_core.errors import ParameterError
from invasion_core.io.atomic import atomic_output
from invasion_core.io.discovery import RECORD_FILE
from invasion_core.io.failures import reading
from invasion_core.io.location import Location, file_stamp, open_input
from invasion_core.io.unrecorded import looks_like_ours

_BLOCK = 2**20


def _checksum(path: Location) -> str:
    """Of the content, since a folder that is copied gets new times of change."""
    value = 0
    with reading(path), open_input(path) as file:
        while block := file.read(_BLOCK):
            value = zlib.crc32(block, value)
        return f"{file.size()}-{value:08x}"


class WrittenFiles:
    """A folder's record of the files that any command wrote there, as it stands now."""

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._checksums: dict[str, list[str]] = {}
        # Without a record fewer files count as ours, so a damaged one does no harm.
        with suppress(OSError, ValueError, TypeError, KeyError), open_input(folder / RECORD_FILE) as file:
            self._checksums = {name: list(sums) for name, sums in dict(json.loads(file.read())["files"]).items()}

    def owns(self, name: str) -> bool:
        """Whether there is such a file, just as we wrote it. One that the user has changed is theirs."""
        if not file_stamp(self._folder / name):
            return False
        if name in self._checksums:
            return _checksum(self._folder / name) in self._checksums[name]
        return looks_like_ours(self._folder, name)

    def refuse_clash(self, name: str) -> None:
        if file_stamp(self._folder / name) and not self.owns(name):
            cause = "has been changed since it was" if name in self._checksums else "is not known to have been"
            raise ParameterError(
                f"{self._folder / name} {cause} written by invasion-core, and will not be replaced; "
                "move it, or choose another folder"
            )

    def announce(self, staged: Mapping[str, Path]) -> None:
        """Record files that are about to get their names. After a kill, old and new are both known as ours."""
        for name, temporary in staged.items():
            self.refuse_clash(name)
            earlier = [_checksum(self._folder / name)] if file_stamp(self._folder / name) else []
            self._checksums[name] = [*earlier, _checksum(temporary)]
        self._save()

    def settle(self, written: Collection[str], removed: Collection[str]) -> None:
        """Forget the files that were replaced or removed."""
        self._checksums = {
            name: sums[-1:] if name in written else sums
            for name, sums in self._checksums.items()
            if name not in removed
        }
        self._save()

    def _save(self) -> None:
        with atomic_output(self._folder / RECORD_FILE) as temporary:
            temporary.write_text(json.dumps({"files": self._checksums}, indent=1, sort_keys=True), encoding="utf-8")
