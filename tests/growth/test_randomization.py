"""Annealing, against enumeration and random splits."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from invasion_core import InputError, ParameterError, growth
from tests.growth.dense import animal_scores, evenly_split, every_assignment, imbalance


def untreated(animals, seed=0, **options):
    return growth.simulate({"none": 0.03}, animals=animals, times=(-21, -14, -7, 0), seed=seed, **options).to_pandas()


def groups_of(result, names):
    return result.assignment.to_pandas().set_index("id").loc[names, "group"].factorize()[0]


@pytest.mark.parametrize("groups", [2, 3, 4])
@pytest.mark.parametrize("animals", range(8, 13))
def test_reaches_the_optimum_of_an_enumeration(animals, groups):
    candidates = every_assignment(animals, groups)
    for seed in range(3):
        frame = untreated(animals, seed)
        names, scores = animal_scores(frame)
        result = growth.randomize(frame, groups, seed=seed)
        assert result.imbalance == pytest.approx(imbalance(scores, candidates).min())
        assert result.imbalance == pytest.approx(imbalance(scores, groups_of(result, names)[None])[0])


@pytest.mark.parametrize(
    ("animals", "groups", "cage_size"), [(12, 2, 3), (12, 3, 4), (11, 3, 5), (12, 4, 3), (10, 3, 1)]
)
def test_reaches_the_optimum_within_blocks(animals, groups, cage_size):
    for seed in range(3):
        frame = untreated(animals, seed, cage_size=cage_size)
        names, scores = animal_scores(frame)
        cage, candidates = frame.groupby("id")["cage"].first()[names].to_numpy(), every_assignment(animals, groups)
        result = growth.randomize(frame, groups, block="cage", seed=seed)
        for name in set(cage):
            candidates = candidates[evenly_split(candidates[:, cage == name], groups)]
            assert evenly_split(groups_of(result, names)[None, cage == name], groups).all()
        assert result.imbalance == pytest.approx(imbalance(scores, candidates).min())


def beats_random_splits(frame, groups):
    names, scores = animal_scores(frame[frame["time"] <= 0])
    splits = np.random.default_rng(0).permuted(np.tile(np.arange(len(names)) % groups, (10_000, 1)), axis=1)
    ours = imbalance(scores, groups_of(growth.randomize(frame, groups), names)[None])[0]
    return ours < imbalance(scores, splits).min() / 2


@pytest.mark.parametrize("groups", [2, 6])
def test_84_animals_beat_10000_random_splits(groups):
    assert beats_random_splits(untreated(84), groups)


@pytest.mark.realdata
def test_84_real_xenografts_beat_10000_random_splits(real_data):
    assert beats_random_splits(pd.read_csv(real_data / "growth" / "kulgap_p11.csv"), 6)


def test_seeds_give_other_partitions_where_several_are_as_good():
    frame = untreated(30)
    partitions = {tuple(groups_of(growth.randomize(frame, 3, seed=seed), frame["id"].unique())) for seed in range(4)}
    assert len(partitions) == 4
    assert growth.randomize(frame, 3).tables() == growth.randomize(frame, 3).tables()


def test_seeds_assign_the_one_best_split_of_few_animals_in_every_way():
    curves = growth.prepare(untreated(12))
    results = [growth.randomize(curves, 3, seed=seed) for seed in range(40)]
    assert len({tuple(groups_of(result, curves.unit_names)) for result in results}) == 1
    assert len({tuple(result.assignment["group"].to_pylist()) for result in results}) == 6


def test_names_are_drawn_at_random_even_for_the_larger_group():
    curves = growth.prepare(untreated(7))
    sheets = [growth.randomize(curves, ["a", "b", "c"], steps=200, seed=seed).assignment for seed in range(150)]
    first = Counter(sheet["group"][0].as_py() for sheet in sheets)
    largest = Counter(Counter(sheet["group"].to_pylist()).most_common(1)[0][0] for sheet in sheets)
    assert all(33 <= counts[name] <= 67 for counts in (first, largest) for name in "abc")


def test_glands_stay_with_their_animal_and_later_readings_do_not_count():
    frame = growth.simulate(glands=3, missing=0.05).to_pandas()
    result = growth.randomize(frame, 2)
    assert result.assignment["animal"].to_pylist() == [f"m{number}" for number in range(1, 17)]
    assert result.assignment == growth.randomize(frame[frame["time"] <= 0].eval("time = time + 50"), 2).assignment
    own = frame.query("animal == 'm1' and time <= 0").groupby("id")
    lines = [np.polyfit(gland["time"], np.log10(gland["y"]), 1) for _, gland in own]
    first = result.assignment.to_pylist()[0]
    assert [first["growth_rate"], first["level"]] == pytest.approx(np.mean(lines, axis=0))


def test_refusals():
    frame = untreated(6)
    with pytest.raises(InputError, match="4 groups need 8"):
        growth.randomize(frame, 4)
    with pytest.raises(InputError, match="no growth rate can be found for 'm1'"):
        growth.randomize(frame[3:], 2)
    assert "Not assigned: 'm1'." in growth.randomize(frame[3:], 2, exclude="m1").notes
    with pytest.raises(ParameterError, match="distinct names"):
        growth.randomize(frame, ["a", "A"])
