"""Only `runtime/` may lean on names that the next Numba can change, and the versions that it leans on are capped."""

import ast
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: needs for name, needs in PROJECT["optional-dependencies"].items() if name not in ("test", "lint")}
REQUIREMENTS = [Requirement(text) for needs in [PROJECT["dependencies"], *EXTRAS.values()] for text in needs]
INTERNALS = ("config", "core", "cudadrv", "dispatcher")


def names_of_numba(source):
    """What a module imports of Numba or llvmlite, and the internals that it reaches through `cuda`."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute) and node.attr in INTERNALS and ast.unparse(node.value) == "cuda":
            found.add(f"numba.cuda.{node.attr}")
    return {name for name in found if name.partition(".")[0] in ("numba", "numba_cuda", "llvmlite")}


@pytest.mark.parametrize(
    "source", ["import llvmlite.ir", "def f():\n from numba.core import cgutils", "cuda.cudadrv.driver.driver"]
)
def test_private_names_are_noticed(source):
    assert names_of_numba(source) - {"numba.cuda"}


def test_only_runtime_uses_private_names_of_numba():
    paths = [*ROOT.glob("invasion_core/**/*.py"), *ROOT.glob("cli/**/*.py")]
    used = {(path.parent.name, name) for path in paths for name in names_of_numba(path.read_text("utf-8"))}
    assert {(folder, name) for folder, name in used if folder != "runtime"} == {("cuda", "numba.cuda")}


def test_numba_is_capped_and_every_dependency_has_a_lower_bound():
    def bounded(operator):
        return {need.name for need in REQUIREMENTS if any(each.operator == operator for each in need.specifier)}

    assert bounded("<") >= {"numba", "llvmlite", "numba-cuda"}
    assert bounded(">=") == {need.name for need in REQUIREMENTS} - {"invasion-core"}
