"""Training the real network, and its file."""

import json
from pathlib import Path

import numpy as np
import pytest

import invasion_core as ic
from invasion_core.imaging.segmentation.agreement import compare_outlines
from invasion_core.imaging.segmentation.found import as_picture
from invasion_core.imaging.segmentation.simulation import simulate_images
from invasion_core.pipeline.segmentation import training as pipeline

pytestmark = pytest.mark.segment

STEPS = 30
TRAIN = ["segment", "train", "tracings.parquet", "--image", "images", "-o", "model.safetensors", "--steps", "1"]


@pytest.fixture(scope="module")
def simulated():
    return simulate_images(15)


@pytest.fixture(scope="module")
def trained(simulated):
    return ic.train_segmenter(simulated.images, simulated.outlines, groups=simulated.tumors, steps=STEPS)


@pytest.fixture(scope="module")
def saved(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    ic.write_segmenter(trained, path)
    return path


def stored(path):
    from safetensors import safe_open

    with safe_open(path, "np") as file:
        return {name: file.get_tensor(name) for name in file.offset_keys()}, json.loads(
            file.metadata()["invasion_core"]
        )


def test_training_learns_to_outline_a_tumor_that_it_has_not_seen(simulated, trained):
    held = list(trained.validation.found)
    assert len({simulated.tumors[image] for image in held}) == 1 and len(held) + trained.n_images == 15
    assert trained.validation.agreement.median_iou > 0.65
    untrained = ic.train_segmenter(simulated.images, simulated.outlines, groups=simulated.tumors, steps=1)
    assert untrained.validation.agreement.median_iou < 0.3


def test_the_file_finds_the_same_outlines_and_records_their_agreement(simulated, trained, saved):
    segmenter, held = ic.load_segmenter(saved), trained.validation.found
    found = [[each.outline for each in segmenter.find(as_picture(simulated.images[image]))] for image in held]
    for ours, earlier in zip(found, held.values(), strict=True):
        np.testing.assert_allclose(np.vstack(ours), np.vstack(earlier), atol=0.01)
    agreement = compare_outlines([simulated.outlines[image] for image in held], found).summary
    record = stored(saved)[1]
    assert record["validation"]["median_iou"] == pytest.approx(agreement.median_iou, abs=1e-3)
    assert (record["validation"]["n_groups"], record["training"]["steps"]) == (1, STEPS)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: b"", "truncated"),
        (lambda data: data[:-100], "truncated"),
        (lambda data: b"PK\3\4" + data[4:9000], "not safetensors"),
        (lambda data: data[:-4] + b"\1\2\3\4", "weights have changed"),
        (lambda data: data.replace(b'"invasion_core"', b'"somebody_else"', 1), "not a model that `segment train`"),
        (lambda data: data.replace(b'format_version\\": 1', b'format_version\\": 9', 1), "format 9.*upgrade"),
        (lambda data: data.replace(b'\\"scale', b'\\"scalp', 1), "do not fit together"),
    ],
)
def test_bad_files_are_refused(saved, tmp_path, damage, words):
    path = tmp_path / "bad.safetensors"
    path.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ic.InputError, match=f"bad.safetensors: .*{words}"):
        ic.load_segmenter(path)
    path.unlink()


@pytest.fixture
def folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("segment", "simulate", "-o", ".", "--images", 4, "--tumors", 4)


def test_the_command_says_what_it_held_out(cli, folder):
    status, printed, _ = cli(*TRAIN)
    assert status == 0 and "Trained on 6 tracings in 3 images" in printed
    assert "Held out 2 tracings in 1 image, by column 'tumor': 'T" in printed and "Too few to judge" in printed
    assert Path("model.validation.pdf").read_bytes().startswith(b"%PDF")
    printed = cli(*TRAIN, "--holdout", 0).stdout
    assert "Trained on 8 tracings" in printed and "has not been checked" in printed
    assert "model.validation.pdf is of an earlier model" in printed
    assert stored("model.safetensors")[1]["validation"] is None


@pytest.mark.parametrize("step", ["validated", "_plotted", "write_files"])
def test_a_failure_after_the_training_does_not_cost_the_model(cli, folder, trained, monkeypatch, step):
    def fail(*_):
        raise OSError("no room")

    monkeypatch.setattr(pipeline, "train", lambda *_: trained)
    monkeypatch.setattr(pipeline, step, fail)
    status, printed, message = cli(*TRAIN)
    assert status == 1 and "the model was saved" in message and "no room" in message
    assert printed.endswith("Wrote model.safetensors\n") and ic.load_segmenter("model.safetensors")


def test_a_model_cannot_choose_the_code_that_runs_it(trained):
    segmenter = trained.segmenter
    settings = segmenter.settings()
    settings["sam"]["attn_implementation"] = "eager"
    restored = segmenter.restore(segmenter.weights(), settings)
    assert restored._network.sam.config._attn_implementation == "sdpa"
