"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from invasion_core.errors import InvasionError, OutputError, ParameterError

PathLike = str | os.PathLike[str]


def describe_os_error(error: OSError) -> str:
    return os.strerror(error.errno) if error.errno else str(error)


def refuse_to_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    if os.path.exists(output) and any(os.path.exists(path) and os.path.samefile(output, path) for path in inputs):
        raise ParameterError(f"{output} is an input, and will not be overwritten; choose another output")


@contextmanager
def atomic_output(output: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a hidden path beside `output`, which replaces it only if the block succeeds."""
    refuse_to_overwrite(output, inputs)
    target = Path(os.path.realpath(output))
    if target.exists() and not target.is_file():
        raise OutputError(f"{output}: cannot write: it is not a regular file")
    temporary = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex[:12]}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
        if target.exists():
            # A private result must not become readable by being rewritten.
            temporary.chmod(target.stat().st_mode | 0o200)
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except InvasionError:
        raise
    except OSError as error:
        raise OutputError(f"{output}: cannot write: {describe_os_error(error)}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
