"""Running work in a fork, which has the imports and kernels of its parent."""

import contextlib
import io
import os
import resource
import traceback
from pathlib import Path

SPARE_BYTES = 2 * 2**30
TRACEBACK = 70


def fork(work):
    """Start `work` in a process group of its own, with a cap on memory. What it returns is the exit status."""
    if child := os.fork():
        return child
    status = TRACEBACK
    try:
        os.setpgid(0, 0)
        pages_of_data = int(Path("/proc/self/statm").read_text().split()[5])
        resource.setrlimit(resource.RLIMIT_DATA, (pages_of_data * resource.getpagesize() + SPARE_BYTES,) * 2)
        status = work() or 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


@contextlib.contextmanager
def quiet():
    """Yield what is printed to stderr."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as messages:
        yield messages
