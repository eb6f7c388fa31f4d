from types import SimpleNamespace

import pytest

from invasion_core.values.flags import use_flags_of, with_flags


@pytest.mark.parametrize(
    ("message", "printed"),
    [
        ("name it with `min_size`", "name it with --min-size"),
        ("add `order='dmy'` or `min_size=3`", "add --date-order dmy or --min-size 3"),
        ("`strict=True`, `strict=False`, `features`", "--strict, --no-strict, --feature"),
        ("a column `plate`", "a column `plate`"),
    ],
)
def test_arguments_are_printed_as_the_commands_flags(message, printed):
    flags = {"min_size": "--min-size", "order": "--date-order", "strict": "--strict", "feature": "--feature"}
    use_flags_of(SimpleNamespace(name=name, opts=[flag]) for name, flag in flags.items())
    assert with_flags(message) == printed
    use_flags_of([])
    assert with_flags(message) == message
