"""Running whole processes, and measuring peak memory."""

import ctypes
import gc
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

# A child's peak counts from its parent's size at the fork, so a small shell-like parent goes between.
_MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Finished(NamedTuple):
    stdout: str
    stderr: str
    peak_bytes: int


def run_process(*arguments, **environment):
    line = [sys.executable, "-S", "-c", _MEASURE, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment, check=False)
    assert done.returncode == 0, done.stderr
    printed, _, peak = done.stdout.rstrip().rpartition("\n")
    return Finished(printed, done.stderr, int(peak))


def run_command(*arguments, **environment):
    """Run the installed `invasion-core`."""
    return run_process(Path(sys.executable).with_name("invasion-core"), *arguments, **environment)


def run_peer(module, *arguments):
    """Run a module of benchmarks/peers as a script."""
    root = str(Path(__file__).parents[1])
    return run_process(sys.executable, "-m", f"benchmarks.peers.{module}", *arguments, PYTHONPATH=root)


def added_peak(call):
    """A call's result, and how far it raises resident memory once the allocators have given back what they hoard."""

    def peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    gc.collect()
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    return call(), max(peak() - before, 0)
