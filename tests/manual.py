"""Finding and running the examples on a page of the manual."""

import contextlib
import glob
import re
import shlex
import shutil

_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(text):
    """The language and the code of each block."""
    return _BLOCK.findall(text)


def run_examples(name, text, cli, fixtures, folder):
    """Run them in order, in `folder`, beside a copy of the fixtures."""
    shutil.copytree(fixtures, folder / "data_fixtures")
    namespace = {}
    with contextlib.chdir(folder):
        for language, code in examples(text):
            if language == "python":
                exec(compile(code, name, "exec"), namespace)
                continue
            for line in code.replace("\\\n", " ").splitlines():
                _run_line(line, cli)


def _run_line(line, cli):
    words = shlex.split(line, comments=True)
    # CI runs the README's `make` and `pip` lines itself.
    if not words or words[0] in ("make", "pip"):
        return
    assert words[0] == "invasion-core"
    outcome = cli(*(name for word in words[1:] for name in sorted(glob.glob(word)) or [word]))
    assert outcome.status == 0, (line, outcome.stderr)
