"""How many threads the networks use."""

from collections.abc import Iterator
from contextlib import contextmanager

from invasion_core.errors import require


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """The setting is the whole process's, so it is put back. None leaves it to PyTorch."""
    if threads is None:
        yield
        return
    torch = require("torch", "segment")
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
