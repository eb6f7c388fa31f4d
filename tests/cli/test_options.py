"""The commands are one tool."""

from collections import defaultdict

# Each of these says something in its command's own terms, of the same kind of thing.
REWORDED = {
    *("--output", "--alpha", "--by", "--control", "--distance", "--feature", "--fraction", "--id", "--label"),
    *("--min-size", "--nuclei-channel", "--pattern", "--pixel-size", "--plate-map", "--replicates"),
    *("--time", "--times", "--top", "--value", "--exclude", "--overlays", "--voxel-size", "--steps", "--image"),
}


def test_an_option_reads_the_same_in_every_command(commands):
    helps, metavars = defaultdict(set), defaultdict(set)
    for command in commands.values():
        for option in (each for each in command.params if each.param_type_name == "option"):
            name = max(option.opts, key=len)
            assert option.help, name
            helps[name].add(option.help)
            metavars[name].add((option.metavar or "").rstrip("."))
    assert {name for name, texts in helps.items() if len(texts) > 1} == REWORDED
    assert {name for name, kinds in metavars.items() if len(kinds) > 1} == {"--output"}


def test_each_example_runs_and_writes(examples):
    assert [name for name, example in examples[1].items() if not example.written] == []


def test_a_warning_of_the_library_is_a_note(cli, tmp_path):
    (tmp_path / "s.csv").write_text("tumor,spectral_power\n-,(au)\na,1\na,2\nb,3\nb,5\n")
    assert cli("variance", tmp_path / "s.csv").stderr == "Note: left out the row of units below the header"


def test_help_opens_with_a_few_options(commands):
    for name, command in commands.items():
        first = [each.name for each in command.params if each.param_type_name == "option" and not each.rich_help_panel]
        assert len(first) <= 8, name


def test_a_shared_option_stands_first_only_where_it_is_asked_to(cli):
    batch, report = (cli(name, "--help").stdout.partition("Scoring")[0] for name in ("batch", "report"))
    assert batch.index("--metadata") < batch.index("Further results") < batch.index("--spectrum")
    assert "--control" in report and "--metadata" not in report
