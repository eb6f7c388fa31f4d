"""Every file of a folder is scored, passed over with a reason, or failed."""

import os
import unicodedata

import numpy as np
import pytest
import tifffile

import invasion_core as ic

OUTLINE = "0 0\n8 0\n8 6\n0 6\n"
SIDE_FILES = {
    "plate.csv": "well,drug\nA1,x\n",
    "centres.csv": "id,x,y\n1,4,4\n2,9,1\n3,7,7\n",
    "particles.csv": "Label,Area,X,Y\nm.tif,30,4,4\nm.tif,41,9,1\nm.tif,25,7,7\n",
    "a.csv": "Label,Area,X,Y\nm.tif,30,4,4\n",
    "Results.csv": " ,X,Y\n1,40,4\n2,9,11\n3,70,27\n",
    "log.txt": 'Started, with "defaults\nDone; 3 images, no errors, all, saved\n',
    "settings.json": '{"diameter": 30}',
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("output", ["out.csv", "out/"])
def test_every_file_is_accounted_for(tmp_path, output):
    others = dict.fromkeys(["a.docx", "b.xml", "~$plate.xlsx", ".DS_Store", "__MACOSX/a.txt"], "")
    folder = write(tmp_path / "in", {"a.txt": OUTLINE, "_controls/b.txt": OUTLINE} | SIDE_FILES | others)
    run = ic.batch(folder, f"{tmp_path}/{output}", strict=True)
    assert (run.n_scored, run.skipped) == (2, {})
    counts = ["2 files of types", "2 hidden or system files", "1 hidden or system folder", "7 files that hold no"]
    assert [sum(f"passed over {count}" in note for note in run.notes) for count in counts] == [1] * 4
    assert len(run.notes) == 4 and len(ic.read_contours(folder)) == 2


def test_our_own_records_get_no_note(tmp_path):
    ours = {".invasion-core.json": "{}", ".image-labels/a.json": "{}"}
    run = ic.batch(write(tmp_path / "in", {"a.txt": OUTLINE} | ours), tmp_path / "out.csv")
    assert (run.n_scored, run.notes) == (1, [])


@pytest.mark.parametrize("name", SIDE_FILES)
def test_a_side_file_alone_is_refused(tmp_path, name):
    folder = write(tmp_path / "in", {name: SIDE_FILES[name]})
    for path, output in ((folder, "out.csv"), (folder, "out/"), (folder / name, "out.csv")):
        with pytest.raises(ic.InputError, match=name):
            ic.batch(path, f"{tmp_path}/{output}")
    with pytest.raises(ic.InputError, match=name):
        ic.read_contours(folder, skip_unreadable=True)


def test_bare_numbers_of_unknown_meaning_fail(tmp_path):
    folder = write(tmp_path / "in", {"a.txt": OUTLINE, "b.txt": "0 0 1\n8 0 2\n8 6 4\n0 6 3\n"})
    assert list(ic.batch(folder).skipped) == [str(folder / "b.txt")]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and links")
def test_pipes_and_links(tmp_path):
    folder = write(tmp_path / "in", {"a.txt": OUTLINE})
    os.mkfifo(folder / "pipe.csv")
    for name, target in (("loop.txt", "loop.txt"), ("again", "."), ("b.txt", "a.txt")):
        (folder / name).symlink_to(target)
    run = ic.batch(folder)
    assert (run.n_scored, list(run.skipped)) == (1, [str(folder / "loop.txt")])
    assert "2 links" in run.notes[0] and "1 pipe" in run.notes[1]


def test_a_converted_copy_is_known_from_any_working_folder(tmp_path, monkeypatch):
    write(tmp_path, {"study/in/day1/a.txt": OUTLINE, "other/day1/a.txt": OUTLINE})
    monkeypatch.chdir(tmp_path / "study")
    ic.convert("in", "in/copy.parquet")
    ic.convert("../other", "in/other.parquet")
    monkeypatch.chdir(tmp_path)
    run = ic.batch("study/in")
    assert run.n_outlines == 2 and "copy.parquet" in run.notes[0]


def test_cellposes_folders_give_each_object_once(tmp_path):
    names = ["txt_outlines/a_cp_outlines.txt", "outlines/a_outlines.png", "flows/a_dP.tif", "a_seg.npy", "a_rois.zip"]
    names.append("a.tif")
    folder = write(tmp_path / "in", dict.fromkeys([*names, "masks/a_cp_masks.tif"], ""))
    tifffile.imwrite(folder / "masks/a_cp_masks.tif", np.pad(np.ones((5, 5), "u2"), 4))
    run = ic.batch(folder)
    assert (run.n_scored, run.skipped) == (1, {}) and "5 further Cellpose files" in run.notes[0]
    assert "1 image that Cellpose segmented" in run.notes[1] and len(run.notes) == 2
    assert ic.batch(folder, pattern="{well}_cp_masks").skipped == {}


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_however_they_are_stored(tmp_path, stored, typed):
    name, wanted = (unicodedata.normalize(form, "M\xfcller") for form in (stored, typed))
    folder = write(tmp_path / "\xe9", {f"{name}_1.txt": OUTLINE})
    tifffile.imwrite(tmp_path / f"{name}.tif", np.full((9, 9), 0.5, "f4"))
    found = ic.read_contours(folder / f"{wanted}*", pattern="{tumor}_{n}", image=tmp_path / "{tumor}.tif")
    assert found.attributes["c1_mean"].to_pylist() == [0.5]
