"""Damaged and special files are named, and never read in part."""

import os
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile

import invasion_core as ic
from invasion_core.io.outlines.parquet import ParquetSource
from invasion_core.io.tables import iter_table, read_table
from invasion_core.io.writer import write_table
from invasion_core.layouts import ColumnNames

READERS = {
    "whole": lambda path: len(read_table(path)),
    "pieces": lambda path: sum(map(len, iter_table(path))),
    "outlines": lambda path: sum(map(len, ParquetSource(path, ColumnNames()).read(0, 1))),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_flipped_bit_in_a_footer_gives_all_rows_or_an_error(tmp_path, reader):
    path, outcomes = tmp_path / "a.parquet", set()
    table = pa.table({"x": [[0.0, 4, 0]] * 6, "y": [[0.0, 0, 3]] * 6})
    pq.write_table(table, path, row_group_size=3, store_schema=False, write_statistics=["x.list.element"])
    whole = path.read_bytes()
    footer = range(len(whole) - 8 - pq.read_metadata(path).serialized_size, len(whole) - 8)
    for place, bit in zip(footer, np.random.default_rng(len(reader)).integers(8, size=len(footer)), strict=True):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
        try:
            outcomes.add(READERS[reader](path))
        except ic.InputError:
            outcomes.add("refused")
    assert outcomes == {6, "refused"}


def test_a_changed_value_in_a_file_of_ours_is_noticed(tmp_path):
    path, values = tmp_path / "a.parquet", np.arange(1.0, 9)
    write_table(pa.table({"v": values}), path)
    path.write_bytes(path.read_bytes().replace(values.tobytes(), values[::-1].tobytes()))
    with pytest.raises(ic.InputError, match="damaged"):
        read_table(path)


@pytest.mark.parametrize(("offset", "damage"), [(46 + 2, b"\0"), (46 + 4, b"x"), (33, b"\1")])
def test_damage_to_an_archives_list_of_files_drops_no_roi(tmp_path, fixtures, offset, damage):
    with zipfile.ZipFile(path := tmp_path / "set.zip", "w") as archive:
        for name in ("a.roi", "b.roi", "notes"):
            archive.writestr(name, (fixtures / "rois/T01_Day6_01.roi").read_bytes())
    assert len(ic.read_contours(path)) == 2
    whole = path.read_bytes()
    place = whole.index(b"PK\1\2") + offset
    path.write_bytes(whole[:place] + damage + whole[place + 1 :])
    with pytest.raises(ic.InputError, match="damaged"):
        ic.read_contours(path)


@pytest.mark.parametrize("tag", ["TileOffsets", "TileByteCounts"])
def test_a_lost_tile_is_told_from_an_empty_one(tmp_path, tag):
    path, tiles = tmp_path / "mask.tif", [np.pad(np.ones((6, 6), "u1"), 5), None] * 2
    tifffile.imwrite(path, iter(tiles), shape=(32, 32), dtype="u1", tile=(16, 16), compression="zlib")
    assert len(ic.read_contours(path)) == 2
    with tifffile.TiffFile(path, mode="r+") as tiff:
        values = tiff.pages[0].tags[tag]
        values.overwrite((0, *values.value[1:]))
    with pytest.raises(ic.InputError, match="damaged"):
        ic.read_contours(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipes_and_looping_links_stop_nothing(cli, tmp_path):
    (tmp_path / "a.txt").write_text("0 0\n4 0\n0 3\n")
    (tmp_path / "loop.txt").symlink_to("loop.txt")
    for name in ("pipe.csv", "pipe.parquet", "pipe.tif"):
        os.mkfifo(tmp_path / name)
        status, _, message = cli("batch", tmp_path / name)
        assert status == 1 and "not a regular file" in message
    assert "not a regular file" in cli("variance", tmp_path / "pipe.csv").stderr
    assert ic.batch(tmp_path, tmp_path / "scores.parquet").n_outlines == 1
    (tmp_path / "out").mkdir()
    (tmp_path / "out/loop").symlink_to("loop")
    assert ic.batch(tmp_path / "a.txt", tmp_path / "out").n_outlines == 1
