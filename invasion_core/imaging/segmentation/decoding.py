"""Segment Anything's answer to clicks or boxes. The model's own forward pass is tied to a side of 1,024 pixels."""

from typing import TYPE_CHECKING, Any, NamedTuple

from invasion_core.errors import require

if TYPE_CHECKING:
    from torch import Tensor


class Features(NamedTuple):
    """What the encoder saw, in cells of 4, 8 and 16 pixels."""

    fine: "Tensor"
    middle: "Tensor"
    coarse: "Tensor"


def encode(sam: Any, pixels: "Tensor") -> Features:
    """Of (pictures, colours, height, width), with one colour or three, and sides that are multiples of 32."""
    return Features(*sam.vision_encoder(pixels.expand(-1, 3, -1, -1)).fpn_hidden_states)


def decode(sam: Any, features: Features, prompts: "Tensor", several: bool) -> tuple["Tensor", "Tensor"]:
    """Logits (pictures, prompts, masks, side / 4, side / 4), and the IoU that the network expects of each mask.

    The pictures are square. `prompts` is (pictures, prompts, 2) for clicks, or (pictures, prompts, 4) for boxes, as
    shares of the side. With `several` each prompt has three masks, else one.
    """
    torch = require("torch", "segment")
    encoder, decoder = sam.prompt_encoder, sam.mask_decoder
    places = prompts * encoder.input_image_size - 0.5
    if prompts.shape[-1] == 2:
        clicks = places[:, :, None]
        tokens, _ = encoder(clicks, torch.ones_like(clicks[..., 0], dtype=torch.int), None, None)
    else:
        tokens, _ = encoder(None, None, places, None)
    side = features.coarse.shape[-1]
    steps = (torch.arange(side, device=places.device) + 0.5) / side
    grid = sam.shared_image_embedding(torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1))
    # Else the single mask is swapped for another whenever its edge is soft.
    decoder.dynamic_multimask_via_stability = False
    logits, expected, _, _ = decoder(
        image_embeddings=features.coarse + sam.no_memory_embedding.reshape(1, -1, 1, 1),
        image_positional_embeddings=grid.permute(2, 0, 1).expand_as(features.coarse),
        sparse_prompt_embeddings=tokens,
        dense_prompt_embeddings=encoder.no_mask_embed.weight.reshape(1, -1, 1, 1),
        multimask_output=several,
        high_resolution_features=[decoder.conv_s0(features.fine), decoder.conv_s1(features.middle)],
    )
    return logits.float(), expected.float()
