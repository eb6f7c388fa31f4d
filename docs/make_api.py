"""Write docs/api.md from the signatures and docstrings of the public names."""

import inspect
from importlib import import_module
from pathlib import Path

MODULES = ("", ".stats", ".fingerprints", ".report", ".imaging", ".screen", ".cellgraph", ".growth", ".deconvolution")
HEAD = """# API reference

`import invasion_core as ic` reaches everything here, and loads each package on first use. `help()` has each
function's arguments, shapes and examples. `make docs` writes this page.
"""
STATUS = """## `ic.status`

| Name | Purpose |
|---|---|
| `NAMES` | The words that the `status` column of scores can hold, in the order of their codes. |
"""


def entry(name, value):
    summary = (inspect.getdoc(value) or "").split("\n\n")[0].replace("\n", " ")
    if summary.startswith(f"{name}("):
        # A record without a docstring of its own.
        summary = "Holds " + ", ".join(f"`{field}`" for field in inspect.signature(value).parameters) + "."
    if not inspect.isfunction(value):
        return f"| `{name}` | {summary} |"
    parameters = inspect.signature(value).parameters.values()
    shown = [p.name for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    return f"| `{name}({', '.join(shown + ['...'] * (len(shown) < len(parameters)))})` | {summary} |"


def page():
    sections = [HEAD]
    for suffix in MODULES:
        module = import_module(f"invasion_core{suffix}")
        names = [*module.__all__, *getattr(module, "_NEED_AN_EXTRA", ())]
        values = {name: getattr(module, name) for name in sorted(names, key=lambda n: (n[0].isupper(), n))}
        rows = [entry(name, value) for name, value in values.items() if callable(value)]
        sections.append("\n".join([f"## `ic{suffix}`", "", "| Name | Purpose |", "|---|---|", *rows, ""]))
    return "\n".join([*sections, STATUS])


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
