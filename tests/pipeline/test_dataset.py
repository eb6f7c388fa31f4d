import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from invasion_core.io import plan
from invasion_core.pipeline import dataset
from tests.strategies import star


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def parts(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.parquet")}


def test_a_rerun_does_only_what_is_new_changed_or_lost(cli, campaign, out, assert_complete, monkeypatch, tmp_path):
    monkeypatch.setattr(plan, "_STREAMED_BYTES", 1)
    monkeypatch.setattr(dataset, "PART_VALUES", 2500)
    shutil.move(campaign / "batch=1/plate=P11", tmp_path / "later")
    assert cli("batch", campaign, "-o", f"{out}/").status == 0
    first = parts(out)
    assert len(first) == 22 and {path.parent.name for path in first} >= {"plate=P00", "plate=P10"}
    status, printed, _ = cli("batch", campaign, "-o", out)
    assert status == 0 and "Kept 2,200 outlines" in printed and parts(out) == first

    shutil.move(tmp_path / "later", campaign / "batch=1/plate=P11")
    changed = campaign / "batch=0/plate=P00/contours.parquet"
    pq.write_table(pq.ParquetFile(changed).read()[:7], changed)
    lost, damaged = sorted(out.glob("batch=0/plate=P01/*"))
    lost.unlink()
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert ic.batch(campaign, out).n_outlines == 200 + 7 + 200
    assert_complete(out)


def test_parameters_are_never_mixed(cli, campaign, out, assert_complete):
    ic.batch(campaign, out)
    before = parts(out)
    status, _, message = cli("batch", campaign, "-o", out, "--points", 64)
    assert status == 2 and "n_points: 256" in message and parts(out) == before
    assert ic.batch(campaign, out).n_outlines == 0
    assert cli("batch", campaign, "-o", out, "--points", 64, "--overwrite").status == 0
    assert_complete(out, n_points=64)


def test_a_folder_of_other_data_is_left_alone(cli, campaign):
    before = parts(campaign)
    assert cli("batch", campaign, "-o", campaign, "--overwrite").status == 2
    assert parts(campaign) == before


def test_plates_may_be_given_one_at_a_time_or_moved(campaign, out, assert_complete, tmp_path):
    shutil.move(campaign, tmp_path / "elsewhere")
    ic.batch(tmp_path / "elsewhere/batch=0", out)
    assert "6 earlier inputs" in ic.batch(tmp_path / "elsewhere/batch=1", out).notes[0]
    assert len(pq.read_table(out)) == 2400
    shutil.move(tmp_path / "elsewhere", campaign)
    ic.batch(campaign, out)
    assert_complete(out)


def test_an_output_inside_its_input_is_not_read_back(campaign):
    assert [ic.batch(campaign, campaign / "scores").n_outlines for _ in range(2)] == [2400, 0]


def test_a_corrupt_input_is_named_and_the_rest_finish(cli, campaign, out, assert_complete):
    victim = campaign / "batch=0/plate=P03/contours.parquet"
    whole = victim.read_bytes()
    victim.write_bytes(whole[:999])
    status, _, message = cli("batch", campaign, "-o", out)
    assert status == 1 and "plate=P03" in message and len(pq.read_table(out)) == 2200
    victim.write_bytes(whole)
    assert ic.batch(campaign, out).n_outlines == 200
    assert_complete(out)


def test_small_files_share_parts_and_change_one_by_one(tmp_path, out, monkeypatch):
    monkeypatch.setattr(plan, "_GROUP_FILES", 4)
    (tmp_path / "in").mkdir()

    def write(number, n_vertices):
        np.savetxt(tmp_path / f"in/{number}.txt", star(number, n_vertices))

    for number in range(1, 11):
        write(number, 10)
    assert ic.batch(tmp_path / "in", out).n_parts == 3
    write(0, 11)
    write(6, 12)
    assert ic.batch(tmp_path / "in", out).n_outlines == 2
    assert sorted(pq.read_table(out)["n_vertices"].to_pylist()) == [10] * 9 + [11, 12]


def test_runs_at_the_same_time(campaign, out, assert_complete):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda inputs: ic.batch(inputs, out), [campaign, campaign, campaign / "batch=1"]))
    assert_complete(out)
    assert not list(out.rglob("*.tmp"))


def test_runs_at_the_same_time_with_other_parameters(campaign, out):
    def run(n_points):
        try:
            return ic.batch(campaign, out, n_points=n_points).n_outlines
        except ic.ParameterError:
            return 0

    with ThreadPoolExecutor(2) as pool:
        written = sorted(pool.map(run, [64, 128]))
    assert written[0] == 0 and len(parts(out)) == written[1] // 200


def test_statistics_read_the_data_set(cli, campaign, out, tmp_path):
    single = ic.batch(campaign, tmp_path / "single.parquet").output
    ic.batch(campaign, out)
    for source, name in ((single, "a.parquet"), (out, "b.parquet")):
        assert cli("variance", source, "--group", "plate", "-o", tmp_path / name).status == 0
    a, b = (pq.read_table(tmp_path / name)["f_statistic"][0].as_py() for name in ("a.parquet", "b.parquet"))
    assert a == pytest.approx(b, rel=1e-12)
