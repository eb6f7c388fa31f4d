"""Numba's disk cache, made safe for kernels that span several files."""

import hashlib
import logging
import re
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba.core import config
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

logger = logging.getLogger(__name__)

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


class SafeCache:
    """Goes before Numba's cache class for the CPU, or for CUDA."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)  # type: ignore[call-arg]
        # Now, while the source is what was imported.
        self._stamp = _source_stamp(function.__module__)

    def load_overload(self: Any, signature: Any, target_context: Any) -> Any:
        # Files for each variant and source. A shared index can lead to another's data, after a race or a failed write.
        variant = repr((self._index_key(signature, target_context.codegen()), config.BOUNDSCHECK, self._stamp))
        name = f"{self._impl.filename_base}.{hashlib.sha256(variant.encode()).hexdigest()[:12]}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, self._stamp)
        self.prepare(target_context)
        compiled = None
        with suppress(OSError, EOFError, UnpicklingError):
            compiled = self._load_overload(signature, target_context)
        if compiled is None:
            logger.info("compiling %s", self._py_func.__name__)
        return compiled

    def save_overload(self: Any, signature: Any, compiled: Any) -> None:
        # A full disk must cost the cache, not the run.
        with suppress(OSError, EOFError, UnpicklingError):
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
    # Numba raises where no folder is writable; the kernel then compiles in each process.
    with suppress(RuntimeError):
        dispatcher._cache = kind(dispatcher.py_func)
