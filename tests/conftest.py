import json
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, settings
from invasion_core.cli.app import run

from tests.systems import WINE

ROOT = Path(__file__).parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("realdata") and not REAL_DATA.is_dir():
        pytest.skip("the public data is not in ../shared/data")
    if item.get_closest_marker("segment") and not find_spec("transformers"):
        pytest.skip("the segment extra is not installed")


@pytest.fixture(scope="session", autouse=WINE)
def no_worker_processes():
    """Skip a test when it comes to start a pool."""

    def skip(*_, **__):
        pytest.skip("process pools hang under Wine")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("loky.ProcessPoolExecutor", skip)
        patch.setattr("invasion_core.runtime.processes._start_cluster", skip)
        yield


@pytest.fixture(scope="session")
def real_data():
    return REAL_DATA


@pytest.fixture(scope="session")
def fixtures():
    return ROOT / "data_fixtures"


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def cli(capsys):
    """Run a command in this process. An exception that would be a traceback fails the test."""

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        messages = [line for line in printed.err.splitlines() if not line.startswith("Compiling")]
        return Outcome(status, printed.out, "\n".join(messages))

    return call


@pytest.fixture
def recorded():
    """The version and parameters in a Parquet file that we wrote."""
    return lambda path: json.loads(pq.read_schema(path).metadata[b"invasion_core"])
