"""The library's messages name arguments in backticks. While a command runs, they are shown as its flags."""

import re
from collections.abc import Iterable
from typing import Any

_ARGUMENT = re.compile(r"`([a-z_][a-z0-9_]*)(?:=([^`]*))?`")
_flags: dict[str, str] = {}


def use_flags_of(parameters: Iterable[Any]) -> None:
    """Remember the running command's options, both by their parameter's name and by their flag's."""
    _flags.clear()
    for parameter in parameters:
        for flag in parameter.opts:
            if flag.startswith("--"):
                _flags.setdefault(parameter.name, flag)
                _flags[flag.removeprefix("--").replace("-", "_")] = flag


def with_flags(message: str) -> str:
    """`min_size` as --min-size, `order='dmy'` as --order dmy, `strict=True` as --strict, and `x=False` as --no-x."""

    def flag_for(found: re.Match[str]) -> str:
        name, value = found.groups()
        flag = _flags.get(name) or _flags.get(name.removesuffix("s"))
        if value == "False":
            return _flags.get(f"no_{name}") or (f"--no-{flag[2:]}" if flag else found[0])
        if flag is None:
            return found[0]
        if value in (None, "True"):
            return flag
        return flag + " " + value.strip("'")

    return _ARGUMENT.sub(flag_for, message)
