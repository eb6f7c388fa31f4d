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


@pytest.mark.parametrize(
    ("line", "unneeded"),
    [
        ("batch contours.parquet", {"scipy.fft", "numba.cuda", "numba_cuda", "pyarrow.compute"}),
        ("models scores.parquet", set()),
        ("pools scores.parquet", {"numba"}),
        ("power --tumors 9 --organoids 9", {"numba"}),
        ("growth randomize study.csv --groups 2", set()),
    ],
)
def test_a_command_imports_only_what_it_needs(examples, tmp_path, monkeypatch, line, unneeded):
    monkeypatch.chdir(examples[0])
    modules = modules_after(*line.split(), "-o", tmp_path / "out.parquet")
    assert "pyarrow" in modules and not modules & {"pandas", "scipy.stats", "matplotlib", "rich", *unneeded}
