"""The network that a user names: known by its content, and loaded once in each process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from invasion_core.errors import require
from invasion_core.imaging.segmentation.found import Segmenter
from invasion_core.imaging.segmentation.sam import PRETRAINED
from invasion_core.imaging.segmentation.threads import torch_threads
from invasion_core.io.failures import reading
from invasion_core.io.location import Location, PathLike, absolute, locate
from invasion_core.io.segmenter_files import MODEL_SUFFIX, read_segmenter
from invasion_core.pipeline.outlines.parts import files_digest

# A network takes every core that it is given, and much memory, so a process runs one image at a time.
_ONE_AT_A_TIME = threading.Lock()


def load_segmenter(model: PathLike = PRETRAINED) -> Segmenter:
    """A `.safetensors` file from `segment train`, or a pretrained SAM 2 from a folder or by its name on the hub."""
    if _is_file(locate(model)):
        return read_segmenter(model)
    require("torch", "segment")
    from invasion_core.imaging.segmentation.pretrained import PretrainedSegmenter

    return PretrainedSegmenter(str(model))


def _is_file(place: Location) -> bool:
    return place.suffix.lower() == MODEL_SUFFIX or (isinstance(place, Path) and place.is_file())


class Model(NamedTuple):
    """What a worker needs in order to load the same network."""

    place: PathLike
    identity: str
    """A digest of the file or folder, or else the name."""
    threads: int | None = None
    """None leaves them to PyTorch."""

    @classmethod
    def named(cls, model: PathLike) -> "Model":
        place = locate(model)
        if not (_is_file(place) or (isinstance(place, Path) and place.is_dir())):
            return cls(str(model), str(model))
        with reading(place):
            return cls(absolute(place), f"sha256:{files_digest([place])}")

    def load(self) -> Segmenter:
        with _ONE_AT_A_TIME:
            return _loaded(self.place, self.identity)

    @contextmanager
    def running(self) -> Iterator[None]:
        with _ONE_AT_A_TIME, torch_threads(self.threads):
            yield


@lru_cache(1)
def _loaded(place: PathLike, identity: str) -> Segmenter:
    return load_segmenter(place)
