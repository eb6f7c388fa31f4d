"""Give `batch` damaged copies of valid files. It must refuse each with a message, or read it whole.

    python -m tests.stress.mutations [MUTATIONS] [FIRST]

A mutation's number is its seed. Workers are forks with a cap on memory and time, so this needs Linux.
"""

import contextlib
import os
import random
import signal
import sys
import tempfile
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import tifffile
from invasion_core.cli.app import run
from openpyxl import Workbook
from PIL import Image

import invasion_core as ic
from invasion_core.io.writer import write_table
from tests.stress.forks import fork, quiet

ROIS = sorted((Path(__file__).parents[2] / "data_fixtures" / "rois").glob("*.roi"))
CPU_SECONDS, SECONDS = 20, 200
SOUND = ("refused", "read whole", "read as another valid file")
# In these a checksum covers every value.
CHECKED = ("ours.parquet", ".png", ".zip", ".xlsx")


def valid_files():
    """Write them in the working folder."""
    contours = ic.simulate_cohort(12, vertices=8)
    write_table(contours.to_table(), "ours.parquet")
    pq.write_table(contours.to_table(), "groups.parquet", row_group_size=4, store_schema=False)
    pq.write_table(contours.to_table(), "zstd.parquet", compression="zstd", data_page_version="2.0")
    labels = np.zeros((48, 48), np.uint8)
    for number in range(3):
        labels[4 + 15 * number : 13 + 15 * number, 5 + 10 * number : 20 + 10 * number] = number + 1
    tifffile.imwrite("strips.tif", labels, rowsperstrip=16, compression="lzw")
    tifffile.imwrite("tiles.tif", labels.astype("u2"), tile=(16, 16), compression="zlib", bigtiff=True)
    tifffile.imwrite("times.tif", np.stack([labels] * 3), imagej=True, metadata={"axes": "TYX"}, compression="zlib")
    Image.fromarray(labels).save("grey.png")
    Image.fromarray(labels.astype("u2") * 300).save("deep.png")
    Path("one.roi").write_bytes(ROIS[0].read_bytes())
    with zipfile.ZipFile("set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in ROIS[:3]:
            archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes(), zipfile.ZIP_DEFLATED)
    book = Workbook()
    book.active.append(["id", "x", "y"])
    for number, outline in enumerate(contours):
        for x, y in outline.tolist():
            book.active.append([f"organoid {number}", x, y])
    book.save("vertices.xlsx")
    return {path.name: path.read_bytes() for path in sorted(Path().iterdir())}


def mutated(content, chance):
    """The kind of damage, and the damaged bytes. Half of it is near an end, where the structure is."""
    near = chance.randrange(min(300, len(content)))
    place = chance.choice([near, len(content) - 1 - near, *chance.choices(range(len(content)), k=2)])
    size = min(chance.choice([1, 2, 4, 16, 64]), len(content) - place)
    kind = chance.choice(["bit", "bit", "zeros", "ones", "noise", "cut", "gap"])
    if kind == "cut":
        return kind, content[:place]
    if kind == "bit":
        size, new = 1, bytes([content[place] ^ 1 << chance.randrange(8)])
    else:
        new = {"zeros": bytes(size), "ones": b"\xff" * size, "noise": chance.randbytes(size), "gap": b""}[kind]
    return kind, content[:place] + new + content[place + size :]


def score(name, content):
    Path(name).write_bytes(content)
    Path("out.parquet").unlink(missing_ok=True)
    with quiet() as messages:
        status = run(["batch", name, "-o", "out.parquet"])
    scores = pq.ParquetFile("out.parquet").read() if Path("out.parquet").exists() else None
    return status, messages.getvalue(), scores


def outcome(name, kind, content, expected):
    try:
        status, message, scores = score(name, content)
    except BaseException:
        return f"traceback {traceback.format_exc(-3)!r}"
    if Path(name).read_bytes() != content:
        return "the input was changed"
    if status:
        is_clear = status == 1 and f"error: {name}" in message and scores is None
        return "refused" if is_clear else f"exit {status} with {message!r}"
    if scores["spectral_power"].to_pylist() == expected["spectral_power"].to_pylist():
        return "read whole"
    # With no checksum, a changed coordinate or pixel cannot be told from a true one.
    if len(scores) >= len(expected) and kind != "cut" and not name.endswith(CHECKED):
        return "read as another valid file"
    return f"misread: {len(scores)} rows for {len(expected)}, with {message!r}"


def main(n_mutations=2000, first=0):
    numbers, outcomes = range(int(first), int(first) + int(n_mutations)), []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        files = valid_files()
        names = list(files)
        expected = {name: score(name, content)[2] for name, content in files.items()}
        assert all(expected.values())

        def work():
            for number in numbers[len(outcomes) :]:
                signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
                signal.alarm(SECONDS)
                name = names[number % len(names)]
                kind, content = mutated(files[name], random.Random(number))
                with open("outcomes", "a") as log:
                    print(outcome(name, kind, content, expected[name]), file=log)

        while len(outcomes) < len(numbers):
            Path("outcomes").write_text("")
            status = os.waitstatus_to_exitcode(os.waitpid(fork(work), 0)[1])
            outcomes += Path("outcomes").read_text().splitlines()
            if status:
                outcomes.append(f"crashed or hung, with status {status}")
    faults = {number: text for number, text in zip(numbers, outcomes, strict=True) if text not in SOUND}
    for number, text in faults.items():
        name = names[number % len(names)]
        print(number, name, mutated(files[name], random.Random(number))[0], text)
    counts = Counter(text for text in outcomes if text in SOUND)
    print(f"{len(outcomes)} mutations, {len(faults)} with faults: {dict(counts)}")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
