"""Against an S3 server that the tests start on loopback."""

import numpy as np
import pyarrow.parquet as pq
import pytest
import tifffile
from moto.server import ThreadedMotoServer
from pyarrow import fs

from invasion_core.io.tables import read_table

pytestmark = pytest.mark.xdist_group("s3")


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield "{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def url(endpoint):
    return lambda key: f"s3://user:hunter2@{key}?endpoint_override={endpoint}&scheme=http&region=us-east-1"


@pytest.fixture
def bucket(url):
    filesystem, _ = fs.FileSystem.from_uri(url("lab") + "&allow_bucket_creation=true")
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
