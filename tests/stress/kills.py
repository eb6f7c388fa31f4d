"""Kill every command that writes, at random moments, and check what it leaves and what a rerun makes of it.

    python -m tests.stress.kills [KILLS] [SEED] [COMMAND ...]

Each command runs in a fork of this process, which is warm, so this needs Linux.
"""

import contextlib
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from invasion_core.cli.app import run

import invasion_core as ic
from tests.cli.conftest import WITHOUT_NETWORK, run_help_examples
from tests.stress.forks import fork, quiet

FIXTURES = Path(__file__).parents[2] / "data_fixtures"
CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.utime")
ROUNDS_OF_ALL = 4
SECONDS = 300


def run_command(arguments, *, kill_after=None, kill_at_change=None):
    """The exit status, and how many changes to folders the command began."""
    with tempfile.TemporaryFile(buffering=0) as changes:

        def count(event, _):
            if event in CHANGES:
                if changes.tell() == kill_at_change:
                    os.killpg(0, signal.SIGKILL)
                changes.write(b".")

        def work():
            signal.alarm(SECONDS)
            sys.addaudithook(count)
            with quiet():
                return run(arguments)

        child = fork(work)
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(child, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), changes.tell()


def content_of(path):
    """A netCDF file starts with the time at which it was made."""
    return path.read_bytes()[256 if path.suffix == ".nc" else 0 :]


class Command:
    """One whose files must each be absent, or just as an undisturbed run writes them."""

    def __init__(self, name, arguments, written):
        self.name, self.arguments, self.written = name, arguments, written
        self.whole = {path: content_of(path) for path in written if not path.name.startswith(".")}

    def measure(self):
        self.prepare(fresh=True)
        start = time.perf_counter()
        status, self.n_changes = run_command(self.arguments)
        self.seconds = time.perf_counter() - start
        assert status == 0, self.name

    def owns(self, path):
        return path in self.written

    def prepare(self, fresh):
        for path in self.written if fresh else ():
            path.unlink(missing_ok=True)

    def faults(self, may_lack):
        for path, content in self.whole.items():
            if not path.exists():
                yield from [] if may_lack else [f"{path} is lost"]
            elif content_of(path) != content:
                yield f"{path} is not whole"


class Campaign(Command):
    """A data set, of plates whose columns differ. A rerun finds that some have been saved again."""

    def __init__(self, command):
        self.name, self.folder = f"{command} to a data set", Path(f"{command}-parts")
        self.arguments = [command, "plates", "-o", f"{self.folder}/"]
        assert run(self.arguments) == 0
        self.whole = self.rows()
        assert len(self.whole) == 1200

    def rows(self):
        rows = (row for part in self.folder.rglob("part-*") for row in pq.ParquetFile(part).read().to_pylist())
        return Counter(repr(sorted(cell for cell in row.items() if cell[1] is not None)) for row in rows)

    def owns(self, path):
        return self.folder in path.parents and path.name.startswith(("part-", "_parameters-"))

    def prepare(self, fresh):
        for path in filter(self.owns, list(self.folder.rglob("*"))) if fresh else ():
            path.unlink()
        for path in sorted(Path("plates").rglob("*.parquet"))[::5]:
            path.touch()

    def faults(self, may_lack):
        rows = self.rows()
        if rows - self.whole:
            yield "rows are doubled or changed"
        if self.whole - rows and not may_lack:
            yield "rows are lost"


def set_up(names):
    examples = run_help_examples(Path.cwd(), FIXTURES, names)
    table = ic.simulate_cohort(1200, vertices=12).to_table()
    for number in range(12):
        plate = table[100 * number : 100 * (number + 1)].append_column(f"note{number % 3}", pa.array(range(100)))
        (folder := Path("plates", f"plate={number // 3}")).mkdir(parents=True, exist_ok=True)
        pq.write_table(plate, folder / f"{number}.parquet")
    commands = [Command(name, *example) for name, example in examples.items()] + [
        Campaign("batch"),
        Campaign("convert"),
    ]
    for folder in [Path(), *(path for path in Path().rglob("*") if path.is_dir())]:
        for name in ("notes.md", "my figure.pdf", ".mine.tmp"):
            (folder / name).write_text("the user's")
    return commands


def other_files(command):
    paths = (path for path in Path().rglob("*") if path.is_file() and not command.owns(path))
    return {path: (path.stat().st_ino, path.stat().st_size, path.stat().st_mtime_ns) for path in paths}


def kill_and_rerun(command, chance):
    """The faults, or None if the command ended before the kill. Half the kills come just before a change."""
    fresh = chance.random() < 0.5
    command.prepare(fresh)
    others = other_files(command)
    if chance.random() < 0.5:
        status, _ = run_command(command.arguments, kill_after=chance.uniform(0, command.seconds))
    else:
        status, _ = run_command(command.arguments, kill_at_change=chance.randrange(command.n_changes))
    if status == 0:
        return None
    faults = [] if status == -signal.SIGKILL else [f"it exited {status}"]
    # An input that was saved again loses its old rows first.
    faults += command.faults(may_lack=fresh or isinstance(command, Campaign))
    if status := run_command(command.arguments)[0]:
        faults.append(f"the rerun exited {status}")
    faults += [f"after the rerun, {fault}" for fault in command.faults(may_lack=False)]
    return faults + [f"{path} was touched or left" for path, _ in others.items() ^ other_files(command).items()]


def main(n_kills=200, seed=0, *names):
    chance, kills, n_faulty = random.Random(int(seed)), Counter(), 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with quiet():
            commands = set_up(names or WITHOUT_NETWORK)
        for command in commands:
            command.measure()
        turns = commands * ROUNDS_OF_ALL
        # After those rounds, the commands that change the most in the least time.
        turns += chance.choices(commands, [each.n_changes / each.seconds for each in commands], k=int(n_kills))
        for command in turns[: int(n_kills)]:
            while (faults := kill_and_rerun(command, chance)) is None:
                command.seconds *= 0.8
            kills[command.name] += 1
            n_faulty += bool(faults)
            if faults:
                print(f"{command.name}: {'; '.join(faults)}", flush=True)
    print(f"{kills.total()} kills, {n_faulty} with faults: {dict(kills)}")
    return int(n_faulty > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
