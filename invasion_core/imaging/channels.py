"""Which channel of an image shows the nuclei, and which the cell bodies."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.tables.columns import find_column, list_names
from invasion_core.values.labels import label_text, match_labels

NUCLEAR_STAINS = r"dapi|hoechst|draq5?|h2b|dna|nucle(?:i|us|ar)|nuc"
BODY_STAINS = r"(?:f-?)?actin|phalloidin|rhodamine|cyto(?:plasm)?|cellmask|cells"


class Channels(NamedTuple):
    colonies: str
    nuclei: str | None
    by_order: bool
    """Neither the user nor the channels' names said which is which."""


class UnclearChannelsError(InputError):
    """There are channels enough, but nothing says which to use."""


def find_channel(names: Sequence[str], wanted: str) -> str:
    """The channel that a user means by a name, or by a position from 1."""
    wanted = label_text(wanted)
    match = match_labels([wanted], [label_text(name) for name in names])[0]
    if match >= 0:
        return names[match]
    if found := find_column(names, wanted):
        return found
    # Where file names number the channels, those numbers are the only ones.
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names) and not all(map(str.isdecimal, names)):
        return names[int(wanted) - 1]
    raise InputError(f"there is no channel {wanted!r}, only {list_names(names)}")


def lit_channels(names: Sequence[str], images: Sequence[NDArray[Any]]) -> list[str]:
    """The channels of (T, Z, C, Y, X) arrays that are not black, or the first of them if all are alike.

    A colour picture of two stains has a black channel, and a grey one has three equal channels.
    """
    lit = [index for index in range(len(names)) if any(data[:, :, index].any() for data in images)]
    first, *others = lit or [0]
    if all(np.array_equal(data[:, :, first], data[:, :, other]) for data in images for other in others):
        return [names[first]]
    return [names[index] for index in lit]


def nuclear_channel(names: Sequence[str]) -> str:
    """The only channel, or the only one that is named after a nuclear stain."""
    found = names[0] if len(names) == 1 else _stained(names, NUCLEAR_STAINS)
    if found is None:
        raise UnclearChannelsError(f"say which channel shows the nuclei with `nuclei_channel`: {list_names(names)}")
    return found


def organoid_channel(names: Sequence[str], wanted: str | None) -> str:
    """The user's choice, or else the only channel that is not named after a nuclear stain."""
    if wanted is not None:
        return find_channel(names, wanted)
    nuclei = _stained(names, NUCLEAR_STAINS) if len(names) > 1 else None
    others = [name for name in names if name != nuclei]
    if len(others) > 1:
        raise UnclearChannelsError(f"say which channel shows the organoids with `channel`: {list_names(names)}")
    return others[0]


def choose_channels(names: Sequence[str], colonies: str | None, nuclei: str | None) -> Channels:
    """The user's choice comes first, then the stains in the names, and last the order: nuclei, then colonies."""
    has_nuclei = nuclei is None or nuclei.casefold() != "none"
    body = None if colonies is None else find_channel(names, colonies)
    dna = None
    if nuclei is None:
        if len(names) == 1:
            raise InputError("there is one channel; if no image has nuclei, pass `nuclei_channel='none'`")
        dna = _stained([name for name in names if name != body], f"{NUCLEAR_STAINS}|blue")
    elif has_nuclei:
        dna = find_channel(names, nuclei)
    body = body or _stained([name for name in names if name != dna], BODY_STAINS)

    rest = [name for name in names if name not in (body, dna)]
    n_open = [body, dna].count(None) if has_nuclei else [body].count(None)
    if 0 < n_open < len(rest):
        raise UnclearChannelsError(
            f"the channels are {list_names(names)}; choose with `nuclei_channel` and `colony_channel`"
        )
    if n_open > len(rest):
        raise InputError("there is one channel, and it is the nuclei's")
    if has_nuclei and dna is None:
        dna = rest.pop(0)
    return Channels(body or rest[0], dna, by_order=n_open == 2)


def _stained(names: Sequence[str], stains: str) -> str | None:
    found = [name for name in names if re.search(rf"(?<![a-z])({stains})(?![a-z])", name, re.IGNORECASE)]
    return found[0] if len(found) == 1 else None
