"""A working folder, and a stand-in for the network."""

import pytest

from invasion_core.pipeline.segmentation import models
from tests.segmentation.scenes import DarkDiscs


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def loaded(monkeypatch):
    """Every model is a `DarkDiscs`. The list gains the name and the segmenter of each that is loaded."""
    made = []

    def load(name):
        made.append((str(name), DarkDiscs()))
        return made[-1][1]

    monkeypatch.setattr(models, "load_segmenter", load)
    models._loaded.cache_clear()
    yield made
    models._loaded.cache_clear()
