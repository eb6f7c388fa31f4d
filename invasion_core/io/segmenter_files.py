"""A trained segmenter in a safetensors file, which holds numbers and text and no code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from invasion_core import __version__
from invasion_core.errors import InputError, ParameterError, require
from invasion_core.io.failures import reading
from invasion_core.io.location import PathLike, local_copy, locate
from invasion_core.io.results import write_files

if TYPE_CHECKING:
    from invasion_core.imaging.segmentation.trained import TrainedSegmenter
    from invasion_core.imaging.segmentation.validation import Training

MODEL_SUFFIX = ".safetensors"
FORMAT, FORMAT_VERSION = "invasion-core segmenter", 1
# All under one key, since the library stores several in an order that changes from run to run.
_KEY = "invasion_core"


def check_model_path(path: PathLike) -> None:
    if locate(path).suffix.lower() != MODEL_SUFFIX:
        raise ParameterError(f"{path}: a model's name must end in {MODEL_SUFFIX}")


def write_segmenter(training: "Training", path: PathLike) -> None:
    """Save what `train_segmenter` returned: the segmenter, and the figures of its validation."""
    check_model_path(path)
    write_files([(path, segmenter_bytes(training))])


def segmenter_bytes(training: "Training") -> bytes:
    weights = {name: tensor.detach().cpu().contiguous() for name, tensor in training.segmenter.weights().items()}
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "checksum": _checksum(weights),
        "settings": training.segmenter.settings(),
        **training.recorded,
    }
    return bytes(require("safetensors.torch", "segment").save(weights, {_KEY: json.dumps(record)}))


def read_segmenter(path: PathLike) -> "TrainedSegmenter":
    """Read the file that `segment train` or `write_segmenter` wrote."""
    require("torch", "segment")
    with reading(path), local_copy(locate(path)) as local:
        weights, settings = _contents(local)
        from invasion_core.imaging.segmentation.trained import TrainedSegmenter

        return TrainedSegmenter.restore(weights, settings)


def _contents(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    safetensors = require("safetensors", "segment")
    # The library's own words for a folder or a locked file mislead.
    path.open("rb").close()
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            record = _record(file.metadata() or {})
            # Copied, so that a new training can replace the file while this model is in use.
            weights = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
    except safetensors.SafetensorError as error:
        raise InputError(f"the file is truncated, damaged or not safetensors ({error})") from error
    if record.get("checksum") != _checksum(weights):
        raise InputError("the model is damaged: its weights have changed since it was written")
    return weights, record["settings"]


def _record(metadata: Mapping[str, str]) -> dict[str, Any]:
    try:
        record = json.loads(metadata.get(_KEY, "{}"))
    except ValueError:
        raise InputError("the model is damaged: its description cannot be read") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError("the file holds weights, but not a model that `segment train` wrote")
    version = record.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"the model has format {version}, and this version reads format {FORMAT_VERSION}; upgrade invasion-core"
        )
    if version != FORMAT_VERSION or not isinstance(record.get("settings"), dict):
        raise InputError("the model is damaged: its description is incomplete")
    return record


def _checksum(weights: Mapping[str, Any]) -> int:
    byte = require("torch", "segment").uint8
    checksum = 0
    for name in sorted(weights):
        checksum = zlib.crc32(weights[name].flatten().view(byte).numpy(), checksum)
    return checksum
