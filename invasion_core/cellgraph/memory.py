"""How much more memory this process can take."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path

# Per version of control groups: its line in /proc/self/cgroup, its folder, its limit, and what cannot be reclaimed.
_CONTROL_GROUPS = (
    (r"^0::/(.*)", "sys/fs/cgroup", "memory.max", "anon"),
    (r"^\d+:memory:/(.*)", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
)


def available_bytes(root: Path = Path("/")) -> float:
    """On Linux, what is free within the limits of the container, batch job and `ulimit -v`. Elsewhere, all there is."""
    if not (root / "proc/meminfo").exists():
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    room = [
        1024 * _number(root / "proc/meminfo", "MemAvailable:"),
        _number(root / "proc/self/limits", "Max address space")
        - 1024 * _number(root / "proc/self/status", "VmSize:", 0),
    ]
    for line, mount, limit, used in _CONTROL_GROUPS:
        if own := _find(root / "proc/self/cgroup", line):
            folders = (root / mount / group for group in (Path(own[1]), *Path(own[1]).parents))
            room += [_number(folder / limit) - _number(folder / "memory.stat", used, 0) for folder in folders]
    return max(min(room), 0)


def _find(path: Path, pattern: str) -> re.Match[str] | None:
    with suppress(OSError):
        return re.search(pattern, path.read_text(errors="replace"), re.MULTILINE)
    return None


def _number(path: Path, key: str = "", absent: float = math.inf) -> float:
    found = _find(path, rf"^{key}\s*(\d+)")
    return int(found[1]) if found else absent
