import pandas as pd
import pyarrow.parquet as pq
import pytest
from pytest import approx

import invasion_core as ic
from invasion_core.io.tables import read_table
from tests.stats import oracles

FRAME = oracles.cohort([1, 2, 3, 5, 8, 8, 13, 20, 6, 9])
COMMANDS = {
    "models": [],
    "variance": [],
    "associate": ["--feature", "k14", "count", "--adjust", "area"],
    "pools": [],
    "power": ["--tumors", 50, "--organoids", 20],
}


@pytest.fixture
def scores(tmp_path):
    FRAME.to_csv(tmp_path / "scores.csv", index=False)
    return tmp_path / "scores.csv"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_format_gives_the_librarys_result(cli, tmp_path, recorded, command):
    values, groups = FRAME["spectral_power"], FRAME["tumor"]
    expected = {
        "models": lambda: ic.stats.compare_models(values, groups),
        "variance": lambda: ic.stats.variance_components(values, groups),
        "associate": lambda: ic.stats.associate(FRAME, ["k14", "count"], adjust="area").drop_columns("feature"),
        "pools": lambda: ic.stats.assign_pools(FRAME).select(["pool", "input_row"]),
        "power": lambda: ic.stats.solve_power(tumors=50, organoids=20, ratio=ic.stats.variance_ratio(values, groups)),
    }[command]()
    frame = pd.concat([FRAME, FRAME[:1].assign(spectral_power=0.0)], ignore_index=True)
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=10)
    frame.rename(columns=str.upper).to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    for name in ("t.parquet", "t.csv", "t.xlsx"):
        outcome = cli(command, tmp_path / name, *COMMANDS[command], "-o", tmp_path / "out.parquet")
        assert outcome.status == 0 and "Left out 1 row with a value of zero or less" in outcome.stdout
        found = pq.read_table(tmp_path / "out.parquet", columns=expected.column_names)
        assert found.to_pylist() == [approx(row) for row in expected.to_pylist()]
    assert recorded(tmp_path / "out.parquet")["parameters"]["command"] == command


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("tumor,spectral_power,k14,count,area\n", "no rows"),
        ("mouse,spectral_power,k14,count,area\na,1,1,1,1\n", "Name another with --group"),
        ("tumor,spectral_power,k14,count,area\na,1,1,1,1\nb,high,1,1,1\n", "row 2: 'high' is not a number"),
        ("tumor,spectral_power,k14,count,area\nT1,1,1,1,1\nt1,2,1,1,1\n", "both 'T1' and 't1'"),
    ],
)
def test_bad_input(cli, tmp_path, command, content, cause):
    (tmp_path / "t.csv").write_text(content)
    outcome = cli(command, tmp_path / "t.csv", *COMMANDS[command], "-o", tmp_path / "out.csv")
    assert outcome.status == 1 and cause in outcome.stderr and outcome.stderr.count("t.csv") == 1
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    "line",
    [
        "models -o out.txt",
        "models --replicates 1000000000",
        "variance --confidence 95",
        "variance --scale ln",
        "associate",
        "associate --feature k14 --fraction 27",
        "pools --fraction 0.6",
        "power --tumors 10",
        "power --tumors 10 --organoids 10 --r2 0.1 --power 0.8",
        "power --tumors 10 --organoids 10 --power 80",
        "power --tumors 10 --organoids 10 --ratio 2",
    ],
)
def test_wrong_usage(cli, scores, line):
    command, *options = line.split()
    assert cli(command, scores, *options).status == 2


def test_a_second_table_and_tails(cli, scores, tmp_path):
    genes, out, tails = (tmp_path / name for name in ("genes.tsv", "out.csv", "tails.csv"))
    FRAME.set_index("organoid_id")[["k14", "count"]].T.rename_axis("gene").to_csv(genes, sep="\t")
    outcome = cli("associate", scores, "--feature-table", genes, "--fraction", 0.1, 0.5, "--tails", tails, "-o", out)
    assert outcome.status == 0
    expected = [oracles.association(FRAME, name)["within_p"] for name in ("k14", "count")]
    assert read_table(out)["within_p"].to_pylist() == approx(expected)
    assert read_table(tails)["tail_p"].to_pylist()[1::2] == approx(expected)
    assert cli("associate", scores, "--feature-table", genes, "-o", genes).status != 0


def test_the_bench_list_keeps_ids_and_runs_no_formula(cli, tmp_path):
    (tmp_path / "t.csv").write_text("organoid_id,tumor,spectral_power,pool\n007,=A1,1,x\n1.10,=A1,2,y\n")
    assert cli("pools", tmp_path / "t.csv", "-o", tmp_path / "out.csv").status == 0
    found = pd.read_csv(tmp_path / "out.csv", dtype=str)[["tumor", "pool", "organoid_id", "input_pool"]]
    assert found.to_numpy().tolist() == [["'=A1", "lower", "007", "x"], ["'=A1", "upper", "1.10", "y"]]


def test_alpha_is_divided_only_by_the_tests_that_were_asked_for(cli):
    outputs = {
        cli("power", "--tumors", 50, "--organoids", 20, "--paper", *options).stdout.partition("Solved")[0]
        for options in ([], ["--alpha", 2.5e-6], ["--alpha", 0.005, "--tests", 2000])
    }
    assert len(outputs) == 1 and "0.03143" in outputs.pop()


@pytest.mark.parametrize(
    "line", ["--feature k14 count {}", "{} --feature=k14 count", "--feature k14 {} --feature count"]
)
def test_lists_of_features(cli, scores, line):
    assert cli("associate", *line.format(scores).split()) == cli("associate", scores, "--feature", "k14", "count")


@pytest.mark.parametrize("name", ["genes.csv", "genes.parquet"])
def test_a_saved_index_is_no_feature_and_gaps_are_counted(cli, scores, tmp_path, name):
    genes = FRAME[["organoid_id", "k14", "count"]].assign(k14=FRAME["k14"][:-2]).sample(frac=1, random_state=0)
    (genes.to_csv if name.endswith("csv") else genes.to_parquet)(tmp_path / name)
    outcome = cli("associate", scores, "--feature-table", tmp_path / name, "-o", tmp_path / "out.csv")
    found = read_table(tmp_path / "out.csv").select(["feature", "n_left_out"]).to_pydict()
    assert found == {"feature": ["k14", "count"], "n_left_out": [2, 0]} and "n_left_out" in outcome.stdout


def test_equal_scores_make_no_pools(cli, tmp_path):
    (tmp_path / "t.csv").write_text("tumor,spectral_power\nz,\na,1\na,1\nb,1\nc,3\nc,2\n")
    outcome = cli("pools", tmp_path / "t.csv", "-o", tmp_path / "out.csv")
    assert read_table(tmp_path / "out.csv")["input_row"].to_pylist() == [6, 5]
    assert "2 rows in a group whose values are all equal" in outcome.stdout


def test_outputs_may_be_urls(cli, scores, tmp_path):
    out = tmp_path / "out.csv"
    line = ["associate", scores, "--feature", "k14", "-o", f"{out.as_uri()}?token=hunter2"]
    assert cli(*line, "--tails", out).status == 2
    outcome = cli(*line)
    assert out.exists() and "Wrote" in outcome.stdout and "hunter2" not in outcome.stdout


def test_ids_saved_as_floats_match(cli, tmp_path):
    FRAME.assign(organoid_id=FRAME.index).to_csv(tmp_path / "scores.csv", index=False)
    FRAME[["k14"]].assign(organoid_id=FRAME.index * 1.0)[::-1].to_csv(tmp_path / "genes.csv", index=False)
    joined = cli("associate", tmp_path / "scores.csv", "--feature-table", tmp_path / "genes.csv")
    assert joined.status == 0 and joined == cli("associate", tmp_path / "scores.csv", "--feature", "k14")


def test_row_names_serve_as_ids(cli, scores, tmp_path):
    FRAME.set_index("organoid_id")[["k14"]].rename_axis(None)[::-1].to_csv(tmp_path / "genes.csv")
    joined = cli("associate", scores, "--feature-table", tmp_path / "genes.csv")
    assert joined.status == 0 and joined == cli("associate", scores, "--feature", "k14")


def test_power_answers_for_the_test_that_will_be_run(cli):
    line = "power", "--organoids", 100, "--r2", 0.01
    assert "pooled   49 " in cli(*line).stdout and "t_test" not in cli(*line).stdout
    assert "pooled   39 " in cli(*line, "--paper").stdout


def test_models_takes_its_verdict_from_the_rows_without_small_groups(cli, tmp_path):
    oracles.cohort([2] * 80 + [1, 4] + [20] * 12).to_csv(tmp_path / "t.csv")
    outcome = cli("models", tmp_path / "t.csv", "-o", tmp_path / "models.csv")
    found = pd.read_csv(tmp_path / "models.csv")
    assert found["biased"].tolist() == [True] * 4 + [False] * 6 and found["p_model2"][0] > 0.9
    assert "12 groups of at least 5 organoids, each group has its own mean, and all share one" in outcome.stdout
    assert "biased" not in cli("models", tmp_path / "t.csv", "--min-size", 5).stdout
    assert "No model was chosen" in cli("models", tmp_path / "t.csv", "--min-size", 2).stdout
    values, groups = FRAME["spectral_power"], FRAME["tumor"]
    assert ic.stats.compare_models(values, groups, min_sizes=5) == ic.stats.compare_models(
        values, groups, min_sizes=[5]
    )


@pytest.mark.parametrize("line", ["--feature area k14 .", "--feature area k14 data --rank", "data --feature area k14"])
def test_a_folder_after_a_list_is_the_input(cli, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    for name in ("data", "k14"):
        (tmp_path / name).mkdir()
    FRAME.to_parquet("data/scores.parquet")
    assert cli("associate", *line.split(), "-o", "out.csv").status == 0
    assert read_table("out.csv")["feature"].to_pylist() == ["area", "k14"]
