"""Progress and notices, on stderr."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from invasion_core.values.flags import with_flags
from invasion_core.values.wording import format_cell

_QUIET_SECONDS = 0.5
_COMPILER = "invasion_core.runtime.cache"
_COMPILING = "Compiling for this processor. This takes a few seconds, on first use only."


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yield `update(done, total)`. The bar shows only on a terminal, and only once the work proves long."""
    started = time.monotonic()
    with ExitStack() as stack:
        bar = None

        def update(done: int, total: int | None) -> None:
            nonlocal bar
            if bar is None and sys.stderr.isatty() and time.monotonic() - started > _QUIET_SECONDS:
                from rich.console import Console
                from rich.progress import Progress

                columns, console = Progress.get_default_columns(), Console(stderr=True)
                bar = stack.enter_context(Progress(*columns, "{task.completed:,}", console=console, transient=True))
                bar.add_task(label, total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done, total=total)

        yield update


class _Notices(logging.Handler):
    """The library's warnings as notes, and one line when it compiles. Each shows once."""

    def __init__(self) -> None:
        super().__init__()
        self.shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = _COMPILING if record.name == _COMPILER else f"Note: {with_flags(format_cell(record.getMessage()))}"
        if text not in self.shown:
            self.shown.add(text)
            print(text, file=sys.stderr)


@contextmanager
def showing_notices() -> Iterator[None]:
    logger, notices = logging.getLogger("invasion_core"), _Notices()
    logging.getLogger(_COMPILER).setLevel(logging.INFO)
    logger.addHandler(notices)
    try:
        yield
    finally:
        logger.removeHandler(notices)
