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
