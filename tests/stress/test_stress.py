"""A quick share of the kills and mutations. Each script has its own process, since it forks."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the scripts fork, and cap memory")


def run_script(name, *arguments):
    line = [sys.executable, "-m", f"tests.stress.{name}", *arguments]
    done = subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_kills():
    assert "12 kills, 0 with faults" in run_script("kills", "12", "0", "simulate", "batch", "deconvolve simulate")


def test_mutations():
    assert "330 mutations, 0 with faults" in run_script("mutations", "330", "100")
