"""The pretrained weights of Segment Anything 2.1 (Ravi et al. 2024), and where networks run."""

from typing import Any

from invasion_core.errors import InputError, require

PRETRAINED = "facebook/sam2.1-hiera-tiny"


def load_sam(name: str = PRETRAINED) -> Any:
    """A `transformers.Sam2Model`, from a folder or by its name on the Hugging Face hub."""
    require("torch", "segment")
    transformers = require("transformers", "segment")
    try:
        return transformers.Sam2Model.from_pretrained(name, use_safetensors=True).eval()
    except OSError as error:
        raise InputError(f"{name}: the model is not a folder here, and could not be downloaded") from error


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
