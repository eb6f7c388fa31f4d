"""Several lines and runs, position effects, and plates with few controls."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.covariance import ledoit_wolf

import invasion_core as ic
from invasion_core.io.tables import read_table
from invasion_core.screen.analysis import Columns
from invasion_core.screen.analysis.neighbors import shrunk_precision
from tests.screen import null_rates
from tests.screen.analysis.plates import library_screen, synthetic_screen


def analyze(table, **options):
    return ic.screen.analyze(table, repeats=0, **options)


@pytest.fixture(scope="module")
def lines():
    """Two lines on plates of the same names. Only the first responds."""
    return {
        name: synthetic_screen(features=2, mechanisms=1, seed=seed).assign(**change)
        for name, seed, change in [("a", 0, {}), ("b", 1, {"invasion": lambda t: 10 + t.f0 / 100})]
    }


@pytest.mark.parametrize(
    ("column", "values"),
    [("Cell Line", "ab"), ("Metadata_Day", (1, 3)), ("run", (1, 2)), ("Assay", "ab"), ("Gy", (0, 2)), ("donor", "ab")],
)
def test_each_condition_gives_what_it_gives_alone(lines, column, values):
    table = pd.concat(own.assign(**{column: value}) for value, own in zip(values, lines.values(), strict=True))
    together = analyze(table, readout="invasion").tables()
    for value, own in zip(values, lines.values(), strict=True):
        alone = analyze(own, readout="invasion").tables()
        for name in ("hits.csv", "dose_response.csv"):
            part = together[name].to_pandas().set_index(column).loc[value].reset_index(drop=True)
            pd.testing.assert_frame_equal(part, alone[name].to_pandas())
    with pytest.raises(ic.InputError, match=f"more than one '{column}'"):
        ic.screen.normalize(table)


def test_sites_are_pooled_and_a_part_without_controls_is_named(lines):
    sites = pd.concat(
        lines["a"].assign(Field=site, file=lambda t, n=site: t.plate + t.well + str(n)) for site in (1, 2)
    )
    assert analyze(sites).hits == analyze(lines["a"]).hits
    result = analyze(pd.concat([lines["a"].assign(day=1), lines["b"].query("compound != 'DMSO'").assign(day=2)]))
    assert list(result.parts) == ["1"]
    assert "'2' could not be analyzed: no well has the control" in result.remarks()[0]
    assert list(analyze(lines["a"], by="plate").parts) == ["P1", "P2", "P3"]


def test_a_cell_type_that_is_the_treatment_is_not_set_apart(lines):
    table = lines["a"].query("compound in ('DMSO', 'm0_0')")
    assert analyze(table.assign(cell_type=table.compound + " cells")).hits == analyze(table).hits


def test_files_that_repeat_wells_are_apart_unless_they_are_the_plates(cli, tmp_path, lines):
    for name, table in lines.items():
        table[table.plate == "P1"].drop(columns="plate").to_csv(tmp_path / f"{name}.csv", index=False)
    command = ["screen", "analyze", tmp_path / "a.csv", tmp_path / "b.csv", "--readout", "invasion", "--repeats", 0]
    assert cli(*command, "-o", tmp_path / "out").status == 0
    curves = pd.read_csv(tmp_path / "out/dose_response.csv").query("compound == 'm0_0'")
    assert dict(zip(curves.input_file, curves.status, strict=True)) == {"a.csv": "ok", "b.csv": "no_response"}
    assert (tmp_path / "out/report.html").read_text().count("<img") == 3
    assert "The replicates are wells: 2 on 2 plates" in cli(*command, "--plate", "input_file").stdout


def test_a_harmony_export_is_read_as_it_is(cli, tmp_path):
    rng = np.random.default_rng(0)
    text = "Database Name\tx\nPlate Name\tp\n\n[Data]\nRow\tColumn\tPlane\tTimepoint\tArea [µm²] - Mean per Well\t"
    text += "Number of Analyzed Fields\tTime [s]\tCompound\tConcentration\tCell Type\tCell Count\t\n"
    for point, row, column in np.ndindex(2, 4, 2):
        area, compound = rng.normal(100 - 50 * column * point), ["DMSO", "drug"][column]
        text += f"{row + 2}\t{column + 2}\t1\t{point}\t{area}\t{9 - row}\t{60 * point + row}\t{compound}\t\tHeLa\t\t\n"
    (tmp_path / "PlateResults.txt").write_text(text, encoding="utf-8")
    assert cli("screen", "analyze", tmp_path / "PlateResults.txt", "-o", tmp_path / "out", "--no-report").status == 0
    assert pd.read_csv(tmp_path / "out/hits.csv")[["Timepoint", "active"]].values.tolist() == [[0, False], [1, True]]
    assert pd.read_csv(tmp_path / "out/pca_loadings.csv").feature.unique().tolist() == ["Area [µm²] - Mean per Well"]


@pytest.mark.parametrize("controls", ["scattered", "sides", "two", "one"])
def test_hits_stand_out_from_a_pattern(controls):
    table = library_screen(controls, pattern=3, seed=1)
    planted = table.index.isin(range(5, 384, 19)) & (table.compound != "DMSO")
    table.loc[planted, "f0"] *= 0.75
    effects = analyze(table, readout="f0").readout.effects.to_pandas()
    is_hit = effects.compound.isin(table.compound[planted])
    assert (effects.q[is_hit] < 0.05).all()
    assert effects.percent_of_control[is_hit].mean() == pytest.approx(75, abs=2)
    kept = analyze(table, readout="f0", keep_positions=True).readout.effects.to_pandas()
    assert effects.effect[~is_hit].std() < kept.effect[~is_hit].std() / 1.5


@pytest.mark.parametrize(("name", "share"), [("one compound", 0.8), (None, 0.05)])
def test_an_active_column_is_no_position_effect(name, share):
    table = library_screen("sides")
    column = table.well.str.endswith("12")
    table.loc[column, "f0"] *= share
    table.loc[column, "compound"] = name or table.compound[column]
    effects = analyze(table, readout="f0").readout.effects.to_pandas()
    found = effects[effects.compound.isin(table.compound[column])]
    assert found.percent_of_control.mean() == pytest.approx(100 * share, abs=4)


@pytest.mark.parametrize("controls", ["scattered", "sides", "two"])
def test_a_pattern_makes_no_hits(controls):
    results = [analyze(library_screen(controls, pattern=3, seed=seed), readout="f0") for seed in range(12)]
    rates = null_rates.rates(map(null_rates.with_readout, results), ["readout_p", "mahalanobis_p"])
    assert rates["readout_p"] <= 0.07 and rates["mahalanobis_p"] <= 0.06


def test_a_plate_without_a_pattern_is_left_alone():
    table = library_screen(features=40)
    assert ic.screen.normalize(table).table == ic.screen.normalize(table, keep_positions=True).table


def test_samples_do_not_stand_in_where_all_are_active():
    table = library_screen("two", plates=3)
    table.loc[table.compound != "DMSO", "f0"] *= 0.6
    effects = analyze(table, readout="f0").readout.effects.to_pandas()
    assert effects.percent_of_control.median() == pytest.approx(60, abs=3)


def test_a_readout_at_one_place_is_tested_against_the_controls_places():
    rng = np.random.default_rng(0)
    plate, well = np.divmod(np.arange(40 * 7), 7)
    y = rng.normal(0, 1, 7)[well] + rng.normal(0, 0.1, len(well))
    table = pd.DataFrame({"plate": plate, "well": well, "y": y, "compound": np.where(well, "DMSO", "drug")})
    means = table.groupby("well").y.mean()
    (p,) = analyze(table, readout="y").readout.effects["p"].to_pylist()
    assert p == pytest.approx(stats.ttest_ind(means[:1], means[1:]).pvalue, rel=0.1)


@pytest.mark.parametrize("shape", [(40, 5), (6, 30)])
def test_whitening_is_ledoit_and_wolfs(shape):
    rows = np.random.default_rng(0).normal(size=shape) * np.arange(1, shape[1] + 1)
    np.testing.assert_allclose(shrunk_precision(rows), np.linalg.inv(ledoit_wolf(rows)[0]), atol=1e-12)


@pytest.mark.realdata
def test_real_controls_that_share_a_place(real_data):
    assert null_rates.shared_place(real_data)["mahalanobis_p"] <= 0.06
    assert null_rates.one_place_on_many_plates(real_data, draws=1)["readout_p"] <= 0.07


@pytest.mark.realdata
def test_every_lethal_drug_of_a_real_screen_has_an_ic50(real_data):
    table = read_table(real_data / "screen/breeze_viability.xlsx").to_pandas()
    controls = table.WELL_SIGNAL.where(table.DRUG_NAME == "dmso").groupby([table.SCREEN_NAME, table.PLATE])
    dosed = table.assign(share=table.WELL_SIGNAL / controls.transform("mean")).dropna().sort_values("CONCENTRATION")
    last = dosed.groupby(["SCREEN_NAME", "DRUG_NAME"]).share.last()
    result = analyze(table, columns=Columns(compound="DRUG_NAME"), readout="WELL_SIGNAL")
    curves = result.readout.dose_response.to_pandas().join(last, on=["SCREEN_NAME", "compound"])
    lethal = curves[curves.share < 0.25]
    assert len(lethal) == 387
    assert lethal[["ec50", "ic50"]].notna().all(axis=None)
    assert curves.at_full_dose.min() >= 0
    flat = null_rates.with_flat_curves(table, np.random.default_rng(0))
    curves = analyze(flat, columns=Columns(compound="DRUG_NAME"), readout="WELL_SIGNAL").readout.dose_response
    assert (curves.to_pandas().query("compound.str.startswith('flat')").p < 0.05).mean() <= 0.05
