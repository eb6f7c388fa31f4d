"""A real scheduler and two worker processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import tifffile
from distributed import Client

import invasion_core as ic
from invasion_core.runtime.processes import local_cluster
from tests.systems import COMMAND, not_on_windows, starts_workers

pytestmark = [pytest.mark.xdist_group("dask"), starts_workers]

# Enough points that a plate takes long enough to be interrupted.
SLOW = {"n_points": 65_536}


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def start(campaign, out, client):
    line = [COMMAND, "batch", campaign, "-o", out, "--points", "65536", "--scheduler", client.scheduler.address]
    return subprocess.Popen(line, stdout=subprocess.DEVNULL)


def wait_for_parts(out, count, process):
    while len(list(out.rglob("part-*.parquet"))) < count and process.poll() is None:
        time.sleep(0.002)


def test_everything_listens_on_loopback(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    hosts = {c.laddr.ip for process in processes for c in process.net_connections() if c.status == "LISTEN"}
    assert hosts == {"127.0.0.1"}


def test_scores_equal_one_machine_bit_for_bit(cli, client, campaign, tmp_path, assert_complete, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (campaign / "broken.parquet").write_text("broken")
    status, _, message = cli("batch", "campaign", "-o", "out/", "--scheduler", client.scheduler.address)
    assert status == 1 and "broken.parquet" in message
    assert_complete(tmp_path / "out")


def test_masks_scale_the_same_way(client, tmp_path):
    for number in range(1, 4):
        tifffile.imwrite(tmp_path / f"w{number}.tif", np.pad(np.ones((5, 5 * number), "u1"), 9))
    ic.batch(tmp_path / "*.tif", tmp_path / "out", pattern="w{well}", scheduler=client)
    assert pq.read_table(tmp_path / "out", columns=["well", "n_pixels"]).to_pydict() == {
        "well": [1, 2, 3],
        "n_pixels": [25, 50, 75],
    }


@pytest.mark.parametrize("moment", [1, 7])
def test_a_killed_client_loses_and_doubles_nothing(client, campaign, tmp_path, assert_complete, moment):
    process = start(campaign, tmp_path / "out", client)
    wait_for_parts(tmp_path / "out", moment, process)
    process.kill()
    process.wait()
    assert ic.batch(campaign, tmp_path / "out", scheduler=client, **SLOW).n_earlier >= 200 * moment
    assert_complete(tmp_path / "out", **SLOW)


@not_on_windows("cannot send or block this signal")
def test_local_workers_leave_ctrl_c_to_the_client(client):
    assert all(signal.SIGINT in mask for mask in client.run(signal.pthread_sigmask, signal.SIG_BLOCK, []).values())
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])


@not_on_windows("cannot send or block this signal")
def test_ctrl_c_while_a_local_cluster_starts(campaign, tmp_path):
    line = [COMMAND, "batch", campaign, "-o", tmp_path / "out", "--scheduler", "local", "--threads", "1"]
    process = psutil.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True)
    # The first two children track resources, and the third is a worker.
    while len(process.children()) < 3 and process.poll() is None:
        time.sleep(0.005)
    children = process.children()
    os.killpg(process.pid, signal.SIGINT)
    _, message = process.communicate(timeout=120)
    assert process.returncode == 130 and message.splitlines() == ["error: interrupted; no unfinished output was kept"]
    assert not list(tmp_path.glob("out/**/*.parquet"))
    assert all(child.status() == "zombie" for child in psutil.wait_procs(children, 0.5)[1])


@pytest.mark.parametrize("moment", [1, 6])
def test_a_killed_worker_loses_and_doubles_nothing(client, campaign, tmp_path, assert_complete, moment):
    client.wait_for_workers(2)
    victim = min(client.run(os.getpid).values())
    process = start(campaign, tmp_path / "out", client)
    wait_for_parts(tmp_path / "out", moment, process)
    psutil.Process(victim).kill()
    assert process.wait(300) == 0
    assert_complete(tmp_path / "out", **SLOW)
    assert not list((tmp_path / "out").rglob("*.tmp"))


def test_an_unreachable_scheduler(cli, campaign, tmp_path, monkeypatch):
    monkeypatch.setattr("invasion_core.runtime.processes._CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        status, _, message = cli("batch", campaign, "-o", tmp_path / "out", "--scheduler", address)
    assert status == 1 and f"no Dask scheduler answered at {address}" in message
    assert not list(tmp_path.glob("out/*"))


def test_a_script_needs_no_main_guard(campaign, tmp_path):
    call = f"ic.batch({str(campaign / 'batch=0')!r}, 'out', scheduler='local', threads=1)"
    (tmp_path / "script.py").write_text(f"import invasion_core as ic\nprint('top')\nprint({call}.n_outlines)")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == (["top", "1200"], "")
