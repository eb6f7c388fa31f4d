"""Where a pretrained model's files are: in a folder, in Hugging Face's cache, or still to be downloaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from invasion_core.errors import InputError, require

SETTINGS, WEIGHTS = "config.json", "model.safetensors"

_PATIENCE_SECONDS = 10


def model_folder(name: str) -> Path:
    """The folder with the model's settings and weights. The network is used only if they are not yet here."""
    if Path(name).is_dir():
        missing = [file for file in (SETTINGS, WEIGHTS) if not (Path(name) / file).is_file()]
        if missing:
            raise InputError(f"{name}: this is not a model's folder, as it has no {' and no '.join(missing)}")
        return Path(name)
    hub = require("huggingface_hub", "segment")
    try:
        hub.utils.validate_repo_id(name)
    except ValueError:
        raise InputError(f"{name}: this is neither a folder nor the name of a model on Hugging Face") from None
    cached = [hub.try_to_load_from_cache(name, file) for file in (SETTINGS, WEIGHTS)]
    if all(isinstance(path, str) for path in cached):
        return Path(cached[0]).parent
    return _download(hub, name)


def _download(hub: Any, name: str) -> Path:
    try:
        with _discreetly(hub):
            # With no network this fails at once, where a download would retry for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(name, WEIGHTS), timeout=_PATIENCE_SECONDS)
            hub.hf_hub_download(name, SETTINGS)
            return Path(hub.hf_hub_download(name, WEIGHTS)).parent
    except (hub.errors.RepositoryNotFoundError, hub.errors.RemoteEntryNotFoundError) as error:
        raise InputError(
            f"{name}: this is not a folder, and Hugging Face offers no model of that name with {SETTINGS} and {WEIGHTS}"
        ) from error
    except Exception as error:  # The classes of a failed connection vary with the hub's HTTP library.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{name}: the model is not on this machine, and could not be downloaded from Hugging Face ({cause}). "
            f"Try again, or copy its {SETTINGS} and {WEIGHTS} into a folder and give that in place of the name"
        ) from error


@contextmanager
def _discreetly(hub: Any) -> Iterator[None]:
    """Without the hub's usage statistics and notices. Its environment variables are read only on import."""
    verbosity, was_disabled = hub.logging.get_verbosity(), hub.constants.HF_HUB_DISABLE_TELEMETRY
    hub.logging.set_verbosity_error()
    hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    finally:
        hub.logging.set_verbosity(verbosity)
        hub.constants.HF_HUB_DISABLE_TELEMETRY = was_disabled
