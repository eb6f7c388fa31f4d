"""The examples in docstrings and in the manual are run, and the packages in the tree are the packages that ship."""

import doctest
import importlib
import re
import runpy
import tomllib
from pathlib import Path

import pytest

from tests.manual import examples, run_examples

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = [path for path in sorted(ROOT.glob("invasion_core/**/*.py")) if ">>> " in path.read_text("utf-8")]


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_docstring_examples(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    result = doctest.testmod(importlib.import_module(name))
    assert result.attempted and not result.failed


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
WITH_NETWORK = ROOT / "docs/segmentation.md"


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=pytest.mark.segment if page == WITH_NETWORK else ())
        for page in PAGES
        if examples(page.read_text("utf-8"))
    ],
)
def test_manual_examples(page, cli, fixtures, tmp_path, monkeypatch):
    if page == WITH_NETWORK:
        monkeypatch.setattr("invasion_core.imaging.segmentation.fitting.STEPS", 1)
    run_examples(page.name, page.read_text("utf-8"), cli, fixtures, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("invasion_core/**/*.py")}
    commands = {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("cli/**/*.py")}
    assert found | {f"invasion_core.{name}" for name in commands} == set(listed)


def test_the_api_reference_is_current():
    assert (ROOT / "docs/api.md").read_text("utf-8") == runpy.run_path(str(ROOT / "docs/make_api.py"))["page"]()
