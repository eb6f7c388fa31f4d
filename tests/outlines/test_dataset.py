import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from invasion_core.io import location
from invasion_core.io.outlines import plan
from invasion_core.pipeline.outlines import dataset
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
    monkeypatch.setattr(plan, "_GROUP_FILES", 16)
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
        assert cli("variance", source, "--group", "tumor", "-o", tmp_path / name).status == 0
    a, b = (pq.read_table(tmp_path / name)["f_statistic"][0].as_py() for name in ("a.parquet", "b.parquet"))
    assert a == pytest.approx(b, rel=1e-12)


def write_square(path, side=9):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"0 0\n{side} 0\n{side} {side}\n0 {side}\n")
    return path


def test_a_new_plate_is_not_taken_for_a_deleted_one_of_its_name_and_size(tmp_path, out):
    first = write_square(tmp_path / "plate1/A01.txt", 2)
    os.utime(first, (1e9, 1e9))
    ic.batch(first, out)
    first.unlink()
    ic.batch(write_square(tmp_path / "plate2/A01.txt", 3), out)
    assert sorted(pq.read_table(out)["polygon_area"].to_pylist()) == [4, 9]


def test_parts_of_different_inputs_read_as_one_table(tmp_path, out):
    ring = [[0, 0], [4, 0], [0, 4]]
    ic.batch(write_square(tmp_path / "1_a.txt"), out, pattern="{tumor}_{well}")
    pq.write_table(pa.Table.from_pylist([{"k14": 0.5, "points": ring}]), tmp_path / "X_b.parquet")
    ic.batch(tmp_path / "X_b.parquet", out, pattern="{tumor}_{well}")
    found = pq.read_table(out, columns=["tumor", "k14", "polygon_area"]).sort_by("tumor").to_pydict()
    assert found == {"tumor": ["1", "X"], "k14": [None, 0.5], "polygon_area": [81, 8]}
    before = parts(out)
    assert ic.batch(tmp_path / "X_b.parquet", out, pattern="{tumor}_{well}").n_earlier == 2 and parts(out) == before


@pytest.mark.parametrize("key", ["status", "source"])
def test_a_partition_named_like_a_result_replaces_none(tmp_path, out, key):
    path = write_square(tmp_path / f"in/{key}=treated/a.txt")
    ic.batch(tmp_path / "in", out)
    (row,) = pq.read_table(out).to_pylist()
    assert (row[f"input_{key}"], row["status"], row["source"]) == ("treated", "ok", str(path))


def test_a_move_with_a_new_time_of_change_replaces_its_old_rows(campaign, out, tmp_path):
    ic.batch(campaign, out)
    shutil.copytree(campaign, tmp_path / "copy", copy_function=shutil.copy)
    shutil.rmtree(campaign)
    run = ic.batch(tmp_path / "copy", out)
    assert len(pq.read_table(out)) == 2400 and run.n_earlier == 0 and "12 inputs" in run.notes[0]


def test_inputs_with_equal_bytes_all_keep_their_rows(tmp_path, out):
    def sources_after(path):
        ic.batch(path, out)
        return sorted(pq.read_table(out)["source"].to_pylist())

    a, b, c, d = (tmp_path / name / "A01.txt" for name in ("day=1/a", "day=1/b", "day=2/c", "day=1/d"))
    ic.batch(write_square(a), out)
    assert sources_after(write_square(b)) == [str(a), str(b)]
    a.unlink()
    assert sources_after(b) == [str(a), str(b)]
    b.unlink()
    os.utime(write_square(c), (1e9, 1e9))
    assert sources_after(c) == [str(a), str(b), str(c)]
    assert sources_after(write_square(d)) == [str(b), str(d), str(c)]


def test_a_move_that_corrects_a_label_replaces_its_old_rows(tmp_path, out):
    ic.batch(write_square(tmp_path / "day=1/a.txt"), out)
    ic.batch((tmp_path / "day=1").rename(tmp_path / "day=2"), out)
    assert pq.read_table(out)["day"].to_pylist() == [2]


def test_a_renamed_input_replaces_its_old_rows_and_an_equal_one_elsewhere_does_not(tmp_path, out):
    ic.batch(write_square(tmp_path / "day=1/a.txt"), out)
    ic.batch(write_square(tmp_path / "day=2/a.txt"), out)
    (tmp_path / "day=2/a.txt").unlink()
    ic.batch(write_square(tmp_path / "day=2/b.txt"), out)
    found = pq.read_table(out).sort_by("source")["source"].to_pylist()
    assert found == [str(tmp_path / "day=1/a.txt"), str(tmp_path / "day=2/b.txt")]


def test_a_folder_that_appears_while_it_is_listed(tmp_path, monkeypatch):
    filesystem = Mock(**{"get_file_info.side_effect": [FileNotFoundError(), []]})
    monkeypatch.setattr(location, "_arrow_path", lambda path: (filesystem, str(path)))
    assert location.list_files(tmp_path) == []


def save_again(part):
    pq.read_table(part, partitioning=None).to_pandas().assign(qc="good").to_parquet(part)


def cut_short(part):
    part.write_bytes(part.read_bytes()[:-50])


def garble_footer(part):
    part.write_bytes(part.read_bytes()[:-900] + bytes(892) + part.read_bytes()[-8:])


def change_one_score(part):
    score = pq.ParquetFile(part).read()["spectral_power"].to_numpy()[:2].tobytes()
    part.write_bytes(part.read_bytes().replace(score, score[::-1], 1))


@pytest.mark.parametrize("spoil", [save_again, cut_short, garble_footer, change_one_score])
def test_a_part_whose_input_is_gone_is_named_and_kept(cli, campaign, out, spoil):
    ic.batch(campaign / "batch=0/plate=P00", out)
    (part,) = parts(out)
    spoil(part)
    content = part.read_bytes()
    shutil.rmtree(campaign / "batch=0")
    status, printed, message = cli("batch", campaign, "-o", out)
    assert part.read_bytes() == content and len(parts(out)) == 7
    assert (status, part.name in printed, part.name in message) == ((0, 1, 0) if spoil is save_again else (1, 0, 1))


@pytest.mark.parametrize("spoil", [cut_short, garble_footer, change_one_score])
def test_a_damaged_part_is_named_and_made_again(campaign, out, assert_complete, spoil):
    ic.batch(campaign, out)
    spoil(part := min(parts(out)))
    run = ic.batch(campaign, out)
    assert (run.n_outlines, run.n_earlier, run.skipped) == (200, 2200, {}) and part.name in run.notes[0]
    assert_complete(out)


def test_an_edited_part_is_neither_replaced_nor_doubled(tmp_path, out):
    ic.batch(square := write_square(tmp_path / "a.txt"), out)
    save_again(part := min(parts(out)))
    run = ic.batch(square, out)
    assert (run.n_outlines, run.n_earlier) == (0, 1)
    with pytest.raises(ic.InputError, match=part.name):
        ic.batch(write_square(square, 100), out)
    assert pq.read_table(out)["qc"].to_pylist() == ["good"]


def test_an_input_that_no_longer_reads_keeps_its_scores(campaign, out):
    ic.batch(campaign, out)
    before = parts(out)
    cut_short(victim := campaign / "batch=0/plate=P03/contours.parquet")
    assert list(ic.batch(campaign, out).skipped) == [str(victim)] and parts(out) == before


def test_a_failing_run_leaves_its_neighbour_alone(campaign, out, tmp_path, assert_complete, monkeypatch):
    write_part = dataset.write_part
    (tmp_path / "bad.parquet").write_text("bad")

    def after_a_failure(*arguments):
        monkeypatch.undo()
        with pytest.raises(ic.InputError):
            ic.batch(tmp_path / "bad.parquet", out)
        return write_part(*arguments)

    monkeypatch.setattr(dataset, "write_part", lambda *given: (write_part if parts(out) else after_a_failure)(*given))
    ic.batch(campaign, out, threads=1)
    assert_complete(out)
