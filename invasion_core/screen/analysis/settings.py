"""The choices that decide an analysis."""

from dataclasses import dataclass

from invasion_core.errors import ParameterError, between_0_and_1, one_of, whole_number
from invasion_core.screen.analysis.components import MOST_COMPONENTS
from invasion_core.screen.analysis.hits import TESTS
from invasion_core.screen.analysis.layout import ROLES
from invasion_core.tables.columns import find_column
from invasion_core.tables.roles import Names


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `analyze` of the same names."""

    control: object
    alpha: float
    test: str
    components: int | None
    readout: str | None
    positive_control: object
    label: str | None
    group: str | None
    max_features: int
    repeats: int
    seed: int
    by: Names = None
    keep_positions: bool = False

    def __post_init__(self) -> None:
        between_0_and_1("alpha", self.alpha)
        one_of("test", self.test, TESTS)
        if self.control is None and (self.readout or self.positive_control is not None):
            raise ParameterError("a readout and a positive control need a control to be compared with")
        tidied: dict[str, object] = {
            "max_features": whole_number("max_features", self.max_features, 1, 100),
            "repeats": whole_number("repeats", self.repeats, 0, 100),
            "seed": whole_number("seed", self.seed, 0),
            "label": _role_or_column(self.label),
            "group": _role_or_column(self.group),
        }
        if self.components is not None:
            tidied["components"] = whole_number("components", self.components, 1, 10 * MOST_COMPONENTS)
        for name, value in tidied.items():
            object.__setattr__(self, name, value)

    @property
    def class_columns(self) -> list[str]:
        """The columns that were named for classification."""
        return [name for name in (self.label, self.group) if name]


def _role_or_column(name: str | None) -> str | None:
    """`MoA` means the column that plays that role, whatever its heading."""
    if not name:
        return None
    return find_column(ROLES, name) or name
