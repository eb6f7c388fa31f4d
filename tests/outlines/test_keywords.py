import inspect
from dataclasses import fields

import pytest
from invasion_core.cli.outlines.batch import batch as batch_command
from invasion_core.cli.outlines.options import Reading, Shape
from sklearn.base import clone

import invasion_core as ic
from invasion_core.io.outlines.options import ReadKeywords, ReadOptions
from invasion_core.shape.options import ScoreKeywords, ShapeOptions
from invasion_core.transformer import InvasionScorer

POINTS = {"n_points": 256, "pixel_size": None, "smooth": "auto", "device": "cpu", "threads": None}
SPECTRUM = POINTS | {"weights": "published", "resample": True}
SCORE = SPECTRUM | {"measures": False, "protrusions": False}
READING = dict.fromkeys(["pattern", "metadata", "image", "rim_width", "saturation", "x", "y", "outline", "threads"])
READING |= {"on": (), "id": (), "mask_kind": "auto", "volumes": False, "voxel_size": None}
CONVERT = READING | {"overwrite": False, "scheduler": None, "progress": None}
CONVERT |= {"min_area": None, "largest": False, "drop_border": False, "each_plane": False, "exclude": None}
CONVERT |= {"n_points": 256, "pixel_size": None, "smooth": "auto", "resample": True}


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD)}


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (ic.resample, POINTS | {"keep_on_device": False}),
        (ic.spectrum, SPECTRUM | {"keep_on_device": False}),
        (ic.score, SCORE | {"spectrum": False, "keep_on_device": False}),
        (ic.score_batches, SCORE | {"spectrum": False, "x": None, "y": None, "outline": None}),
        (InvasionScorer, SCORE),
        (ic.read_contours, READING | {"skip_unreadable": False}),
        (ic.convert, CONVERT),
        (
            ic.batch,
            SCORE
            | CONVERT
            | {"spectrum": False, "strict": False}
            | dict.fromkeys(["summary", "overlays", "track", "time", "series"]),
        ),
    ],
)
def test_help_lists_each_keyword_and_no_other_is_taken(function, expected):
    assert defaults(function) == expected
    with pytest.raises(TypeError, match="unexpected keyword argument 'n_point'"):
        function(None, n_point=64)


@pytest.mark.parametrize(("settings", "keywords"), [(ShapeOptions, ScoreKeywords), (ReadOptions, ReadKeywords)])
def test_every_option_is_a_keyword(settings, keywords):
    assert {field.name for field in fields(settings)} == keywords.__optional_keys__


def test_the_command_has_every_option_with_the_library_default():
    offered = defaults(batch_command) | Shape.__metadata__[0]()
    assert vars(ShapeOptions()).items() <= offered.items()
    assert set(inspect.signature(Reading.__metadata__[0]).parameters) == ReadKeywords.__optional_keys__


def test_scikit_learn_can_clone_and_tune_the_scorer():
    scorer = clone(InvasionScorer(["area"], pixel_size=[2, 3])).set_params(n_points=8)
    assert scorer.transform([[(0, 0), (3, 0), (3, 2), (0, 2)]]).tolist() == [[pytest.approx(36)]]
