"""Each use of CUDA is in a process of its own, since the simulator is chosen at import."""

import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

import invasion_core as ic
from tests.runtime.test_compiled_code import python
from tests.strategies import SQUARE

needs_extra = pytest.mark.skipif(find_spec("numba_cuda") is None, reason="needs the cuda extra")
SQUARES = ic.Contours.from_arrays([SQUARE])
SHARED = ["tests/shape/test_oracle.py", "tests/shape/test_status.py", "tests/shape/test_traces.py"]


def run_on_gpu(*arguments, simulated):
    plugins = "-p", "tests.cuda.on_gpu", "-p", "no:cacheprovider"
    done = python("-m", "pytest", "-q", *plugins, *arguments, NUMBA_ENABLE_CUDASIM=str(int(simulated)))
    assert done.returncode == 0, done.stdout


def device_array(length, dtype="f8", columns=(), **fields):
    interface = {"shape": (length, *columns), "typestr": np.dtype(dtype).str, "data": (0, False), "version": 3}
    return SimpleNamespace(__cuda_array_interface__=interface | fields)


@needs_extra
def test_in_the_simulator():
    # It computes with NumPy, which warns of the NaN that faulty rows are meant to produce.
    small = "checks or bow_tie or float32 or faulty_traces"
    run_on_gpu("tests/cuda/checks.py", *SHARED, "-k", small, "-W", "ignore::RuntimeWarning", simulated=True)


@needs_extra
def test_on_a_real_gpu():
    if python("-c", "from numba import cuda; assert cuda.is_available()", NUMBA_ENABLE_CUDASIM="0").returncode:
        pytest.skip("no GPU")
    # The discs' test asks for the familiar measures.
    run_on_gpu("tests/cuda/checks.py", *SHARED, "-k", "not discs", simulated=False)


@needs_extra
def test_the_host_code_compiles_every_kernel_to_ptx_and_packs_its_arguments(tmp_path):
    done = python("-m", "tests.cuda.stand_in", tmp_path, NUMBA_ENABLE_CUDASIM="0", NUMBA_CACHE_DIR=str(tmp_path))
    assert done.returncode == 0, done.stderr
    assert sorted(path.stem for path in tmp_path.glob("*.ptx")) == ["check_offsets", "run_rows"]
    ptx = (tmp_path / "run_rows.ptx").read_text()
    assert all(wanted in ptx for wanted in (".entry", "shfl.sync", "bar.warp.sync", "ld.shared.f64", "sqrt.rn.f64"))


@needs_extra
def test_without_a_gpu_there_is_one_message():
    code = (
        "import invasion_core as ic\n"
        "for function in ic.score, ic.resample, ic.spectrum:\n"
        "    try: function(ic.Contours.from_arrays([]), device='cuda')\n"
        "    except ic.InvasionError as error: print(error)"
    )
    done = python("-c", code, CUDA_VISIBLE_DEVICES="-1", NUMBA_ENABLE_CUDASIM="0")
    assert (done.stdout.count("no NVIDIA GPU"), done.stderr) == (3, "")


def test_without_the_extra_it_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(ic.MissingExtraError, match=r"\[cuda\]"):
        ic.score(SQUARES, device="cuda")


def test_a_refused_batch_makes_no_folder_and_clears_none(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    source = tmp_path / "outline.txt"
    np.savetxt(source, SQUARE)
    assert cli("batch", source, "-o", tmp_path / "earlier").status == 0
    before = sorted(tmp_path.rglob("*"))
    for output in ("earlier", "new", "new.parquet"):
        done = cli("batch", source, "--device", "cuda", "--overwrite", "-o", tmp_path / output)
        assert (done.status, done.stderr.count("[cuda]")) == (1, 1)
    assert sorted(tmp_path.rglob("*")) == before


def test_the_cpu_path_imports_nothing_of_cuda(tmp_path):
    code = (
        "import sys; at_start = set(sys.modules); import invasion_core as ic\n"
        "ic.score, ic.spectrum, ic.resample(ic.Contours.from_arrays([[(0, 0), (1, 0), (1, 1)]]))\n"
        "print([name for name in set(sys.modules) - at_start if {'cuda', 'numba_cuda'} & set(name.split('.'))])"
    )
    assert python("-c", code, NUMBA_CACHE_DIR=str(tmp_path)).stdout.strip() == "[]"


@pytest.mark.parametrize(
    ("contours", "options"),
    [
        (SQUARES, {"device": "gpu"}),
        (SQUARES, {"keep_on_device": True}),
        (SQUARES, {"device": "cuda", "measures": True}),
        ((device_array(4), device_array(4), device_array(2, "i8")), {}),
    ],
)
def test_nothing_moves_to_the_other_device_unasked(contours, options):
    with pytest.raises(ic.ParameterError):
        ic.score(contours, **options)


@pytest.mark.parametrize(
    "wrong",
    [
        {"x": np.zeros(4)},
        {"x": device_array(5)},
        {"x": device_array(4, columns=[2])},
        {"y": device_array(4, "f2")},
        {"y": device_array(4, strides=(12,))},
        {"y": device_array(4, data=(4, False))},
        {"offsets": device_array(2, "i8", strides=(-8,))},
        {"offsets": device_array(2, "i8", strides=(0,))},
        {"offsets": device_array(2)},
        {"offsets": device_array(0, "i8")},
        {"attributes": {"id": [1, 2]}},
    ],
)
def test_arrays_on_the_device_are_checked(wrong):
    with pytest.raises(ic.InputError):
        ic.DeviceContours(**{"x": device_array(4), "y": device_array(4), "offsets": device_array(2, "i8")} | wrong)
