import json

import numpy as np
import pytest
from scipy import ndimage

from invasion_core.errors import InputError
from invasion_core.imaging.segmentation.found import Prompt, as_picture
from invasion_core.imaging.segmentation.hub import model_folder
from invasion_core.imaging.segmentation.overlap import overlaps
from invasion_core.imaging.segmentation.pretrained import PretrainedSegmenter
from invasion_core.imaging.segmentation.sam import PRETRAINED, load_sam

pytestmark = pytest.mark.segment


@pytest.fixture(scope="module")
def segmenter():
    return PretrainedSegmenter()


def drawn(shape, discs):
    """Dark, grainy discs (x, y, radius), and their outlines."""
    random = np.random.default_rng(0)
    y, x = np.indices(shape) + 0.5
    plane = 0.7 + random.normal(0, 0.01, shape)
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    for across, down, radius in discs:
        inside = np.clip(radius - np.hypot(x - across, y - down) + 0.5, 0, 1)
        plane += inside * (ndimage.gaussian_filter(random.normal(0, 0.2, shape), 1) - 0.4)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return as_picture(plane), [(across, down) + radius * circle for across, down, radius in discs]


@pytest.mark.parametrize(
    ("shape", "discs"),
    [((1040, 1388), [(200, 220, 130), (1150, 800, 70)]), ((150, 380), [(40, 60, 22), (200, 90, 28)])],
)
def test_each_organoid_is_found_once(segmenter, shape, discs):
    picture, outlines = drawn(shape, discs)
    found = segmenter.find(picture)
    assert len(found) == len(discs)
    assert overlaps(outlines, [one.outline for one in found]).max(axis=1).min() > 0.9


def test_a_dark_core_in_the_middle_is_not_taken_for_the_organoid(segmenter):
    picture, outlines = drawn((222, 296), [(148, 111, 65), (148, 111, 24)])
    found = segmenter.find(picture)
    assert len(found) == 1 and overlaps(outlines[:1], [found[0].outline]).item() > 0.9


@pytest.mark.parametrize("noise", [0, 1])
def test_an_empty_picture_has_nothing(segmenter, noise):
    assert segmenter.find(as_picture(np.random.default_rng(0).normal(5, noise, (221, 295)))) == []


def test_prompts_are_answered_in_order_with_smooth_outlines(segmenter):
    picture, outlines = drawn((221, 295), [(60, 60, 20), (220, 150, 30)])
    prompts = [Prompt(60, 60, 60, 60), Prompt(190, 120, 250, 180), Prompt(400, 9, 400, 9)]
    *found, outside = segmenter.find(picture, prompts)
    assert overlaps(outlines, [one.outline for one in found]).diagonal().min() > 0.9
    assert len(outside.outline) == 0
    # A staircase would be 27% longer than the circle.
    perimeter = np.hypot(*(found[1].outline - np.roll(found[1].outline, 1, axis=0)).T).sum()
    assert perimeter == pytest.approx(2 * np.pi * 30, rel=0.06)


def test_tiny_and_tile_spanning_objects_are_outlined_inside_their_boxes(segmenter):
    discs = [(420, 100, 85), (30, 40, 8)]
    picture, outlines = drawn((200, 840), discs)
    boxes = [Prompt(x - radius, y - radius, x + radius, y + radius) for x, y, radius in discs]
    found = [one.outline for one in segmenter.find(picture, boxes)]
    assert overlaps(outlines, found).diagonal().min() > 0.85
    for outline, box in zip(found, boxes, strict=True):
        assert (outline > np.array(box[:2]) - 0.1).all() and (outline < np.array(box[2:]) + 0.1).all()


def test_a_cached_model_loads_silently_offline_as_transformers_loads_it(segmenter, monkeypatch, capfd):
    import torch
    from transformers import Sam2Model

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    capfd.readouterr()
    ours = load_sam().state_dict()
    assert capfd.readouterr() == ("", "")
    theirs = Sam2Model.from_pretrained(model_folder(PRETRAINED)).state_dict()
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs)


def test_a_model_that_cannot_be_downloaded_gets_one_message(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="could not be downloaded"):
        load_sam()


def test_folders_without_a_model_are_refused(tmp_path):
    with pytest.raises(InputError, match="neither a folder nor"):
        load_sam(str(tmp_path / "absent"))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        load_sam(str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="not those of a SAM 2 model"):
        load_sam(str(tmp_path))
