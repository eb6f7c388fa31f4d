"""`invasion-core growth simulate`."""

from pathlib import Path
from typing import Annotated

import invasion_core as ic
from invasion_core.errors import ParameterError

from . import options
from .options import option, parse_numbers
from .printing import print_written


def simulate(
    output: Annotated[Path, options.output()],
    arms: Annotated[
        str, option("Each arm's growth rate, in log10 per day.", metavar="NAME=RATE,NAME=RATE")
    ] = "Control=0.03,Drug=0.01",
    animals: Annotated[int, option("Animals in each arm.")] = 8,
    glands: Annotated[int, option("Measured units in each animal.")] = 1,
    cage_size: Annotated[int | None, option("Animals in each cage.", unset="no cages")] = None,
    times: Annotated[
        str, option("The times measured, in days from the start of treatment.", metavar="T,T")
    ] = "-21,-14,-7,0,7,14,21,28,35",
    level: Annotated[float, option("The mean of log10 y at time 0.")] = 7.0,
    level_sd: Annotated[float, option("Its SD between animals.")] = 0.25,
    rate_sd: Annotated[float, option("The SD of growth rates between animals.")] = 0.005,
    noise_sd: Annotated[float, option("The SD of a reading, in log10.")] = 0.1,
    missing: Annotated[float, option("The chance that a value is absent.")] = 0.0,
    drops: Annotated[int, option("Readings that are 100 times too low.")] = 0,
    failed_grafts: Annotated[int, option("Units that never grow.")] = 0,
    wide: Annotated[bool, option("Write a column per day.", "--wide")] = False,
    seed: options.Seed = 0,
) -> None:
    """Make a synthetic study with known growth rates.

    Example: invasion-core growth simulate --animals 12 --cage-size 3 -o study.csv
    """
    settings = {name: value for name, value in locals().items() if name not in ("output", "arms")}
    settings |= {"rates": _parse_arms(arms), "times": parse_numbers(times, "--times")}
    from invasion_core.io.results import check_outputs
    from invasion_core.io.writer import write_table

    check_outputs(output)
    table = ic.growth.simulate(**settings)
    write_table(table, output, parameters={"command": "growth simulate"} | settings)
    print_written(output)


def _parse_arms(text: str) -> dict[str, float]:
    parts = [part.rpartition("=") for part in text.split(",")]
    names = [name.strip() for name, _, _ in parts]
    if len(set(names) - {""}) < len(names):
        raise ParameterError(f"--arms takes distinct names with rates, such as Control=0.03,Drug=0.01, not {text!r}")
    return {name: parse_numbers(rate, "--arms")[0] for name, (_, _, rate) in zip(names, parts, strict=True)}
