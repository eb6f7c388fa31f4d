"""Properties of the compiled code itself, each checked in a process with its own Numba settings."""

import os
import platform
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import pytest
from numba.core import config

from invasion_core.runtime.jit import kernel

ROOT = Path(__file__).parents[2]
# Optimising vector code that is full of bounds checks takes far longer than running it unoptimised.
CHECKED = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}


def python(*arguments, cwd=ROOT, **environment):
    line = [sys.executable, *arguments]
    return subprocess.run(line, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, check=False)


def test_property_tests_pass_with_bounds_checking():
    files = ["tests/shape/test_oracle.py", "tests/shape/test_status.py", "tests/layouts/test_vertex_rows.py"]
    files += ["tests/shape/test_traces.py", "tests/shape/test_descriptors.py", "-m", "not realdata"]
    # Those two would also compile the mask tracer.
    files += ["-k", "not (discs or a_mask)"]
    done = python("-m", "pytest", "-q", "-p", "no:cacheprovider", *files, **CHECKED)
    assert done.returncode == 0, done.stdout


def test_bounds_checking_reaches_vector_loads():
    code = (
        "import numba, numpy; from invasion_core.runtime import simd\n"
        "numba.njit(lambda values: simd.total(simd.load(values, 1)))(numpy.zeros(8))"
    )
    assert "IndexError" in python("-c", code, **CHECKED).stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 instructions")
def test_baseline_processors_get_vector_code_and_the_right_score(tmp_path):
    code = (
        "import invasion_core as ic; from tests import oracle, strategies\n"
        "from invasion_core.shape.score_kernel import score_rows\n"
        "outlines = [strategies.star(n, n) for n in (3, 21, 500)]\n"
        "oracle.assert_scores(ic.score(ic.Contours.from_arrays(outlines)), outlines)\n"
        "print(*score_rows.inspect_asm().values())"
    )
    done = python("-c", code, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=str(tmp_path))
    assert done.returncode == 0, done.stderr
    assert {"sqrtpd", "divpd", "mulpd"} <= set(re.findall(r"\w+", done.stdout))


def test_the_cache_notices_a_changed_callee_in_another_file(tmp_path):
    (tmp_path / "outer.py").write_text(
        "from invasion_core.inner import answer\nfrom invasion_core.runtime.jit import kernel\n"
        "@kernel\ndef call():\n    return answer()\n"
    )
    code = (
        f"import invasion_core; invasion_core.__path__.append({str(tmp_path)!r})\n"
        "from invasion_core.outer import call; print(call(), len(call.stats.cache_hits))"
    )
    printed = []
    for answer in (1, 1, 22):
        source = f"from invasion_core.runtime.jit import inline\n@inline\ndef answer():\n    return {answer}\n"
        (tmp_path / "inner.py").write_text(source)
        printed.append(python("-B", "-c", code).stdout.split())
    assert printed == [["1", "0"], ["1", "1"], ["22", "0"]]


def test_the_cache_keeps_no_old_kernel_under_a_new_source(tmp_path):
    source = "from invasion_core.runtime.jit import kernel\n@kernel\ndef call():\n    return {}\n"
    start = f"import invasion_core; invasion_core.__path__.append({str(tmp_path)!r}); import invasion_core.lone as it\n"
    edit = f"open(it.__file__, 'w').write({source.format(2)!r})\n"
    full_disk = "from numba.core.caching import IndexDataCacheFile as F; F._save_data = lambda *_: open('/', 'w')\n"
    (tmp_path / "lone.py").write_text(source.format(1))
    printed = [python("-B", "-c", f"{start}{step}print(it.call())").stdout for step in (edit, full_disk, "")]
    assert printed == ["1\n", "2\n", "2\n"]


@pytest.fixture
def tiny_kernel(tmp_path, monkeypatch):
    """Make a new dispatcher of one kernel, as a new process would."""
    monkeypatch.setattr(config, "CACHE_LOCATOR_CLASSES", "")
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.py").write_text("def answer():\n    return 42\n")
    # A file in the way, since no mode keeps the administrator out of a folder.
    (tmp_path / "__pycache__").touch()
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda: kernel(import_module("tiny").answer)
    del sys.modules["tiny"]


def was_loaded(function):
    assert function() == 42
    return bool(function.stats.cache_hits)


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_damaged_cache_heals(tiny_kernel, tmp_path, suffix):
    assert not was_loaded(tiny_kernel())
    (file,) = tmp_path.rglob(f"*.{suffix}")
    whole = file.read_bytes()
    third = len(whole) // 3
    for damaged in (b"", whole[:third] + bytes(third) + whole[2 * third :]):
        file.write_bytes(damaged)
        assert [was_loaded(tiny_kernel()) for _ in range(2)] == [False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX modes, and the cache that XDG names")
def test_no_kernel_is_loaded_from_where_others_can_write(tiny_kernel, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory() as shared:
        monkeypatch.setattr(config, "CACHE_DIR", shared)
        assert [was_loaded(tiny_kernel()) for _ in range(2)] == [False, True]
        os.chmod(shared, 0o777)
        assert [was_loaded(tiny_kernel()) for _ in range(2)] == [False, True]
    assert list(tmp_path.glob("home/**/*.nbc"))


def test_with_no_home_the_working_folder_is_no_cache(tiny_kernel, tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setattr(os.path, "expanduser", str)
    assert not was_loaded(tiny_kernel()) and not (tmp_path / "~").exists()
