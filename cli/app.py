"""The `invasion-core` command: which commands exist, and how errors become exit statuses."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from invasion_core import __version__
from invasion_core.errors import InvasionError, ParameterError, without_secrets
from invasion_core.runtime.interruption import interrupt
from invasion_core.values.flags import use_flags_of, with_flags

from .parsing import add_command
from .terminal import showing_notices

COMMANDS = {
    "Score outlines": ("batch", "segment", "convert", "report", "cluster", "simulate"),
    "Compare tumors and design studies": ("compare", "models", "variance", "associate", "power", "pools"),
    "Other tool sets": ("screen", "cellgraph", "growth", "deconvolve"),
}
# A tool set's package has a tuple `SUBCOMMANDS`. Any other command is a function in `outlines/<name>.py`.
_TOOL_SETS = {
    "segment": "segmentation",
    "screen": "screen",
    "cellgraph": "cellgraph",
    "growth": "growth",
    "deconvolve": "deconvolution",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"invasion-core {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Fast, statistically sound phenotypes from organoid outlines and other tumor models.

    Start with: invasion-core batch contours.parquet
    """


class _Discreet(TyperGroup):
    """A usage error repeats the argument at fault, which may be a URL with a secret."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if hasattr(error, "message"):
                error.message = without_secrets(error.message)
            raise


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """The application, with only the command that `arguments` call if they call one."""
    app = typer.Typer(
        cls=_Discreet,
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    for name in [name for name in arguments[:1] if name in panels] or panels:
        module = import_module(f"{__package__}.{_TOOL_SETS.get(name, f'outlines.{name}')}")
        if name in _TOOL_SETS:
            group = typer.Typer(help=module.__doc__, no_args_is_help=True)
            for command in module.SUBCOMMANDS:
                add_command(group, command)
            app.add_typer(group, name=name, rich_help_panel=panels[name])
        else:
            add_command(app, getattr(module, name), panels[name])
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        return _status_of(arguments)
    finally:
        use_flags_of([])


def _status_of(arguments: Sequence[str]) -> int:
    try:
        with showing_notices():
            build_app(arguments)(list(arguments), prog_name="invasion-core")
    except SystemExit as ending:
        if ending.code != 130:
            return int(ending.code or 0)
        message, status = "interrupted; no unfinished output was kept", 130
    except InvasionError as error:
        message, status = str(error), 2 if isinstance(error, ParameterError) else 1
    except OSError as error:
        message, status = ": ".join(map(str, filter(None, [error.filename, error.strerror or error]))), 1
    except MemoryError:
        message, status = "not enough memory for this input", 1
    else:
        return 0
    print(f"error: {with_flags(without_secrets(message))}", file=sys.stderr)
    return status


def _unquoted(word: str) -> str:
    """cmd.exe passes on the single quotes that the manual puts round a pattern."""
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == "'" else word


def main() -> None:
    status = 1
    # Registered first, this runs after every library's own clean-up. What it skips is freeing objects one by one.
    atexit.register(lambda: os._exit(status))
    # A scheduler's SIGTERM must clean up as Ctrl-C does, and so must a closed terminal, except under nohup.
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    # Importing Numba makes a few hundred thousand objects, and the collector would scan them again and again.
    gc.set_threshold(100_000, 50, 100)
    # Kernels run on our own threads; idle BLAS threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    status = run(list(map(_unquoted, sys.argv[1:])) if sys.platform == "win32" else sys.argv[1:])
    sys.exit(status)
