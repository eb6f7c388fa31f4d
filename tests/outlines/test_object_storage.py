"""Against an S3 server that the tests start on loopback."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pyarrow.parquet as pq
import pytest
import tifffile
from moto.server import ThreadedMotoServer
from pyarrow import fs

from invasion_core.errors import OutputError, without_secrets
from invasion_core.io import atomic, location
from invasion_core.io.location import RemotePath, locate
from invasion_core.io.results import ResultsFolder, write_files
from invasion_core.io.tables import read_table
from tests.systems import WINE

pytestmark = pytest.mark.xdist_group("s3")


@pytest.fixture(scope="module")
def endpoint():
    if WINE:
        pytest.skip("under Wine, uploads reach the server in chunks that it cannot read")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        yield "{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def url(endpoint):
    return lambda key: f"s3://user:12/hunter2+x/@{key}?endpoint_override={endpoint}&scheme=http&region=us-east-1"


@pytest.fixture
def bucket(url):
    filesystem = locate(url("lab") + "&allow_bucket_creation=true").filesystem
    filesystem.create_dir("lab")
    yield filesystem
    filesystem.delete_dir_contents("lab")


def upload(bucket, folder, prefix):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        fs.copy_files(str(path), f"{prefix}/{path.relative_to(folder)}", destination_filesystem=bucket)


def test_a_campaign_from_and_to_a_bucket(cli, bucket, url, campaign, assert_complete):
    upload(bucket, campaign, "lab/in")
    assert cli("batch", url("lab/in"), "-o", url("lab/out/")).status == 0
    assert_complete("lab/out", bucket)
    assert "Kept 2,400 outlines" in cli("batch", url("lab/in"), "-o", url("lab/out/")).stdout
    assert read_table(url("lab/out"))["source"][0].as_py() == "s3://lab/in/batch=0/plate=P00/contours.parquet"
    outcome = cli("models", url("lab/out"), "--replicates", 100, "-o", url("lab/models.parquet"))
    assert outcome.status == 0
    written = [entry.path for entry in bucket.get_file_info(fs.FileSelector("lab", recursive=True)) if entry.is_file]
    assert "hunter2" not in outcome.stdout + outcome.stderr
    assert not any(b"hunter2" in bucket.open_input_file(path).read() or path.endswith(".tmp") for path in written)


def test_single_files_and_masks(cli, bucket, url, tmp_path):
    tifffile.imwrite(tmp_path / "mask.tif", np.pad(np.ones((5, 5), "u1"), 9))
    upload(bucket, tmp_path, "lab")
    assert cli("batch", url("lab/mask.tif")).status == 0
    assert pq.read_table("lab/mask.scores.parquet", filesystem=bucket)["n_pixels"].to_pylist() == [25]


@pytest.mark.parametrize("command", ["batch", "variance"])
def test_errors_name_the_object_but_not_the_secret(cli, bucket, url, command):
    status, _, message = cli(command, url("lab/absent.parquet"))
    assert status == 1 and "s3://lab/absent.parquet" in message and "hunter2" not in message


def test_a_usage_error_shows_no_secret(cli, url):
    status, _, message = cli("variance", url("lab/a.parquet"), url("lab/b.parquet"))
    assert status == 2 and "s3://lab/b.parquet" in message and "hunter2" not in message


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://ID:a/b+c@lab/in?region=x: no", "s3://lab/in: no"),
        ("s3:/ID:1/c@lab/x@y and gs://k:p@ss@lab", "s3://lab/x@y and gs://lab"),
        ('{"a": "abfs://lab/plate 1?sv=1&sig=a%2f", "b": "c?d=1"}', '{"a": "abfs://lab/plate 1", "b": "c?d=1"}'),
        ("hdfs://host:8020/a@b", "hdfs://host:8020/a@b"),
    ],
)
def test_secrets_leave_any_text(text, shown):
    assert without_secrets(text) == shown


@pytest.mark.parametrize(("typed", "key"), [("día 1/5% #2+", "día 1/5% #2+"), ("plate%201", "plate 1")])
def test_names_are_taken_as_typed(cli, bucket, url, campaign, typed, key):
    upload(bucket, campaign / "batch=0/plate=P00", f"lab/{key}")
    assert cli("batch", url(f"lab/{typed}"), "-o", url(f"lab/{typed} é.parquet")).status == 0
    assert len(pq.read_table(bucket.open_input_file(f"lab/{key} é.parquet"))) == 200


def test_a_folder_of_results_in_a_bucket(bucket, url):
    write_files([(url("lab/out/b.csv"), "mine")])
    for text in ("first", "second"):
        ResultsFolder(url("lab/out"), ["a.csv"], command="test", omitted=["b.csv"]).write({"a.csv": text}, {})
    assert [bucket.open_input_file(f"lab/out/{name}.csv").read() for name in "ab"] == [b"second", b"mine"]


def test_an_object_too_large_to_copy_is_uploaded_in_place(bucket, url, monkeypatch):
    monkeypatch.setattr(atomic, "_LARGEST_S3_COPY", 3)
    monkeypatch.setattr(atomic, "_upload_and_rename", None)
    write_files([(url("lab/a.csv"), "whole")])
    assert bucket.open_input_file("lab/a.csv").read() == b"whole"

    def cut_short(*_, **__):
        with bucket.open_output_stream(locate(url("lab/b.csv")).key) as file:
            file.write(b"wh")
        raise OSError("lost")

    monkeypatch.setattr(fs, "copy_files", cut_short)
    with pytest.raises(OutputError):
        write_files([(url("lab/b.csv"), "whole")])
    assert not bucket.get_file_info("lab/b.csv").is_file


def test_a_store_that_cannot_rename(bucket):
    handler = Mock(fs.FileSystemHandler, wraps=bucket, get_type_name=lambda: "flat", normalize_path=str)
    handler.open_output_stream = lambda path, metadata: bucket.open_output_stream(path)
    handler.create_dir = Mock()
    handler.move.side_effect = NotImplementedError
    write_files([(RemotePath(fs.PyFileSystem(handler), "lab/a.csv", "flat://"), "whole")])
    assert [entry.path for entry in bucket.get_file_info(fs.FileSelector("lab"))] == ["lab/a.csv"]
    assert handler.move.called and bucket.open_input_file("lab/a.csv").read() == b"whole"


def test_a_record_of_a_run_holds_none_of_its_urls_options(cli, bucket, url, tmp_path):
    assert cli("growth", "simulate", "-o", url("lab/study.csv")).status == 0
    assert cli("growth", "explore", url("lab/study.csv"), "-o", tmp_path, "--no-report").status == 0
    record = (tmp_path / "parameters.json").read_text()
    assert '"study.csv"' in record and "endpoint" not in record


@pytest.mark.parametrize("secret", ["hunter2//x", "/hunter2/./x//"])
def test_two_slashes_in_a_secret_survive_arguments_that_are_paths(cli, bucket, endpoint, monkeypatch, secret):
    def url(key):
        return f"s3://user:{secret}@lab/{key}?endpoint_override={endpoint}&scheme=http&region=us-east-1"

    def from_uri(uri):
        filesystem, key = fs.FileSystem.from_uri(uri)
        secrets.add(filesystem.__reduce__()[1][0]["secret_key"])
        return filesystem, key

    # The server takes any secret.
    secrets = set()
    monkeypatch.setattr(location, "fs", SimpleNamespace(**vars(fs) | {"FileSystem": Mock(from_uri=from_uri)}))
    outcomes = [
        cli("growth", "simulate", f"--output={url('study.csv')}"),
        cli("growth", "explore", url("study.csv"), "-o", url("out"), "--no-report"),
        cli("growth", "explore", url("absent.csv")),
    ]
    assert [outcome.status for outcome in outcomes] == [0, 0, 1] and secrets == {secret}
    assert "hunter2" not in str(outcomes) + bucket.open_input_file("lab/out/parameters.json").read().decode()
