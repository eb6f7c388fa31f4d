"""Progress and notices, on stderr."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_SECONDS = 0.5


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


class _CompileNotice(logging.Handler):
    shown = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.shown:
            self.shown = True
            print("Compiling for this processor. This takes a few seconds, on first use only.", file=sys.stderr)


@contextmanager
def announce_compiling() -> Iterator[None]:
    logger, notice = logging.getLogger("invasion_core.jit.cache"), _CompileNotice()
    logger.setLevel(logging.INFO)
    logger.addHandler(notice)
    try:
        yield
    finally:
        logger.removeHandler(notice)
