"""The look that all figures share."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Okabe and Ito's palette and two perceptual maps, all readable with any colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")
GREY = "#8a8f98"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

_LONGEST_LABEL = 40
_SETTINGS: Any = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "image.cmap": SEQUENTIAL,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "invasion-core",
    "text.usetex": False,
}


def styled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate every function that makes a figure."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with matplotlib.rc_context(_SETTINGS):
            return function(*args, **kwargs)

    return call


def new_figure(width: float = 8.0, height: float = 4.0, layout: Any = "constrained") -> Figure:
    """A figure, in inches, that pyplot does not know of and that needs no screen."""
    return Figure((width, height), layout=layout)


def new_panels(width: float, height: float, rows: int = 1, columns: int = 1) -> tuple[Figure, Any]:
    """A figure and a flat array of its axes."""
    figure = new_figure(width, height)
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def plain(label: object) -> str:
    """A user's text as a label: never mathematics, and short enough to leave room for the plot."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    if len(text) > _LONGEST_LABEL:
        text = text[: _LONGEST_LABEL - 11] + "\u2026" + text[-10:]
    return text.replace("$", r"\$")


@styled
def render(figure: Figure, kind: str, dpi: int = 130) -> bytes:
    """A figure as `png`, `svg` or `pdf`, with no date in it."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        if kind == "png":
            _write_png(figure, buffer, dpi)
        else:
            figure.savefig(buffer, format=kind, dpi=dpi, metadata={"Date" if kind == "svg" else "CreationDate": None})
    return buffer.getvalue()


def _write_png(figure: Figure, file: io.BytesIO, dpi: int) -> None:
    """`savefig` would go through every artist twice."""
    own_dpi = figure.dpi
    figure.dpi = dpi
    FigureCanvasAgg(figure).print_png(file, pil_kwargs={"compress_level": 2})
    figure.dpi = own_dpi
