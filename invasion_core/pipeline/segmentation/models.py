"""The network that a user names: known by its content, and loaded once in each process."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from invasion_core.errors import require
from invasion_core.imaging.segmentation.found import Found, Picture, Prompt, Segmenter
from invasion_core.imaging.segmentation.sam import PRETRAINED
from invasion_core.imaging.segmentation.threads import torch_threads
from invasion_core.io.failures import reading
from invasion_core.io.location import Location, PathLike, absolute, locate
from invasion_core.io.segmenter_files import MODEL_SUFFIX, read_segmenter
from invasion_core.pipeline.outlines.parts import files_digest
from invasion_core.runtime.threads import thread_count

# A network takes every core that it is given, and much memory, so a process runs one image at a time.
_ONE_AT_A_TIME = threading.Lock()
# Each worker holds a copy of the network, so a cluster on this machine has few workers with several threads each.
_THREADS_OF_A_WORKER = 4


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
    """A segmenter that can be sent to a worker, where it loads the same network."""

    place: Location | str
    identity: str
    """A digest of the file or folder, or else the name."""
    threads: int | None = None
    """None leaves them to PyTorch."""

    @classmethod
    def named(cls, model: PathLike) -> "Model":
        """Loaded at once, so that a missing extra or model stops a run, and its workers do not all download it."""
        place, known = locate(model), cls(str(model), str(model))
        if _is_file(place) or (isinstance(place, Path) and place.is_dir()):
            with reading(place):
                known = cls(absolute(place), f"sha256:{files_digest([place])}")
        known.load()
        return known

    @property
    def is_trained(self) -> bool:
        return _is_file(locate(self.place))

    def load(self) -> Segmenter:
        with _ONE_AT_A_TIME:
            return _loaded(self.place, self.identity)

    def find(self, picture: Picture, prompts: Sequence[Prompt] | None = None) -> list[Found]:
        network = self.load()
        with _ONE_AT_A_TIME, torch_threads(self.threads):
            return network.find(picture, prompts)

    def sharing(self, scheduler: Any, threads: int | None) -> tuple["Model", int]:
        """The model with its share of the threads, and how many workers are to run it on this machine."""
        if scheduler != "local":
            return self._replace(threads=threads if scheduler is None else None), 1
        workers = max(thread_count(threads) // _THREADS_OF_A_WORKER, 1)
        return self._replace(threads=thread_count(threads) // workers), workers


@lru_cache(1)
def _loaded(place: Location | str, identity: str) -> Segmenter:
    return load_segmenter(place)
