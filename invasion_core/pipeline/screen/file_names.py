"""What an image's path says about its well, site, channel and slice."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from invasion_core.errors import InputError, ParameterError
from invasion_core.imaging.channels import BODY_STAINS, NUCLEAR_STAINS
from invasion_core.io.location import names_below_common_folder
from invasion_core.io.naming import NamePattern
from invasion_core.tables.columns import list_names
from invasion_core.values.labels import label_text
from invasion_core.values.wells import canonical_well, well_at, well_position

_OTHER_STAINS = r"fitc|tritc|[egry]?[gry]fp|mcherry|cy[357]|texas ?red|txred|brightfield|phase|red|green|blue"
USE_A_PATTERN = "Describe the names with `pattern`, such as '{plate}_{well}_s{site}_c{channel}_z{z}'"

_ROLES = ("site", "channel", "z")
_ALIASES = {"field": "site", "fov": "site", "slice": "z", "col": "column"}
_WELL = re.compile(
    r"(?<![a-z0-9])(?:well[ _-]?)?(r\d\d?[_-]?c\d\d?(?!\d)|[a-z]{1,2}(?: - )?\d{1,3}(?!\d|[a-z]{3}))", re.I
)
# Letters that, before a number, more often mean channel, day, field, plate, site, time, wavelength or depth.
_ROLE_LETTERS = set("CDFPSTWZ")
_NOISE = re.compile(r"[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}|(\.ome)?\.[a-z]+$", re.I)
# Words count anywhere in a path. Single letters count only after the well, since a plate may be called S1.
_WORDS = {
    "site": [r"(?<![a-z])(?:site|field|fld|fov)[ _-]?(\d+)"],
    "channel": [
        rf"(?<![a-z])({NUCLEAR_STAINS}|{BODY_STAINS}|{_OTHER_STAINS})(?![a-z])",
        r"(?<![a-z])(?:channel|ch)[ _-]?(\d+)",
    ],
    "z": [r"(?<![a-z])(?:zstep|slice|plane)[ _-]?(\d+)"],
}
_LETTERS = {
    "site": [r"(?<![a-z])[sf](\d+)"],
    "channel": [r"(?<![a-z])[cw](\d+)"],
    "z": [r"(?<![a-z])z ?(\d+)", r"(?<=\d)p(\d+)", r" - n(\d+)"],
}


class NamedFile(NamedTuple):
    path: Path
    source: str
    """The text that may name the plate: a pattern's `{plate}`, or what comes before the well."""
    well: str
    site: str = ""
    channel: str = ""
    z: str = ""


def name_files(paths: Sequence[Path], pattern: NamePattern | None) -> list[NamedFile]:
    """The files whose names hold a well."""
    names = names_below_common_folder(paths)
    texts = {path: label_text(unquote(name)) for path, name in zip(paths, names, strict=True)}
    if pattern is not None:
        return _by_pattern(texts, pattern)
    # MetaXpress saves a thumbnail beside each image.
    return _recognise({path: _NOISE.sub("", text) for path, text in texts.items() if "_thumb" not in text.lower()})


def checked_pattern(template: str | None) -> NamePattern | None:
    if template is None:
        return None
    pattern = NamePattern(template)
    fields = set(map(_field, pattern.fields))
    if "well" not in fields and not {"row", "column"} <= fields:
        raise ParameterError(f"the pattern {template!r} needs {{well}}, or {{row}} and {{column}}")
    return pattern


def names_plate(pattern: NamePattern | None) -> bool:
    return pattern is not None and "plate" in map(_field, pattern.fields)


def _field(name: str) -> str:
    return _ALIASES.get(name.casefold(), name.casefold())


def _value(text: str) -> str:
    """`01` and `1` are one site, and `DAPI` and `dapi` one channel."""
    return str(int(text)) if text.isdecimal() else text.casefold()


def _by_pattern(texts: dict[Path, str], pattern: NamePattern) -> list[NamedFile]:
    files = []
    for path, text in texts.items():
        if (found := pattern.match(os.path.abspath(path))) is None:
            continue
        fields = {_field(name): label_text(value) for name, value in found.items()}
        well = canonical_well(fields["well"]) if "well" in fields else well_at(fields["row"], fields["column"])
        if well:
            folders = "/".join(text.split("/")[: -1 - pattern.template.count("/")])
            roles = (_value(fields.get(role, "")) for role in _ROLES)
            files.append(NamedFile(path, fields.get("plate", folders), well, *roles))
    return files


def _recognise(texts: dict[Path, str]) -> list[NamedFile]:
    alike: dict[int, dict[Path, list[re.Match[str]]]] = defaultdict(dict)
    for path, text in texts.items():
        if candidates := [match for match in _WELL.finditer(text) if well_position(match[1])]:
            alike[len(candidates)][path] = candidates
    wells = {path: match for group in alike.values() for path, match in _choose_wells(group).items()}
    files = {
        path: NamedFile(path, text[: wells[path].start()], canonical_well(wells[path][1]) or "")
        for path, text in texts.items()
        if path in wells
    }
    # The last mention of the well, so that a folder called C01 does not make the file's C01 a channel.
    tails = {path: _after_well(texts[path], wells[path]) for path in files}
    for role in _ROLES:
        searches = [(word, texts) for word in _WORDS[role]] + [(letter, tails) for letter in _LETTERS[role]]
        for expression, places in searches:
            compiled = re.compile(expression, re.I)
            values = {path: _last_value(compiled, places[path]) for path in files}
            sources = {
                path: compiled.sub("", file.source) if places is texts else file.source for path, file in files.items()
            }
            # A word that never tells one well's files apart is part of the experiment's name.
            pairs = {(files[path].well, value) for path, value in values.items() if value}
            if len(pairs) > len({well for well, _ in pairs}):
                changes: dict[Path, Any] = {path: {"source": sources[path], role: values[path]} for path in files}
                files = {path: file._replace(**changes[path]) for path, file in files.items()}
                break
    return [
        file._replace(source=re.sub(r"[ _.-]*/[ _./-]*", "/", file.source).strip(" _./-(")) for file in files.values()
    ]


def _last_value(expression: re.Pattern[str], text: str) -> str:
    found = expression.findall(text)
    return _value(found[-1]) if found else ""


def _after_well(text: str, well: re.Match[str]) -> str:
    rest = text[well.end() :]
    return rest.replace(well[1], "", 1) if "/" in rest and text.count(well[1]) > 1 else rest


def _choose_wells(group: dict[Path, list[re.Match[str]]]) -> dict[Path, re.Match[str]]:
    """Of the places in similar names that could be a well, take the one whose letter changes or looks most like one."""
    places = list(zip(*group.values(), strict=True))
    ranks = [_rank([match[1] for match in place]) for place in places]
    highest = max(ranks)
    # Two digits alone do not make a well.
    if not any(highest[:3]):
        return {}
    best = [place for place, rank in zip(places, ranks, strict=True) if rank == highest]
    for path, *matches in zip(group, *best, strict=True):
        if len({canonical_well(match[1]) for match in matches}) > 1:
            raise InputError(f"{path}: the well could be {list_names(m[1] for m in matches)}. {USE_A_PATTERN}")
    return dict(zip(group, best[0], strict=True))


def _rank(tokens: list[str]) -> tuple[bool, bool, bool, bool]:
    """Signs of a well, the surest first: several rows, a capital, a letter with no other meaning, and two digits."""
    rows = {(canonical_well(token) or "")[:-2] for token in tokens}
    numbered = bool(re.match(r"r\d+\D+\d", tokens[0], re.I))
    return (
        len(rows) > 1 or numbered,
        tokens[0][0].isupper(),
        not rows <= _ROLE_LETTERS,
        all(token[-2].isdigit() for token in tokens),
    )
