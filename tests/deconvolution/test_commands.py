import gzip
import json
import sys

import pandas as pd
import pytest

from invasion_core import InputError
from invasion_core.deconvolution import simulate, tree, unmix
from invasion_core.io.gene_sets import read_gene_sets
from invasion_core.report.deconvolution import deconvolution_report
from tests.deconvolution.measures import rmse


@pytest.fixture
def folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        cli("deconvolve", "simulate", "--samples", 30, "--module-count", 30, "--module-size", 10, "-o", ".").status == 0
    )
    return tmp_path


def read(path):
    return pd.read_csv(path, index_col=0)


def test_each_command_feeds_the_next(cli, folder):
    unmixed = cli("deconvolve", "unmix", "bulk.csv", "--modules", "modules.gmt", "-o", "out")
    assert unmixed.status == 0 and "3 populations in 30 samples, chosen" in unmixed.stdout
    # Thirty modules hold no pure markers, so the answer is open, and the summary must say so.
    assert unmixed.stdout.startswith("The data do not determine")
    assert rmse(read("out/fractions.csv").to_numpy(), read("true_fractions.csv").to_numpy()) < 0.06
    assert list(read("out/profiles.csv").index) == list(read("bulk.csv").index)
    assert (folder / "out/report.html").read_text().count("<img") == 6
    assert cli("deconvolve", "tree", "out/fractions.csv", "out/profiles.csv", "samples.csv", "-o", "out").status == 0
    assert (folder / "out/trees.nwk").read_text().splitlines() == list(read("out/trees.csv")["newick"])
    assert (folder / "out/report.html").read_text().count("<img") == 6 + len(read("out/trees.csv"))
    (folder / "out/restarts.csv").write_text("a,b\n1,2\n")
    edited = cli("deconvolve", "tree", "out/fractions.csv", "out/profiles.csv", "samples.csv", "-o", "out")
    assert edited.status == 1 and "'restarts' is not as" in edited.stderr
    (folder / "out/restarts.csv").unlink()
    assert cli("deconvolve", "unmix", "bulk.csv", "-k", 2, "-o", "out", "--no-report").status == 0
    assert not (folder / "out/report.html").exists()
    assert not (folder / "out/cross_validation.csv").exists() and not (folder / "out/module_profiles.csv").exists()
    left = {path.stem for path in (folder / "out").glob("[!.]*")}
    assert left == {"fractions", "profiles", "intervals", "stability", "restarts", "parameters"}
    (folder / "out/patients.csv").write_text("the user's own")
    assert cli("deconvolve", "unmix", "bulk.csv", "-k", 2, "-o", "out", "--no-report").status == 0
    assert (folder / "out/patients.csv").read_text() == "the user's own"


def test_trees_keep_the_record_of_their_populations(cli, folder):
    def record(name):
        return json.loads((folder / name / "parameters.json").read_text())

    assert record(".")["parameters"]["module_size"] == 10
    assert cli("deconvolve", "unmix", "bulk.csv", "-k", 3, "--seed", 7, "-o", "out", "--no-report").status == 0
    unmixed = record("out")
    assert (unmixed["parameters"]["seed"], unmixed["parameters"]["bulk"]) == (7, "bulk.csv")
    line = ("deconvolve", "tree", "out/fractions.csv", "out/profiles.csv", "samples.csv", "--no-report")
    for top, output in enumerate(("elsewhere", "out", "out", "elsewhere"), 1):
        assert cli(*line, "--top", top, "-o", output).status == 0
        found = record(output)["parameters"]
        assert (found["command"], found["top"], found["unmix"]) == ("deconvolve tree", top, unmixed)
    (folder / "out/parameters.json").unlink()
    assert cli(*line, "-o", "elsewhere").status == 0
    assert record("elsewhere")["parameters"]["unmix"] is None


def test_trees_of_z_scores_get_a_report_of_their_own(cli, folder):
    profiles = read("true_profiles.csv")
    profiles.sub(profiles.mean(axis=1), axis=0).div(profiles.std(axis=1), axis=0).to_csv("z.csv")
    assert cli("deconvolve", "tree", "true_fractions.csv", "z.csv", "samples.csv", "-o", "out").status == 0
    page = (folder / "out/report.html").read_text()
    assert page.count("<img") == 2 + len(read("out/trees.csv")) and "cross-validation" not in page


def test_low_linear_values_stay_linear_and_tables_need_no_extra(cli, folder, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("invasion_core.report")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    bulk = read("bulk.csv")
    (bulk / bulk.max().max()).to_csv("low.csv")
    done = cli("deconvolve", "unmix", "low.csv", "-k", 3, "--input-scale", "linear", "-o", "out")
    assert done.status == 0 and "[report]" in done.stdout
    line = ("deconvolve", "tree", "out/fractions.csv", "out/profiles.csv", "samples.csv")
    assert "taken as linear" in cli(*line).stdout and "taken as logs" in cli(*line, "--input-scale", "log2").stdout


def test_modules_in_any_file_give_one_result(cli, folder):
    pairs = [(gene, name) for name, genes in read_gene_sets("modules.gmt").items() for gene in genes]
    pd.DataFrame(pairs, columns=["Gene", "Module"]).to_csv("headed.csv", index=False)
    pd.DataFrame(pairs)[[1, 0]].to_csv("bare.tsv", sep="\t", index=False, header=False)
    text = (folder / "modules.gmt").read_text().replace("\n", "\t\t\r\n")
    (folder / "windows.GMT").write_bytes(text.encode("utf-16"))
    (folder / "packed.gmt.gz").write_bytes(gzip.compress(text.encode()))
    files = ("modules.gmt", "headed.csv", "bare.tsv", "windows.GMT", "packed.gmt.gz")
    outcomes = {cli("deconvolve", "unmix", "bulk.csv", "-k", 3, "--modules", name) for name in files}
    assert [outcome.status for outcome in outcomes] == [0]


def test_known_populations_keep_their_names_through_to_the_trees(cli, folder):
    names = ["T cell", "007", "stroma"]
    profiles = read("true_profiles.csv").set_axis(names, axis=1)
    profiles.to_csv("known.csv")
    purity = profiles.div(profiles.sum(axis=1), axis=0)
    pairs = [(name, gene) for name in names for gene in purity[name].nlargest(5).index]
    pd.DataFrame(pairs, columns=["cell_type", "gene"]).to_csv("markers.csv", index=False)
    for option, file in (("--profiles", "known.csv"), ("--markers", "markers.csv")):
        done = cli("deconvolve", "unmix", "bulk.csv", option, file, "-o", "out", "--no-report")
        assert done.status == 0 and "90% intervals" in done.stdout and "Restarts" not in done.stdout
        assert list(read("out/fractions.csv")) == names
        assert (read("out/fractions.csv") - read("true_fractions.csv").to_numpy()).stack().std() < 0.04
        assert cli("deconvolve", "tree", "out/fractions.csv", "out/profiles.csv", "samples.csv").status == 0


def test_open_fractions_lead_the_summary_and_the_page(cli, folder):
    assert cli("deconvolve", "simulate", "--samples", 12, "--dirichlet", 9, "-o", ".").status == 0
    done = cli("deconvolve", "unmix", "bulk.csv", "-k", 3, "-o", "out")
    assert done.stdout.startswith("The data do not determine") and "--profiles" in done.stdout
    assert cli("deconvolve", "tree", "out/fractions.csv", "out/profiles.csv", "samples.csv", "-o", "out").status == 0
    page = (folder / "out/report.html").read_text()
    assert page.index("do not determine") < page.index("12 samples hold")


def test_names_survive(cli, folder):
    bulk = read("bulk.csv")
    bulk.index, bulk.columns = [f"{row:04}" for row in range(300)], [f"{column:03}" for column in range(30)]
    bulk.to_csv("r.csv")
    (folder / "pairs.csv").write_text("patient,primary,metastasis\n01,000,001\n")
    assert cli("deconvolve", "unmix", "r.csv", "-k", 3, "-o", ".", "--no-report").status == 0
    assert cli("deconvolve", "tree", "fractions.csv", "profiles.csv", "pairs.csv", "-o", ".", "--no-report").status == 0
    assert list(pd.read_csv("ancestors.csv", dtype=str)["gene"]) == list(bulk.index)
    assert list(pd.read_csv("patients.csv", dtype=str)["patient"]) == ["01"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("unmix true_fractions.csv -o out", 1, "true_fractions.csv: the first column is 'sample'"),
        ("unmix true_profiles.csv -k 4 -o out", 2, "only 3 samples"),
        ("unmix bulk.csv --modules absent.gmt -o out", 1, "absent.gmt: cannot read"),
        ("tree true_fractions.csv true_profiles.csv bulk.csv -o out", 1, "bulk.csv: a sample sheet"),
        ("simulate --missing 2 -o out", 2, "missing must be"),
    ],
)
def test_failures_leave_one_message_and_no_output(cli, folder, line, status, message):
    outcome = cli("deconvolve", *line.split())
    assert outcome.status == status and message in outcome.stderr and not (folder / "out").exists()


def test_an_input_is_not_overwritten(cli, folder):
    before = (folder / "bulk.csv").rename("profiles.csv").read_bytes()
    assert cli("deconvolve", "unmix", "profiles.csv", "-k", 3, "-o", ".").status == 2
    assert (folder / "profiles.csv").read_bytes() == before


@pytest.mark.parametrize(("text", "message"), [("a b c\n", "line 1"), ("a\t\tx\na\t\ty\n", "twice"), ("\n", "empty")])
def test_bad_gmt(tmp_path, text, message):
    (tmp_path / "sets.gmt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_gene_sets(tmp_path / "sets.gmt")


def test_the_report_takes_one_population_and_keeps_labels_as_text():
    made = simulate(1, samples=2, modules=4, module_size=2)
    unmixed = unmix(made.bulk.rename_columns(["gene", "<b>$x_", "b"]), 1)
    trees = tree(unmixed.fractions, unmixed.profiles, {"primary": ["<b>$x_"], "metastasis": ["b"]})
    page = deconvolution_report(unmixed, trees)
    assert set(page.figures) == {"fractions", "profiles", "tree1"}
    assert "<b>" not in page.html() and "&lt;b&gt;$x_" in page.html()


def test_a_sample_with_units_in_its_cells_is_no_annotation(cli, folder):
    bulk = read("bulk.csv")
    bulk.assign(pt01_M=bulk["pt01_M"].astype(str) + " TPM").to_csv("units.csv")
    done = cli("deconvolve", "unmix", "units.csv", "-k", 2)
    assert done.status == 1 and "'pt01_M', data row 1" in done.stderr


def test_fractions_need_their_sample_names(cli, folder):
    read("true_fractions.csv").rename(index={"pt01_M": ""}).to_csv("unnamed.csv")
    done = cli("deconvolve", "tree", "unnamed.csv", "true_profiles.csv", "samples.csv")
    assert done.status == 1 and "data row 2: no name" in done.stderr
