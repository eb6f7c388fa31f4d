"""With NUMBA_DISABLE_JIT=1, everything gives its result or says what to change."""

import json
import shutil

from tests.runtime.test_compiled_code import python

MESSAGE = "this needs Numba's compiler, which NUMBA_DISABLE_JIT turns off; unset that variable"

EVERY_COMMAND = """
import contextlib, io, json, sys
from invasion_core.cli.app import run

outcomes = {}
for name, arguments in json.loads(sys.argv[1]).items():
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        outcomes[name] = run(arguments), errors.getvalue()
print(json.dumps(outcomes))
"""

THE_LIBRARY = """
import invasion_core as ic

square = ic.Contours.from_arrays([[(0, 0), (1, 0), (1, 1), (0, 1)]])
for function in ic.score, ic.resample, ic.spectrum:
    for device in "cpu", "cuda":
        try:
            function(square, device=device)
        except ic.InvasionError as error:
            print(error)
print(ic.stats.holm([0.01, 0.04]).tolist())
"""


def test_every_command(examples, tmp_path):
    folder, made = examples
    copy = shutil.copytree(folder, tmp_path / "copy")
    lines = {name: example.arguments for name, example in made.items()}
    done = python("-c", EVERY_COMMAND, json.dumps(lines), cwd=copy, NUMBA_DISABLE_JIT="1")
    assert done.returncode == 0, done.stderr
    failed = {name: errors for name, (status, errors) in json.loads(done.stdout).items() if status}
    assert "batch" in failed and "convert" not in failed
    assert failed == dict.fromkeys(failed, f"error: {MESSAGE}\n")


def test_the_library():
    done = python("-c", THE_LIBRARY, NUMBA_DISABLE_JIT="1")
    assert done.stdout.splitlines() == [MESSAGE] * 6 + ["[0.02, 0.04]"], done.stderr
