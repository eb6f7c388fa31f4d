"""Scores on different scales are never pooled."""

import pytest

import invasion_core as ic


@pytest.mark.parametrize("other", [{"n_points": 64}, {"weights": "none"}])
def test_files_that_were_scored_differently_are_refused_together(cli, fixtures, tmp_path, other):
    files = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    ic.batch(fixtures / "organoids.parquet", files[0])
    ic.batch(fixtures / "organoids.parquet", files[1], pixel_size=2)
    assert len(ic.read_table(tmp_path)) == 2 * len(ic.read_table(files[0]))

    ic.batch(fixtures / "organoids.parquet", files[1], **other)
    for command in (
        ["variance", tmp_path],
        ["screen", "analyze", *files],
        ["report", *files, "-o", tmp_path / "r.html"],
    ):
        outcome = cli(*command)
        assert outcome.status == 1 and "b.parquet was scored with" in outcome.stderr
