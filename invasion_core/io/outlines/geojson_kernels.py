"""The passes over the bytes of large GeoJSON. Every text must end in `PADDING` zeros, at which all loops stop."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.bits import trailing_zeros
from invasion_core.runtime.jit import inline, lean_kernel
from invasion_core.runtime.raw_bytes import SPAN, byte_at, places_of

Bytes = NDArray[np.uint8]
Places = NDArray[np.int32]

PADDING = 2 * SPAN
HOLE = 1
"""The byte that stands in a skeleton for a value. JSON allows it nowhere."""

NULL, INTEGER, FLOAT, LONG_FLOAT, TEXT, OTHER, ARRAY, _BAD = range(8)
"""Kinds of value. A `LONG_FLOAT` is left for Arrow to round, and any `OTHER` for Python to parse."""

_QUOTE, _BACKSLASH, _COMMA, _COLON, _SPACE, _MINUS, _PLUS, _DOT, _ZERO = b'"\\,: -+.0'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY = b"{}[]"
_LOWER_E, _UPPER_E, _LOWER_A, _LOWER_Z, _UPPER_A, _UPPER_Z = b"eEazAZ"
# Below these, a float holds both the digits and the power of ten exactly, so one division rounds correctly.
_EXACT_DIGITS = 15
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_EXACT_DIGITS + 1)])
_HASH_FACTOR, _HASH_MASK = 1_000_003, 2**40 - 1
_PART_LEVEL, _RING_LEVEL, _POINT_LEVEL = 2, 3, 4


def _code(word: str) -> int:
    return reduce(lambda code, byte: (code * _HASH_FACTOR + byte) & _HASH_MASK, word.encode(), 0)


_NULL, _TRUE, _FALSE, _NAN, _INFINITY = map(_code, ("null", "true", "false", "NaN", "Infinity"))
_TYPE, _ID, _PROPERTIES, _GEOMETRIES = map(_code, ("type", "id", "properties", "geometries"))
_COORDINATES, _BOX, _CHILDREN = map(_code, ("coordinates", "bbox", "childObjects"))
_MEASUREMENTS, _VALUE, _CLASS, _UNIT = map(_code, ("measurements", "value", "classification", "unit"))

# What an object or an array is, by its place.
_ELSEWHERE, _FEATURE, _FEATURE_LIST, _GEOMETRY, _GEOMETRY_LIST = range(5)
_PROPERTY_MAP, _MEASUREMENT_MAP, _MEASUREMENT_LIST, _MEASUREMENT = range(5, 9)


@inline
def _after_spaces(text: Bytes, at: int) -> int:
    while HOLE < byte_at(text, at) <= _SPACE:
        at += 1
    return at


@inline
def _landmarks(text: Bytes, at: int) -> np.uint64:
    braces = places_of(text, at, _OPEN_OBJECT) | places_of(text, at, _CLOSE_OBJECT)
    return braces | places_of(text, at, _QUOTE) | places_of(text, at, _BACKSLASH)


@inline
def _object_end(text: Bytes, start: int) -> int:
    """0 if the text stops first."""
    depth, in_string, escaped = 0, False, -1
    for at in range(start, len(text) - PADDING, SPAN):
        marks = _landmarks(text, at)
        while marks:
            place = at + trailing_zeros(marks)
            marks &= marks - np.uint64(1)
            byte = byte_at(text, place)
            if place == escaped:
                continue
            if byte == _BACKSLASH:
                escaped = place + 1
            elif byte == _QUOTE:
                in_string = not in_string
            elif not in_string:
                depth += 1 if byte == _OPEN_OBJECT else -1
                if depth == 0:
                    return place + 1
    return 0


@lean_kernel
def whole_features(text: Bytes, is_first: bool) -> tuple[int, int, bool]:
    """Of a text that starts between a list's objects: how many are whole, their end, and whether more may follow."""
    count = end = 0
    while True:
        at = _after_spaces(text, end)
        if count or not is_first:
            if byte_at(text, at) != _COMMA:
                return count, end, at == len(text) - PADDING
            at = _after_spaces(text, at + 1)
        if byte_at(text, at) != _OPEN_OBJECT:
            return count, end, at == len(text) - PADDING
        at = _object_end(text, at)
        if not at:
            return count, end, True
        count, end = count + 1, at


@inline
def _hashed(text: Bytes, start: int, end: int) -> int:
    code = 0
    for at in range(start, end):
        code = (code * _HASH_FACTOR + byte_at(text, at)) & _HASH_MASK
    return code


@inline
def _string(text: Bytes, at: int) -> tuple[int, int]:
    """Its kind and end."""
    kind = TEXT
    at += 1
    while at < len(text) - PADDING:
        marks = places_of(text, at, _QUOTE) | places_of(text, at, _BACKSLASH)
        if not marks:
            at += SPAN
            continue
        at += trailing_zeros(marks)
        if byte_at(text, at) == _QUOTE:
            return kind, at + 1
        kind = OTHER
        at += 2
    return _BAD, at


@inline
def _digits(text: Bytes, at: int, number: int) -> tuple[int, int]:
    while _ZERO <= byte_at(text, at) <= _ZERO + 9:
        number = 10 * number + byte_at(text, at) - _ZERO
        at += 1
    return at, number


@inline
def _word(text: Bytes, start: int, sign: int) -> tuple[int, int, float]:
    end = start
    while _LOWER_A <= byte_at(text, end) <= _LOWER_Z or _UPPER_A <= byte_at(text, end) <= _UPPER_Z:
        end += 1
    code = _hashed(text, start, end)
    if code in (_NAN, _INFINITY):
        return FLOAT, end, np.nan if code == _NAN else sign * np.inf
    if sign < 0 or code not in (_NULL, _TRUE, _FALSE):
        return _BAD, end, np.nan
    return NULL if code == _NULL else OTHER, end, np.nan


@inline
def _number(text: Bytes, at: int) -> tuple[int, int, float]:
    """The kind, end and value of a number or a bare word. An integer too long for a float is an `OTHER`."""
    sign = -1 if byte_at(text, at) == _MINUS else 1
    first = at + (sign < 0)
    point, digits = _digits(text, first, 0)
    if point == first:
        return _word(text, first, sign)
    end, decimals = point, 0
    if byte_at(text, point) == _DOT:
        end, digits = _digits(text, point + 1, digits)
        decimals = end - point - 1
        if not decimals:
            return _BAD, end, np.nan
    if byte_at(text, end) in (_LOWER_E, _UPPER_E):
        exponent = end + 1 + (byte_at(text, end + 1) in (_PLUS, _MINUS))
        end, _ = _digits(text, exponent, 0)
        return LONG_FLOAT if end > exponent else _BAD, end, np.nan
    if point - first + decimals > _EXACT_DIGITS:
        return LONG_FLOAT if decimals else OTHER, end, np.nan
    if not decimals:
        return INTEGER, end, float(sign * digits)
    return FLOAT, end, np.copysign(digits / _POWERS_OF_TEN[decimals], sign)


@inline
def _array_end(text: Bytes, start: int) -> int:
    """Of an array of numbers that is a member of an object, without a look inside. 0 for any other array."""
    at = start
    while not _landmarks(text, at):
        at += SPAN
        if at >= len(text) - PADDING:
            return 0
    at += trailing_zeros(_landmarks(text, at)) - 1
    commas = 0
    while byte_at(text, at) <= _SPACE or byte_at(text, at) == _COMMA:
        commas += byte_at(text, at) == _COMMA
        at -= 1
    return at + 1 if byte_at(text, at) == _CLOSE_ARRAY and commas <= 1 else 0


@inline
def _inner_place(place: int, key: int, is_object: bool) -> int:
    if is_object:
        if place == _FEATURE and key != _ID:
            return _PROPERTY_MAP if key == _PROPERTIES else _GEOMETRY
        if place == _PROPERTY_MAP and key == _MEASUREMENTS:
            return _MEASUREMENT_MAP
        if place == _MEASUREMENT_LIST:
            return _MEASUREMENT
        if place in (_FEATURE_LIST, _GEOMETRY_LIST):
            return _FEATURE if place == _FEATURE_LIST else _GEOMETRY
    elif place == _PROPERTY_MAP and key in (_MEASUREMENTS, _CHILDREN):
        return _MEASUREMENT_LIST if key == _MEASUREMENTS else _FEATURE_LIST
    elif place in (_FEATURE, _GEOMETRY) and key == _GEOMETRIES:
        return _GEOMETRY_LIST
    return _ELSEWHERE


@inline
def _kind_of_hole(text: Bytes, at: int, end: int, place: int, key: int, kind: int) -> int:
    """`_BAD` for a value that stays in the skeleton, since `geojson.py` does more with it than pass it on."""
    if place == _MEASUREMENT_MAP or (place == _MEASUREMENT and key == _VALUE):
        if kind == TEXT:
            return FLOAT if _hashed(text, at + 1, end - 1) == _NAN else _BAD
        return FLOAT if kind == INTEGER else _BAD if kind == OTHER else kind
    if place == _PROPERTY_MAP and key not in (_CLASS, _UNIT):
        return kind
    return kind if place == _FEATURE and kind != NULL and key not in (_TYPE, _PROPERTIES) else _BAD


@inline
def _append(text: Bytes, start: int, end: int, target: Bytes, filled: int) -> int:
    source, room = text[start:end], target[filled:]
    for index in range(len(source)):
        room[index] = source[index]
    return filled + len(source)


@lean_kernel
def take_apart(
    text: Bytes,
    places: Bytes,
    skeletons: Bytes,
    skeleton_ends: Places,
    hole_ends: Places,
    spans: Places,
    kinds: Bytes,
    values: NDArray[np.float64],
) -> bool:
    """Split each feature into a skeleton and the values that fill its holes. Python checks the skeleton's grammar.

    `places` is a stack. There must be room for the whole text in `skeletons`, and for a hole every other byte.
    Returns whether all went well.
    """
    at = filled = n_holes = 0
    for feature in range(len(skeleton_ends)):
        at = _after_spaces(text, at)
        at = _after_spaces(text, at + (byte_at(text, at) == _COMMA))
        if byte_at(text, at) != _OPEN_OBJECT:
            return False
        copied, depth, key = at, 0, 0
        places[0] = _FEATURE
        at += 1
        while depth >= 0:
            at = _after_spaces(text, at)
            byte, place, value = byte_at(text, at), places[depth], np.nan
            if byte in (_COMMA, _COLON, _CLOSE_OBJECT, _CLOSE_ARRAY):
                depth -= byte > _COLON
                at += 1
                continue
            if byte in (_OPEN_OBJECT, _OPEN_ARRAY):
                is_bulk = byte == _OPEN_ARRAY and place in (_FEATURE, _GEOMETRY) and key in (_COORDINATES, _BOX)
                kind, end = ARRAY, _array_end(text, at) if is_bulk else 0
                if not end:
                    depth += 1
                    if depth == len(places):
                        return False
                    places[depth] = _inner_place(place, key, byte == _OPEN_OBJECT)
                    at += 1
                    continue
            else:
                if byte == _QUOTE:
                    kind, end = _string(text, at)
                else:
                    kind, end, value = _number(text, at)
                if kind == _BAD:
                    return False
                if byte_at(text, _after_spaces(text, end)) == _COLON:
                    key = 0 if place == _MEASUREMENT_MAP else _hashed(text, at + 1, end - 1)
                    kind = _BAD
                else:
                    kind = _kind_of_hole(text, at, end, place, key, kind)
            if kind != _BAD:
                if n_holes == len(kinds):
                    return False
                filled = _append(text, copied, at, skeletons, filled)
                skeletons[filled] = HOLE
                spans[n_holes, 0], spans[n_holes, 1], kinds[n_holes], values[n_holes] = at, end, kind, value
                copied, filled, n_holes = end, filled + 1, n_holes + 1
            at = end
        filled = _append(text, copied, at, skeletons, filled)
        skeleton_ends[feature], hole_ends[feature] = filled, n_holes
    return True


@lean_kernel
def read_coordinates(
    text: Bytes,
    spans: Places,
    is_multiple: NDArray[np.bool_],
    points: NDArray[np.float64],
    ring_ends: Places,
    part_ends: Places,
    array_ends: Places,
    long_floats: Places,
) -> tuple[int, int]:
    """Parse the coordinates of polygons and multi-polygons, given room for all that they could hold.

    Returns how many arrays are sound before the first that is not, and how many rows of `long_floats` were filled:
    each with the span of a number that is left for Arrow, and its place in `points`.
    """
    n_points = n_rings = n_parts = n_long = 0
    for index in range(len(spans)):
        at, end = int(spans[index, 0]), spans[index, 1]
        outside = level = 0 if is_multiple[index] else 1
        previous, axis = _COMMA, 0
        while at < end:
            byte = byte_at(text, at)
            follows_value = previous not in (_COMMA, _OPEN_ARRAY)
            if byte <= _SPACE:
                at += 1
                continue
            if byte == _COMMA:
                is_sound = follows_value and level > outside
                at += 1
            elif byte == _OPEN_ARRAY:
                is_sound = not follows_value and level < _POINT_LEVEL
                at, level, axis = at + 1, level + 1, 0
            elif byte == _CLOSE_ARRAY:
                is_sound = previous != _COMMA and level > outside and (level < _POINT_LEVEL or axis >= 2)
                if level == _POINT_LEVEL:
                    n_points += 1
                elif level == _RING_LEVEL:
                    ring_ends[n_rings] = n_points
                    n_rings += 1
                elif level == _PART_LEVEL:
                    part_ends[n_parts] = n_rings
                    n_parts += 1
                at, level = at + 1, level - 1
            else:
                kind, after, value = _number(text, at)
                is_sound = not follows_value and level == _POINT_LEVEL and kind != _BAD
                if is_sound and axis < 2:
                    points[2 * n_points + axis] = value
                    if kind in (LONG_FLOAT, OTHER):
                        long_floats[n_long, 0], long_floats[n_long, 1] = at, after
                        long_floats[n_long, 2] = 2 * n_points + axis
                        n_long += 1
                at, axis = after, axis + 1
            if not is_sound:
                return index, n_long
            previous = byte
        if level != outside:
            return index, n_long
        array_ends[index] = n_parts
    return len(spans), n_long
