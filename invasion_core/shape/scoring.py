"""The table of invasion scores."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.runtime.keywords import spelled_out
from invasion_core.shape import formulas
from invasion_core.shape.blocks import Outcomes
from invasion_core.shape.calibration import output_attributes, width_columns
from invasion_core.shape.descriptors import descriptor_columns
from invasion_core.shape.device import SCORE, parts_for, run_on_gpu
from invasion_core.shape.options import ScoreKeywords, ShapeOptions
from invasion_core.shape.score_kernel import score_on_cpu
from invasion_core.shape.spectra import spectrum_of_parts
from invasion_core.tables.frames import with_columns
from invasion_core.values.arrays import from_numpy, from_strings, list_array, repeat_string, validity_bitmap


@spelled_out(ShapeOptions)
def score(
    contours: Contours | Any,
    *,
    spectrum: bool = False,
    keep_on_device: bool = False,
    threads: int | None = None,
    **options: Unpack[ScoreKeywords],
) -> pa.Table:
    """Score each outline for invasiveness, as in Padmanaban et al., doi:10.1371/journal.pcbi.1007464.

    Parameters
    ----------
    contours : Contours, or an Arrow, pandas or polars table of outlines
    n_points : the number of points placed at equal arc length along each outline
    weights : "published", "equation" or "none"
    pixel_size : the length of a coordinate unit, or a pair for x and y; applied before resampling.
        By default, the attributes `calibration_x` and `calibration_y` where there are any, or else 1
    resample : False takes the vertices as points that are equally spaced already
    smooth : "auto" takes the staircase out of pixel traces, a number does so with that sigma in pixels,
        and "off" leaves it. A length such as "5um" smooths every outline, so that all can be compared
    spectrum : add the list column `spectrum`
    measures : add `feret`, `min_feret`, `feret_angle`, `aspect_ratio`, `roundness`, `solidity`,
        `circularity` and `self_crossing`
    protrusions : add `n_protrusions`, `protrusion_length` (their total), `protrusion_length_max`,
        `protrusion_area` and `body_area`
    device : "cpu" or "cuda". "cuda" also takes `DeviceContours`, or a tuple of its x, y and offsets
    keep_on_device : return a dict of arrays on the GPU, without the attributes. Nulls are NaN there,
        and `status` holds indices into `invasion_core.status.NAMES`
    threads : defaults to every core that the process may use; the result does not depend on it

    Returns
    -------
    A row per outline, in order: the attributes, then `spectral_power`, `area`, `polygon_area`,
    `perimeter`, `effective_diameter`, `form_factor`, `centroid_x`, `centroid_y`, `n_vertices`,
    `status` and `smoothed`. The measures are null unless `status` is "ok". With masks, ROIs, a pixel size or a width,
    `smooth_px` and `smooth_um` follow.

    Examples
    --------
    >>> square = Contours.from_arrays([[(0, 0), (10, 0), (10, 10), (0, 10)]])
    >>> round(score(square)["spectral_power"][0].as_py(), 6)
    0.210286
    """
    shape = ShapeOptions.from_keywords(options)
    parts = parts_for(contours, shape, keep_on_device)
    if not keep_on_device:
        return score_parts(parts, shape, spectrum, threads)
    results = run_on_gpu(parts, shape, SCORE, True, threads)
    columns = {name: results.values[index] for index, name in enumerate(formulas.MEASURES)}
    columns |= {"n_vertices": results.n_vertices, "status": results.codes, "smoothed": results.smoothed}
    if spectrum:
        columns["spectrum"] = spectrum_of_parts(parts, shape, threads, True)
    return columns


def score_parts(parts: Sequence[Contours], options: ShapeOptions, with_spectrum: bool, threads: int | None) -> pa.Table:
    """`score`, for checked options and for parts that have the same attribute columns."""
    if options.device == "cuda":
        measures, codes, smoothed, counts = run_on_gpu(parts, options, SCORE, False, threads)
        outcomes, n_vertices = Outcomes(codes, smoothed), [counts]
    else:
        measures, outcomes = score_on_cpu(parts, options, threads)
        n_vertices = [part.n_vertices for part in parts]
    power = spectrum_of_parts(parts, options, threads) if with_spectrum else None
    columns = _score_columns(measures, n_vertices, outcomes)
    given = pa.concat_tables([part.attributes for part in parts])
    columns |= width_columns(given, options, outcomes.smoothed)
    if options.measures:
        columns |= descriptor_columns(parts, options, measures, outcomes, threads)
    if options.protrusions:
        # Here, so that plain scoring does not pay for the import.
        from invasion_core.shape.protrusions import protrusion_columns

        columns |= protrusion_columns(parts, options, measures, outcomes, threads)
    if power is not None:
        starts = np.arange(len(power) + 1) * power.shape[1]
        columns["spectrum"] = list_array(starts, power.ravel(), validity_bitmap(outcomes.codes == status.OK))
    return with_columns(output_attributes(given, options.pixel_size), columns)


def _score_columns(
    measures: NDArray[np.float64], n_vertices: Sequence[NDArray[np.int64]], outcomes: Outcomes
) -> dict[str, pa.Array]:
    """Wrap the kernels' arrays, without copying them."""
    codes = outcomes.codes
    scored = validity_bitmap(codes == status.OK)
    columns = {name: from_numpy(values, scored) for name, values in zip(formulas.MEASURES, measures, strict=True)}
    form_factor = measures[formulas.FORM_FACTOR]
    columns["form_factor"] = from_numpy(form_factor, validity_bitmap(form_factor == form_factor))
    columns["n_vertices"] = pa.chunked_array([from_numpy(counts) for counts in n_vertices])
    columns["status"] = (
        repeat_string("ok", len(codes)) if scored is None else from_strings(status.NAMES).take(from_numpy(codes))
    )
    columns["smoothed"] = from_numpy(outcomes.smoothed)
    return columns
