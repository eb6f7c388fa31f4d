"""Knowing our results by their content, in a folder that has no record: those of version 0.1.0 have none."""

import re
from contextlib import suppress

from invasion_core.io.location import Location, file_stamp, open_input
from invasion_core.io.writer import written_by

_LOOKED_AT = 2**16
_SAME_RUN_NS = 60 * 10**9

# Columns that each table has side by side. All its headings are quoted, which a spreadsheet or pandas would undo.
_COLUMNS = {
    # deconvolve
    **dict.fromkeys(("fractions", "true_fractions"), "sample C1"),
    **dict.fromkeys(("profiles", "true_profiles"), "gene C1"),
    "module_profiles": "module C1",
    "cross_validation": "k error standard_error chosen",
    "stability": "fraction restart_sd",
    "restarts": "rmse largest_difference",
    "trees": "n_patients newick",
    "patients": "patient tree",
    "edges": "tree parent child length",
    "changes": "tree parent child kind",
    "ancestors": r"(gene|module|pathway)(,tree\d+_N\d+)*$",
    # screen analyze
    "dropped_features": "feature reason",
    "pca": "pc1",
    "pca_loadings": "feature pc1",
    "pca_variance": "component share_of_variance",
    "hits": "n_empty n_left_out active",
    "neighbors": "neighbor_compound",
    "trajectories": "r_squared component linear",
    "trajectory_distances": "other_compound distance",
    "tree": "node parent height n_compounds",
    "classification": "classifier n_features error",
    "selected_features": "feature share_of_folds",
    "confusion": "label predicted n_wells",
    "effects": "effect_low effect_high|comparison p_positive",
    "dose_response": "hill at_no_dose at_full_dose",
    "z_prime": "positive_sd z_prime",
    # cellgraph analyze
    "ranking": "rank metric influence",
    "trends": "metric early_times late_times",
    "ks_tests": "n_first n_second statistic",
    # growth
    **dict.fromkeys(("arm_curves", "group_curves"), "animals_log10 mean_log10"),
    "flags": "flag time detail exclude",
    "readings": "used zero_or_negative",
    "unit_curves": "time y log10_y",
    "assignment": "growth_rate level seed",
    "balance": "growth_rate_sd level_sd",
    "trace": "level_sd total",
    "coefficients": "method term estimate se",
    "diagnostics": "r_hat ess_bulk ess_tail",
    "difference_curves": "comparison time difference",
    "differences": "comparison difference se",
    "fitted_curves": "low_50 high_50",
    "predictive_check": "statistic observed low high",
    "rates": "doubling_low doubling_high",
    "spline_contrasts": "spline_df difference",
    "tests": "comparison chi2 df",
    "units": "level_effect rate_effect",
    "variances": "source level_sd",
}

_PNG = rb"\A\x89PNG.{8}IHDR.{17}"
_TIFFFILE_MASK = rb'\AII\*.{0,400}\{"shape": \[\d+, \d+\]\}.{0,999}tifffile\.py'

# By a pattern of names: what such a file holds and, where a user's could hold the same, a result that lies beside it.
_MARKS = {
    r"parameters\.json": (rb'\A\{\s+"version": "[^"]+",\s+"parameters": \{\s+"command": "[a-z ]+"', ""),
    r".*\.html": (rb"<footer>Made by invasion-core [^<]+</footer></body></html>\s*\Z", ""),
    r"draws\.nc": (rb"\A\x89HDF.*invasion-core", ""),
    r"bulk\.csv": (rb'\A"gene","pt0*1_P"[^\n]*\n"gene1",', "true_fractions.csv"),
    r"samples\.csv": (rb'\A"sample","patient","site"\n"pt0*1_P","pt0*1","primary"', "true_fractions.csv"),
    r"modules\.gmt": (rb"\Amodule1\tna\tgene1\t", "true_fractions.csv"),
    r"trees\.nwk": (rb"\A(\(|C\d)", "trees.csv"),
    r"ks_matrix\.csv": (rb'\A"group",', "ks_tests.csv"),
    r"plate_map\.csv": (rb'\A"plate","well","compound","concentration","moa"\n"plate1",', "images/plate1_A01.tif"),
    r"images/.*\.tif": (rb"invasion-core screen simulate", ""),
    r"(colonies|nuclei)/.*\.tif": (_TIFFFILE_MASK, ""),
    # Figures have no date, which matplotlib adds unless told not to. Pictures are packed at levels that few choose.
    r".*\.svg": (rb"\A(?!.*<dc:date>)<\?xml.{0,2000}<dc:title>Matplotlib", ""),
    r".*\.pdf": (rb"\A(?!.*/CreationDate)%PDF.*/Creator \(Matplotlib", ""),
    r".*_[A-Z]+\d+(_s.*)?\.png": (_PNG + rb".{4}IDATx\x01", ""),
    r".*\.png": (_PNG + rb".{4}pHYs\0\0\.#.{13}IDATx\^", ""),
}


def looks_like_ours(folder: Location, name: str) -> bool:
    path = folder / name
    if path.suffix == ".parquet":
        return written_by(path) == "screen analyze"
    content = _both_ends(path)
    if columns := _COLUMNS.get(name.removesuffix(".csv")):
        header = content.partition(b"\n")[0].decode(errors="replace")
        quoted = re.fullmatch(r'"[^"]+"(,"[^"]*")*', header)
        return bool(quoted and re.search(f"(^|,)({columns.replace(' ', ',')})(,|$)", header.replace('"', "")))
    for pattern, (mark, beside) in _MARKS.items():
        if re.fullmatch(pattern, name):
            accompanied = looks_like_ours(folder, beside) if beside else True
            if mark == _TIFFFILE_MASK:
                accompanied = _was_saved_with_its_twin(folder, name)
            return accompanied and bool(re.search(mark, content, re.DOTALL))
    return False


def _both_ends(path: Location) -> bytes:
    with suppress(OSError), open_input(path) as file:
        start = file.read(_LOOKED_AT)
        file.seek(max(file.size() - _LOOKED_AT, len(start)))
        return bytes(start + file.read())
    return b""


def _was_saved_with_its_twin(folder: Location, name: str) -> bool:
    """A mask corrected by hand may be saved just as ours was, but not at the moment of the well's other mask."""
    stamps = [file_stamp(folder / f"{kind}/{name.partition('/')[2]}") for kind in ("colonies", "nuclei")]
    times = [stamp[1] for stamp in stamps if stamp]
    return len(times) == 2 and abs(times[0] - times[1]) < _SAME_RUN_NS
