"""The sets of options that the `growth` commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from invasion_core.errors import ParameterError

from ..options import COLUMNS, argument, column, option, parse_numbers, path
from ..parsing import Keywords

_READINGS = "Readings"
_PRIORS = "Priors, in log10 y and the data's unit of time; by default scaled to the data"


def _reading(
    id: Annotated[list[str] | None, column("What tells measured units apart. Repeatable.")] = None,
    time: Annotated[str | None, column("The time: numbers, labels such as 'Day 7', or dates.")] = None,
    value: Annotated[str | None, column("The reading.", unset="y")] = None,
    animal: Annotated[list[str] | None, column("The animal, if it has several units. Repeatable.")] = None,
    start: Annotated[
        str | None,
        option("The time or date that is time 0, or `first` for each animal's first.", metavar="TIME", panel=_READINGS),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, option("How to read a date such as 01/02/2024.", panel=_READINGS)
    ] = None,
    exclude: Annotated[
        list[str] | None,
        option("A unit or animal, or one reading as NAME@TIME. Repeatable.", metavar="NAME", panel=_READINGS),
    ] = None,
    floor: Annotated[
        float | None, option("A detection limit. Lower readings, and zeros, are raised to it.", panel=_READINGS)
    ] = None,
    average_repeats: Annotated[
        bool, option("Average a unit's readings at one time.", "--average-repeats", panel=_READINGS)
    ] = False,
) -> Keywords:
    return locals()


def _arms(
    treatment: Annotated[str | None, column("The arm.")] = None,
    cage: Annotated[str | None, column("The cage, or any other cluster, which may hold several arms.")] = None,
    no_cage: Annotated[bool, option("Model no cages.", "--ignore-cages", panel=COLUMNS)] = False,
    plate_map: Annotated[Path | None, path("A grid of arms, or a table with a row per well, for bare wells.")] = None,
) -> Keywords:
    return {"treatment": treatment, "cage": False if no_cage else cage, "plate_map": plate_map}


def _prior(text: str, name: str, metavar: str = "SCALE") -> Any:
    return option(text, f"--prior-{name}", metavar=metavar, panel=_PRIORS)


def _priors(
    level: Annotated[str | None, _prior("Normal, on each arm's first level: 7,2 for flux.", "level", "MEAN,SD")] = None,
    rate: Annotated[str | None, _prior("Normal, on each arm's growth rate.", "rate", "MEAN,SD")] = None,
    level_sd: Annotated[float | None, _prior("Half-normal, on SDs of level.", "level-sd")] = None,
    rate_sd: Annotated[float | None, _prior("Half-normal, on SDs of growth rate.", "rate-sd")] = None,
    noise_sd: Annotated[float | None, _prior("Half-normal, on the SD of a reading.", "noise-sd")] = None,
    correlation: Annotated[float, _prior("LKJ, on the correlation of level and rate.", "correlation", "SHAPE")] = 2.0,
) -> Keywords:
    return locals() | {"level": _parse_normal(level, "--prior-level"), "rate": _parse_normal(rate, "--prior-rate")}


def _parse_normal(text: str | None, name: str) -> tuple[float, ...] | None:
    if text is None:
        return None
    values = parse_numbers(text, name)
    if len(values) != 2:
        raise ParameterError(f"{name} takes a mean and an SD, such as 7,2, not {text!r}")
    return tuple(values)


File = Annotated[Path, argument("A long table, or a sheet with a column or a row per day.")]
Reading = Annotated[Keywords, _reading]
Arms = Annotated[Keywords, _arms]
Priors = Annotated[Keywords, _priors]
