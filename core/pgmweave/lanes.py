"""A vector type for kernels: one float for each of a block of rows, held in registers.

A node does too little work for a loop over rows to pay, so the rows are the lanes of an LLVM
vector, which LLVM fits to whatever the processor has. Arithmetic and comparisons act lane by lane,
and a plain number stands for itself in every lane. Nothing here checks bounds.
"""

# mypy: disable-error-code="untyped-decorator"
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from pgmweave.jit import inline

# What kernels annotate with; the classes below are the types that numba sees.
Lanes: TypeAlias = Any
LaneArray: TypeAlias = Any

#: How many floats the vector registers hold in all: 32 of 8, or else 16 of 4 or 32 of 2.
REGISTER_FLOATS = 256 if binding.get_host_cpu_features().get("avx512f") else 64

_DOUBLE, _INT64, _INT32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_ALIGNMENT = 64
#: Floats that `lane_array` may skip to reach an aligned address.
PADDING = _ALIGNMENT // 8
_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023
# Added to a small whole number, this leaves that number in the low bits of the float.
_INTEGER_SHIFT = 2.0**_FRACTION_BITS
# Without flags of their own, instructions get the kernel's, which allow reordering.
_IN_ORDER = ("contract",)


class _Sized(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"{type(self).__name__}{width}")


class _Lanes(_Sized):
    """A float in each lane."""


class _Mask(_Sized):
    """A truth value in each lane."""


class _LaneArray(_Sized):
    """The address of consecutive `_Lanes`."""


def _represent(kind: type[_Sized], llvm_type: Callable[[int], Any]) -> None:
    register_model(kind)(
        lambda manager, it: models.PrimitiveModel(manager, it, llvm_type(it.width))
    )


_represent(_Lanes, lambda width: ir.VectorType(_DOUBLE, width))
_represent(_Mask, lambda width: ir.VectorType(ir.IntType(1), width))
_represent(_LaneArray, lambda width: ir.VectorType(_DOUBLE, width).as_pointer())


def _width(kinds: Any) -> int:
    return next(kind.width for kind in kinds if isinstance(kind, _Sized))


def _constant(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def _broadcast(builder: Any, number: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(_DOUBLE, width), ir.Undefined)
    first = builder.insert_element(empty, number, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT32, width)(None))


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Return the arguments with every plain number repeated across the lanes."""
    width, vectors = _width(signature.args), []
    for kind, value in zip(signature.args, arguments, strict=True):
        if not isinstance(kind, _Sized):
            value = _broadcast(builder, context.cast(builder, value, kind, types.float64), width)
        vectors.append(value)
    return vectors


def _declare(function: Any, result: Callable[..., Any]) -> None:
    """Let numba call `function` on our types; `result` gives the return type, or None."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, keywords: Any) -> Any:
            returned = result(*arguments)
            return None if returned is None else returned(*map(types.unliteral, arguments))

    infer_global(function)(Template)


def _binary(functions: Any, returns: type[_Sized], emit: Callable[..., Any]) -> None:
    def result(*kinds: Any) -> Any:
        return returns(_width(kinds)) if any(isinstance(kind, _Sized) for kind in kinds) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_vectors(context, builder, signature, arguments))

    for function in functions:
        _declare(function, result)
        for pair in ((_Sized, _Sized), (_Sized, types.Number), (types.Number, _Sized)):
            lower_builtin(function, *pair)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=_IN_ORDER)


def _comparison(sign: str) -> Callable[..., Any]:
    name = "fcmp_unordered" if sign == "!=" else "fcmp_ordered"
    return lambda builder, left, right: getattr(builder, name)(sign, left, right)


_binary((operator.add, operator.iadd), _Lanes, _arithmetic("fadd"))
_binary((operator.sub, operator.isub), _Lanes, _arithmetic("fsub"))
_binary((operator.mul, operator.imul), _Lanes, _arithmetic("fmul"))
_binary((operator.truediv,), _Lanes, _arithmetic("fdiv"))
_binary((operator.eq,), _Mask, _comparison("=="))
_binary((operator.ne,), _Mask, _comparison("!="))
_binary((operator.lt,), _Mask, _comparison("<"))
_binary((operator.gt,), _Mask, _comparison(">"))
_binary((operator.and_,), _Mask, ir.IRBuilder.and_)
_binary((operator.or_,), _Mask, ir.IRBuilder.or_)

_declare(operator.getitem, lambda it, at: _Lanes(it.width) if isinstance(it, _LaneArray) else None)
_declare(operator.setitem, lambda it, at, new: types.none if isinstance(it, _LaneArray) else None)


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(arguments[0], [index])


@lower_builtin(operator.getitem, _LaneArray, types.Integer)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_element(context, builder, signature, arguments), align=8)


@lower_builtin(operator.setitem, _LaneArray, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = _vectors(context, builder, signature, arguments)[2]
    builder.store(value, _element(context, builder, signature, arguments), align=8)
    return context.get_dummy_value()


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, *call: emit(builder, *_vectors(context, builder, *call))


def _llvm(builder: Any, name: str, returns: Any, *arguments: Any, **options: Any) -> Any:
    """Call the LLVM intrinsic of this name on a vector, which is the last argument."""
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{arguments[-1].type.count}f64"
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, arguments, **options)


def _bits(builder: Any, lanes: Any) -> Any:
    return builder.bitcast(lanes, ir.VectorType(_INT64, lanes.type.count))


@intrinsic
def pointers(typing: Any, record: Any) -> Any:
    """Replace the arrays of a named tuple by bare pointers, which need no reference counts."""
    kinds = [types.CPointer(it.dtype) if isinstance(it, types.Array) else it for it in record]
    returned = types.NamedTuple(kinds, record.instance_class)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        members = [
            context.make_array(kind)(context, builder, member).data
            if isinstance(kind, types.Array)
            else member
            for kind, member in zip(record, cgutils.unpack_tuple(builder, *arguments), strict=True)
        ]
        return context.make_tuple(builder, returned, members)

    return returned(record), emit


@intrinsic
def lane_array(typing: Any, floats: Any, start: Any, width: Any) -> Any:
    """View floats as lanes, from lanes number `start`. The tuple `width` has an item per lane."""
    returned = _LaneArray(len(width))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.add(builder.ptrtoint(arguments[0], _INT64), _INT64(_ALIGNMENT - 1))
        address = builder.and_(address, _INT64(-_ALIGNMENT))
        first = builder.inttoptr(address, context.get_value_type(returned))
        return builder.gep(first, [arguments[1]])

    return returned(floats, types.intp, width), emit


@intrinsic
def floats_of(typing: Any, array: Any, index: Any) -> Any:
    """Return a pointer to the single floats of `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = _element(context, builder, signature, arguments)
        return builder.bitcast(element, _DOUBLE.as_pointer())

    return types.CPointer(types.float64)(array, index), emit


@intrinsic
def lane_count(typing: Any, like: Any) -> Any:
    """Return how many lanes `like` has, which is known when compiling."""
    return types.intp(like), lambda *_: _INT64(like.width)


@intrinsic
def repeated(typing: Any, number: Any, like: Any) -> Any:
    """Return a number in as many lanes as `like` has."""
    return _Lanes(like.width)(types.float64, like), _lanewise(lambda builder, lanes, _: lanes)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _Lanes(mask.width)(mask, chosen, otherwise), _lanewise(ir.IRBuilder.select)


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def emit(builder: Any, lanes: Any) -> Any:
        bits = builder.bitcast(lanes, ir.IntType(mask.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), _lanewise(emit)


@intrinsic
def lane_sum(typing: Any, lanes: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        name = "vector.reduce.fadd"
        return _llvm(builder, name, _DOUBLE, _DOUBLE(-0.0), vector, fastmath=("reassoc",))

    return types.float64(lanes), _lanewise(emit)


@intrinsic
def floor(typing: Any, lanes: Any) -> Any:
    return lanes(lanes), _lanewise(lambda builder, it: _llvm(builder, "floor", it.type, it))


@intrinsic
def power_of_two(typing: Any, exponents: Any) -> Any:
    """Return 2 to whole powers of at most 1023; 0 for those under -1022, and for NaN."""

    def emit(builder: Any, powers: Any) -> Any:
        least = _constant(powers, -_EXPONENT_BIAS)
        powers = builder.select(builder.fcmp_ordered(">", powers, least), powers, least)
        shift = _constant(powers, _INTEGER_SHIFT + _EXPONENT_BIAS)
        bits = _bits(builder, builder.fadd(powers, shift, flags=_IN_ORDER))
        return builder.bitcast(builder.shl(bits, _constant(bits, _FRACTION_BITS)), powers.type)

    return exponents(exponents), _lanewise(emit)


@intrinsic
def mantissa_of(typing: Any, lanes: Any) -> Any:
    """Return the factor in [1, 2) of floats that are positive and not subnormal; 1 for 0."""

    def emit(builder: Any, vector: Any) -> Any:
        bits = _bits(builder, vector)
        fraction = builder.and_(bits, _constant(bits, (1 << _FRACTION_BITS) - 1))
        one = _bits(builder, _constant(vector, 1.0))
        return builder.bitcast(builder.or_(fraction, one), vector.type)

    return lanes(lanes), _lanewise(emit)


@intrinsic
def exponent_of(typing: Any, lanes: Any) -> Any:
    """Return the power of two that goes with `mantissa_of`."""

    def emit(builder: Any, vector: Any) -> Any:
        bits = _bits(builder, vector)
        biased = builder.lshr(bits, _constant(bits, _FRACTION_BITS))
        shifted = builder.or_(biased, _bits(builder, _constant(vector, _INTEGER_SHIFT)))
        shift = _constant(vector, _INTEGER_SHIFT + _EXPONENT_BIAS)
        return builder.fsub(builder.bitcast(shifted, vector.type), shift, flags=_IN_ORDER)

    return lanes(lanes), _lanewise(emit)


@intrinsic
def look_up(typing: Any, table: Any, start: Any, indices: Any, index: Any) -> Any:
    """Return `table[start + i]` for the `i` in each lane of `indices[index]`; see `as_indices`."""
    returned = _Lanes(indices.width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.gep(arguments[0], [arguments[1]])
        words = builder.bitcast(builder.gep(arguments[2], [arguments[3]]), _INT64.as_pointer())
        lanes = ir.Constant(context.get_value_type(returned), ir.Undefined)
        for lane in map(_INT32, range(indices.width)):
            offset = builder.trunc(builder.load(builder.gep(words, [lane])), _INT32)
            entry = builder.load(builder.gep(first, [builder.zext(offset, _INT64)]))
            lanes = builder.insert_element(lanes, entry, lane)
        return lanes

    return returned(table, types.intp, indices, types.intp), emit


@intrinsic
def four_sums(typing: Any, weights: Any, start: Any, count: Any, values: Any) -> Any:
    """Return four weighted sums of `values[:count]`. Their weights run on from `start`.

    Four sums keep the multipliers busy, and read each value once. They take as many lanes at a
    time as leave half the registers free, since a total that is kept in memory is slow to add to.
    """
    returned = types.UniTuple(_Lanes(values.width), 4)
    width = min(values.width, REGISTER_FLOATS // 2 // len(returned))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        weights, start, count, values = arguments
        rows = [
            builder.gep(weights, [builder.add(start, builder.mul(count, _INT64(row)))])
            for row in range(len(returned))
        ]
        parts = [
            _sums_of_part(builder, rows, count, values, first, width)
            for first in range(0, returned.dtype.width, width)
        ]
        totals = [_joined(builder, its_parts) for its_parts in zip(*parts, strict=True)]
        return context.make_tuple(builder, returned, totals)

    return returned(weights, types.intp, types.intp, values), emit


def _sums_of_part(
    builder: Any, rows: list[Any], count: Any, values: Any, first: int, width: int
) -> list[Any]:
    """Emit a weighted sum for each row of weights, over `width` lanes from the lane `first`."""
    part = ir.VectorType(_DOUBLE, width)
    totals = [cgutils.alloca_once_value(builder, part(None)) for _ in rows]
    with cgutils.for_range(builder, count) as loop:
        floats = builder.bitcast(builder.gep(values, [loop.index]), _DOUBLE.as_pointer())
        address = builder.bitcast(builder.gep(floats, [_INT64(first)]), part.as_pointer())
        value = builder.load(address, align=8)
        for row, total in zip(rows, totals, strict=True):
            weight = _broadcast(builder, builder.load(builder.gep(row, [loop.index])), width)
            term = builder.fmul(weight, value, flags=_IN_ORDER)
            builder.store(builder.fadd(builder.load(total), term, flags=_IN_ORDER), total)
    return [builder.load(total) for total in totals]


def _joined(builder: Any, parts: Any) -> Any:
    """Put vectors end to end, given a power of two of them."""
    if len(parts) == 1:
        return parts[0]
    halves = _joined(builder, parts[: len(parts) // 2]), _joined(builder, parts[len(parts) // 2 :])
    order = list(range(2 * halves[0].type.count))
    return builder.shuffle_vector(*halves, ir.VectorType(_INT32, len(order))(order))


@inline
def as_indices(whole_numbers: Lanes) -> Lanes:
    """Encode whole numbers under 2^32 so that `look_up` reads them without converting."""
    return whole_numbers + _INTEGER_SHIFT


@inline
def larger(first: Lanes, second: Lanes) -> Lanes:
    return where(first > second, first, second)
