import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image
from scipy import stats

import invasion_core as ic
from invasion_core.io import spool
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.results import ResultsFolder
from invasion_core.pipeline.report import make_report, sample
from invasion_core.pipeline.report.inputs import Request, Scored
from invasion_core.report import page
from invasion_core.report.style import matplotlib, render
from invasion_core.shape.options import ShapeOptions

AWKWARD = ["<script>", "$x_{", "$a$", "_under", "plain"]
PAPER = {"outlines", "examples", "sizes", "boxes", "models", "feature-1", "power", "fingerprints", "extremes"}


@pytest.fixture
def undrawn(monkeypatch):
    """For tests of wording, which need not wait for pictures."""
    monkeypatch.setattr(page, "render", lambda figure, kind: b"")


def text_of(made):
    return html.unescape(re.sub(r"<[^>]*>", " ", made.page.html()))


def drawn_text(figure):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        return html.unescape(render(figure, "svg").decode())


@pytest.fixture(scope="module")
def awkward():
    cohort = ic.simulate_cohort(60, n_tumors=5)
    columns = {"tumor": np.repeat(AWKWARD, 12), "organoid_id": [f"$x_{{{row}" for row in range(60)]}
    columns |= {"<b>$k_{": cohort.attributes["k14"], "plate": np.tile(AWKWARD[:2], 30)}
    columns["well"] = np.tile(["A1", "a01", "B2", "H12"], 15)
    broken = ic.Contours.from_arrays(
        [[(0, 0), (1, 1)], [(0, 0), (9, 9), (9, 0), (0, 12)]], {"organoid_id": ["x", "tie"]}
    )
    contours = ic.Contours.concatenate([cohort.with_attributes(pa.table(columns)), broken])
    return make_report(contours, features="<b>$k_{", pixel_size=0.5, title="</title><script>")


def test_names_stay_text_in_figures(awkward):
    figures = awkward.page.figures
    assert set(figures) == PAPER | {"unscored", "flagged", "plates"}
    for name in ("outlines", "boxes"):
        text = drawn_text(figures[name])
        assert all(f">{label}</text>" in text for label in AWKWARD)
    assert "Mean <b>$k_{ rank" in drawn_text(figures["feature-1"])
    assert "Effective diameter (\u00b5m)" in drawn_text(figures["sizes"])
    assert ">tie</text>" in drawn_text(figures["flagged"])


def test_no_label_leaves_its_figure(awkward):
    values, names = np.geomspace(1e-5, 8e5, 24), ["a name that is as long as a name may be", "b"] * 12
    figures = [ic.report.box_figure(values, names), ic.report.plate_figure(["A1", "B2"], [-0.00025, 0.0001], "Score")]
    figures.append(ic.report.stack_figure(ic.simulate_cohort(24), values, [f"{names[0]} {row}" for row in range(24)]))
    for figure in [*awkward.page.figures.values(), *figures]:
        figure.draw_without_rendering()
        drawn = figure.get_tightbbox()
        assert min(drawn.p0) >= 0 and (drawn.p1 <= figure.get_size_inches()).all()


def test_every_left_out_row_is_accounted_for(awkward):
    assert "1 of 62 rows had no score (too few vertices, 1): x." in awkward.page.findings
    assert any("with no group" in finding for finding in awkward.page.findings)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser(awkward, tmp_path):
    """A frame around the page reports what the browser made of it."""
    awkward.save(tmp_path / "report.html")
    (tmp_path / "frame.html").write_text(
        """<meta charset="utf-8"><iframe width="420" src="report.html" onload="
        const page = this.contentDocument, root = page.documentElement;
        document.body.textContent = JSON.stringify([
            page.title, page.scripts.length, [...page.images].filter(image => image.naturalWidth > 100).length,
            this.contentWindow.performance.getEntriesByType('resource').length, root.scrollWidth <= root.clientWidth,
            [...page.links].every(link => page.querySelector(link.hash)), page.body.innerText.includes('<b>$k_{'),
        ])"></iframe>"""
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    line = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frame.html").as_uri()]
    shown = html.unescape(subprocess.run(line, capture_output=True, text=True, timeout=120, check=True).stdout)
    assert f'["</title><script>",0,{len(awkward.page.figures)},0,true,true,true]' in shown
    assert not re.search(r"(src|href)=\"(?!data:|#)|url\(|@import", awkward.page.html())


def test_findings_agree_with_scipy(undrawn):
    scores = ic.score(ic.simulate_cohort(200, n_tumors=8)).to_pandas()
    scores["calm"] = -scores["k14"]
    made = make_report(scores, features=["k14", "calm"])
    logs = [np.log10(each) for _, each in scores.groupby("tumor")["spectral_power"]]
    within = sum(((each - each.mean()) ** 2).sum() for each in logs) / (200 - 8)
    text = " ".join(made.page.findings)
    assert f"{1 - within / np.concatenate(logs).var(ddof=1):.0%} of the variance" in text
    assert f"p = {stats.f_oneway(*logs).pvalue:.2g})" in text
    assert "higher k14 goes with more invasion" in text and "higher calm goes with less invasion" in text
    assert "Not shown: the input is a table of scores" in text_of(made)


def test_a_finding_holds_for_tumors_in_general_and_says_what_size_explains(undrawn):
    rng, tumor = np.random.default_rng(1), np.repeat(np.arange(12), [400] + [30] * 11)
    size, own, local, noise = rng.normal(size=(4, len(tumor)))
    columns = {"tumor": tumor, "area": np.exp(size), "own": own, "local": local, "total": size + noise / 2}
    columns["spectral_power"] = np.exp(size + own + local * np.where(tumor == 0, 3, -0.1) + rng.normal(size=len(tumor)))
    assert ic.stats.associate(columns, "local")["within_p"][0].as_py() < 1e-20
    own, local, total = make_report(columns, features=["own", "local", "total"], replicates=0).page.findings[3:6]
    assert "higher own goes with more" in own and "The link survives adjusting for size" in own
    assert local.startswith("Within tumors, local shows no clear link")
    assert "higher total goes with more" in total and "The link does not survive adjusting for size" in total


def test_groups_that_differ_are_not_said_to_share_a_mean(undrawn):
    rng, tumor = np.random.default_rng(0), np.repeat(np.arange(40), 20)
    values = np.exp(rng.normal(size=800) + 0.25 * rng.normal(size=40)[tumor])
    text = text_of(make_report({"tumor": tumor, "spectral_power": values}, replicates=0))
    assert "Tumors differ" in text and "(model 0, probability" in text and "share one mean" not in text


def test_findings_count_what_was_used(undrawn):
    values = np.random.default_rng(0).lognormal(size=20).tolist()
    columns = {"spectral_power": [*values, None], "tumor": [None, *"a" * 9, *"b" * 10, "c"]}
    columns |= {"k14": [1, None, None, *range(18)], "touches_border": [True, None, False] * 7}
    made = make_report(columns, features="k14")
    for part in ("20 organoids in 2 tumors (1 in none)", "k14 leave out 2 rows", "(touches the border, 7)"):
        assert part in " ".join(made.page.findings)
    assert "Crossings were not sought" in text_of(made)


def test_pairs_are_no_evidence_for_unequal_variances(undrawn):
    values = np.random.default_rng(0).lognormal(size=60)
    text = " ".join(make_report({"spectral_power": values, "tumor": np.arange(60) // 2}).page.findings)
    assert "No model was chosen" in text and "own variance" not in text and "logarithmic scale fits better" in text


def test_scores_that_wait_in_a_file_give_the_same_page(undrawn, monkeypatch, tmp_path):
    scores = ic.score(ic.simulate_cohort(240, n_tumors=6))
    parts = [scores.slice(0, 80).drop_columns("k14"), scores.slice(80, 80), scores.slice(160)]
    parts[2] = parts[2].set_column(0, "organoid_id", pa.array([f"late {row}" for row in range(80)]))
    paths = [tmp_path / f"{number}.parquet" for number in range(3)]
    for part, path in zip(parts, paths, strict=True):
        pq.write_table(part, path)
    held = text_of(make_report(paths, features="k14"))
    assert "Missing values of k14 leave out 80 rows" in held and "`batch --spectrum`" in held
    monkeypatch.setattr(spool, "_BLOCK_ROWS", 50)
    assert text_of(make_report(paths, features="k14")) == held


def test_given_fingerprints_keep_their_names(undrawn):
    scores = ic.score(ic.simulate_cohort(40), spectrum=True)
    made = make_report(scores.append_column("fingerprint", pa.array(["mine", "=1+1", "=1+1", "=1+1"] * 10)))
    assert "mine, 25%" in text_of(made) and "=1+1, 75%" in text_of(made)


@pytest.mark.realdata
def test_the_published_study(undrawn, real_data):
    outlines = make_report(real_data / "invasion/organoids_resampled.parquet", resample=False, features="k14_total")
    table = make_report(real_data / "invasion/published.csv", features="k14_total")
    assert outlines.page.findings[:4] == table.page.findings[:4]
    text = " ".join(table.page.findings)
    for part in ("823 organoids in 52 tumors", "28% of the variance", "model 1", "logarithmic scale fits better"):
        assert part in text
    assert "also possible that each tumor has its own mean and its own variance" in text
    assert "k14_total goes with more invasion (R\u00b2 = 0.22, p = 6.9e-08). The link does not survive" in text
    assert "Between tumors, k14_total shows no clear link" in text
    assert len(outlines.page.figures["outlines"].axes[0].collections[0].get_paths()) == 823
    outlines.page.figures["outlines"].draw_without_rendering()
    assert outlines.page.figures["outlines"].get_tightbbox().y0 >= 0


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"spectral_power": [1.0]}, "name the column of groups with `group`"),
        ({"spectral_power": [1.0, 2, 3], "tumor": [7, 7, 7]}, "only one group"),
        ({"spectral_power": [1.0, 2, 3], "tumor": list("abc"), "area": [1, 1, 1]}, "every group has a single value"),
        ({"spectral_power": [1.0] * 10, "tumor": list("ab") * 5, "area": [0] * 10}, "constant within every group"),
        ({"spectral_power": [0.0, -1], "tumor": list("ab"), "well": ["x", None]}, "has no logarithm"),
        ({"spectral_power": [1.0, 2], "tumor": [None, None]}, "no row has both a group and a score"),
    ],
)
def test_sections_say_why_they_are_missing(columns, reason):
    made = make_report(columns)
    assert re.search(f"Not shown: [^.]*{reason}", text_of(made)) and "models" not in made.page.figures


def test_a_single_outline(undrawn):
    made = make_report(ic.Contours.from_arrays([[(0, 0), (10, 0), (10, 10), (0, 10)]]))
    assert set(made.page.figures) == PAPER - {"models", "feature-1", "power"}


def test_boxes_span_the_quartiles_of_each_scale_in_order_of_median():
    values, groups = np.random.default_rng(0).lognormal(size=90) * np.repeat([9, 1, 3], 30), np.repeat(list("cab"), 30)
    for axes, scale in zip(ic.report.box_figure(values, groups).axes, (np.asarray, np.log10), strict=True):
        n_far = 0
        for box, name in zip(axes.patches, "abc", strict=True):
            own = scale(values[groups == name])
            low, high = np.quantile(own, [0.25, 0.75])
            np.testing.assert_allclose(scale(box.get_path().get_extents().intervaly), [low, high])
            n_far += np.sum(np.abs(own - (low + high) / 2) > 2 * (high - low))
        assert sum(len(line.get_ydata()) for line in axes.lines if line.get_marker() == ".") == n_far


def test_the_sample_is_bounded_and_the_same_however_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLED_ROWS", 100)
    cohort = ic.simulate_cohort(3000, vertices=20)
    for part in range(10):
        pq.write_table(cohort.to_table().slice(300 * part, 300), tmp_path / f"{part}.parquet")
    whole, parts = (
        sample.gather(Scored(data, Request(ShapeOptions(), ReadOptions(), threads=threads)), [], 0)
        for data, threads in ((cohort, 1), (tmp_path, 3))
    )
    scores = ic.score(cohort)["spectral_power"].to_numpy()
    assert whole.rows.tolist() == parts.rows.tolist() and len(parts.random) == 100 and len(parts.rows) <= 112
    assert {*scores.argsort()[:6], *scores.argsort()[-6:]} <= set(parts.rows)
    np.testing.assert_array_equal(parts.outlines.x, cohort.take(parts.rows).x)
    assert stats.ks_2samp(scores[parts.rows[parts.random]], scores).pvalue > 0.01


def test_a_grade_is_sampled_in_proportion():
    grades = np.repeat([1, 2, 3, 4], [20_000, 15_000, 10_000, 5_000])
    gathered = sample.gather(Scored({"grade": grades}, Request(ShapeOptions(), ReadOptions(), "grade")), [], 0)
    counts = np.bincount(grades[gathered.rows[gathered.random]])[1:]
    assert counts.sum() == 12_000 and counts / 12_000 == pytest.approx([0.4, 0.3, 0.2, 0.1], abs=0.015)


def test_plates_and_wells_are_found_by_their_usual_headings(undrawn):
    columns = {"spectral_power": [1.0, 2], "Metadata_Well": ["A1", "A1"], "Plate ID": ["1.1", "1.10"]}
    axes = make_report(columns).page.figures["plates"].axes[0]
    assert [text.get_text() for text in axes.texts] == ["1.1", "1.10"]


def test_a_thousand_groups_are_sampled_and_it_says_so():
    made = make_report(ic.simulate_cohort(15_000, n_tumors=1000, vertices=20))
    assert "random sample of 12,000 of the 15,000" in text_of(made) and len(made.page.html()) < 3e6
    assert made.page.figures["outlines"].get_supxlabel().endswith("of 15,000 outlines, from 60 of 1,000")


@pytest.mark.parametrize("with_image", [True, False])
def test_outlines_lie_on_their_image(undrawn, tmp_path, with_image):
    mask = np.zeros((90, 140), np.uint8)
    mask[20:40, 60:110] = mask[70:, :15] = 255
    tifffile.imwrite(tmp_path / "mask.tif", mask)
    tifffile.imwrite(tmp_path / "stain.tif", mask.astype(np.uint16) * 9 + 100)
    made = make_report(
        tmp_path / "mask.tif", pixel_size=(0.5, 0.8), **{"image": tmp_path / "stain.tif"} if with_image else {}
    )
    axes = made.page.figures["extremes"].axes[0]
    assert len(axes.images) == 2 and "touches the border, 1" in text_of(made)
    assert_outlines_frame_the_bright_pixels(axes)


@pytest.mark.parametrize("unit", ["um", "\u00b5m"])
def test_outlines_in_micrometres_lie_on_their_image(undrawn, tmp_path, unit):
    pixels = np.zeros((90, 140), np.uint8)
    pixels[20:60, 60:100] = 200
    tifffile.imwrite(tmp_path / "a.ome.tif", pixels, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25})
    outlines = pa.table({"unit": [unit], "x": [[30.0, 50, 50, 30]], "y": [[5.0, 5, 15, 15]]})
    pq.write_table(outlines, tmp_path / "a.parquet")
    made = make_report(tmp_path / "a.parquet", image=tmp_path / "a.ome.tif", smooth="1um")
    assert "Effective diameter (\u00b5m)" in drawn_text(made.page.figures["sizes"])
    assert_outlines_frame_the_bright_pixels(made.page.figures["extremes"].axes[0])


def test_an_image_with_a_palette_is_shown_in_its_greys(undrawn, tmp_path):
    indices = np.ones((90, 140), np.uint8)
    indices[20:60, 60:100] = 0
    picture = Image.fromarray(indices)
    picture.putpalette([200] * 3 + [10] * 3)
    picture.save(tmp_path / "a.png")
    pq.write_table(pa.table({"x": [[60.0, 100, 100, 60]], "y": [[20.0, 20, 60, 60]]}), tmp_path / "a.parquet")
    made = make_report(tmp_path / "a.parquet", image=tmp_path / "a.png")
    assert_outlines_frame_the_bright_pixels(made.page.figures["extremes"].axes[0])


def test_protrusions_are_drawn_alike_from_outlines_and_from_their_scores(undrawn, tmp_path):
    mask = np.zeros((120, 200), np.uint8)
    mask[20:100, 20:100] = mask[57:63, 100:180] = 255
    tifffile.imwrite(tmp_path / "mask.tif", mask)
    options = {"protrusions": True, "pixel_size": 2}
    scores = ic.batch(tmp_path / "mask.tif", **options).output
    reports = make_report(tmp_path / "mask.tif", **options), make_report(scores)
    direct, again = (made.page.figures["protrusions"].axes[0].lines for made in reports)
    np.testing.assert_allclose(direct[0].get_xydata(), again[0].get_xydata(), atol=1e-6)
    # In the figure, an outline's longer side is 1 / 1.15.
    assert np.ptp(direct[0].get_xdata()) * 1.15 * 160 == pytest.approx(80, abs=5)
    np.testing.assert_allclose(direct[1].get_xydata(), again[1].get_xydata())


def assert_outlines_frame_the_bright_pixels(axes):
    for image, outline in zip(axes.images, axes.collections[0].get_paths(), strict=True):
        pixels, (left, right, bottom, top) = image.get_array(), image.get_extent()
        rows, columns = np.nonzero(pixels > 0.5)
        x = np.interp([columns.min(), columns.max() + 1], [0, pixels.shape[1]], [left, right])
        y = np.interp([rows.max() + 1, rows.min()], [0, pixels.shape[0]], [top, bottom])
        np.testing.assert_allclose([x, y], outline.get_extents().get_points().T, atol=1e-9)


def test_an_image_that_cannot_be_used_is_named(undrawn, tmp_path):
    cohort = ic.simulate_cohort(3).to_table()
    made = make_report(cohort.append_column("source", [[str(tmp_path / "gone.tif")] * 3]))
    assert text_of(made).count("an image that could not be used") == 1


def test_a_column_of_words_named_area_is_no_size(undrawn):
    made = make_report({"spectral_power": np.arange(1.0, 11), "tumor": list("ab") * 5, "area": ["core", "edge"] * 5})
    assert "boxes" in made.page.figures and "sizes" not in made.page.figures


def test_plates_show_each_wells_median(undrawn):
    made = make_report({"spectral_power": [1.0, 2, 9, 5, 7], "Well": ["A1", "a01", "A01", "B3", "?"]})
    image = made.page.figures["plates"].axes[0].collections[0].get_array()
    assert (image[0, 0], image[1, 2], image.count()) == (2, 5, 2) and "1 row with no well" in text_of(made)


def test_earlier_labels_and_units_are_kept(undrawn, cli, fixtures, tmp_path):
    labelled = tmp_path / "labelled.parquet"
    cli("cluster", fixtures / "organoids.parquet", "-k", 5, "--pixel-size", 2, "--spectrum", "-o", labelled)
    made = make_report(labelled)
    for entry in pq.read_table(labelled)["fingerprint"].value_counts().to_pylist():
        assert f"{entry['values']}, {entry['counts'] / 360:.0%}" in " ".join(made.page.findings)
    assert made.page.figures["sizes"].axes[0].get_xlabel() == "Effective diameter (\u00b5m)"


def test_sizes_in_mixed_units_are_not_tested(undrawn, fixtures, tmp_path):
    for name, size in (("a.parquet", 0.5), ("b.parquet", None)):
        ic.batch(fixtures / "organoids.parquet", tmp_path / name, pixel_size=size)
    made = make_report(tmp_path)
    assert [axes.get_xlabel() for axes in made.page.figures["sizes"].axes] == ["Vertices in the outline"]
    text = " ".join(made.page.findings)
    assert "sizes cannot be compared" in text and "No feature was tested" in text


def test_scores_in_a_data_set_join_a_sample_sheet(undrawn, fixtures, tmp_path):
    ic.batch(fixtures / "organoids.parquet", f"{tmp_path}/scores/")
    (tmp_path / "sheet.csv").write_text("tumor,arm\n" + "".join(f"T{n:02},{'ab'[n % 2]}\n" for n in range(1, 13)))
    made = make_report(tmp_path / "scores", metadata=tmp_path / "sheet.csv", group="Arm")
    assert "6 + 6 tumors, 360 organoids" in made.page.findings[0]


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_command_saves_figures(undrawn, cli, tmp_path, kind, start):
    (tmp_path / "scores.csv").write_text("Tumor;Spectral power\n007;1,5\n007;2,5\n")
    ResultsFolder(tmp_path / "figures", [], command="report").write({f"plates.{kind}": "an earlier figure"}, {})
    options = "--figures", tmp_path / "figures", "--figure-format", kind
    outcome = cli("report", tmp_path / "scores.csv", "-o", tmp_path / "report.html", *options)
    assert outcome.status == 0 and "of 2 organoids in 1 tumor is 2," in outcome.stdout
    assert {path.name for path in (tmp_path / "figures").glob("[!.]*")} == {f"boxes.{kind}", "parameters.json"}
    assert (tmp_path / f"figures/boxes.{kind}").read_bytes().startswith(start)
    assert json.loads((tmp_path / "figures/parameters.json").read_text())["parameters"]["scale"] == "log10"
    assert "name one with --feature" in outcome.stdout
    assert "Not shown: name one with --feature" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_unreadable_file_is_named_and_the_rest_reported(undrawn, cli, fixtures, tmp_path):
    (shutil.copytree(fixtures / "rois", tmp_path / "rois") / "T09_Day6_01.roi").write_bytes(b"nonsense")
    outcome = cli("report", tmp_path / "rois", "--pattern", "{tumor}_Day{day}_{n}", "-o", tmp_path / "report.html")
    assert outcome.status == 1 and "T09_Day6_01.roi" in outcome.stderr and "40 organoids in 5 tumors" in outcome.stdout
    assert "T09_Day6_01.roi" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--group", "patient"], 1, "no column 'patient'; the columns are 'organoid_id', 'tumor', 'k14'"),
        (["--feature", "k14", "k15"], 1, "no column 'k15'"),
        (["--feature", "tumor"], 1, "'T01' is not a number"),
        (["--value", "grade"], 1, "organoids.parquet: no column 'grade'"),
        (["-o", "report.csv"], 2, "must end in .html"),
        (["-k", "99"], 2, "from 1 to 20"),
    ],
)
def test_refusals_leave_nothing(cli, fixtures, tmp_path, monkeypatch, options, status, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli("report", fixtures / "organoids.parquet", *options)
    assert outcome.status == status and message in outcome.stderr and not list(tmp_path.iterdir())
