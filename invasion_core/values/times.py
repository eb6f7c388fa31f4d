"""Times as people write them: numbers, `Day 7`, or dates."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, one_of

DATE_ORDERS = ("dmy", "mdy", "ymd")

_EPOCH = datetime(1970, 1, 1)
_SERIAL_1970, _SERIAL_2000, _SERIAL_2050 = 25569, 36526, 54789
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = rf"(\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]*)(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}[-/., ]+{_PART}[-/., ]+{_PART}"
    r"(?:[ t,]+(\d\d?:\d\d(?::\d\d)? ?(?:[ap]m)?))?"
)
_ISO = re.compile(r"(19|20)\d\d(-\d\d-\d\d([T ]\d\d.*)?|[01]\d[0-3]\d)")
_LABEL = re.compile(r"(.*?)([-+]?\d+(?:[.,]\d+)?)(\D*|\D*[(\[].*[)\]])")
_UNIT = re.compile(r"days?|weeks?|hours?|months?|time|(?<![a-z])(d|wk?|t|h|hrs?|x|dpi)(?![a-z])")


class Clock(NamedTuple):
    times: NDArray[np.float64]
    date_order: str | None = None
    """Set if the times are dates, as days since 1970."""


def label_kind(text: str, any_unit: bool = False) -> str | None:
    """What a heading says besides its time: `day` for `Day 7`, nothing for `7`, and None if it holds no time."""
    if _is_date(text):
        return "date"
    match = _LABEL.fullmatch(_tidy(text))
    if match is None:
        return None
    words = f"{match[1]} {match[3]}"
    if words.strip() and not (any_unit or _UNIT.search(words)):
        return None
    return re.sub(r"[\s_-]", "", words).replace("days", "day")


def parse_times(
    cells: Sequence[object], date_order: str | None = None, *, serials: bool = True, any_unit: bool = False
) -> Clock:
    """Read distinct cells together, since one date can settle the order of day and month in another.

    `serials` lets numbers be a spreadsheet's dates. With `any_unit`, the words round a number need not be words of
    time, as in `E12.5` or `passage 2`, if all the cells share them.
    """
    one_of("date_order", date_order, (None, *DATE_ORDERS))
    if all(isinstance(cell, timedelta) for cell in cells):
        return Clock(np.array([cell / timedelta(days=1) for cell in cells if isinstance(cell, timedelta)]))
    texts = [cell.isoformat() if isinstance(cell, date) else str(cell).strip().removesuffix(".0") for cell in cells]
    if all(isinstance(cell, int | float) for cell in cells) and not all(map(_ISO.fullmatch, texts)):
        return _clock(np.array(cells, np.float64), serials)
    kinds = [label_kind(text, any_unit) for text in texts]
    for text, kind in zip(texts, kinds, strict=True):
        if kind is None:
            raise InputError(
                f"{text!r} is not a time: write a number, a label such as 'Day 7', or a date with its year"
            )
        if kind != kinds[0]:
            raise InputError(f"the times {texts[0]!r} and {text!r} are of different kinds; write them all alike")
    return _dates(texts, date_order) if _is_date(texts[0]) else _clock(_numbers(texts), serials)


def _clock(numbers: NDArray[np.float64], serials: bool) -> Clock:
    """A spreadsheet's dates turn into serial numbers when they lose their format."""
    if serials and ((numbers >= _SERIAL_2000) & (numbers < _SERIAL_2050)).all():
        return Clock(numbers - _SERIAL_1970, "")
    return Clock(numbers)


def date_text(days: float) -> str:
    return (_EPOCH + timedelta(seconds=round(days * 86400))).isoformat(" ").removesuffix(" 00:00:00")


def _tidy(text: str) -> str:
    return text.strip().lower().replace("\u2212", "-").replace("\u2013", "-")


def _is_date(text: str) -> bool:
    return bool(_ISO.fullmatch(text) or _DATE.fullmatch(_tidy(text)))


def _numbers(texts: Sequence[str]) -> NDArray[np.float64]:
    matches = [match for text in texts if (match := _LABEL.fullmatch(_tidy(text)))]
    for match in matches:
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", match[2]):
            raise InputError(f"it is unclear whether the comma in the time {match[0]!r} is a decimal one")
    values = np.array([float(match[2].replace(",", ".")) for match in matches])
    dashed = np.array([match[1][-1:].isalpha() and match[2].startswith("-") for match in matches])
    dashed_negative = np.array([match[1].endswith("-") for match in matches])
    # Beside a `day7` or `day0`, the dash in `day-7` is a minus sign.
    if not (dashed | dashed_negative).all():
        return values
    # Only a `day-0` or a `day--7` shows that it is none.
    if 0 not in values and not dashed_negative.any():
        raise InputError(f"it is unclear whether the dash in {texts[0]!r} is a minus sign; write 'Day 7' or 'Day -7'")
    return np.where(dashed, np.abs(values), values)


def _dates(texts: Sequence[str], date_order: str | None) -> Clock:
    orders = [date_order] if date_order else DATE_ORDERS
    readings = {order: _days(texts, order) for order in orders}
    valid = {order: days for order, days in readings.items() if not np.isnan(days).any()}
    if not date_order and len(valid) > 1 and not any(re.match(r"\d\d-\d\d-\d\d\b", text) for text in texts):
        # A two-digit year comes first only in imitation of 2024-02-01.
        valid.pop("ymd", None)
    if not valid:
        nearest = min(readings.values(), key=lambda days: np.isnan(days).sum())
        odd = texts[int(np.isnan(nearest).argmax())]
        raise InputError(f"{odd!r} is not a date, or its day and month are in another order than the other dates'")
    (order, days), *others = valid.items()
    for other, alternative in others:
        if (differs := days != alternative).any():
            at = int(differs.argmax())
            raise InputError(
                f"the date {texts[at]!r} is ambiguous: it could be {date_text(days[at])} or "
                f"{date_text(alternative[at])}. Add `date_order='{order}'` or `date_order='{other}'`"
            )
    return Clock(days, order if not others else "")


def _days(texts: Sequence[str], order: str) -> NDArray[np.float64]:
    """Since 1970, and NaN for what is no date in this order."""
    import pandas as pd

    # Left to itself, pandas swaps day and month in any date that needs it.
    moments = pd.to_datetime([_year_first(text, order) for text in texts], format="mixed", utc=True, errors="coerce")
    return np.asarray((moments.tz_localize(None) - _EPOCH) / timedelta(days=1), np.float64)


def _year_first(text: str, order: str) -> str | None:
    match = _DATE.fullmatch(_tidy(text))
    if not match or _ISO.fullmatch(text):
        return text
    *parts, clock = match.groups("")
    if parts[0].isalpha():
        order = "mdy"
    elif len(parts[0]) == 4:
        order = "ymd"
    elif parts[1].isalpha():
        order = "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or not (year + day).isdigit() or len(day) > 2:
        return None
    century = "20" if len(year) == 2 else ""
    return f"{century}{year}-{month[:3]}-{day} {clock}".strip()
