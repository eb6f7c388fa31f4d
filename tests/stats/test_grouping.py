"""Groups that hold replicates are not tested on their organoids."""

import numpy as np
import pytest

import invasion_core as ic
from invasion_core.errors import InputError
from tests.stats.experiments import experiment

COMMANDS = (["variance", "--replicates", 0], ["models", "--replicates", 0], ["associate", "--feature", "k14"])


def study(paired=False):
    rng = np.random.default_rng(0)
    frame = experiment(rng, 4, 12, {"a": 1, "b": 1}, paired=paired).rename(columns={"treatment": "genotype"})
    return frame.assign(k14=rng.normal(size=len(frame)))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(("paired", "cause"), [(False, "8 mice (column 'mouse') lie inside"), (True, "lie across")])
def test_commands_stop_and_point_to_compare(cli, tmp_path, suffix, paired, cause):
    path = tmp_path / f"scores.{suffix}"
    getattr(study(paired), f"to_{suffix}")(path)
    for command, *options in COMMANDS:
        outcome = cli(command, path, *options, "--group", "genotype")
        assert outcome.status == 1 and cause in outcome.stderr and "invasion-core compare" in outcome.stderr
        assert cli(command, path, *options, "--group", "genotype", "--unit", "genotype").status == 0


def test_units_are_found_though_no_piece_shows_them():
    frame = study().sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="8 mice"):
        ic.stats.sum_tables([frame[row : row + 1] for row in range(len(frame))], group="genotype")


def test_named_units_and_treatments_without_any():
    frame = study().rename(columns={"mouse": "flask", "genotype": "treatment"})
    with pytest.raises(InputError, match="column 'flask'"):
        ic.stats.associate(frame, "k14", group="treatment", unit="flask")
    with pytest.raises(InputError, match="no column tells the replicates apart"):
        ic.stats.sum_tables([frame], group="treatment")
    assert len(ic.stats.sum_tables([frame], group="treatment", unit="row").labels) == 2


@pytest.mark.parametrize(
    ("group", "others"),
    [
        ("tumor", {"image": np.arange(96) // 3, "organoid_id": np.arange(96) % 12, "plate": np.arange(96) % 2}),
        ("sample", {"image": np.arange(96) // 3}),
        ("biopsy", {"patient": np.arange(96) // 24}),
        ("biopsy", {"source": np.arange(96)}),
        ("biopsy", {"well": np.arange(96)}),
    ],
)
def test_groups_that_are_replicates_themselves(group, others):
    plain = study().rename(columns={"mouse": group})
    frame = plain.assign(**others)
    assert ic.stats.associate(frame, "k14", group=group) == ic.stats.associate(plain, "k14", group=group)
    assert len(ic.stats.sum_tables([frame], group=group).labels) == 8
