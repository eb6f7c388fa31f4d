import subprocess
import sys

import pytest

LIST_MODULES = "import sys; from invasion_core.cli.app import run; assert run(sys.argv[1:]) == 0; print(*sys.modules)"


def modules_after(*arguments):
    line = [sys.executable, "-c", LIST_MODULES, *map(str, arguments)]
    return set(subprocess.run(line, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split())


@pytest.mark.parametrize("arguments", [["--help"], ["batch", "--help"], ["--version"]])
def test_help_imports_nothing_heavy(arguments):
    assert not modules_after(*arguments) & {"numba", "pandas", "pyarrow", "numpy"}


def test_batch_imports_no_pandas(fixtures, tmp_path):
    modules = modules_after("batch", fixtures / "organoids.parquet", "-o", tmp_path / "out.parquet")
    assert "numba" in modules and not modules & {"pandas", "scipy.fft", "numba.cuda", "numba_cuda"}
