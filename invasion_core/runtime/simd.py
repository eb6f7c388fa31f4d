"""Eight float64 values as one Numba value, with arithmetic operators.

LLVM does not vectorise prefix sums or record gathers on its own, and it runs loops of a few dozen
steps mostly in their scalar remainder. These operations emit generic vector IR, which LLVM lowers to
AVX-512, AVX2, SSE or NEON. Memory operations obey NUMBA_BOUNDSCHECK like ordinary indexing.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
INDEX_WIDTH = 16

_INT32, _INT64, _DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_VECTOR = ir.VectorType(_DOUBLE, WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


LANES = _LanesType()


class _Emitter:
    """The IR builder, with the vector idioms that the operations share."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder, self.signature = context, builder, signature

    def shuffle(self, first: Any, second: Any, picks: Iterable[int]) -> Any:
        order = list(picks)
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(order))(order))

    def join(self, first: Any, second: Any) -> Any:
        return self.shuffle(first, second, range(2 * first.type.count))

    def unpack(self, first: Any, second: Any, parity: int) -> Any:
        """The even or the odd lanes of both vectors, in turn."""
        return self.shuffle(first, second, [lane + side for lane in range(parity, WIDTH, 2) for side in (0, WIDTH)])

    def fields(self, records: list[Any]) -> list[Any]:
        """From eight records of four values to a vector for each field."""
        rows = [self.join(records[lane], records[lane + 2]) for lane in (0, 1, 4, 5)]
        halves = [(self.unpack(rows[0], rows[1], side), self.unpack(rows[2], rows[3], side)) for side in (0, 1)]
        orders = [0, 1, 4, 5, 8, 9, 12, 13], [2, 3, 6, 7, 10, 11, 14, 15]
        return [self.shuffle(front, back, order) for order in orders for front, back in halves]

    def pack(self, vectors: list[Any]) -> Any:
        return self.context.make_tuple(self.builder, self.signature.return_type, vectors)

    def splat(self, value: Any, width: int = WIDTH) -> Any:
        single = self.builder.insert_element(ir.VectorType(value.type, width)(None), value, _INT32(0))
        return self.shuffle(single, single, [0] * width)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)

    def pointer(self, array: Any, index: Any, width: int, count: Any = None, position: int = 0) -> Any:
        """The address of `width` items from `array[index]`, of which `count` will be touched."""
        fields = self.context.make_array(self.signature.args[position])(self.context, self.builder, array)
        if self.context.enable_boundscheck:
            end = self.builder.add(index, _INT64(width) if count is None else count)
            for touched in (index, self.builder.sub(end, _INT64(1))):
                cgutils.do_boundscheck(self.context, self.builder, touched, fields.nitems)
        item = self.context.get_data_type(self.signature.args[position].dtype)
        address = self.builder.gep(fields.data, [index])
        return self.builder.bitcast(address, ir.VectorType(item, width).as_pointer())

    def read(self, array: Any, index: Any, width: int = WIDTH) -> Any:
        return self.builder.load(self.pointer(array, index, width), align=1)

    def write(self, array: Any, index: Any, vector: Any) -> None:
        self.builder.store(vector, self.pointer(array, index, vector.type.count), align=1)

    def places(self, array: Any, index: Any) -> list[Any]:
        """Eight non-negative int32s from the second argument, as separate indices."""
        pointers = [self.pointer(array, self.builder.add(index, _INT64(lane)), 1, position=1) for lane in range(WIDTH)]
        values = [self.builder.bitcast(self.builder.load(pointer, align=4), _INT32) for pointer in pointers]
        return [self.builder.zext(value, _INT64) for value in values]

    def widen(self, vector: Any) -> Any:
        return vector if vector.type == _VECTOR else self.builder.fpext(vector, _VECTOR)


def operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba intrinsic of an IR-emitting function. A parameter of None takes any contiguous array."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = emit(_Emitter(context, builder, signature), *arguments)
            return context.get_dummy_value() if value is None else value

        def typer(context: Any, *given: Any) -> Any:
            pairs = list(zip(parameters, given, strict=True))
            if any(wanted is None and getattr(found, "layout", "") != "C" for wanted, found in pairs):
                return None
            return result(*(wanted or found for wanted, found in pairs)), generate

        # Numba reads the arity from the Python signature, and would pack *args into a tuple.
        definition = _FIXED_ARITY[len(parameters)](typer)
        definition.__name__, definition.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(definition)

    return decorate


_FIXED_ARITY: dict[int, Callable[[Any], Any]] = {
    0: lambda typer: lambda context: typer(context),
    1: lambda typer: lambda context, a: typer(context, a),
    2: lambda typer: lambda context, a, b: typer(context, a, b),
    3: lambda typer: lambda context, a, b, c: typer(context, a, b, c),
    4: lambda typer: lambda context, a, b, c, d: typer(context, a, b, c, d),
}


def _define_arithmetic(python_operator: Any, instruction: str) -> None:
    @type_callable(python_operator)
    def declare(context: Any) -> Any:
        return lambda left, right: LANES if left == LANES and right in (LANES, types.float64) else None

    @lower_builtin(python_operator, _LanesType, _LanesType)
    @lower_builtin(python_operator, _LanesType, types.float64)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        right = right if right.type == _VECTOR else _Emitter(context, builder, signature).splat(right)
        return getattr(builder, instruction)(left, right, flags=["contract"])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)


@operation(LANES, types.float64)
def splat(emit: _Emitter, value: Any) -> Any:
    """`value` in every lane."""
    return emit.splat(value)


@operation(LANES)
def lane_numbers(emit: _Emitter) -> Any:
    """0.0 to 7.0."""
    return _VECTOR([float(lane) for lane in range(WIDTH)])


@operation(LANES, None, types.int64)
def load(emit: _Emitter, array: Any, index: Any) -> Any:
    """`array[index:index + 8]`, from float32 or float64."""
    return emit.widen(emit.read(array, index))


@operation(LANES, None, types.int64, types.int64, types.float64)
def load_some(emit: _Emitter, array: Any, index: Any, count: Any, fill: Any) -> Any:
    """Like `load`, but reads at most `count` items (one or more) and puts `fill` in the other lanes."""
    builder = emit.builder
    result = cgutils.alloca_once(builder, _VECTOR)
    # A branch, because processors without masked loads emulate them slowly.
    with builder.if_else(builder.icmp_signed(">=", count, _INT64(WIDTH)), likely=True) as (whole, partial):
        with whole:
            builder.store(emit.widen(emit.read(array, index)), result)
        with partial:
            mask = builder.icmp_signed("<", ir.VectorType(_INT64, WIDTH)(list(range(WIDTH))), emit.splat(count))
            pointer = emit.pointer(array, index, WIDTH, count)
            kind = ir.VectorType(emit.context.get_data_type(emit.signature.args[0].dtype), WIDTH)
            name = f"llvm.masked.load.v{WIDTH}{kind.element.intrinsic_name}.p0"
            values = emit.call(name, kind, pointer, _INT32(1), mask, kind(None))
            builder.store(builder.select(mask, emit.widen(values), emit.splat(fill)), result)
    return builder.load(result)


@operation(types.void, None, types.int64, LANES)
def store(emit: _Emitter, array: Any, index: Any, lanes: Any) -> None:
    """`array[index:index + 8] = lanes`. An int32 array takes the values truncated."""
    if emit.signature.args[0].dtype == types.int32:
        lanes = emit.builder.fptosi(lanes, ir.VectorType(_INT32, WIDTH))
    emit.write(array, index, lanes)


@operation(types.void, None, types.int64)
def prefetch(emit: _Emitter, array: Any, index: Any) -> None:
    """Start fetching `array[index]` into the cache. This reads nothing, so `index` may be past the end."""
    data = emit.context.make_array(emit.signature.args[0])(emit.context, emit.builder, array).data
    address = emit.builder.bitcast(emit.builder.gep(data, [index]), cgutils.voidptr_t)
    emit.call("llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(2), _INT32(1))


@operation(LANES, LANES)
def sqrt(emit: _Emitter, lanes: Any) -> Any:
    return emit.call(f"llvm.sqrt.v{WIDTH}f64", _VECTOR, lanes)


@operation(LANES, LANES, types.float64)
def at_least(emit: _Emitter, lanes: Any, least: Any) -> Any:
    floors = emit.splat(least)
    return emit.builder.select(emit.builder.fcmp_ordered(">", lanes, floors), lanes, floors)


@operation(LANES, LANES, LANES)
def larger(emit: _Emitter, first: Any, second: Any) -> Any:
    return emit.builder.select(emit.builder.fcmp_ordered(">", first, second), first, second)


@operation(LANES, LANES)
def magnitude(emit: _Emitter, lanes: Any) -> Any:
    return emit.call(f"llvm.fabs.v{WIDTH}f64", _VECTOR, lanes)


@operation(LANES, LANES)
def floor(emit: _Emitter, lanes: Any) -> Any:
    return emit.call(f"llvm.floor.v{WIDTH}f64", _VECTOR, lanes)


@operation(types.float64, LANES)
def last(emit: _Emitter, lanes: Any) -> Any:
    return emit.builder.extract_element(lanes, _INT32(WIDTH - 1))


@operation(types.float64, LANES)
def total(emit: _Emitter, lanes: Any) -> Any:
    """The sum of the lanes, added in a fixed order."""
    while (half := lanes.type.count // 2) >= 1:
        low, high = emit.shuffle(lanes, lanes, range(half)), emit.shuffle(lanes, lanes, range(half, 2 * half))
        lanes = emit.builder.fadd(low, high)
    return emit.builder.extract_element(lanes, _INT32(0))


@operation(LANES, LANES)
def running_sum(emit: _Emitter, lanes: Any) -> Any:
    """The prefix sums of finite values."""
    # Rotating and multiplying by 0 or 1, since shifting in zeros becomes vexpandpd, which is slow on AMD.
    for step in (1, 2, 4):
        rotated = emit.shuffle(lanes, lanes, [(lane - step) % WIDTH for lane in range(WIDTH)])
        keep = _VECTOR([float(lane >= step) for lane in range(WIDTH)])
        lanes = emit.call(f"llvm.fmuladd.v{WIDTH}f64", _VECTOR, rotated, keep, lanes)
    return lanes


@operation(LANES, LANES)
def splat_last(emit: _Emitter, lanes: Any) -> Any:
    """The last lane's value in every lane."""
    return emit.shuffle(lanes, lanes, [WIDTH - 1] * WIDTH)


@operation(LANES, LANES, LANES)
def predecessors(emit: _Emitter, earlier: Any, lanes: Any) -> Any:
    """The value before each of `lanes`, where `earlier` holds the eight values that came before them."""
    return emit.shuffle(earlier, lanes, range(WIDTH - 1, 2 * WIDTH - 1))


@operation(types.int32, None, None, types.int64, types.int32)
def drain_running_max(emit: _Emitter, source: Any, target: Any, index: Any, carry: Any) -> Any:
    """Write the running maximum of `carry` and 16 non-negative int32s, zero them, and return the maximum."""

    def higher(left: Any, right: Any) -> Any:
        return emit.builder.select(emit.builder.icmp_signed(">", left, right), left, right)

    peaks = emit.read(source, index, INDEX_WIDTH)
    zeros = peaks.type(None)
    emit.write(source, index, zeros)
    for step in (1, 2, 4, 8):
        peaks = higher(peaks, emit.shuffle(zeros, peaks, range(INDEX_WIDTH - step, 2 * INDEX_WIDTH - step)))
    pointer = emit.pointer(target, index, INDEX_WIDTH, position=1)
    emit.builder.store(higher(peaks, emit.splat(carry, INDEX_WIDTH)), pointer, align=1)
    return higher(emit.builder.extract_element(peaks, _INT32(INDEX_WIDTH - 1)), carry)


@operation(types.void, None, types.int64, LANES, LANES)
def store_pairs(emit: _Emitter, array: Any, index: Any, first: Any, second: Any) -> None:
    """Write 16 values from `array[index]` on, taking lanes from `first` and `second` in turn."""
    emit.write(
        array,
        index,
        emit.shuffle(first, second, [lane + side for lane in range(WIDTH) for side in (0, WIDTH)]),
    )


@operation(types.void, None, types.int64, types.UniTuple(LANES, 4))
def store_fours(emit: _Emitter, array: Any, index: Any, fields: Any) -> None:
    """Like `store_pairs`, for four vectors."""
    a, b, c, d = cgutils.unpack_tuple(emit.builder, fields, 4)
    order = [lane + field * WIDTH for lane in range(WIDTH) for field in range(4)]
    emit.write(array, index, emit.shuffle(emit.join(a, b), emit.join(c, d), order))


@operation(types.UniTuple(LANES, 2), None, types.int64)
def load_pairs(emit: _Emitter, array: Any, index: Any) -> Any:
    """The reverse of `store_pairs`."""
    both = emit.read(array, index, 2 * WIDTH)
    return emit.pack([emit.shuffle(both, both, range(side, 2 * WIDTH, 2)) for side in (0, 1)])


@operation(types.void, None, None, types.int64)
def scatter_positions(emit: _Emitter, array: Any, places: Any, index: Any) -> None:
    """`array[places[i]] = i` for eight i from `index` on, in order."""
    first = emit.builder.trunc(index, _INT32)
    for lane, place in enumerate(emit.places(places, index)):
        emit.write(array, place, emit.splat(emit.builder.add(first, _INT32(lane)), 1))


@operation(types.UniTuple(LANES, 2), None, None, types.int64, types.int64)
def gather_pairs(emit: _Emitter, array: Any, places: Any, index: Any, stride: Any) -> Any:
    """The two values from `array[stride * p]` on, for eight p from `places[index]` on.

    Eight short loads and a transposition take a fraction of the time of hardware gathers.
    """
    loads = [emit.read(array, emit.builder.mul(place, stride), 2) for place in emit.places(places, index)]
    even, odd = (emit.join(emit.join(*loads[side:4:2]), emit.join(*loads[side + 4 :: 2])) for side in (0, 1))
    return emit.pack([emit.unpack(even, odd, side) for side in (0, 1)])


@operation(types.UniTuple(LANES, 4), None, None, types.int64, types.int64)
def gather_fours(emit: _Emitter, array: Any, places: Any, index: Any, stride: Any) -> Any:
    """The four values from `array[stride * p]` on, for eight p from `places[index]` on."""
    loads = [emit.read(array, emit.builder.mul(place, stride), 4) for place in emit.places(places, index)]
    return emit.pack(emit.fields(loads))
