"""Write docs/api.md from the signatures and docstrings of the public names."""

import dataclasses
import inspect
import types
import typing
from functools import cached_property
from importlib import import_module
from pathlib import Path

from numpy.typing import ArrayLike

from invasion_core.io.location import Location, PathLike

MODULES = (
    *("", ".stats", ".fingerprints", ".report", ".imaging"),
    *(".screen", ".cellgraph", ".growth", ".deconvolution"),
)
HEAD = """# API reference

`import invasion_core as ic` reaches everything here, and loads each package on first use. Python's `help()` explains
a function's arguments, as in `help(ic.score)`. `make docs` writes this page.

In the signatures, `pa` is PyArrow, and `Path` is a file's name as text or as a `pathlib.Path`. A table of the type
`Any` may come from PyArrow, pandas or polars. Arguments after a `*` must be given by name. Lines that start with a dot
are an object's attributes and methods.
"""
STATUS = """## `ic.status`

`NAMES` lists the words that the `status` column of scores can hold, in the order of their codes.
"""
RESULTS = "## Other results\n\nThe functions above return these. You read them, and never need to make one.\n"
WIDTH = 100


def type_text(kind, classes):
    """A type as one would write it, and the same under every Python. `classes` gains those of our own that it names."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, str | typing.ForwardRef):
        return getattr(kind, "__forward_arg__", kind)
    if kind == ArrayLike:
        return "ArrayLike"
    if isinstance(kind, list):
        return f"[{', '.join(type_text(each, classes) for each in kind)}]"
    if kind in (None, types.NoneType, ...):
        return "..." if kind is ... else "None"
    if origin is typing.Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin in (typing.Union, types.UnionType):
        return union_text(arguments, classes)
    name = (origin or kind).__name__
    if name in ("ndarray", "NDArray") and arguments:
        element = typing.get_args(arguments[-1])[0] if name == "ndarray" else arguments[0]
        return f"NDArray[{element.__name__}]"
    package = (origin or kind).__module__.partition(".")[0]
    if package == "invasion_core" and inspect.isclass(origin or kind):
        classes.append(origin or kind)
    if arguments:
        return f"{name}[{', '.join(type_text(each, classes) for each in arguments)}]"
    return f"pa.{name}" if package == "pyarrow" else name


def union_text(kinds, classes):
    """Python spells out the aliases in a union, so they are put together again."""
    names = []
    for name, alias in (("ArrayLike", ArrayLike), ("Path", PathLike), ("Path", Location)):
        members = typing.get_args(alias)
        if members and all(member in kinds for member in members):
            names.append(name)
            kinds = [kind for kind in kinds if kind not in members]
    return " | ".join(names + [type_text(kind, classes) for kind in kinds])


def default_text(value):
    if repr(value) == "<factory>":
        return "..."
    if dataclasses.is_dataclass(value):
        return f"{type(value).__name__}()"
    return value.__name__ if callable(value) else repr(value)


def signature_text(name, function, classes):
    signature = inspect.signature(function)
    parts, by_name = [], False
    for parameter in signature.parameters.values():
        if parameter.name == "self":
            continue
        if parameter.kind is parameter.KEYWORD_ONLY and not by_name:
            parts.append("*")
        by_name = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_POSITIONAL)
        text = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "") + parameter.name
        if parameter.annotation is not parameter.empty:
            text += f": {type_text(parameter.annotation, [])}"
        if parameter.default is not parameter.empty:
            text += f" = {default_text(parameter.default)}"
        parts.append(text)
    returns = ""
    if not inspect.isclass(function) and signature.return_annotation is not signature.empty:
        returns = f" -> {type_text(signature.return_annotation, classes)}"
    line = f"{name}({', '.join(parts)}){returns}"
    return line if len(line) <= WIDTH else "".join([f"{name}(\n", *(f"    {part},\n" for part in parts), f"){returns}"])


def summary(value):
    text = inspect.cleandoc(value.__doc__ or "").split("\n\n")[0].replace("\n", " ")
    # Python gives a record without a docstring its signature as one.
    return "" if text.startswith(f"{getattr(value, '__name__', '')}(") else text


def member_lines(owner):
    """A class's own properties and methods."""
    for name, member in vars(owner).items():
        if name.startswith("_"):
            continue
        if isinstance(member, property | cached_property):
            getter = member.fget if isinstance(member, property) else member.func
            yield f".{name}: {type_text(inspect.signature(getter).return_annotation, [])}"
        elif isinstance(member, types.FunctionType | classmethod | staticmethod):
            yield signature_text(f".{name}", getattr(owner, name), [])


def section(name, text, lines):
    code = "\n".join(lines)
    return "\n\n".join(filter(None, [f"### `{name}`", text.strip(), f"```py\n{code}\n```\n"]))


def entry(name, value, classes):
    if not callable(value):
        return f"### `{name}`\n\n{', '.join(f'`{item}`' for item in value)}\n"
    if not inspect.isclass(value):
        lines = [signature_text(name, value, classes)]
    elif issubclass(value, Exception):
        lines = [f"class {name}({', '.join(base.__name__ for base in value.__bases__)})"]
    else:
        lines = [signature_text(name, value, []), *member_lines(value)]
    return section(name, summary(value), lines)


def result_entry(result, source, classes):
    fields = inspect.get_annotations(result).items()
    lines = [f".{name}: {type_text(kind, classes)}" for name, kind in fields if not name.startswith("_")]
    return section(result.__name__, f"From `{source}`. {summary(result)}", [*lines, *member_lines(result)])


def page():
    sections, public, sources = [HEAD], [], {}
    for suffix in MODULES:
        module = import_module(f"invasion_core{suffix}")
        names = [*module.__all__, *getattr(module, "_NEED_AN_EXTRA", ())]
        sections.append(f"## `ic{suffix}`\n")
        for name in sorted(names, key=lambda name: (name[0].isupper(), name)):
            returned = []
            public.append(getattr(module, name))
            sections.append(entry(name, public[-1], returned))
            sources |= {result: f"ic{suffix}.{name}" for result in returned if result not in sources}
    sections += [STATUS, RESULTS]
    for result in [result for result in sources if result not in public]:
        parts = []
        sections.append(result_entry(result, sources[result], parts))
        for part in parts:
            if part not in public and part not in sources:
                sources[part] = result.__name__
                sections.append(result_entry(part, result.__name__, []))
    return "\n".join(sections)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
