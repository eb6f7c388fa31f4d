"""Training the network on a laboratory's own tracings."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from invasion_core.errors import InputError, whole_number
from invasion_core.imaging.segmentation.examples import Example, Examples, Ring
from invasion_core.imaging.segmentation.found import Picture
from invasion_core.imaging.segmentation.network import Network, box_overlaps, close_ups
from invasion_core.imaging.segmentation.sam import PRETRAINED, best_device, load_sam, low_precision
from invasion_core.imaging.segmentation.trained import TrainedSegmenter
from invasion_core.runtime.threads import Progress

STEPS = 1500
_PATCHES_A_STEP = 4
# Pictures are scaled so that the median organoid is this many pixels across, but never enlarged by more than this.
_WORKING_WIDTH, _MOST_ENLARGEMENT = 64, 3
_ENCODER_RATE, _HEAD_RATE = 1e-4, 2e-3
_FROZEN_BLOCKS = 3


def fit(
    pictures: Sequence[Picture],
    tracings: Sequence[Sequence[Ring]],
    *,
    steps: int = STEPS,
    pretrained: str = PRETRAINED,
    seed: int = 0,
    progress: Progress | None = None,
) -> TrainedSegmenter:
    """Learn to outline what was traced. Each picture is read once, and has a list of (vertices, 2) tracings."""
    steps = whole_number("steps", steps, 1)
    widths = [np.sqrt(np.ptp(ring, axis=0).prod()) for rings in tracings for ring in rings]
    if not widths or not np.median(widths) > 0:
        raise InputError("there are no tracings to learn from")
    scale = min(_WORKING_WIDTH / float(np.median(widths)), _MOST_ENLARGEMENT)
    device = best_device()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = Network.from_sam(load_sam(pretrained)).to(device).train()
    examples = Examples(pictures, tracings, scale, seed)
    optimizer = _optimizer(network)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 30, 1.5 * (1 - step / steps), 1)
    )
    for step in range(steps):
        batch = [Example(*(part.to(device) for part in examples.draw())) for _ in range(_PATCHES_A_STEP)]
        with low_precision(device):
            loss = _loss(network, batch)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimizer.step()
        schedule.step()
        if progress:
            progress(step + 1, steps)
    return TrainedSegmenter(network, scale)


def _optimizer(network: Network) -> torch.optim.Optimizer:
    network.encoder.requires_grad_(False)
    tuned = network.encoder.blocks[_FROZEN_BLOCKS:].requires_grad_(True)
    heads = [weight for name, weight in network.named_parameters() if not name.startswith("encoder.")]
    groups = [{"params": list(tuned.parameters()), "lr": _ENCODER_RATE}, {"params": heads, "lr": _HEAD_RATE}]
    return torch.optim.AdamW(groups, weight_decay=0.05, fused=True)


def _loss(network: Network, batch: list[Example]) -> Tensor:
    features = network.features(torch.stack([example.pixels for example in batch]))
    loss = _marking_loss(*network.marks(features), batch)
    hinted = [(example, maps) for example, maps in zip(batch, features, strict=True) if len(example.hints)]
    if not hinted:
        return loss
    views = [close_ups(example.pixels, maps, example.hints, example.drawn) for example, maps in hinted]
    logits = network.outliner(*(torch.cat(parts) for parts in zip(*views, strict=True)))
    return loss + _outlining_loss(logits, torch.cat([example.masks for example, _ in hinted]))


def _marking_loss(logits: Tensor, boxes: Tensor, batch: list[Example]) -> Tensor:
    depth = torch.stack([example.depth for example in batch])
    share = torch.stack([example.share for example in batch])
    near = torch.stack([example.near for example in batch])
    organoids = share.sum().clamp(min=1)
    errors = functional.binary_cross_entropy_with_logits(logits, depth, reduction="none")
    # Far from every tracing there may be organoids that nobody traced. There the error has a ceiling, so debris is
    # unlearnt, but whatever looks just like the traced organoids is not.
    errors = torch.where(near, errors, logits.sigmoid())
    # Small organoids count as much as large ones.
    weights = torch.maximum(share, torch.tensor(1 / 200))
    true_boxes = torch.stack([example.boxes for example in batch])
    box_errors = -(box_overlaps(boxes, true_boxes) + 0.01).log() * 4 * share * depth**2
    return (2 * (weights * errors).sum() + box_errors.sum()) / organoids


def _outlining_loss(logits: Tensor, masks: Tensor) -> Tensor:
    inside = logits.sigmoid()
    dice = 1 - (2 * (inside * masks).sum(dim=(1, 2)) + 1) / ((inside + masks).sum(dim=(1, 2)) + 1)
    return 4 * functional.binary_cross_entropy_with_logits(logits, masks) + 2 * dice.mean()
