import subprocess
import sys

import pyarrow as pa
import pytest

from invasion_core.report.page import Page
from invasion_core.report.style import matplotlib, new_figure, plain, render


@pytest.mark.parametrize("name", ["$x_{", "$a$ and $b", r"\$\frac$"])
def test_labels_are_never_mathematics(name):
    figure = new_figure()
    figure.suptitle(plain(name))
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert f">{name}</text>" in render(figure, "svg").decode()


def test_text_is_never_markup():
    name = '"><script>'
    page = Page(name, [name])
    page.section(name, name)
    page.absent(name)
    page.table(pa.table({name: [name]}), name)
    page.figure("empty", new_figure(), name)
    assert "<script>" not in page.html() and page.html().count("&lt;script&gt;") == 12


def test_a_figure_without_matplotlib_names_the_extra():
    script = "import sys; sys.modules['matplotlib'] = None; import invasion_core as ic; ic.report.box_figure"
    assert "[report]" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
