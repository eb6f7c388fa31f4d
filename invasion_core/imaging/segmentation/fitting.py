"""Training the network on a laboratory's own tracings."""

from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import default_collate

from invasion_core.errors import InputError, whole_number
from invasion_core.imaging.segmentation.decoding import Features
from invasion_core.imaging.segmentation.examples import Examples, Marks, Target
from invasion_core.imaging.segmentation.found import Picture
from invasion_core.imaging.segmentation.network import CELL, Network, box_overlaps, peaks
from invasion_core.imaging.segmentation.patches import Ring
from invasion_core.imaging.segmentation.sam import PRETRAINED, best_device, load_sam, low_precision
from invasion_core.imaging.segmentation.trained import TrainedSegmenter
from invasion_core.runtime.threads import Progress

STEPS = 1000
_CLOSE_UPS_A_STEP, _SURVEYS_A_STEP = 3, 2
# Pictures are scaled so that the median organoid is this many pixels across, but never enlarged by more than this.
_WORKING_WIDTH, _MOST_ENLARGEMENT = 64, 3
_ENCODER_RATE, _DECODER_RATE, _MARKER_RATE = 1.2e-4, 3e-4, 2e-3
_FROZEN_BLOCKS = 3
# The marker is cheap beside the encoder, so each step also shows it some of the latest surveys again.
_SURVEYS_KEPT, _SURVEY_SPACING = 128, 21
_CALIBRATION_SURVEYS = 200
_LEAST_DEPTHS = np.arange(0.1, 0.9, 0.025)
_F1_FOR_RECALL = 0.02

_Survey = tuple[Features, Marks]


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
        network = Network(load_sam(pretrained)).to(device).train()
    examples = Examples(pictures, tracings, scale, seed)
    optimizer = _optimizer(network)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 30, 1.5 * (1 - step / steps), 1)
    )
    surveys: deque[_Survey] = deque(maxlen=_SURVEYS_KEPT)
    for step in range(steps):
        with low_precision(device):
            surveys.extendleft(_survey(network, examples, device) for _ in range(_SURVEYS_A_STEP))
            shown = list(surveys)
            features, marks = default_collate(shown[:_SURVEYS_A_STEP] + shown[_SURVEY_SPACING::_SURVEY_SPACING])
            loss = _marking_loss(network, features, marks) + _close_up_loss(network, examples, device)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimizer.step()
        schedule.step()
        if progress:
            progress(step + 1, steps)
    with low_precision(device):
        unseen = (_survey(network, examples, device) for _ in range(min(_CALIBRATION_SURVEYS, 2 * steps)))
        return TrainedSegmenter(network, scale, _least_depth(network, unseen))


@torch.no_grad()
def _survey(network: Network, examples: Examples, device: str) -> _Survey:
    """Only close-ups train the encoder, which makes a survey cost a third as much."""
    pixels, marks = examples.survey()
    _, middle, coarse = network.features(pixels[None, None].to(device))
    return Features(torch.empty(0), middle[0], coarse[0]), marks


@torch.no_grad()
def _least_depth(network: Network, surveys: Iterable[_Survey]) -> float:
    """The lowest depth at which marks agree with the tracings about as well as they can.

    Where only some organoids were traced, the network learns lower depths for all of them, and this falls too.
    """
    depths, hits, n_traced = [], [], 0
    for features, marks in surveys:
        logits, boxes = (part[0].cpu() for part in network.marks(default_collate([features])))
        depth = logits.sigmoid()
        missing = {tuple(box) for box in marks.boxes[marks.depth > 0].tolist()}
        n_traced += len(missing)
        for cell in peaks(depth, boxes, _LEAST_DEPTHS[0]):
            traced_there = tuple(marks.boxes.flatten(0, 1)[cell].tolist())
            depths.append(float(depth.flatten()[cell]))
            hits.append(traced_there in missing)
            missing.discard(traced_there)
    kept = np.array(depths) >= _LEAST_DEPTHS[:, None]
    f1 = 2 * (kept * hits).sum(axis=1) / (kept.sum(axis=1) + n_traced + 1)
    return float(_LEAST_DEPTHS[np.argmax(f1 >= f1.max() - _F1_FOR_RECALL)])


def _optimizer(network: Network) -> torch.optim.Optimizer:
    encoder = network.sam.vision_encoder
    network.requires_grad_(False)
    rates = {
        encoder.backbone.blocks[_FROZEN_BLOCKS:]: _ENCODER_RATE,
        encoder.neck: _DECODER_RATE,
        network.sam.mask_decoder: _DECODER_RATE,
        network.marker: _MARKER_RATE,
    }
    groups = [{"params": list(part.requires_grad_(True).parameters()), "lr": rate} for part, rate in rates.items()]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.05, fused=True)


def _close_up_loss(network: Network, examples: Examples, device: str) -> Tensor:
    pixels, marks, targets = default_collate([examples.close_up() for _ in range(_CLOSE_UPS_A_STEP)])
    targets = Target(*(part.to(device) for part in targets))
    features = network.features(pixels[:, None].to(device))
    loss = 0.2 * _marking_loss(network, features, marks)
    loss += _outlining_loss(network.masks(features, targets.click), targets)
    return loss + 0.3 * _outlining_loss(network.masks(features, targets.box), targets)


def _marking_loss(network: Network, features: Features, marks: Marks) -> Tensor:
    logits, boxes = network.marks(features)
    depth, true_boxes, share = (part.to(logits.device) for part in marks)
    errors = functional.binary_cross_entropy_with_logits(logits, depth, reduction="none")
    # Each object counts alike whatever its size: an organoid by its tracing, and anything else by the box it was given.
    cells_in_box = (boxes[..., 2:] - boxes[..., :2]).prod(dim=-1).detach() / CELL**2
    weights = torch.where(share > 0, share, 1 / cells_in_box.clamp(min=1)).clamp(min=1 / 100)
    box_errors = -(box_overlaps(boxes, true_boxes) + 0.01).log() * 4 * share * depth**2
    return (2 * (weights * errors).sum() + box_errors.sum()) / share.sum().clamp(min=1) / 2


def _outlining_loss(answer: tuple[Tensor, Tensor], targets: Target) -> Tensor:
    logits, expected_iou = answer
    masks, weight = targets.mask, targets.weight
    inside = logits.sigmoid()
    dice = 1 - 2 * (weight * inside * masks).sum(dim=(1, 2)) / (weight * (inside + masks)).sum(dim=(1, 2))
    found = (logits > 0).float()
    iou = torch.minimum(found, masks).sum(dim=(1, 2)) / torch.maximum(found, masks).sum(dim=(1, 2)).clamp(min=1)
    cell_errors = functional.binary_cross_entropy_with_logits(logits, masks, weight)
    return 4 * cell_errors + 2 * dice.mean() + (expected_iou - iou).abs().mean()
