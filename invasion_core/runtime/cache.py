"""Numba's disk cache, made safe against stale code, damaged files and other users."""

import hashlib
import logging
import os
import pickle
import re
import stat
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from numba.core import caching, config
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

logger = logging.getLogger(__name__)

_DIGEST_BYTES = hashlib.sha256().digest_size
_PROJECT_IMPORT = re.compile(r"^from (invasion_core[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _source(module: str) -> str:
    file = getattr(sys.modules[module], "__file__", None)
    return Path(file).read_text(encoding="utf-8") if file else ""


@cache
def _source_stamp(module: str) -> str:
    """A digest of a module and of all that it imports from the project. Numba's covers one file."""
    found, pending = set(), [module]
    while pending:
        name = pending.pop()
        if name not in found and name in sys.modules:
            found.add(name)
            for parent, members in _PROJECT_IMPORT.findall(_source(name)):
                pending += [f"{parent}.{member}" for member in re.findall(r"\w+", members)]
                pending += [parent] if parent != "invasion_core" else []
    return hashlib.sha256("".join(map(_source, sorted(found))).encode()).hexdigest()


def _is_own_group(group: int) -> bool:
    """Many systems give each user a group of one, and let it write to all of that user's files."""
    import grp
    import pwd

    with suppress(KeyError):
        found, user = grp.getgrgid(group), pwd.getpwuid(os.geteuid()).pw_name
        return found.gr_name == user and set(found.gr_mem) <= {user}
    return False


def _is_private(place: str) -> bool:
    """Whether nobody but this user and the administrator can change what is at a path. Windows has no such modes."""
    if sys.platform == "win32":
        return True
    path, trusted = Path(os.path.realpath(place)), (os.geteuid(), os.stat("/").st_uid)
    for step in [*reversed(path.parents), path]:
        found = step.stat()
        shared = found.st_mode & stat.S_IWOTH or (found.st_mode & stat.S_IWGRP and not _is_own_group(found.st_gid))
        # In a sticky folder, such as /tmp, others can add entries but not replace ours.
        if found.st_uid not in trusted or (shared and (step == path or not found.st_mode & stat.S_ISVTX)):
            return False
        if not found.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            break
    return True


class _PrivateLocator:
    """Goes before one of Numba's places for the cache. On an `OSError`, Numba tries the next."""

    def ensure_cache_path(self: Any) -> None:
        path = self.get_cache_path()
        # With no home, `~` stays as it is, and would name a folder wherever the command is run.
        if path.startswith("~"):
            raise FileNotFoundError(path)
        os.makedirs(path, 0o700, exist_ok=True)
        if not (_is_private(path) and os.access(path, os.W_OK)):
            raise PermissionError(path)


_LOCATORS = [
    type(place.__name__, (_PrivateLocator, place), {})
    for place in (caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, caching.UserWideCacheLocator)
]


class _CheckedFiles(IndexDataCacheFile):
    """The files of one compiled variant. Damaged machine code would crash the process, so it ends in a digest."""

    def save(self, key: Any, data: Any) -> None:
        # The index may be the damaged file, and it has no other entry to keep.
        self.flush()
        super().save(key, data)
        for path in (self._index_path, self._data_path(self._data_name(1))):
            os.chmod(path, 0o644)

    def _dump(self, content: Any) -> bytes:
        data: bytes = super()._dump(content)
        return data + hashlib.sha256(data).digest()

    def _load_index(self) -> Any:
        # Damaged pickles raise errors of any kind.
        with suppress(Exception):
            if _is_private(self._index_path):
                return dict(super()._load_index())
        return {}

    def _load_data(self, name: str) -> Any:
        with suppress(TypeError, ValueError):
            path = self._data_path(name)
            data = Path(path).read_bytes() if _is_private(path) else b""
            if hashlib.sha256(data[:-_DIGEST_BYTES]).digest() == data[-_DIGEST_BYTES:]:
                return pickle.loads(data)
        return None


class SafeCache:
    """Goes before Numba's cache class for the CPU, or for CUDA."""

    _impl_class: Any

    def __init__(self, function: Any) -> None:
        self._impl_class = type("PrivateCache", (self._impl_class,), {"_locator_classes": _LOCATORS})
        super().__init__(function)  # type: ignore[call-arg]
        # Now, while the source is what was imported.
        self._stamp = _source_stamp(function.__module__)

    def load_overload(self: Any, signature: Any, target_context: Any) -> Any:
        # Files for each variant and source. A shared index can lead to another's data, after a race or a failed write.
        variant = repr((self._index_key(signature, target_context.codegen()), config.BOUNDSCHECK, self._stamp))
        name = f"{self._impl.filename_base}.{hashlib.sha256(variant.encode()).hexdigest()[:12]}"
        self._cache_file = _CheckedFiles(self._cache_path, name, self._stamp)
        self.prepare(target_context)
        compiled = None
        with suppress(OSError):
            compiled = self._load_overload(signature, target_context)
        if compiled is None:
            logger.info("compiling %s", self._py_func.__name__)
        return compiled

    def save_overload(self: Any, signature: Any, compiled: Any) -> None:
        # A full disk must cost the cache, not the run.
        with suppress(OSError):
            self._save_overload(signature, compiled)

    def prepare(self, target_context: Any) -> None:
        """Set up what loading a kernel needs."""


class _CpuCache(SafeCache, FunctionCache):
    def prepare(self, target_context: Any) -> None:
        # Numba would set up its whole compiler, which takes longer than a small run. Loading needs only the
        # symbols of the runtime and of string hashing.
        import_module("numba.cpython.hashing")
        rtsys.initialize(target_context)


def enable_cache(dispatcher: Any, kind: Any = _CpuCache) -> None:
    # Numba raises where no folder is writable and private; the kernel then compiles in each process.
    with suppress(RuntimeError):
        dispatcher._cache = kind(dispatcher.py_func)
