"""From outlines or scores to one page that a biologist can read."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from operator import call
from typing import Any, Unpack

# Loaded here, since two threads must not import SciPy at once.
import scipy.fft  # noqa: F401

from invasion_core.errors import InputError, ParameterError, blaming, whole_number
from invasion_core.fingerprints import MOST_CLUSTERS
from invasion_core.io.atomic import atomic_output
from invasion_core.io.location import Location, PathLike, locate
from invasion_core.io.outlines.choosing import exclusion_file, read_rules
from invasion_core.io.outlines.options import ReadKeywords, ReadOptions
from invasion_core.io.results import Paths, ResultsFolder, check_outputs, in_folder
from invasion_core.io.spool import SpooledTable
from invasion_core.pipeline.outlines.over_time import TimeOptions
from invasion_core.pipeline.report import sections
from invasion_core.pipeline.report.findings import findings
from invasion_core.pipeline.report.inputs import SCORE, Request, Scored
from invasion_core.pipeline.report.objects import add_objects
from invasion_core.pipeline.report.protrusions import add_protrusions
from invasion_core.pipeline.report.quality import add_quality
from invasion_core.pipeline.report.sample import gather
from invasion_core.pipeline.report.study import COLUMNS, PLOTTED_FEATURES, ReportSettings, Study, attempt
from invasion_core.pipeline.report.treatment import add_effects
from invasion_core.report.page import Page
from invasion_core.report.style import render
from invasion_core.runtime.keywords import spelled_out
from invasion_core.runtime.threads import Progress, thread_map
from invasion_core.shape.options import ShapeOptions, WeightKeywords
from invasion_core.stats.bootstrap import MOST_REPLICATES
from invasion_core.stats.comparison import usual_scale
from invasion_core.stats.grouping import is_subject
from invasion_core.stats.medians import rank_groups
from invasion_core.stats.observations import check_scale
from invasion_core.tables.object_rules import PROTRUSION_COLUMNS, ObjectKeywords, ObjectRules
from invasion_core.tables.roles import Names, listed

FIGURE_FORMATS = ("svg", "pdf", "png")
FIGURES = (
    *("superplot", "outlines", "examples", "sizes", "boxes", "models", "power", "fingerprints"),
    *("protrusions", "protrusion-counts", "left-out", "extremes", "unscored", "flagged", "plates"),
    *(f"feature-{number + 1}" for number in range(PLOTTED_FEATURES)),
)


@dataclass
class Report:
    page: Page
    """With the `findings`, the `figures` by name, and `html()`."""
    skipped: dict[str, str]
    """The message for each input file that could not be read."""
    inputs: list[Location]
    parameters: dict[str, Any]

    def save(self, output: PathLike, figures: PathLike | None = None, figure_format: str = "svg") -> None:
        """Write the page, and each figure into the folder `figures`: all of them or none."""
        folder = check_report_outputs(output, figures, figure_format, self.inputs)
        with atomic_output(locate(output)) as staged:
            staged.write_bytes(self.page.html().encode(errors="backslashreplace"))
            if figures is not None:
                drawn = self.page.figures.items()
                pictures = {f"{name}.{figure_format}": render(figure, figure_format, 300) for name, figure in drawn}
                folder.write(pictures, self.parameters)


def check_report_outputs(
    output: PathLike, figures: PathLike | None, figure_format: str, inputs: Paths
) -> ResultsFolder:
    """Refuse what `Report.save` could not write, and give the folder of figures."""
    if locate(output).suffix.lower() not in (".html", ".htm"):
        raise ParameterError(f"{locate(output)}: a report's name must end in .html")
    if figure_format not in FIGURE_FORMATS:
        raise ParameterError(f"figures are saved as {', '.join(FIGURE_FORMATS)}, not as {figure_format!r}")
    names = [f"{name}.{figure_format}" for name in FIGURES]
    check_outputs(files=[output, *in_folder(figures, names)], inputs=inputs)
    return ResultsFolder(figures, names, command="report", inputs=inputs)


class ReportKeywords(WeightKeywords, ReadKeywords, ObjectKeywords):
    protrusions: bool


@spelled_out(ShapeOptions, ReadOptions, ObjectRules)
def make_report(
    data: Any,
    *,
    group: str | None = None,
    treatment: str | None = None,
    control: str | None = None,
    unit: Names = None,
    dose: str | None = None,
    at: object = None,
    features: str | Sequence[str] = (),
    value: str = SCORE,
    scale: str | None = None,
    min_size: int = 5,
    replicates: int = 10_000,
    clusters: int | None = None,
    title: str = "Invasion report",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[ReportKeywords],
) -> Report:
    """Score, analyse and draw. The statistics use every row, and the figures a sample where there are many.

    Parameters
    ----------
    data : the files that `batch` takes, files of scores, `Contours`, or a table of outlines or scores
    group : the column of groups. By default `tumor`, if there is one. Groups with replicates inside or across them
        are taken as a `treatment`
    treatment, control, unit, dose : as in `stats.compare`. The report then opens with the effect
    at : the time of a time course that the page is about. By default the last; `"all"` takes every row
    features : columns to test for association. By default `area`
    value, scale, min_size, replicates : as in `stats`
    clusters : the number of fingerprints, which is otherwise chosen

    The other arguments are those of `batch`.
    """
    scale = usual_scale(value) if scale is None else scale
    check_scale(scale)
    settings = ReportSettings(
        group,
        listed(features),
        scale,
        whole_number("min_size", min_size, 1),
        whole_number("replicates", replicates, 0, MOST_REPLICATES),
        None if clusters is None else whole_number("the number of clusters", clusters, 1, MOST_CLUSTERS),
        whole_number("seed", seed, 0),
        treatment,
        control,
        listed(unit),
        dose,
        at,
    )
    shape, reading = ShapeOptions.from_keywords(options), ReadOptions.from_keywords(options)
    labels = [*listed(treatment), *listed(dose), *settings.unit]
    source = Scored(
        data, Request(shape, reading, value, group or "tumor", threads, progress, labels, read_rules(options))
    )
    wanted = [*COLUMNS, *source.request.ids, "fingerprint", group or "tumor", *settings.features, *PROTRUSION_COLUMNS]
    needs_design = bool(treatment or unit) or not is_subject(group or "tumor")
    gathered = gather(source, wanted, seed, keep_all=needs_design)
    source.notes += _link_times(gathered.scores, needs_design)
    with blaming(source.name):
        study = Study(gathered, settings)
        if not study.n_scored:
            raise InputError(f"none of the {len(study.values):,} rows has a score")
        page = Page(title)
        # Drawing holds the GIL and the statistics do not, so they overlap, unless both need much memory.
        tasks: list[Callable[[], None]] = [study.analyse, partial(_describe, page, study)]
        thread_map(call, tasks, 1 if gathered.scores.is_long else threads)
        page.findings = findings(study)
        sections.add_models(page, study)
        sections.add_features(page, study)
        sections.add_power(page, study)
        sections.add_fingerprints(page, study)
        add_protrusions(page, study)
        add_objects(page, study)
        add_quality(page, study)
    page.section("Method", _method(study))
    parameters = {**asdict(settings), "value": value, **source.parameters}
    return Report(page, source.skipped, [*source.paths, *filter(None, [exclusion_file(options)])], parameters)


def _link_times(scores: SpooledTable, needs_design: bool) -> list[str]:
    """Add tracks and series to scores that show a time course, and return the notes on them."""
    link = TimeOptions().linked if needs_design else TimeOptions().tracked
    given = scores.read()
    linked, notes = link(given)
    if linked is not given:
        scores.hold(linked)
    return notes


def _describe(page: Page, study: Study) -> None:
    ranked = attempt(partial(rank_groups, study.values, study.groups))
    add_effects(page, study)
    sections.add_stacks(page, study, ranked)
    sections.add_examples(page, study)
    sections.add_sizes(page, study)
    sections.add_boxes(page, study, ranked)


def _method(study: Study) -> str:
    shape = study.source.request.shape
    points = f"{shape.n_points:,} points at equal arc length" if shape.resample else "the vertices as given"
    sizes = " by ".join(f"{size:g}" for size in dict.fromkeys(shape.pixel_size or ()))
    scoring = f"Scored from {points}, with {shape.weights} weights"
    if sizes:
        scoring += f" and pixels of {sizes} \u00b5m"
    if shape.sigma_um:
        scoring += f", after smoothing by {shape.sigma_um:g} \u00b5m"
    if study.source.is_scores:
        scoring = "Scores are as given"
    return (
        f"Input: {study.source.name}. {scoring}. Seed "
        f"{study.settings.seed}. The score and the statistics follow Padmanaban, Tsehay, Cheung, Ewald and Bader, "
        "PLoS Computational Biology, doi:10.1371/journal.pcbi.1007464."
    )
