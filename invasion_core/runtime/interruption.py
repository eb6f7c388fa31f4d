"""Telling long work on other threads that the command is ending. Python itself interrupts only the main thread."""

import threading

_interrupted = threading.Event()


def interrupt(*_: object) -> None:
    """A handler for the signals that end a command."""
    _interrupted.set()
    raise KeyboardInterrupt


def stop_if_interrupted() -> None:
    if _interrupted.is_set():
        raise KeyboardInterrupt
