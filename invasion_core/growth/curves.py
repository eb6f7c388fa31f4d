"""Checked growth curves: which unit, animal, cage and arm each reading belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.tables.columns import list_names
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Codes, Floats, from_numpy, from_strings
from invasion_core.values.labels import label_text, match_labels
from invasion_core.values.wording import counted

PERIODS = ("hour", "day", "week", "month")


def names_of(names: list[str], codes: Codes) -> pa.Array:
    return from_strings(names).take(from_numpy(codes))


def is_cage(column: str) -> bool:
    """Whether a column of clusters holds cages, and not donors or experiments, which respond in their own ways."""
    return "cage" in column.lower()


class ResultTables:
    def tables(self) -> dict[str, pa.Table]:
        """Each table, by the name of the file that the command writes."""
        return {name: value for name, value in vars(self).items() if isinstance(value, pa.Table)}


@dataclass(frozen=True)
class Curves:
    """Readings in order of unit and time. Make them with `prepare`."""

    unit: Codes
    time: Floats
    value: Floats
    unit_names: list[str]
    unit_arm: Codes
    unit_animal: Codes
    """Where the table names no animals, each unit is its own."""
    unit_cage: Codes
    """All zero where cages are not used."""
    arms: list[str]
    animal_names: list[str]
    animal_labels: pa.Table
    """A row per animal, with the input's columns that name it and its block."""
    animal_block: Codes
    left_out: Mapping[str, Codes]
    """Counts per arm of the readings that are not here, by reason."""
    notes: list[str]
    value_name: str = "y"
    time_name: str = "time"
    floor: float | None = None
    limit: float = 0.0
    """The detection limit: `floor`, or else the study's smallest positive reading."""
    cluster: str | None = None
    """The column of cages or donors."""
    confounded: bool = False
    """Whether each arm is all from one donor or experiment."""

    @property
    def arm(self) -> Codes:
        return self.unit_arm[self.unit]

    @property
    def animal_arm(self) -> Codes:
        arm = np.zeros(len(self.animal_names), np.intp)
        arm[self.unit_animal] = self.unit_arm
        return arm

    @property
    def period_name(self) -> str:
        period = self.time_name.casefold().removesuffix("s")
        return period if period in PERIODS else "time"

    @property
    def rate_unit(self) -> str:
        return f"log10 per {self.period_name.replace('time', 'unit of time')}"

    @property
    def clustered(self) -> bool:
        return bool(self.unit_cage.any())

    @cached_property
    def own_responses(self) -> bool:
        """Whether donors hold several arms, with several animals or cultures in each. A cage has no response."""
        if self.cluster is None or is_cage(self.cluster):
            return False
        units = np.unique(self.unit)
        cage, arm = self.unit_cage[units], self.unit_arm[units]
        n_cells = len(np.unique(cage * len(self.arms) + arm))
        return max(len(set(cage)), len(set(arm))) < n_cells < len(np.unique(self.unit_animal[units]))

    @property
    def unit_block(self) -> Codes:
        """The model's level between units and cages: the animal, or a donor's part of an arm."""
        return self.unit_cage * len(self.arms) + self.unit_arm if self.own_responses else self.unit_animal

    @property
    def level_names(self) -> tuple[str, str, str]:
        return "unit", "response" if self.own_responses else "animal", "cage"

    @cached_property
    def detected(self) -> NDArray[np.bool_]:
        return self.value > (self.floor or 0)

    @cached_property
    def filled(self) -> Floats:
        """The readings, with those that were not detected at the floor, or else at half the detection limit."""
        return np.where(self.detected, self.value, self.floor or self.limit / 2)

    def after_shrinking(self) -> NDArray[np.bool_]:
        """The readings that follow one at least 30% under the unit's first from time 0 on."""
        treated = np.flatnonzero(self.time >= 0)
        firsts = treated[np.diff(self.unit[treated], prepend=-1) > 0]
        baseline = np.zeros(len(self.unit_arm))
        baseline[self.unit[firsts]] = self.filled[firsts]
        shrunk = (self.time >= 0) & (self.filled <= 0.7 * baseline[self.unit])
        return np.r_[False, shrunk[:-1] & (np.diff(self.unit) == 0)]

    def unit_ends(self) -> tuple[Codes, Codes]:
        """The first and the last reading of each unit."""
        firsts = np.flatnonzero(np.diff(self.unit, prepend=-1))
        return firsts, np.append(firsts[1:], len(self.unit)) - 1

    @cached_property
    def log_value(self) -> Floats:
        """log10 of each reading, and NaN where it has none."""
        value = np.maximum(self.value, self.floor) if self.floor else self.value
        return np.log10(np.where(value > 0, value, np.nan))

    def select(self, keep: NDArray[np.bool_]) -> "Curves":
        if keep.all():
            return self
        return replace(self, unit=self.unit[keep], time=self.time[keep], value=self.value[keep])

    def of_arms(self, *arms: int) -> "Curves":
        return self.select(np.isin(self.arm, arms))

    def loggable(self) -> "Curves":
        return self.select(~np.isnan(self.log_value))

    def pair_name(self, reference: int, other: int) -> str:
        return f"{self.arms[other]} vs {self.arms[reference]}"

    def find_arm(self, wanted: object) -> int:
        name = label_text(wanted)
        index = int(match_labels([name], self.arms)[0])
        if index < 0:
            raise InputError(f"no arm is called {name!r}; the arms are {list_names(self.arms)}")
        return index

    def with_control(self, control: object) -> "Curves":
        """The same curves, with the control as the first arm."""
        first = self.find_arm(control)
        order = np.array([first, *(index for index in range(len(self.arms)) if index != first)])
        return replace(
            self,
            arms=[self.arms[index] for index in order],
            unit_arm=np.argsort(order)[self.unit_arm],
            left_out={reason: counts[order] for reason, counts in self.left_out.items()},
        )

    def _per_arm(self, units: Codes) -> Codes:
        return np.bincount(self.unit_arm[units], minlength=len(self.arms))

    def animals_per_arm(self, units: Codes) -> Codes:
        return np.bincount(self.animal_arm[np.unique(self.unit_animal[units])], minlength=len(self.arms))

    def check_arms(self, most: int) -> None:
        if (count := len(self.arms)) > most:
            raise InputError(f"{count:,} arms are more than the limit of {most:,}; is `treatment` the right column?")

    def counts(self, in_window: NDArray[np.bool_], fitted: "Curves") -> pa.Table:
        """Per arm, the readings that were `fitted`, of those `in_window`, and what was left out."""
        used = fitted.unit
        units = np.unique(used)
        columns = {
            "treatment": self.arms,
            "animals": self.animals_per_arm(units),
            "units": self._per_arm(units),
            "used": self._per_arm(used),
            "zero_or_negative": self._per_arm(self.unit[in_window & (self.value <= 0)]),
            "outside_period": self._per_arm(self.unit[~in_window]),
        }
        return result_table(columns | dict(self.left_out))

    def zero_notes(self, in_window: NDArray[np.bool_], dropped: bool = True) -> list[str]:
        zeros = self._per_arm(self.unit[in_window & (self.value <= 0)])
        if not zeros.any():
            return []
        where = ", ".join(f"{count:,} in {arm!r}" for arm, count in zip(self.arms, zeros, strict=True) if count)
        if self.floor:
            fate = f"They were raised to the floor of {self.floor:g}."
        elif dropped:
            fate = "They have no logarithm, and are left out of what is on that scale; `floor` keeps them."
        else:
            fate = f"They count as below a detection limit of {self.limit:g}, the least reading; `floor` sets another."
        return [f"{counted(int(zeros.sum()), 'reading')} of zero or less: {where}. {fate}"]
