"""The exceptions that invasion-core raises on purpose, and the checks behind the commonest.

A message names an argument in backticks, as `min_size` or `order='dmy'`. A command prints that as its own flag.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType

_SCHEME = r"\b([A-Za-z][A-Za-z0-9+]+)://?"
# A secret may hold slashes, as half of Amazon's do. But outside buckets, `host:8020/a@b` is a port and a path.
SIGNED_URL = re.compile(
    rf"""{_SCHEME}(?!(?<!s3://)(?<!s3:/)[\w.-]+:\d+/)([^\s"/:@?]+(?::[^\s"@]*)?(?:@[^\s"/@?]*)*)@""",
)
"""The start of a URL with credentials. The groups are the scheme and the credentials."""
_URL_OPTIONS = re.compile(rf'{_SCHEME}([^?"\n]*)(?:\?[\w.-]+=[^\s"]*[^\s":])?')
# What `Path` makes of a store's URL on Windows. A backslash before a quote is JSON's.
_BACKSLASHED_URL = re.compile(r'\b(?:s3|gc?s|abfss?|hdfs):(?:\\+[^\s"\\]+)+')


class InvasionError(Exception):
    """Base class. The message is written for the user, and shows no URL's credentials or options."""

    def __init__(self, message: object = "") -> None:
        super().__init__(without_secrets(message))


class InputError(InvasionError, ValueError):
    """The data cannot be used. The command exits 1."""


class NoOutlinesError(InputError):
    """A sound file of another kind, such as a table of measurements. In a folder it is passed over."""


class ParameterError(InvasionError, ValueError):
    """An argument is outside its range. The command exits 2."""


class OutputError(InvasionError, OSError):
    """The result could not be written. The command exits 1."""


class MissingExtraError(InvasionError, ImportError):
    """An optional dependency is not installed. The command exits 1."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {module}, from the '{extra}' extra. "
            f'In the invasion-core folder, run: pip install ".[{extra}]"'
        ) from error


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """Return `value` as an int, if it is a whole number within the bounds."""
    if isinstance(value, Integral) and int(value) >= least and (most is None or int(value) <= most):
        return int(value)
    bounds = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise ParameterError(f"{name} must be a whole number {bounds}, not {value!r}")


def positive_number(name: str, value: object) -> float:
    """Return `value` as a float, if it is above 0 and far from overflowing."""
    if isinstance(value, Real) and 1e-50 < float(value) < 1e50:
        return float(value)
    raise ParameterError(f"{name} must be a finite number above 0, not {value!r}")


def between_0_and_1(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise ParameterError(f"`{name}` must lie between 0 and 1, not {value!r}")


def one_of(name: str, value: object, choices: Collection[str | None]) -> None:
    """None among the `choices` lets the argument be left out."""
    if value not in choices:
        *others, last = (repr(choice) for choice in choices if choice is not None)
        raise ParameterError(f"`{name}` must be {', '.join(others)} or {last}, not {value!r}")


def without_secrets(text: object) -> str:
    """Text in which URLs have lost their credentials and options, fit for a message or for metadata."""
    text = _BACKSLASHED_URL.sub(lambda url: re.sub(r"\\+", "/", url[0]), str(text))
    return _URL_OPTIONS.sub(r"\1://\2", SIGNED_URL.sub(r"\1://", text))


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the name of a file in front of any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        name = without_secrets(source)
        if str(error).startswith(f"{name}: "):
            raise
        raise type(error)(f"{name}: {error}") from error
