"""What goes wrong on Windows, checked on any system. `make test-windows` runs the whole suite there."""

import ntpath
import os
import subprocess
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from invasion_core.cli import app

import invasion_core as ic
from invasion_core.errors import without_secrets
from invasion_core.io import atomic, location, parquet
from invasion_core.io.naming import NamePattern
from invasion_core.io.outlines import pairing
from invasion_core.pipeline.outlines import parts
from invasion_core.runtime.processes import is_running
from tests.systems import WINDOWS


@pytest.fixture
def windows_paths(monkeypatch):
    monkeypatch.setattr(location, "os", SimpleNamespace(path=ntpath, sep="\\", fspath=os.fspath))
    for module in (parts, pairing):
        monkeypatch.setattr(module, "absolute", lambda path: path)


@pytest.fixture
def plates(tmp_path):
    """Two inputs whose columns differ."""
    for number in (1, 2):
        (folder := tmp_path / "in" / f"plate={number}").mkdir(parents=True)
        triangle = '{"type": "Polygon", "coordinates": [[[0, 0], [5, 0], [5, 5], [0, 0]]]}'
        feature = f'{{"type": "Feature", "geometry": {triangle}, "properties": {{"note{number}": 1}}}}'
        (folder / "a.geojson").write_text(feature)
    return tmp_path / "in"


def test_a_campaign_resumes_where_trailing_dots_are_dropped(plates, tmp_path, monkeypatch):
    realpath = os.path.realpath
    monkeypatch.setattr(os.path, "realpath", lambda path, **more: realpath(str(path).rstrip("."), **more))
    assert [ic.batch(plates, tmp_path / "out").n_earlier for _ in range(2)] == [0, 2]


def test_a_part_is_closed_before_it_is_replaced(plates, tmp_path, monkeypatch):
    opened, replaced, put_in_place = [], [], atomic._put_in_place

    def open_input(path):
        opened.append((path, location.open_input(path)))
        return opened[-1][1]

    def replace(temporary, target):
        replaced.extend(stream.closed for path, stream in opened if path == target)
        put_in_place(temporary, target)

    monkeypatch.setattr(parquet, "open_input", open_input)
    monkeypatch.setattr(atomic, "_put_in_place", replace)
    ic.batch(plates, tmp_path / "out")
    assert replaced and all(replaced)


@pytest.mark.parametrize(
    ("path", "key"),
    [(r"C:\lab\in\a.tif", "../in/a.tif"), (r"D:\in\a.tif", "D:/in/a.tif"), (r"\\nas\lab\a.tif", "//nas/lab/a.tif")],
)
def test_an_input_on_any_drive_has_a_key(windows_paths, path, key):
    assert parts.PartFolder(PureWindowsPath(r"C:\lab\out"), {}).key_of(PureWindowsPath(path)) == key


def test_files_on_one_drive_or_two_are_named_apart(windows_paths):
    assert location.names_below_common_folder([r"C:\lab\p1\a", r"C:\lab\p10\a"]) == ["p1/a", "p10/a"]
    assert location.names_below_common_folder([r"C:\p\a", r"D:\p\a"]) == ["C:/p/a", "D:/p/a"]


def test_a_mask_is_closest_to_the_image_of_its_own_plate(windows_paths):
    mask, own, other = (PureWindowsPath("C:/", name, "A01.tif") for name in ("masks/p2", "images/p2", "images/p1"))
    assert pairing._kinship(own, mask) > pairing._kinship(other, mask)


@pytest.mark.parametrize("template", [r"{plate}\{well}", "{plate}/{well}"])
def test_a_pattern_takes_either_slash(windows_paths, template):
    assert NamePattern(template).match(r"masks\p1\A01.tif") == {"plate": "p1", "well": "A01"}


def test_a_url_with_backslashes_is_a_url_and_shows_no_secret(monkeypatch, tmp_path):
    assert location.locate(Path((tmp_path / "a.csv").as_uri())) == tmp_path / "a.csv"
    monkeypatch.setattr(location, "_locate_url", str)
    mangled = PureWindowsPath("s3://ID:se/cret@lab/in/a.csv?region=x")
    assert location.locate(mangled) == "s3://ID:se/cret@lab/in/a.csv?region=x"
    assert without_secrets(f"{mangled}: no") == "s3://lab/in/a.csv: no"
    assert without_secrets(r'{"a": "s3:\\ID:se\\cret@lab\\a", "b": "x:\n"}') == r'{"a": "s3://lab/a", "b": "x:\n"}'


def test_single_quotes_are_taken_off():
    assert list(map(app._unquoted, ["'{a}_{b}'", "'", "5'UTR"])) == ["{a}_{b}", "'", "5'UTR"]


def test_a_process_that_has_ended_is_known():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        assert is_running(process.pid)
        process.kill()
    assert not is_running(process.pid)


@pytest.mark.skipif(not WINDOWS, reason="other systems replace an open file")
def test_a_result_that_excel_holds_open_stops_the_command_before_its_work(cli, plates, tmp_path):
    import _winapi

    (path := tmp_path / "scores.csv").write_text("earlier")
    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, 1, 0, _winapi.OPEN_EXISTING, 0, 0)
    message = cli("batch", plates, "-o", path).stderr
    _winapi.CloseHandle(handle)
    assert "open in another program" in message and path.read_text() == "earlier"


@pytest.mark.parametrize("name", ["day 1: scores.csv", "what?/scores.csv", "x" * 256 + ".csv"])
def test_a_name_that_windows_cannot_store_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(atomic, "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(ic.InvasionError, match=r"cannot hold|too long"):
        atomic.check_writable(tmp_path / name)
