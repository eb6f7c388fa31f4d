"""The pretrained weights of Segment Anything 2.1 (Ravi et al. 2024), and where networks run."""

import json
from pathlib import Path
from typing import Any

from invasion_core.errors import InputError, require
from invasion_core.imaging.segmentation.hub import SETTINGS, WEIGHTS, model_folder

PRETRAINED = "facebook/sam2.1-hiera-tiny"

_PARTS = "vision_config", "prompt_encoder_config", "mask_decoder_config"


def load_sam(name: str = PRETRAINED) -> Any:
    """A `transformers.Sam2Model`, from a folder or by its name on the Hugging Face hub."""
    require("torch", "segment")
    require("transformers", "segment")
    folder = model_folder(name)
    try:
        return _read_model(folder)
    except MemoryError:
        raise
    except Exception as error:  # The libraries have no common class for bad settings or weights.
        raise InputError(f"{name}: {SETTINGS} and {WEIGHTS} are not those of a SAM 2 model, or are damaged") from error


def empty_sam(settings: dict[str, Any]) -> Any:
    """The model that `settings` describe, with no memory behind its weights. It runs no code that they name."""
    import torch
    from transformers import Sam2Config, Sam2Model

    encoder = settings["vision_config"]
    if (encoder["model_type"], encoder["backbone_config"]["model_type"]) != (
        "sam2_vision_model",
        "sam2_hiera_det_model",
    ):
        raise ValueError("the image encoder is of another kind")
    config = Sam2Config(**{part: settings[part] for part in _PARTS}, attn_implementation="sdpa")
    with torch.device("meta"):
        return Sam2Model(config)


def _read_model(folder: Path) -> Any:
    """Unlike `from_pretrained`, this prints nothing and invents no weights."""
    from safetensors.torch import load_file

    model = empty_sam(json.loads((folder / SETTINGS).read_bytes()))
    weights = load_file(folder / WEIGHTS)
    # The published files also hold the parts for video.
    model.load_state_dict({name: weights[name].float() for name in model.state_dict()}, assign=True)
    return model.eval()


def best_device() -> str:
    return "cuda" if require("torch", "segment").cuda.is_available() else "cpu"


def low_precision(device: str) -> Any:
    """A context in which networks use bfloat16, where the processor has it. Elsewhere that is far slower."""
    torch = require("torch", "segment")
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(device, torch.bfloat16, enabled=native)
