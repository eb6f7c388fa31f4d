"""The shares of `batch` that more cores cannot shorten: `python -m benchmarks.shares`, with py-spy installed.

Few cores will do, but they must be idle: py-spy also counts the time for which the GIL's holder waits for a core.
"""

import re
import sys
import tempfile
from pathlib import Path
from subprocess import run

from benchmarks import inputs
from benchmarks.page import duration, table
from benchmarks.processes import run_command

_SAMPLES_A_SECOND = 250
_TIMED_COMMAND = """
import time
from invasion_core.cli.app import main
try:
    main()
finally:
    print("CPU:", time.process_time(), time.thread_time())
"""


def cpu_seconds(source, output, n):
    """In all, on the main thread, and with the GIL held."""
    samples = output.with_suffix(".samples")
    spy = "py-spy", "record", "--gil", "--nonblocking", f"--rate={_SAMPLES_A_SECOND}", "--format=raw", "-o", samples
    command = sys.executable, "-c", _TIMED_COMMAND, "batch", source, "-o", output
    done = run([*spy, "--", *command], capture_output=True, text=True, check=False)
    assert f"Scored {n:,} of {n:,}" in done.stdout, done.stderr
    whole, main_thread = map(float, re.search("CPU: (.*)", done.stdout)[1].split())
    # A stack that changes while it is read counts as an error, and its thread held the GIL.
    held = sum(map(int, re.search(r"Samples: (\d+) Errors: (\d+)", done.stdout).groups()))
    return whole, main_thread, held / _SAMPLES_A_SECOND


def measure(n=10_000_000, per_plate=20_000):
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plates = inputs.write_plates(folder / "plates", n, per_plate)
        one_file = inputs.write_repeated(folder / "in.parquet", plates / "000000.parquet", n // per_plate)
        # This compiles the kernels.
        run_command("batch", plates / "000000.parquet", "-o", folder / "first.parquet")
        for case, source, output in [
            ("One file", one_file, "one.parquet"),
            (f"Files of {per_plate:,}, into one", plates, "many.parquet"),
            (f"Files of {per_plate:,}, into a folder", plates, "scores"),
        ]:
            whole, *parts = cpu_seconds(source, folder / output, n)
            rows.append((case, duration(whole), *(f"{part / whole:.1%}" for part in parts)))
    return (f"`batch` on {n:,} outlines", "CPU time", "Main thread", "GIL held"), rows


if __name__ == "__main__":
    print(table(*measure()))
