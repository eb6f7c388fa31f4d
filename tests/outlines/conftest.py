import pyarrow.parquet as pq
import pytest

import invasion_core as ic


@pytest.fixture
def campaign(tmp_path):
    """Twelve plates in Hive folders, with ids that are unique over all of them."""
    table = ic.simulate_cohort(2400, vertices=30).to_table()
    for plate in range(12):
        folder = tmp_path / "campaign" / f"batch={plate // 6}" / f"plate=P{plate:02}"
        folder.mkdir(parents=True)
        pq.write_table(table[200 * plate : 200 * (plate + 1)], folder / "contours.parquet", row_group_size=50)
    return tmp_path / "campaign"


@pytest.fixture
def assert_complete(campaign, tmp_path):
    """Check a data set, as Arrow's own reader sees it, against one single-machine run."""

    def check(folder, filesystem=None, **options):
        expected = pq.read_table(ic.batch(campaign, tmp_path / "reference.parquet", **options).output)
        found = pq.read_table(folder, filesystem=filesystem).select(expected.column_names).cast(expected.schema)
        assert found.drop_columns("source").sort_by("organoid_id") == expected.drop_columns("source").sort_by(
            "organoid_id"
        )

    return check
