"""Writing several results into one folder, all or none."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import TypeAlias

import pyarrow as pa

from invasion_core.io.atomic import PathLike, atomic_output, refuse_to_overwrite
from invasion_core.io.location import Location, locate, remove
from invasion_core.io.writer import Parameters, table_writer

Result: TypeAlias = pa.Table | str | bytes | None


def write_results(
    folder: PathLike,
    results: Mapping[str, Result],
    *,
    parameters: Parameters | None = None,
    inputs: Sequence[PathLike] = (),
) -> list[Location]:
    """Write tables, text or bytes by file name, and rename them only once every one is written.

    A result of None is one that this run does not make: an earlier run's file of that name is removed, so
    that it cannot be taken for part of this one.
    """
    paths = {name: locate(folder) / name for name in results}
    for path in paths.values():
        refuse_to_overwrite(path, inputs)
    with ExitStack() as renames:
        for name, result in results.items():
            if result is None:
                continue
            temporary = renames.enter_context(atomic_output(paths[name]))
            if isinstance(result, str | bytes):
                temporary.write_bytes(result.encode() if isinstance(result, str) else result)
            else:
                with table_writer(paths[name], result.schema, parameters=parameters, staged_at=temporary) as write:
                    write(result)
    for name, result in results.items():
        if result is None:
            remove(paths[name])
    return [paths[name] for name, result in results.items() if result is not None]
